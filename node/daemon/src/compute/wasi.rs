//! Launches a WASI program for one row of a sweep, in the sandbox.

use std::io::{self, Cursor};
use std::sync::Arc;
use std::time::{Duration, Instant};

use serde_json::value::to_raw_value;
use taskgrove_cluster::Invocation;
use taskgrove_machine::program::values::Values;
use taskgrove_machine::program::{ProgramResult, ProgramRow, ProgramSettings};
use taskgrove_machine::text;
use taskgrove_protocol::limits::{MEMORY_CAP_BYTES, REASON_BYTES};
use taskgrove_protocol::{Outcome, Task};
use taskgrove_sandbox::{CommandEnd, LoadError, Module, Sandbox, Trap};
use taskgrove_sdk::Context;
use taskgrove_wasi::{End, Process};
use taskgrove_workflow::FinishedStep;
use walkdir::WalkDir;

use super::host::{Ended, Imports, NodeHost};
use super::program::{LOGGED_BYTES, malformed, outcome, write_earlier};

// Exit codes, as a shell gives them for a native program.
const TIMED_OUT: i32 = 124;
const CANNOT_RUN: i32 = 126;
const ABORTED: i32 = 134;
const SEGMENTATION_FAULT: i32 = 139;

/// A run that is ready to start.
struct Run {
    module: Arc<Module>,
    process: Process,
    /// The row's number, if it is of a workflow's step.
    step_row: Option<usize>,
}

/// Compiling a module happens once, and so does not count as the task's time.
pub(super) fn launch(sandbox: &Sandbox, task: &Task, invocation: Invocation<NodeHost>) -> Ended {
    let (slot, mut imports) = (invocation.host.slot.clone(), Imports { invocation, halted: None });
    let Run { module, process, step_row } = match prepare(sandbox, task, &mut imports) {
        Ok(run) => run,
        Err(outcome) => {
            return (imports.invocation, imports.halted.unwrap_or(outcome), Duration::ZERO);
        }
    };
    let (start, limits) = (Instant::now(), imports.invocation.limits);
    slot.allow(limits.time);
    slot.rest();
    let ((process, mut imports), ended) =
        module.run((process, imports), limits.memory_bytes, &slot.stop);
    slot.allow(Duration::MAX);
    let (Ok(outcome) | Err(outcome)) = conclude(&process, ended, step_row, (task, &mut imports));
    slot.charge();
    (imports.invocation, imports.halted.unwrap_or(outcome), start.elapsed())
}

fn prepare(sandbox: &Sandbox, task: &Task, imports: &mut Imports) -> Result<Run, Outcome> {
    let request = imports.invocation.request(&task.call)?;
    let mut settings: ProgramSettings = serde_json::from_slice(&request).map_err(malformed)?;
    let row: ProgramRow = serde_json::from_slice(&request).map_err(malformed)?;
    let (earlier, step_row) =
        (std::mem::take(&mut settings.earlier), row.number.filter(|_| settings.is_step));
    let mut process = Process::new(settings, row, imports).map_err(malformed)?;
    if !earlier.is_empty() {
        add_earlier(&earlier, &mut process, &mut imports.invocation.host)?;
    }
    let read = || {
        process
            .module
            .read(&mut Context::new(imports, 0))
            .map_err(|it| io::Error::other(it.to_string()))
    };
    match sandbox.load_command(process.module_key(), read) {
        Ok(module) => Ok(Run { module, process, step_row }),
        Err(LoadError::Invalid(invalid)) => {
            Err(outcome(&ProgramResult::ended(CANNOT_RUN, invalid), None)?)
        }
        Err(error) => Err(Outcome::Exhausted(error.to_string())),
    }
}

/// The steps' files are laid out on disk just as for a native program, and read in from there.
fn add_earlier(
    steps: &[FinishedStep],
    process: &mut Process,
    host: &mut NodeHost,
) -> Result<(), Outcome> {
    let fault = |error: &dyn std::fmt::Display| {
        Outcome::Exhausted(format!("cannot read earlier steps' files: {error}"))
    };
    let folder = tempfile::tempdir().map_err(|it| fault(&it))?;
    steps.iter().try_for_each(|step| write_earlier(step, folder.path(), host))?;
    let mut room = MEMORY_CAP_BYTES;
    for entry in WalkDir::new(folder.path()).min_depth(1).sort_by_file_name() {
        let path = entry.map_err(|it| fault(&it))?.into_path();
        let over = || fault(&format_args!("they are over {}", text::bytes(MEMORY_CAP_BYTES)));
        room =
            room.checked_sub(path.metadata().map_err(|it| fault(&it))?.len()).ok_or_else(over)?;
        let bytes =
            path.is_file().then(|| std::fs::read(&path)).transpose().map_err(|it| fault(&it))?;
        let name = path.strip_prefix(folder.path()).unwrap_or(&path).to_string_lossy();
        process.add_earlier(&name, bytes).map_err(|it| fault(&it))?;
    }
    Ok(())
}

/// What depends on this peer's own limits is no result of the row.
fn conclude(
    process: &Process,
    CommandEnd { end, was_refused_memory }: CommandEnd,
    step_row: Option<usize>,
    (task, imports): (&Task, &mut Imports),
) -> Result<Outcome, Outcome> {
    let invocation = &imports.invocation;
    let (limits, is_stopped) = (invocation.limits, invocation.host.slot.stop.is_stopped());
    let memory = text::bytes(limits.memory_bytes);
    let end = match end {
        _ if is_stopped && limits.time < task.limits.time => return Err(invocation.out_of_time()),
        // How far it got differs from peer to peer, so nothing of it is kept.
        _ if is_stopped => {
            let reason =
                format_args!("it timed out after {} s; raise --timeout", limits.time.as_secs_f64());
            return outcome(&ProgramResult::ended(TIMED_OUT, reason), None);
        }
        _ if was_refused_memory && invocation.is_memory_capped() => {
            return Err(invocation.out_of_memory());
        }
        Ok(End::Exited(exit @ 1..)) if was_refused_memory => End::Crashed(
            exit,
            format!("it was refused more than {memory} of memory; raise --memory"),
        ),
        Ok(end) => end,
        Err(_) if was_refused_memory => End::Crashed(
            ProgramResult::KILLED,
            format!("it ran out of memory at {memory}; raise --memory"),
        ),
        Err(Trap::StackOverflow) => {
            End::Crashed(SEGMENTATION_FAULT, "it overflowed its stack".to_owned())
        }
        Err(Trap::Crashed(how)) => {
            End::Crashed(ABORTED, format!("it crashed: {}", how.replace("\n   ", ",")))
        }
        Err(trap) => return Err(Outcome::Exhausted(trap.to_string())),
    };
    let mut result =
        process.finish(end, imports).map_err(|it| Outcome::Exhausted(it.to_string()))?;
    let [stdout, stderr] = process.printed();
    let errors_end =
        |bytes: usize| String::from_utf8_lossy(&stderr[stderr.len().saturating_sub(bytes)..]);
    result.number = step_row;
    if step_row.is_some() && result.exit == 0 {
        let values = Values::at_end_of(Cursor::new(stdout)).ok().flatten();
        result.values = values.as_ref().map(to_raw_value).transpose().map_err(malformed)?;
    } else if step_row.is_some() {
        errors_end(LOGGED_BYTES as usize).lines().for_each(|line| imports.invocation.log(line));
    }
    let last_error =
        errors_end(REASON_BYTES).lines().rfind(|line| !line.trim().is_empty()).map(String::from);
    outcome(&result, last_error)
}
