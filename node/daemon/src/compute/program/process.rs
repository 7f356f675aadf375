//! Starts a program in a process group of its own, keeps what it prints, holds it to its limits, and ends the whole group.

use std::cell::Cell;
use std::io;
use std::path::Path;
use std::pin::pin;
use std::process::Stdio;
use std::sync::Arc;
use std::time::Duration;

use futures::future::{join, maybe_done};
use taskgrove_machine::platform;
use taskgrove_machine::program::script;
use taskgrove_sandbox::Stop;
use tokio::process::{Child, Command};
use tokio::runtime::{Builder, Runtime};
use tokio::time::{sleep, timeout};

use super::live::Streams;
use super::stream::CapturedStream;
use crate::compute::native::{
    NativeHost, Reaper, STOP_POLL, Share, Supervisor, TERMINATION, Verdict,
};

// Exit codes, as shells give them.
const CANNOT_RUN: i32 = 126;
const NOT_FOUND: i32 = 127;

/// How long a process that has left the group may keep the pipes open.
const DRAINING: Duration = Duration::from_secs(1);

/// How often a program is started while another thread's child still holds its file open.
const STARTS: usize = 50;

thread_local! {
    /// The runtime on which this thread waits for its programs. Making one costs as much as a quick run.
    static RUNTIME: Cell<Option<Runtime>> = const { Cell::new(None) };
}

pub(super) struct ProcessExit {
    pub exit: i32,
    /// What Taskgrove has to add to the exit code.
    pub remark: Option<String>,
    pub usage: Usage,
}

/// What a program has used so far.
#[derive(Default)]
pub(super) struct Usage {
    /// The time for which it was not frozen.
    pub time: Duration,
    pub peak_bytes: u64,
}

/// What a program runs under.
pub(super) struct Conditions<'a> {
    pub folder: &'a Path,
    pub host: &'a NativeHost,
    pub share: Share<'a>,
    /// The variables that the user has asked for, which go before any others.
    pub env: &'a [(String, String)],
    pub streams: &'a Streams,
    pub time: Duration,
    pub stop: &'a Stop,
    pub reaper: &'a Arc<Reaper>,
}

pub(super) fn run(command: &[String], stdin: Stdio, under: Conditions) -> io::Result<ProcessExit> {
    let (program, arguments) = command.split_first().ok_or(io::ErrorKind::InvalidInput)?;
    let folder = under.folder;
    let path = if program.contains('/') { folder.join(program) } else { program.into() };
    let mut command = Command::new(&path);
    // A program that goes by `PWD` would otherwise write its files beside the node's.
    command.args(arguments).current_dir(folder).env("PWD", folder);
    under.host.prepare(command.as_std_mut(), &under.share, under.env);
    under.reaper.mark(command.as_std_mut());
    command.stdin(stdin).stdout(Stdio::piped()).stderr(Stdio::piped());
    let mut usage = Usage::default();
    let ended = async {
        match start(&mut command).await {
            Ok(child) => watch(child, &mut usage, &under).await,
            Err(error) => {
                let is_missing = error.kind() == io::ErrorKind::NotFound;
                let exit = if is_missing { NOT_FOUND } else { CANNOT_RUN };
                let cause = missing_interpreter(&path).filter(|_| is_missing);
                Ok(Err((
                    exit,
                    format!("cannot run {program}: {}", cause.unwrap_or(error.to_string())),
                )))
            }
        }
    };
    let runtime =
        RUNTIME.take().map_or_else(|| Builder::new_current_thread().enable_all().build(), Ok)?;
    let ended = runtime.block_on(ended);
    RUNTIME.set(Some(runtime));
    let (exit, remark) = match ended? {
        Ok(exit) => (exit, None),
        Err((exit, remark)) => (exit, Some(remark)),
    };
    Ok(ProcessExit { exit, remark, usage })
}

/// The kernel says that a script is missing when only its interpreter is. This says which.
fn missing_interpreter(script: &Path) -> Option<String> {
    let line = script.is_absolute().then(|| script::first_line(script))??;
    let interpreter = line.strip_prefix("#!")?.split_whitespace().next()?;
    Some(match line.ends_with('\r') {
        true => script::HAS_CRLF.to_owned(),
        false => format!("its first line names {interpreter}, which is not on this node"),
    })
}

async fn start(command: &mut Command) -> io::Result<Child> {
    for _ in 1..STARTS {
        match command.spawn() {
            Err(error) if error.kind() == io::ErrorKind::ExecutableFileBusy => {
                sleep(STOP_POLL).await
            }
            started => return started,
        }
    }
    command.spawn()
}

/// Returns the program's own exit code, unless it had to be ended.
async fn watch(
    mut child: Child,
    usage: &mut Usage,
    under: &Conditions<'_>,
) -> io::Result<Result<i32, Verdict>> {
    let group = child.id().expect("it has just started");
    let mut supervisor = under.host.supervise(group, &under.share, under.reaper, "--memory");
    let (out, err) = (child.stdout.take(), child.stderr.take());
    let [stdout, stderr] = under.streams;
    let mut reading = pin!(maybe_done(join(
        CapturedStream::fill(stdout, out),
        CapturedStream::fill(stderr, err)
    )));
    let verdict = tokio::select! {
        biased;
        _ = child.wait() => None,
        verdict = supervise(&mut supervisor, under) => verdict,
        // Keeps the pipes read, and never wins: a program may close them and run on. It comes last,
        // so that a program that never stops printing cannot starve the others.
        _ = join(&mut reading, std::future::pending::<()>()) => None,
    };
    usage.time = supervisor.task_time();
    if platform::terminate_group(group).is_ok() {
        tokio::select! {
            biased;
            _ = timeout(TERMINATION, group_end(&mut child, group)) => supervisor.kill(),
            _ = join(&mut reading, std::future::pending::<()>()) => {}
        }
    }
    // A program may have left its own group.
    child.start_kill().ok();
    timeout(DRAINING, reading).await.ok();
    let status = child.wait().await?;
    let killed = (!status.success()).then(|| supervisor.out_of_memory()).flatten();
    usage.peak_bytes = supervisor.peak_bytes;
    Ok(verdict.or(killed).map_or(Ok(platform::exit_code(status)), Err))
}

/// Returns once nothing is left of the `group` that `leader` began.
async fn group_end(leader: &mut Child, group: u32) {
    leader.wait().await.ok();
    while platform::is_group_left(group) {
        sleep(STOP_POLL).await;
    }
}

/// Returns once the program is to be ended: with the limit that it has passed, or with none if it
/// was stopped.
async fn supervise(supervisor: &mut Supervisor, under: &Conditions<'_>) -> Option<Verdict> {
    while !under.stop.is_stopped() {
        sleep(STOP_POLL).await;
        if let Err(verdict) = supervisor.check(under.time) {
            return Some(verdict);
        }
    }
    None
}
