//! A workflow's job once it has ended: its steps' files, the step that failed, and what a retry must run again.

use std::path::Path;

use anyhow::{Context, Result, ensure};
use serde_json::value::to_raw_value;
use taskgrove_client::{Client, Submission};
use taskgrove_machine::program::bundle::Wanted;
use taskgrove_machine::program::{ProgramResult, ProgramRow, write_step};
use taskgrove_protocol::api::{JobDetails, RetryChanges};
use taskgrove_protocol::{self as protocol, Edge, JobKind, Payload, Spec};
use taskgrove_workflow::{Chain, FinishedStep, Json, Workflow};

use crate::sweep;

/// The steps of a job and their input, if it is a workflow.
async fn chain(spec: &Spec, client: &mut Client) -> Result<Chain> {
    let has_stages = spec.kind == JobKind::Run && !spec.stages.is_empty();
    ensure!(has_stages || spec.kind == JobKind::ProgramWorkflow, "it is no workflow");
    Ok(serde_json::from_slice::<Workflow>(&client.read(&spec.input).await?)?.chain)
}

fn step_path(index: u32) -> protocol::Path {
    protocol::Path::root().child(Edge { round: 0, index })
}

/// The names of the steps  of a workflow of programs, each with whether it is done.
pub async fn step_states(job: &JobDetails, client: &mut Client) -> Result<Vec<(String, bool)>> {
    let (steps, outputs) =
        (chain(&job.spec, client).await?.steps, client.outputs(job.summary.id).await?);
    Ok((0..)
        .zip(steps)
        .map(|(index, step)| (step.name, outputs.contains_key(&step_path(index))))
        .collect())
}

/// Writes the finished steps of a workflow of programs into `folder`, as a step after them would find
/// them, and the finished rows of the others. Returns the last step, if anything of it was written.
pub async fn write_steps(
    job: &JobDetails,
    folder: &Path,
    client: &mut Client,
) -> Result<Option<FinishedStep>> {
    let (outputs, mut last) = (client.outputs(job.summary.id).await?, None);
    for (index, step) in (0..).zip(chain(&job.spec, client).await?.steps) {
        let (path, mut results) = (step_path(index), Vec::new());
        let below = outputs.range(&path..).take_while(|(at, _)| path.contains(at));
        for (_, output) in below.filter(|(at, _)| step.program.is_some() || **at == path) {
            let json: Json = serde_json::from_slice(&client.read(output).await?)?;
            // A subtree of a step's rows gives an array of runs, and a lone row its run.
            match serde_json::from_str::<Vec<Json>>(json.get())
                .ok()
                .filter(|_| step.program.is_some())
            {
                Some(runs) => results.extend(runs),
                None => results.push(json),
            }
        }
        last = None;
        let Some(first) = results.first() else { continue };
        let result = if step.program.is_some() { to_raw_value(&results)? } else { first.clone() };
        let step = FinishedStep { kind: step.kind(), name: step.name, result };
        client.locate(outputs.get(&path).map(|it| it.blobs.clone()).unwrap_or_default()).await?;
        let unpack = async |result: &ProgramResult, to| {
            sweep::unpack(result, to, Wanted::Collected, client).await
        };
        write_step(&step, folder, unpack)
            .await
            .with_context(|| format!("cannot write step {}", step.name))?;
        last = Some(step);
    }
    Ok(last)
}

/// The step in which a workflow has failed, and the command that failed if there was one.
pub async fn failed_step(
    job: &JobDetails,
    client: &mut Client,
) -> Option<(String, Option<String>)> {
    let (failure, _) = job.failure.as_ref()?;
    let place = failure.path.edges().first()?.index as usize;
    let step = chain(&job.spec, client).await.ok()?.steps.into_iter().nth(place)?;
    let command = match failure.input.as_ref().filter(|_| step.program.is_some()) {
        Some(input) => command_line(input, client).await.ok(),
        None => None,
    };
    Some((step.name, command))
}

async fn command_line(input: &Payload, client: &mut Client) -> Result<String> {
    sweep::shell_line(&serde_json::from_slice::<ProgramRow>(&client.read(input).await?)?.command)
}

/// The job that goes on from `old` as `new`, which is the same workflow as its files are now. A step
/// that has changed runs again from its start, as do all that depend on it.
pub async fn retry(
    old: &JobDetails,
    new: Spec,
    changes: RetryChanges,
    client: &mut Client,
) -> Result<Submission> {
    let (before, now) = (chain(&old.spec, client).await?, chain(&new, client).await?);
    if old.spec.input == new.input {
        return Ok(Submission::retry(old.summary.id, changes));
    } else if before.steps.len() != now.steps.len()
        || old.spec.stages != new.stages
        || old.spec.prototype != new.prototype
    {
        client
            .notify("The workflow or a prototype has changed, so every step runs again".to_owned());
        return Ok(Submission::new(new));
    }
    let (mut mended, has_new_input) = (Vec::new(), before.input.get() != now.input.get());
    for (place, (before, now)) in (0..).zip(before.steps.iter().zip(&now.steps)) {
        let has_changed = serde_json::to_vec(before)? != serde_json::to_vec(now)?
            || has_new_input && now.names_input();
        if has_changed {
            client.notify(format!(
                "Step {} has changed, so it runs afresh, as do those that follow from it",
                now.name
            ));
        }
        if has_changed || now.after().iter().any(|&earlier| mended.contains(&(earlier as u32))) {
            mended.push(place);
        }
    }
    Ok(Submission::retry(
        old.summary.id,
        RetryChanges { input: Some(new.input), mended, ..changes },
    ))
}
