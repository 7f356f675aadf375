//! One Python process, which takes calls on a socket one after another.

use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::thread;
use std::time::{Duration, Instant};

use bytes::{Bytes, BytesMut};
use serde::{Deserialize, Serialize};
use taskgrove_machine::platform::{self, Socket};
use taskgrove_machine::python::{CallResult, Ending, put_message, take_message};
use taskgrove_protocol::limits::INLINE_BYTES;
use taskgrove_protocol::{AttemptId, BlobId, JobId, Task};
use tempfile::TempDir;

use super::output::Output;
use crate::compute::host::NodeHost;
use crate::compute::native::{NativeHost, STOP_POLL, Share, Supervisor};
use crate::compute::slot::PoolEvent;

/// How long an idle interpreter has to flush its files and exit, before it is killed.
const EXITING: Duration = Duration::from_secs(2);

pub(super) struct Interpreter {
    pub job: JobId,
    pub gpus: Vec<String>,
    pub output: Output,
    socket: Socket,
    received: BytesMut,
    /// There is none only while the interpreter is being dropped.
    process: Option<Process>,
    /// Where it writes large values. That is among the blobs, so that each can be moved in.
    outbox: TempDir,
}

/// What a process is started for.
pub(super) struct Launch<'a> {
    pub host: &'a NativeHost,
    pub job: JobId,
    pub share: &'a Share<'a>,
    pub node: &'a NodeHost,
}

/// A process group, which is killed when this is dropped.
pub(super) struct Process {
    child: Child,
    supervisor: Supervisor,
    /// Its working folder.
    _folder: TempDir,
}

/// Why a process has not done what it was to do.
pub(super) enum Interruption {
    Stopped,
    /// It has ended, as this says.
    Died(String),
    Fault(io::Error),
}

/// The head of a call's message. Its tail is the task's input.
#[derive(Serialize)]
struct Request {
    blobs: Vec<String>,
}

/// The head of a reply, whose tail is the value. An interpreter also sends one once it has started.
#[derive(Deserialize)]
struct Reply {
    ending: Ending,
    /// The files in the outbox that the value refers to.
    files: Vec<PathBuf>,
    /// The module that the call could not import.
    missing: Option<String>,
}

impl From<io::Error> for Interruption {
    fn from(error: io::Error) -> Self {
        Self::Fault(error)
    }
}

impl Launch<'_> {
    pub fn spawn(
        &self,
        mut command: Command,
        stdin: Stdio,
    ) -> Result<(Process, Output), Interruption> {
        let reaper = self.host.reaper()?;
        let (folder, output) =
            (TempDir::with_prefix_in("python-", reaper.folder())?, Output::new(reaper.folder())?);
        let [stdout, stderr] = output.handles()?;
        self.host.prepare(
            command.current_dir(&folder).stdin(stdin).stdout(stdout).stderr(stderr),
            self.share,
            &[],
        );
        let child = command.spawn().map_err(|error| {
            Interruption::Died(format!(
                "it cannot start {}: {error}",
                command.get_program().display()
            ))
        })?;
        let supervisor =
            self.host.supervise(child.id(), self.share, &reaper, "the option `memory`");
        Ok((Process { child, supervisor, _folder: folder }, output))
    }
}

impl Process {
    /// Returns its exit code, if it has ended.
    pub fn poll(
        &mut self,
        most_time: Duration,
        node: &NodeHost,
    ) -> Result<Option<i32>, Interruption> {
        if node.slot.stop.is_stopped() {
            return Err(Interruption::Stopped);
        }
        let status = self.child.try_wait()?;
        let verdict = match status {
            Some(_) => self.supervisor.out_of_memory(),
            None => self.supervisor.check(most_time).err(),
        };
        verdict.map_or(Ok(status.map(platform::exit_code)), |(_, remark)| {
            Err(Interruption::Died(remark))
        })
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        self.supervisor.kill();
        self.child.wait().ok();
    }
}

