//! Runs one task: in the sandbox, or as native code that is known to give the same bits.

use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::RwLock;
use taskgrove_cluster::Invocation;
use taskgrove_integral::{IntegralPrototype, SOURCE_HASH};
use taskgrove_machine::{Blobs, KeySearch};
use taskgrove_protocol::limits::{LOG_CAP_BYTES, MEMORY_CAP_BYTES, OUTPUT_CAP_BYTES, VERSIONS};
use taskgrove_protocol::{BlobId, Body, Call, Limits, Outcome, Prototype, Report, Task, abi};
use taskgrove_sandbox::{LoadError, Module, Sandbox, Trap};
use taskgrove_sdk::Function;

use super::imports::{Imports, NodeHost};
use super::program::ProgramLauncher;
use super::slot::Slot;

/// Where the integral's module records the hash of the source that it was built from.
const KERNEL_SECTION: &str = "taskgrove.kernel";

/// Whom a runner works for.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum RunnerMode {
    Node,
    /// It sends the blobs that tasks make away, and keeps none.
    Volunteer,
    /// It is told of each call's first checkpoint only, which leaves the most to do on resuming.
    DryRun,
}

pub struct Runner {
    mode: RunnerMode,
    blobs: Blobs,
    sandbox: Sandbox,
    /// The most that any job's calls may use here.
    caps: Limits,
    /// Whether each module seen lately is our own integral.
    native: RwLock<HashMap<BlobId, bool>>,
    programs: Option<ProgramLauncher>,
}

/// A call, what it came to, and how long that took.
type Ended = (Invocation<NodeHost>, Outcome, Duration);

/// What a call is made with.
struct PreparedCall {
    /// None for the native integral.
    module: Option<Arc<Module>>,
    script: Option<Vec<u8>>,
    request: Vec<u8>,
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
        let sandbox = Sandbox::new(cache);
        Self { mode, blobs, sandbox, caps, native: RwLock::default(), programs: None }
    }

    /// Lets it run ordinary programs, as the peer called `name`, and keeps `key` out of their results.
    pub fn allowing_programs(self, name: Option<String>, key: Option<KeySearch>) -> Self {
        Self { programs: name.map(|name| ProgramLauncher::new(name, key)), ..self }
    }

    /// The error is a blob that must be fetched first.
    pub(super) fn run(&self, task: &Task, slot: &Arc<Slot>) -> Result<Report, BlobId> {
        let host = NodeHost::new(task.attempt, self.mode, self.blobs.clone(), slot.clone());
        let invocation = Invocation::new(task, self.caps, host);
        let (invocation, outcome, took) = match &task.body {
            Body::Prototype(prototype) => self.run_module(prototype, task, invocation, slot),
            Body::Program => self.run_program(task, invocation),
        };
        match invocation.host.lost {
            Some(blob) => Err(blob),
            None => Ok(invocation.report(outcome, took)),
        }
    }

    fn run_program(&self, task: &Task, mut invocation: Invocation<NodeHost>) -> Ended {
        let start = Instant::now();
        let outcome = match &self.programs {
            Some(programs) => programs.run(&task.call, &mut invocation),
            None => Err(Outcome::Exhausted("this peer runs no programs".to_owned())),
        };
        (invocation, outcome.unwrap_or_else(|outcome| outcome), start.elapsed())
    }

    /// Compiling a module happens once, and so does not count as the task's time.
    fn run_module(
        &self,
        prototype: &Prototype,
        task: &Task,
        mut invocation: Invocation<NodeHost>,
        slot: &Slot,
    ) -> Ended {
        let ready = match self.prepare(prototype, &task.call, &mut invocation) {
            Ok(ready) => ready,
            Err(outcome) => return (invocation, outcome, Duration::ZERO),
        };
        let start = Instant::now();
        slot.allow(invocation.limits.time);
        slot.rest();
        let (mut imports, reply) = ready.call(task, Imports { invocation, halted: None }, slot);
        let outcome = conclude(&mut imports, reply, slot);
        slot.allow(Duration::MAX);
        slot.charge();
        (imports.invocation, outcome, start.elapsed())
    }

    fn prepare(
        &self,
        prototype: &Prototype,
        call: &Call,
        invocation: &mut Invocation<NodeHost>,
    ) -> Result<PreparedCall, Outcome> {
        let id = prototype.module;
        let read = || invocation.host.note_if_lost(id, self.blobs.read(id));
        let module = (!self.is_native(id)).then(|| self.sandbox.load(id, read));
        let module = module.transpose().map_err(|error| match error {
            LoadError::Invalid(_) => Outcome::Failed(error.to_string()),
            _ => Outcome::Exhausted(format!("{:#}", anyhow::Error::from(error))),
        })?;
        let script = prototype.script.as_ref().map(|script| invocation.script_request(script));
        Ok(PreparedCall { module, script: script.transpose()?, request: invocation.request(call)? })
    }

    fn is_native(&self, module: BlobId) -> bool {
        if let Some(&is_native) = self.native.read().get(&module) {
            return is_native;
        }
        let Ok(wasm) = self.blobs.read(module) else { return false };
        let is_native =
            taskgrove_sandbox::custom_section(&wasm, KERNEL_SECTION) == Some(&SOURCE_HASH);
        let mut known = self.native.write();
        if known.len() >= VERSIONS {
            known.clear();
        }
        known.insert(module, is_native);
        is_native
    }
}

impl PreparedCall {
    fn call(
        &self,
        task: &Task,
        mut imports: Imports,
        slot: &Slot,
    ) -> (Imports, Result<Vec<u8>, Trap>) {
        let function = match task.call {
            Call::Divide(_) => Function::Divide,
            Call::Compute(_) | Call::Solve(_) => Function::Compute,
            Call::Validate { .. } => Function::Validate,
            Call::Merge { .. } => Function::Merge,
        };
        let (request, seed) = (&self.request[..], abi::seed(&self.request, task.salt));
        let Some(module) = &self.module else {
            let reply =
                taskgrove_sdk::serve::<IntegralPrototype>(function, request, seed, &mut imports);
            return (imports, Ok(reply));
        };
        let call = taskgrove_sandbox::Call {
            function,
            script: self.script.as_deref(),
            request,
            seed,
            memory_bytes: imports.invocation.limits.memory_bytes,
            reply_bytes: imports.invocation.reply_bytes(),
        };
        module.call(call, imports, &slot.stop)
    }
}

fn conclude(imports: &mut Imports, reply: Result<Vec<u8>, Trap>, slot: &Slot) -> Outcome {
    let invocation = &mut imports.invocation;
    match (imports.halted.take(), reply) {
        (Some(outcome), _) => outcome,
        // Nobody listens to a call that was stopped for any other reason.
        _ if slot.stop.is_stopped() => invocation.out_of_time(),
        (None, Ok(reply)) => invocation.outcome(&reply).unwrap_or_else(|outcome| outcome),
        (None, Err(Trap::OutOfMemory)) => invocation.out_of_memory(),
        (None, Err(Trap::ReplyTooLarge(_))) => invocation.too_much_output(),
        (None, Err(trap @ Trap::StackOverflow)) => Outcome::Exhausted(trap.to_string()),
        (None, Err(trap)) => Outcome::Failed(trap.to_string()),
    }
}

#[cfg(test)]
mod tests;
