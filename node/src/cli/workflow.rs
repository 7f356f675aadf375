//! Makes the job that a workflow's file describes.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use serde_json::value::RawValue;
use taskgrove_client::Client;
use taskgrove_jobs::data::{self, FileSearch};
use taskgrove_jobs::workflow::{self, StepDefinition, WorkflowFile};
use taskgrove_jobs::{catalogue, input};
use taskgrove_protocol::Spec;
use taskgrove_protocol::limits::WORKFLOW_BYTES;
use taskgrove_workflow::{Chain, Json, Source, Step, Template, Workflow};

use super::data::InputWithData;
use super::{ClusterArgs, code, disk};

/// The workflow in the file `name`, if that is what it is.
pub fn read(name: &str) -> Result<Option<WorkflowFile>> {
    let path = Path::new(name);
    if !path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("toml")) {
        return Ok(None);
    }
    let text = disk::read_text(path, WORKFLOW_BYTES as u64)?;
    WorkflowFile::read(&text).with_context(|| name.to_owned()).map(Some)
}

/// The paths that its steps name.
pub fn sources(name: &str, plan: &WorkflowFile) -> impl Iterator<Item = PathBuf> {
    let named = plan.steps.iter().flat_map(|step| step.data.iter().chain([&step.run]));
    named.map(|path| folder(name).join(path))
}

fn folder(name: &str) -> &Path {
    Path::new(name).parent().unwrap_or(Path::new(""))
}

pub async fn job(
    name: &str,
    plan: &WorkflowFile,
    InputWithData { json, mut blobs, summary }: InputWithData,
    cluster: &ClusterArgs,
    client: &mut Client,
) -> Result<Spec> {
    let (mut steps, given) = (Vec::new(), RawValue::from_string(json)?);
    for (place, planned) in plan.steps.iter().enumerate() {
        let step = step(plan, place, folder(name), cluster, client).await;
        let step = step.and_then(|step| check_input(&step, &given).map(|()| step));
        let step = step.with_context(|| format!("{name}, step {}", planned.name))?;
        blobs.extend(data::blobs(step.data.iter().flatten()));
        steps.push(step);
    }
    let chain = Workflow::Chain(Chain { steps, input: given });
    let title = input::title(name, &summary).trim_end_matches(" {}").to_owned();
    workflow::job(title, &chain, blobs, client.blobs())
}

/// Its paths are relative to `folder`.
async fn step(
    plan: &WorkflowFile,
    place: usize,
    folder: &Path,
    cluster: &ClusterArgs,
    client: &mut Client,
) -> Result<Step> {
    let (StepDefinition { name, run, data, .. }, input) = (&plan.steps[place], plan.input(place)?);
    let prototype = match catalogue::is_name(run) {
        true => code::named(run, client).await?,
        false => code::from_file(&folder.join(run), client.blobs())?,
    };
    let mut files = None;
    if !data.is_empty() {
        let search = FileSearch::new(cluster.key()).relative_to(folder);
        files = Some(super::data::gather(data, search, client).await?);
    }
    Ok(Step { name: name.clone(), code: workflow::code(&prototype), input, data: files })
}

/// Checks as much of a step's input as is known from what the job is `given`.
fn check_input(step: &Step, given: &Json) -> Result<()> {
    let fill = |part: &Template| part.fill(&|from| matches!(from, Source::Input).then_some(given));
    let has_data = match &step.input {
        Template::Object(members) => members.iter().any(|(key, _)| key == "data"),
        whole => fill(whole).is_ok_and(|json| {
            input::members(&json).is_ok_and(|members| members.contains_key("data"))
        }),
    };
    ensure!(
        !has_data || step.data.is_none(),
        "its input has \"data\" already, which its own would replace; give one of them"
    );
    let (prototype, mut parts) = (workflow::prototype(&step.code), vec![&step.input]);
    while let Some(part) = parts.pop() {
        match part {
            Template::Array(items) => parts.extend(items),
            Template::Object(members) => parts.extend(members.iter().map(|(_, member)| member)),
            _ => input::check_input(&fill(part).unwrap_or_default(), &prototype)?,
        }
    }
    Ok(())
}
