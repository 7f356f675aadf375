//! Says why a job has failed, and why a sweep's first failed row has.

use anyhow::{Context, Result};
use taskgrove_client::Client;
use taskgrove_jobs::sweep::{self, SweepReader, SweepRow};
use taskgrove_jobs::workflow;
use taskgrove_machine::program::ProgramResult;
use taskgrove_machine::text;
use taskgrove_protocol::api::JobDetails;
use taskgrove_protocol::{CallKind, JobKind, Path};

use super::SHOWN_LOG_LINES;

/// What went wrong, where, on what input, and what the call logged.
pub async fn failure(job: &JobDetails, client: &mut Client) -> Option<String> {
    let (failure, peer) = job.failure.as_ref()?;
    let (id, call, peer, mut message) =
        (job.summary.id, failure.call, text::line(peer), failure.message.trim_end().to_owned());
    let (step, command) = workflow::failed_step(job, client).await.unzip();
    if let Some(label) =
        step.map(|step| format!("step {step}: ")).filter(|label| !message.starts_with(label))
    {
        message.insert_str(0, &label);
    }
    let mut lines = match command.flatten() {
        Some(command) => {
            vec![format!("in `{}` of job {id}, on {peer}", text::excerpt(&command, 500))]
        }
        None => {
            let path = text::excerpt(&failure.path.to_string(), 60);
            let input = failure.input.as_ref().filter(|_| job.spec.kind != JobKind::Integrate);
            let input = input.map(|input| format!("input: {}", text::payload(input, 500)));
            [format!("in {call} at {path} of job {id}, on {peer}")]
                .into_iter()
                .chain(input)
                .collect()
        }
    };
    if job.spec.kind != JobKind::Integrate {
        let log: Vec<_> = failure.log.lines().collect();
        let tail = &log[log.len().saturating_sub(SHOWN_LOG_LINES)..];
        lines.extend(tail.iter().map(|line| format!("log: {line}")));
        if failure.count > 1 {
            lines.push(format!("{} calls failed in all", failure.count));
        }
        let has_begun = call != CallKind::Divide || failure.path != Path::root();
        if client.is_remote() && has_begun {
            let replay = (!job.spec.has_programs())
                .then(|| format!("`taskgrove prototype test --job {id}` replays it, and "));
            lines.push(format!(
                "{}`taskgrove job retry {id}` runs what is missing",
                replay.unwrap_or_default()
            ));
        }
    }
    Some(format!("{message}\n    {}", lines.join("\n    ")))
}

/// The first row of a sweep to fail, with the end of its error output, if any has failed.
pub(super) async fn first_failed_row(
    job: &JobDetails,
    client: &mut Client,
) -> Result<Option<String>> {
    if job.first_failed_row.is_none() && job.summary.failed_rows == 0 {
        return Ok(None);
    }
    let reader = SweepReader::new(job, client).await?;
    let (SweepRow { number, input, .. }, result) = match &job.first_failed_row {
        Some((path, output)) => {
            let row =
                reader.find(|_, at| at == Some(path), client).await?.context("it is no row")?.row;
            (row, serde_json::from_slice::<ProgramResult>(&client.read(output).await?)?)
        }
        None => {
            let has_failed = |row: &SweepRow, _: Option<&Path>| {
                row.result.as_ref().is_some_and(|it| it.exit != 0)
            };
            let mut row = reader.find(has_failed, client).await?.context("no row has failed")?.row;
            let result = row.result.take().unwrap_or_default();
            (row, result)
        }
    };
    let values = input.iter().map(|(name, value)| {
        format!("{name}={}", text::excerpt(value.as_str().unwrap_or_default(), 40))
    });
    let peer = if result.peer.is_empty() {
        String::new()
    } else {
        format!(" on {}", text::line(&result.peer))
    };
    let head =
        format!("Row {number} ({}) failed with exit {}{peer}", text::some(values), result.exit);
    let end = sweep::error_end(&result, client).await?;
    let lines = end.iter().map(String::as_str).chain(hint(&result, &end));
    Ok(Some(lines.fold(head, |text, line| text + "\n    " + line)))
}

/// Advice for a run that seems, by the `end` of its error output, to have missed a file.
pub(super) fn hint(result: &ProgramResult, end: &[String]) -> Option<&'static str> {
    let misses_file = end.iter().any(|line| line.contains("No such file"))
        && !result.stderr.contains("taskgrove: cannot run");
    misses_file.then_some(
        "taskgrove: only the files that the command names are sent; give others with --data",
    )
}