impl Interpreter {
    /// Has `program` run the job's `archive`, and waits until that is ready for calls.
    pub fn start(program: &Path, archive: BlobId, launch: &Launch) -> Result<Self, Interruption> {
        let blobs =
            launch.node.blobs.folder().ok_or(io::Error::from(io::ErrorKind::Unsupported))?;
        let blobs = std::path::absolute(blobs)?;
        let (outbox, (socket, stdin)) = (TempDir::new_in(&blobs)?, platform::socket_to_child()?);
        socket.set_read_timeout(Some(STOP_POLL))?;
        let mut command = Command::new(program);
        command.arg(blobs.join(archive.to_string())).arg(&blobs).arg(outbox.path());
        command
            .env("TASKGROVE_NODE", &launch.host.peer)
            .env("PYTHONIOENCODING", "utf-8:backslashreplace");
        let (process, output) = launch.spawn(command, stdin)?;
        let (job, gpus, process) = (launch.job, launch.share.gpus.clone(), Some(process));
        let mut started =
            Self { job, gpus, output, socket, received: BytesMut::new(), process, outbox };
        match started.receive(None, Duration::MAX, launch.node) {
            Err(Interruption::Died(how)) => {
                Err(Interruption::Died(started.output.last_errors(1)?.unwrap_or(how)))
            }
            ready => ready.map(|_| started),
        }
    }

    /// Returns what came of the call, without what it printed, and any module that it lacked.
    pub fn call(
        &mut self,
        task: &Task,
        most_time: Duration,
        node: &mut NodeHost,
    ) -> Result<(CallResult, Option<String>), Interruption> {
        let input = task.call.payloads().next().expect("every call has an input");
        for &blob in &input.blobs {
            node.note_if_lost(blob, node.blobs.check(blob))?;
        }
        while self.process().supervisor.is_to_rest() && !node.slot.stop.is_stopped() {
            thread::sleep(STOP_POLL);
        }
        let (mut message, blobs) =
            (BytesMut::new(), input.blobs.iter().map(BlobId::to_string).collect());
        put_message(&mut message, &Request { blobs }, &input.bytes);
        self.process().supervisor.begin_task();
        self.socket.write_all(&message)?;
        let reply = self.receive(Some(task.attempt), most_time, node);
        let (Reply { ending, files, missing }, value) =
            reply.inspect_err(|_| self.process().supervisor.kill())?;
        let store = |name| {
            let blob = node.blobs.take_salted(&self.outbox.path().join(name))?;
            node.slot.outbox.post(PoolEvent::Stored(blob));
            Ok(blob)
        };
        let blobs = files.into_iter().map(store).collect::<io::Result<_>>()?;
        Ok((CallResult { ending, value, blobs, printed: Default::default() }, missing))
    }

    /// Waits for a reply, and meanwhile passes on what this `attempt` prints.
    fn receive(
        &mut self,
        attempt: Option<AttemptId>,
        most_time: Duration,
        node: &NodeHost,
    ) -> Result<(Reply, Bytes), Interruption> {
        loop {
            if let Some(reply) = take_message(&mut self.received).map_err(io::Error::from)? {
                self.process().supervisor.set_frozen(false);
                return Ok(reply);
            }
            let mut buffer = [0; INLINE_BYTES / 8];
            match self.socket.read(&mut buffer) {
                Ok(count @ 1..) => {
                    self.received.extend_from_slice(&buffer[..count]);
                    continue;
                }
                Err(error) if error.kind() == io::ErrorKind::WouldBlock => {}
                // It has closed its end, and is most likely about to exit.
                _ => thread::sleep(STOP_POLL / 10),
            }
            if let Some(exit) = self.process().poll(most_time, node)? {
                return Err(Interruption::Died(describe(exit)));
            }
            attempt.map(|attempt| self.output.pass_on(attempt, node)).transpose()?;
        }
    }

    pub fn is_alive(&mut self) -> bool {
        matches!(self.process().child.try_wait(), Ok(None))
    }

    fn process(&mut self) -> &mut Process {
        self.process.as_mut().expect("it is taken only when the interpreter is dropped")
    }
}

/// An interpreter exits when its socket closes. Another thread waits for that.
impl Drop for Interpreter {
    fn drop(&mut self) {
        let (Some(mut process), since) = (self.process.take(), Instant::now()) else { return };
        thread::spawn(move || {
            while since.elapsed() < EXITING && matches!(process.child.try_wait(), Ok(None)) {
                thread::sleep(STOP_POLL);
            }
        });
    }
}

fn describe(exit: i32) -> String {
    match exit - 128 {
        6 => "its interpreter aborted".to_owned(),
        9 => "its interpreter was killed, as happens when a machine runs out of memory".to_owned(),
        11 => "its interpreter crashed with a segmentation fault".to_owned(),
        _ => format!("its interpreter ended with exit code {exit}"),
    }
}
