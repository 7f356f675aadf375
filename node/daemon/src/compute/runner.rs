//! Runs one task, by the launcher of its [`Body`].

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use serde::Deserialize;
use serde::de::IgnoredAny;
use taskgrove_cluster::Invocation;
use taskgrove_machine::Blobs;
use taskgrove_protocol::limits::{LOG_CAP_BYTES, MEMORY_CAP_BYTES, OUTPUT_CAP_BYTES};
use taskgrove_protocol::{BlobId, Body, Call, Limits, Report, Task};

use super::host::{NodeHost, RunnerMode};
use super::native::NativeHost;
use super::program::ProgramLauncher;
use super::prototype::PrototypeLauncher;
use super::python::{PythonLauncher, PythonSettings};
use super::slot::Slot;
use super::wasi;

pub struct Runner {
    mode: RunnerMode,
    blobs: Blobs,
    /// The most that any job's calls may use here.
    caps: Limits,
    pub(super) prototypes: PrototypeLauncher,
    /// There is none on a peer that runs no programs.
    pub(super) programs: Option<ProgramLauncher>,
    /// There is none on a peer that runs no programs.
    pub(super) python: Option<PythonLauncher>,
}

pub fn default_caps() -> Limits {
    Limits {
        memory_bytes: MEMORY_CAP_BYTES,
        time: Duration::MAX,
        output_bytes: OUTPUT_CAP_BYTES,
        log_bytes: LOG_CAP_BYTES,
    }
}

impl Runner {
    /// Compiled modules are kept in `cache`.
    pub fn new(mode: RunnerMode, blobs: Blobs, cache: Option<PathBuf>, caps: Limits) -> Self {
        let prototypes = PrototypeLauncher::new(cache);
        Self { mode, blobs, caps, prototypes, programs: None, python: None }
    }

    /// Has it run programs and Python calls too.
    pub fn allow_programs(&mut self, host: NativeHost, python: PythonSettings) {
        let host = Arc::new(host);
        self.python = Some(PythonLauncher::new(host.clone(), python));
        self.programs = Some(ProgramLauncher::new(host));
    }

    /// The error is a blob that must be fetched first.
    pub(super) fn run(&self, task: &Task, slot: &Arc<Slot>) -> Result<Report, BlobId> {
        taskgrove_cluster::run_calls(task, |task| self.run_call(task, slot))
    }

    fn run_call(&self, task: &Task, slot: &Arc<Slot>) -> Result<Report, BlobId> {
        self.python.iter().for_each(|python| python.make_room(task));
        let host = NodeHost::new(task.attempt, self.mode, self.blobs.clone(), slot.clone());
        let mut invocation = Invocation::new(task, self.caps, host);
        let (invocation, outcome, took) = match &task.body {
            Body::Prototype(prototype) | Body::NativeScript(prototype, _) => {
                self.prototypes.launch(prototype, task, invocation)
            }
            Body::Wasi(_) => wasi::launch(&self.prototypes.sandbox, task, invocation),
            Body::Program if has_wasi_step(task, &mut invocation) => {
                wasi::launch(&self.prototypes.sandbox, task, invocation)
            }
            Body::Program => ProgramLauncher::launch(self.programs.as_ref(), task, invocation),
            Body::Python(code) => {
                PythonLauncher::launch(self.python.as_ref(), code, task, invocation)
            }
        };
        invocation.host.lost.map_or_else(|| Ok(invocation.report(outcome, took)), Err)
    }
}

/// A workflow of native programs may have steps that are WASI programs.
fn has_wasi_step(task: &Task, invocation: &mut Invocation<NodeHost>) -> bool {
    #[derive(Deserialize)]
    struct Settings {
        module: Option<IgnoredAny>,
    }
    let request =
        matches!(task.call, Call::Compute(_)).then(|| invocation.request(&task.call).ok());
    let settings = request.flatten().and_then(|request| serde_json::from_slice(&request).ok());
    settings.is_some_and(|Settings { module }| module.is_some())
}
