//! Launches a Python call, in an interpreter that is kept for the next call of its job.

mod environment;
mod interpreter;
mod output;

use std::collections::HashMap;
use std::io;
use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use taskgrove_cluster::Invocation;
use taskgrove_machine::profile;
use taskgrove_machine::python::{CallResult, Ending, PythonEnvironment};
use taskgrove_protocol::{Call, JobId, Outcome, PythonCode, Task};

pub use self::environment::PythonSettings;
use self::interpreter::{Interpreter, Interruption, Launch};
use super::host::{Ended, NodeHost};
use super::native::{NativeHost, Share};

/// How long an interpreter waits for another call of its job.
const IDLE: Duration = Duration::from_mins(5);

/// How long a job's calls are refused after none of this node's interpreters could start for them.
const REFUSING: Duration = Duration::from_secs(5);

const STOPPED: &str = "it was stopped";

pub struct PythonLauncher {
    host: Arc<NativeHost>,
    settings: PythonSettings,
    /// The interpreters that have no call, each since when. The latest comes last.
    idle: Mutex<Vec<(Interpreter, Instant)>>,
    /// Why no interpreter could start for each job, and when that was found.
    refusals: Mutex<HashMap<JobId, (String, Instant)>>,
}

impl PythonLauncher {
    pub fn new(host: Arc<NativeHost>, settings: PythonSettings) -> Self {
        Self { host, settings, idle: Mutex::default(), refusals: Mutex::default() }
    }

    /// There is no `launcher` on a peer that runs no programs.
    pub(super) fn launch(
        launcher: Option<&Self>,
        code: &PythonCode,
        task: &Task,
        mut invocation: Invocation<NodeHost>,
    ) -> Ended {
        let start = Instant::now();
        let (Ok(outcome) | Err(outcome)) = match (launcher, &task.call) {
            (_, Call::GiveUp(reason)) => {
                let reason = String::from_utf8_lossy(&reason.bytes).into_owned();
                Ok(Outcome::FailedRow(CallResult::failed(reason).to_payload(), String::new()))
            }
            (Some(launcher), _) => launcher.run(code, task, &mut invocation),
            (None, _) => Err(Outcome::Exhausted("it runs no programs".to_owned())),
        };
        (invocation, outcome, start.elapsed())
    }

    fn run(
        &self,
        code: &PythonCode,
        task: &Task,
        on: &mut Invocation<NodeHost>,
    ) -> Result<Outcome, Outcome> {
        let (share, node) = (self.host.share(task.resources)?, &mut on.host);
        let mut interpreter = match self.take_idle(task.job, &share) {
            Some(interpreter) => interpreter,
            None => self.start(code, task.job, &share, node)?,
        };
        let reply = interpreter.call(task, on.limits.time, node);
        let is_alive = reply.is_ok();
        let (mut result, missing) = match reply {
            Ok(reply) => reply,
            Err(Interruption::Stopped) => return Err(Outcome::Exhausted(STOPPED.to_owned())),
            Err(Interruption::Fault(error)) => return Err(our_fault(error)),
            Err(Interruption::Died(how)) => {
                (CallResult::failed(format!("{how}, on {}", self.host.peer)), None)
            }
        };
        result.printed = interpreter.output.finish(node).map_err(our_fault)?;
        if is_alive {
            self.idle.lock().push((interpreter, Instant::now()));
        }
        Ok(match (result.to_payload(), missing) {
            (output, Some(module)) => {
                Outcome::Unfit(output, format!("its Python has no module {module}"))
            }
            (output, None) if result.ending == Ending::Returned => Outcome::Output(output),
            (output, None) => Outcome::FailedRow(output, String::new()),
        })
    }

    fn take_idle(&self, job: JobId, share: &Share) -> Option<Interpreter> {
        let mut idle = self.idle.lock();
        // One that has some of these GPUs would keep their memory from the call.
        idle.retain(|(it, _)| {
            it.gpus == share.gpus || it.gpus.iter().all(|gpu| !share.gpus.contains(gpu))
        });
        loop {
            let Some(place) =
                idle.iter().rposition(|(it, _)| it.job == job && it.gpus == share.gpus)
            else {
                // A new interpreter takes the place of the one that has been idle for longest.
                let surplus = idle.len().saturating_sub(profile::cores());
                idle.drain(..surplus);
                return None;
            };
            let (mut interpreter, _) = idle.remove(place);
            if interpreter.is_alive() {
                return Some(interpreter);
            }
        }
    }

    /// Starts the first of the interpreters that may serve, and that turns out to.
    fn start(
        &self,
        code: &PythonCode,
        job: JobId,
        share: &Share,
        node: &mut NodeHost,
    ) -> Result<Interpreter, Outcome> {
        if let Some((reason, _)) = self.refusals.lock().get(&job) {
            return Err(Outcome::Exhausted(reason.clone()));
        }
        let [wanted, _] = [code.environment, code.archive]
            .map(|blob| node.note_if_lost(blob, node.blobs.read(blob)));
        let wanted: PythonEnvironment =
            wanted.and_then(|json| Ok(serde_json::from_slice(&json)?)).map_err(our_fault)?;
        let launch = Launch { host: &self.host, job, share, node };
        let started = self.settings.interpreters(&wanted, &launch).and_then(|programs| {
            let mut tries =
                programs.iter().map(|program| Interpreter::start(program, code.archive, &launch));
            let first = tries.next().expect("there is always a program to try");
            first.or_else(|fault| tries.find_map(Result::ok).ok_or(fault))
        });
        started.map_err(|interruption| match interruption {
            Interruption::Stopped => Outcome::Exhausted(STOPPED.to_owned()),
            Interruption::Fault(error) => our_fault(error),
            Interruption::Died(reason) => {
                self.refusals.lock().insert(job, (reason.clone(), Instant::now()));
                Outcome::Exhausted(reason)
            }
        })
    }

    /// Ends other jobs' idle interpreters if `task` counts on GPUs or on memory, which they may hold.
    pub(super) fn make_room(&self, task: &Task) {
        if task.resources.gpus > 0 || task.resources.memory_bytes > 0 && task.body.is_native() {
            self.idle.lock().retain(|(interpreter, _)| interpreter.job == task.job);
        }
    }

    /// Ends the idle interpreters of the jobs that have ended, and those that have long been idle.
    pub(super) fn tidy(&self, has_ended: impl Fn(JobId) -> bool) {
        self.idle.lock().retain(|(it, since)| !has_ended(it.job) && since.elapsed() < IDLE);
        self.refusals.lock().retain(|_, (_, since)| since.elapsed() < REFUSING);
    }
}

fn our_fault(error: io::Error) -> Outcome {
    Outcome::Exhausted(format!("it cannot run Python: {error}"))
}
