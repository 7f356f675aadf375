//! Runs one row of a sweep: an ordinary program, in a scratch folder, with no sandbox.

mod process;
mod reaper;
mod scratch;

use std::io;
use std::sync::Arc;

use parking_lot::Mutex;
use taskgrove_cluster::Invocation;
use taskgrove_protocol::limits::PRINTED_BYTES;
use taskgrove_protocol::{Call, Outcome, Payload};

use self::process::Printed;
use self::reaper::Reaper;
pub use self::reaper::reap_if_asked;
use self::scratch::Scratch;
use super::imports::OnNode;
use super::seat::News;
use crate::data;
use crate::sweep::{self, Common, Ran, Run};

/// The exit code of a run whose files could not be brought back.
const NOT_COLLECTED: i32 = 125;

pub(super) struct Programs {
    peer: String,
    reaper: Mutex<Option<Arc<Reaper>>>,
}

impl Programs {
    pub fn new(peer: String) -> Self {
        Self { peer, reaper: Mutex::default() }
    }

    /// A program that fails has a result like any other. Only this node's own faults are errors.
    pub fn run(&self, call: &Call, on: &mut Invocation<OnNode>) -> Result<Outcome, Outcome> {
        let request = on.request(call)?;
        let malformed = |error| Outcome::Failed(format!("it is no row of a sweep: {error}"));
        let Common { data, collect } = serde_json::from_slice(&request).map_err(malformed)?;
        let Run { command, files } = serde_json::from_slice(&request).map_err(malformed)?;

        let reaper = self.reaper().map_err(our_fault)?;
        let scratch = Scratch::new(reaper.folder()).map_err(our_fault)?;
        data.iter().chain(&files).try_for_each(|file| scratch.add(file, on))?;
        let stop = &on.surroundings.seat.stop;
        let ended = process::run(&command, scratch.path(), on.limits.time, stop, &reaper);
        let (exit, Printed { stdout, stderr }) = ended.map_err(our_fault)?;

        let mut ran = Ran { exit, stdout, stderr, peer: self.peer.clone(), bundle: None };
        let names = scratch.collect(&collect, on.limits.output_bytes).unwrap_or_else(|fault| {
            ran.stderr += &format!("taskgrove: nothing was collected: {fault}\n");
            ran.exit = if exit == 0 { NOT_COLLECTED } else { exit };
            Vec::new()
        });
        if !names.is_empty() || (ran.stdout.len() + ran.stderr.len()) as u64 > PRINTED_BYTES {
            let mut bundle = on.surroundings.blobs.create().map_err(our_fault)?;
            sweep::pack(&mut ran, scratch.path(), &names, &mut bundle).map_err(our_fault)?;
            let blob = bundle.id();
            bundle.commit().map_err(our_fault)?;
            on.surroundings.seat.outbox.post(News::Stored(blob));
            ran.bundle = Some(data::name(blob));
        }
        let bytes = serde_json::to_vec(&ran).map_err(malformed)?;
        let blobs = ran.bundle.into_iter().map(data::id).collect();
        Ok(Outcome::Output(Payload { blobs, ..bytes.into() }))
    }

    /// On a node that runs for months, someone may end the reaper or clear its folder away.
    fn reaper(&self) -> io::Result<Arc<Reaper>> {
        let mut reaper = self.reaper.lock();
        match reaper.as_ref().filter(|reaper| reaper.is_there()) {
            Some(reaper) => Ok(reaper.clone()),
            None => Ok(reaper.insert(Arc::new(Reaper::start()?)).clone()),
        }
    }
}

fn our_fault(error: io::Error) -> Outcome {
    Outcome::Exhausted(format!("this node cannot run programs: {error}"))
}
