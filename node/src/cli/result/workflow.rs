//! Hands a workflow of programs over: all its steps' files, and the last step's result.

use std::fs;
use std::path::Path;

use anyhow::{Context, Result};
use serde_json::json;
use taskgrove_client::Client;
use taskgrove_jobs::workflow::{self, StepKind};
use taskgrove_machine::program::TABLE_FILE;
use taskgrove_machine::{platform, text};
use taskgrove_protocol::api::JobDetails;

use super::{Destination, usual_folder};
use crate::cli::{Exit, disk, notice};

pub(super) async fn write(
    client: &mut Client,
    job: &JobDetails,
    to: &Destination,
) -> Result<(), Exit> {
    let id = job.summary.id;
    let folder = to.folder.clone().unwrap_or_else(|| usual_folder("workflow", id));
    let fault = || format!("cannot write in {}", folder.display());
    // An earlier try's files must not lie among these, so the folder is filled under another name.
    let parent = std::path::absolute(&folder)?.parent().context("it has no parent")?.to_owned();
    fs::create_dir_all(&parent).with_context(fault)?;
    let incoming = tempfile::Builder::new()
        .prefix(".incoming-")
        .permissions(platform::permissions(0o777))
        .tempdir_in(parent);
    let incoming = incoming.with_context(fault)?;
    let last = workflow::write_steps(job, incoming.path(), client).await;
    if incoming.path().read_dir()?.next().is_some() {
        fs::remove_dir(&folder).ok();
        disk::keep_earlier(&[folder.components().collect()])?;
        fs::rename(incoming.keep(), &folder).with_context(fault)?;
        notice(format_args!("The steps' files are in {}", folder.display()));
    }
    let Some(last) = last?.filter(|_| job.output.is_some()) else { return Ok(()) };
    let read = |path: &Path| {
        String::from_utf8_lossy(&fs::read(folder.join(path)).unwrap_or_default()).into_owned()
    };
    let (name, is_json) = (Path::new(&last.name), matches!(last.kind, StepKind::Prototype));
    let result = match last.kind {
        StepKind::Prototype => last.result.to_string(),
        StepKind::Program => read(&name.with_added_extension("stdout")),
        StepKind::Sweep(_) => read(&name.join(TABLE_FILE)),
    };
    let json = if is_json { result.clone() } else { json!(result).to_string() };
    let json =
        format!(r#"{{"job":"{id}","folder":{},"result":{json}}}"#, json!(folder.to_string_lossy()));
    to.out.print_or_save(
        &if is_json { text::json(&result) } else { result },
        &json,
        to.output.as_deref(),
    )
}
