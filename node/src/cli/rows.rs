//! What `job show` and `job log` say of a sweep's rows.

use std::collections::BTreeMap;
use std::io::{self, IsTerminal, Write};

use anyhow::Result;
use serde_json::{Value, json};
use taskgrove_client::Client;
use taskgrove_jobs::sweep::{self, RowOutput, RowState, SweepReader};
use taskgrove_machine::text;
use taskgrove_protocol::api::JobDetails;
use taskgrove_protocol::{JobKind, Path};

use super::{Exit, Printer, notice};

/// The numbers of a sweep's rows, by their states.
#[derive(Default)]
pub struct RowsByState {
    done: Vec<usize>,
    failed: Vec<usize>,
    /// The rows on each node.
    running: BTreeMap<String, Vec<usize>>,
    waiting: Vec<usize>,
}

impl RowsByState {
    pub async fn of(job: &JobDetails, client: &mut Client) -> Result<Self> {
        let mut rows = Self::default();
        let take = |number, state| match state {
            RowState::Waiting => rows.waiting.push(number),
            RowState::Running { peer, .. } => rows.running.entry(peer).or_default().push(number),
            RowState::Finished(result) if result.exit == 0 => rows.done.push(number),
            RowState::Finished(_) | RowState::InDoubt(_) => rows.failed.push(number),
        };
        sweep::row_states(job, client, take).await?;
        Ok(rows)
    }

    /// A label and a list of rows for each state. Rows that wait in a job that has ended are not run.
    pub fn lines(&self, is_running: bool) -> [(&'static str, String); 4] {
        let running = self.running.iter().map(|(peer, rows)| format!("{} on {peer}", ranges(rows)));
        [
            ("rows done", ranges(&self.done)),
            ("rows failed", ranges(&self.failed)),
            ("rows running", text::some(running)),
            (if is_running { "rows waiting" } else { "rows not run" }, ranges(&self.waiting)),
        ]
    }

    pub fn json(&self) -> Value {
        let mut running: Vec<_> = self.running.values().flatten().collect();
        running.sort_unstable();
        json!({ "done": self.done, "failed": self.failed, "running": running, "waiting": self.waiting })
    }
}

/// `1-3, 7`.
fn ranges(numbers: &[usize]) -> String {
    const SHOWN: usize = 20;
    let mut numbers = numbers.to_vec();
    numbers.sort_unstable();
    let mut runs = numbers.chunk_by(|a, b| a + 1 == *b);
    let shown = runs.by_ref().take(SHOWN).map(|run| match run {
        [first, .., last] => format!("{first}-{last}"),
        lone => lone[0].to_string(),
    });
    let mut shown: Vec<_> = shown.collect();
    shown.extend(
        Some(runs.flatten().count())
            .filter(|&rest| rest > 0)
            .map(|rest| format!("and {rest} more")),
    );
    shown.join(", ")
}

/// Prints what the row of this `number` has printed, and with `follows` all that it prints until it ends.
pub async fn log(
    mut job: JobDetails,
    number: usize,
    follows: bool,
    client: &mut Client,
    out: Printer,
) -> Result<(), Exit> {
    let id = job.summary.id;
    if job.spec.kind != JobKind::Sweep {
        return Err(Exit::usage(format!(
            "--row is for sweeps and `exec`, and job {id} is neither"
        )));
    } else if out.json {
        return Err(Exit::usage("--row shows output as it was printed; leave --json out"));
    }
    let (part, path) = find(&job, number, client).await?;
    let mut output = RowOutput::new([shown(io::stdout()), shown(io::stderr())], false, notice);
    let mut has_waited = false;
    loop {
        let attempt =
            client.attempts(id).await?.into_iter().find(|it| Some(&it.path) == path.as_ref());
        let result = match attempt {
            Some(_) => None,
            None => SweepReader::new(&job, client).await?.result(part, number, client).await?,
        };
        match (RowState::of(result, attempt, client).await?, &path) {
            (RowState::Finished(result) | RowState::InDoubt(result), _) => {
                output.finish(&result, client).await?;
                if result.exit != 0 {
                    notice(format_args!("Row {number} failed with exit {}", result.exit));
                }
                return Ok(());
            }
            (RowState::Running { address, .. }, Some(path)) => {
                output.poll((id, path), address, client).await?
            }
            _ if !job.is_running() => {
                return Err(anyhow::anyhow!("job {id} has no result for row {number}").into());
            }
            _ if !std::mem::replace(&mut has_waited, true) => {
                notice(format_args!("Row {number} is waiting to start"))
            }
            _ => {}
        }
        if !follows {
            return Ok(());
        }
        job = client.progress(id).await?;
    }
}

/// The place of a row's part, and the row's path.
async fn find(
    job: &JobDetails,
    number: usize,
    client: &mut Client,
) -> Result<(usize, Option<Path>), Exit> {
    let found =
        SweepReader::new(job, client).await?.find(|row, _| row.number == number, client).await?;
    let missing = || {
        format!(
            "job {} has no row {number}; `taskgrove job show` lists its rows, and a result folder has the output of earlier ones",
            job.summary.id
        )
    };
    found.map(|found| (found.part, found.path)).ok_or_else(|| Exit::usage(missing()))
}

/// A stream that passes bytes on as they are, unless they could steer a terminal.
fn shown(stream: impl Write + IsTerminal + 'static) -> Box<dyn Write> {
    if stream.is_terminal() { Box::new(text::Escaping::new(stream)) } else { Box::new(stream) }
}
