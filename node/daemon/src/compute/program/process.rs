//! Starts a program in a process group of its own, keeps what it prints, holds it to its limits, and ends the whole group.

use std::cell::Cell;
use std::ffi::OsString;
use std::io;
use std::path::Path;
use std::pin::pin;
use std::process::Stdio;
use std::time::{Duration, Instant};

use futures::future::{join, maybe_done};
use taskgrove_machine::platform;
use taskgrove_machine::program::{ProgramResult, script};
use taskgrove_sandbox::Stop;
use tokio::process::{Child, Command};
use tokio::runtime::{Builder, Runtime};
use tokio::time::{sleep, timeout};

use super::cgroup::Cgroups;
use super::live::Streams;
use super::monitor::Monitor;
use super::reaper::Reaper;
use super::share::Share;
use super::stream::CapturedStream;

// Exit codes, as shells and `timeout` give them.
const TIMED_OUT: i32 = 124;
const CANNOT_RUN: i32 = 126;
const NOT_FOUND: i32 = 127;

const STOP_POLL: Duration = Duration::from_millis(20);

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
    /// The variables of this process's environment that the program is not to have.
    pub withheld: &'a [OsString],
    pub share: Share<'a>,
    /// The variables that the user has asked for, which go before any others.
    pub env: &'a [(String, String)],
    pub streams: &'a Streams,
    pub time: Duration,
    pub stop: &'a Stop,
    pub reaper: &'a Reaper,
    pub monitor: &'a Monitor,
    pub cgroups: Option<&'a Cgroups>,
}

/// The exit code and the remark of a program that Taskgrove has ended, or could not start.
type Verdict = (i32, String);

pub(super) fn run(command: &[String], stdin: Stdio, under: Conditions) -> io::Result<ProcessExit> {
    let (program, arguments) = command.split_first().ok_or(io::ErrorKind::InvalidInput)?;
    let folder = under.folder;
    let path = if program.contains('/') { folder.join(program) } else { program.into() };
    let mut command = Command::new(&path);
    // A program that goes by `PWD` would otherwise write its files beside the node's.
    command.args(arguments).current_dir(folder).env("PWD", folder).envs(under.share.variables());
    // Python would hold back what it prints to a pipe, and lose that if it is killed.
    command.env("PYTHONUNBUFFERED", "1").envs(under.env.iter().cloned());
    platform::in_own_group(command.as_std_mut());
    command.stdin(stdin).stdout(Stdio::piped()).stderr(Stdio::piped());
    for variable in under.withheld {
        command.env_remove(variable);
    }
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
    let (group, start) = (child.id().expect("it has just started"), Instant::now());
    let guard = under.reaper.guard(group);
    let most_bytes = under.share.resources.memory_bytes;
    // Whatever escapes the group, or has none, is still watched.
    let cgroup =
        under.cgroups.filter(|_| most_bytes > 0).and_then(|it| it.confine(group, most_bytes).ok());
    platform::offer_to_memory_killer(group);
    let (out, err, mut frozen) = (child.stdout.take(), child.stderr.take(), Duration::ZERO);
    let [stdout, stderr] = under.streams;
    let mut reading = pin!(maybe_done(join(
        CapturedStream::fill(stdout, out),
        CapturedStream::fill(stderr, err)
    )));
    let verdict = tokio::select! {
        biased;
        _ = child.wait() => None,
        verdict = supervise(group, &mut frozen, &mut usage.peak_bytes, under) => verdict,
        // Keeps the pipes read, and never wins: a program may close them and run on. It comes last,
        // so that a program that never stops printing cannot starve the others.
        _ = join(&mut reading, std::future::pending::<()>()) => None,
    };
    usage.time = start.elapsed().saturating_sub(frozen);
    platform::kill_group(group).ok();
    timeout(DRAINING, reading).await.ok();
    let status = child.wait().await?;
    drop(guard);
    let killed = cgroup.filter(|it| !status.success() && it.has_run_out()).map(|_| {
        usage.peak_bytes = most_bytes;
        (
            ProgramResult::KILLED,
            format!("it needed more memory than the {} MiB that --memory allows", most_bytes >> 20),
        )
    });
    Ok(verdict.or(killed).map_or(Ok(platform::exit_code(status)), Err))
}

/// Holds a process group to its time, its memory and its share of the cores. Returns once it is to
/// be ended: with the limit that it has passed, or with none if it was stopped.
async fn supervise(
    group: u32,
    frozen: &mut Duration,
    peak_bytes: &mut u64,
    under: &Conditions<'_>,
) -> Option<Verdict> {
    let (mut watch, start, mut is_frozen) = (under.monitor.watch(), Instant::now(), false);
    let most_bytes = Some(under.share.resources.memory_bytes).filter(|&bytes| bytes > 0);
    while !under.stop.is_stopped() {
        let before = Instant::now();
        sleep(STOP_POLL).await;
        *frozen += if is_frozen { before.elapsed() } else { Duration::ZERO };
        if start.elapsed().saturating_sub(*frozen) >= under.time {
            return Some((TIMED_OUT, format!("timed out after {} s", under.time.as_secs_f64())));
        }
        *peak_bytes = watch.memory_bytes(group, *peak_bytes).max(*peak_bytes);
        if let Some(most_bytes) = most_bytes.filter(|most| *peak_bytes > *most) {
            watch.kill_family(group);
            let [used, most] = [*peak_bytes, most_bytes].map(|bytes| bytes.div_ceil(1 << 20));
            return Some((
                ProgramResult::KILLED,
                format!("it used {used} MiB of memory, and --memory allows {most}"),
            ));
        }
        if watch.is_frozen(start.elapsed()) != is_frozen {
            is_frozen = !is_frozen;
            platform::freeze_group(group, is_frozen).ok();
        }
    }
    None
}
