//! Launches a prototype's function: in the sandbox, or as native code that is known to give the same bits.

use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::RwLock;
use taskgrove_cluster::Invocation;
use taskgrove_integral::{IntegralPrototype, SOURCE_HASH};
use taskgrove_machine::Blobs;
use taskgrove_protocol::limits::VERSIONS;
use taskgrove_protocol::{BlobId, Call, Outcome, Prototype, Task, abi};
use taskgrove_sandbox::{LoadError, Module, Sandbox, Trap};
use taskgrove_sdk::Function;

use super::host::{Ended, Imports, NodeHost};
use super::slot::Slot;

/// Where the integral's module records the hash of the source that it was built from.
const KERNEL_SECTION: &str = "taskgrove.kernel";

pub(super) struct PrototypeLauncher {
    pub sandbox: Sandbox,
    /// Whether each module seen lately is our own integral.
    native: RwLock<HashMap<BlobId, bool>>,
}

/// What a call is made with.
struct PreparedCall {
    /// The compiled module, or none for the native integral.
    module: Option<Arc<Module>>,
    script: Option<Vec<u8>>,
    request: Vec<u8>,
}

impl PrototypeLauncher {
    /// Compiled modules are kept in `cache`.
    pub fn new(cache: Option<PathBuf>) -> Self {
        Self { sandbox: Sandbox::new(cache), native: RwLock::default() }
    }

    /// Compiling a module happens once, and so does not count as the task's time.
    pub fn launch(
        &self,
        prototype: &Prototype,
        task: &Task,
        mut invocation: Invocation<NodeHost>,
    ) -> Ended {
        let slot = &invocation.host.slot.clone();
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
        let (id, host) = (prototype.module, &mut invocation.host);
        let is_native = self.is_native(id, &host.blobs);
        let read = || host.note_if_lost(id, host.blobs.read(id));
        let module = (!is_native).then(|| self.sandbox.load(id, read));
        let module = module.transpose().map_err(|error| match error {
            LoadError::Invalid(_) => Outcome::Failed(error.to_string()),
            _ => Outcome::Exhausted(format!("{:#}", anyhow::Error::from(error))),
        })?;
        let script = prototype.script.as_ref().map(|script| invocation.script_request(script));
        Ok(PreparedCall { module, script: script.transpose()?, request: invocation.request(call)? })
    }

    fn is_native(&self, module: BlobId, blobs: &Blobs) -> bool {
        if let Some(&is_native) = self.native.read().get(&module) {
            return is_native;
        }
        let Ok(wasm) = blobs.read(module) else { return false };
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
            Call::Compute(_) | Call::Solve(_) | Call::GiveUp(_) => Function::Compute,
            Call::Validate { .. } => Function::Validate,
            Call::Merge { .. } => Function::Merge,
            Call::Fused { .. } => unreachable!("a fused task has no request of its own"),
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
        (None, Err(trap @ (Trap::StackOverflow | Trap::NoAddressSpace))) => {
            Outcome::Exhausted(trap.to_string())
        }
        (None, Err(trap)) => Outcome::Failed(trap.to_string()),
    }
}

#[cfg(test)]
mod tests;
