//! Computes a case on one thread of this process: the result to expect, and the time to beat.

use std::time::{Duration, Instant};

use anyhow::{Result, anyhow};
use taskgrove_daemon::dry_run::{CallTimes, DryRun, Subtree};
use taskgrove_harness::Spread;
use taskgrove_integral::{Integral, Sum};
use taskgrove_jobs::integration;
use taskgrove_machine::Blobs;
use taskgrove_protocol::api::JobDetails;
use taskgrove_protocol::{BlobId, Limits, Payload, Spec};
use tokio::sync::oneshot;

use super::Case;

/// A case is timed this often, unless that takes longer than [`ENOUGH`].
const TIMINGS: usize = 5;

/// Cold caches and a stray interruption are a small part of this.
const ENOUGH: Duration = Duration::from_millis(500);

#[derive(Clone)]
pub struct Reference {
    /// An integral's bits, or the hash of a prototype's result. A sweep has none.
    pub result: Option<String>,
    pub seconds: f64,
}

pub struct SequentialRunner(DryRun);

impl SequentialRunner {
    pub fn new(blobs: Blobs, limits: Limits) -> Self {
        Self(DryRun::new(blobs, limits, |_| {}))
    }

    pub async fn reference(&mut self, case: &Case) -> Result<Reference> {
        let (start, mut seconds) = (Instant::now(), Vec::new());
        loop {
            let (result, took) = match &case.integral {
                Some(integral) => integrate(integral.clone()).await?,
                None => self.dry_run(&case.spec).await?,
            };
            seconds.push(took.as_secs_f64());
            if seconds.len() == TIMINGS || start.elapsed() > ENOUGH {
                return Ok(Reference { result: Some(result), seconds: Spread::of(seconds).median });
            }
        }
    }

    /// Only the time inside the prototype's functions counts.
    async fn dry_run(&mut self, spec: &Spec) -> Result<(String, Duration)> {
        self.0.totals.iter_mut().for_each(|(_, total)| *total = CallTimes::default());
        let output = self.0.run(Subtree::whole(spec.prototype.clone(), spec.input.clone())).await;
        let output = output.map_err(|message| anyhow!(message))?;
        Ok((hash(&output), self.0.totals.iter().map(|(_, total)| total.time).sum()))
    }
}

/// What a finished job has to show, in the form of [`Reference::result`].
pub fn result_of(job: &JobDetails) -> Option<String> {
    let value = integration::result(job).and_then(|(_, answer)| answer.value).map(bits);
    value.or_else(|| job.output.as_ref().map(hash))
}

fn bits(value: f64) -> String {
    format!("{:016x}", value.to_bits())
}

fn hash(output: &Payload) -> String {
    output.pages().first().copied().unwrap_or_else(|| BlobId::of(&output.bytes)).to_string()
}

/// Works on a thread of its own, which stops when the future is dropped.
async fn integrate(integral: Integral) -> Result<(String, Duration)> {
    let (sender, receiver) = oneshot::channel();
    std::thread::spawn(move || {
        // This compiles the formula, which a node's thread has done in its warm-up.
        integral.check().ok();
        let start = Instant::now();
        let sum = walk(&integral, &mut |_| !sender.is_closed());
        sender.send((sum, start.elapsed())).ok();
    });
    let (sum, took) = receiver.await?;
    Ok((bits(sum?.value), took))
}

/// The last bits depend on how the sum is cut, so it is cut as the cluster cuts it.
fn walk(
    vertex: &Integral,
    proceed: &mut dyn FnMut(f64) -> bool,
) -> Result<Sum, taskgrove_integral::Error> {
    let Some(children) = vertex.divide()? else { return vertex.compute(proceed) };
    let sums = children.iter().map(|child| walk(child, proceed));
    Sum::merge(&sums.collect::<Result<Vec<_>, _>>()?)
}
