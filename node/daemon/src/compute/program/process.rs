//! Starts a program in a process group of its own, keeps what it prints, and ends the whole group.

use std::ffi::OsString;
use std::io;
use std::path::Path;
use std::pin::pin;
use std::process::Stdio;
use std::time::Duration;

use futures::future::{join, maybe_done};
use taskgrove_machine::platform;
use taskgrove_sandbox::Stop;
use tokio::process::{Child, Command};
use tokio::time::{sleep, timeout};

use super::reaper::Reaper;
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

pub(super) struct ProcessExit {
    pub exit: i32,
    /// The program's standard output, and its error output.
    pub streams: [CapturedStream; 2],
    /// What Taskgrove has to add to the exit code.
    pub remark: Option<String>,
}

/// The program has this process's environment, less the `withheld` variables.
pub(super) fn run(
    command: &[String],
    folder: &Path,
    withheld: &[OsString],
    time: Duration,
    stop: &Stop,
    reaper: &Reaper,
) -> io::Result<ProcessExit> {
    let (program, arguments) = command.split_first().ok_or(io::ErrorKind::InvalidInput)?;
    let mut command =
        Command::new(if program.contains('/') { folder.join(program) } else { program.into() });
    // A program that goes by `PWD` would otherwise write its files beside the node's.
    command.args(arguments).current_dir(folder).env("PWD", folder);
    platform::in_own_group(command.as_std_mut());
    command.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::piped());
    for variable in withheld {
        command.env_remove(variable);
    }
    let mut streams = [(); 2].map(|()| CapturedStream::new(reaper.folder()));
    let ended = async {
        match start(&mut command).await {
            Ok(child) => watch(child, &mut streams, time, stop, reaper).await,
            Err(error) => {
                let is_missing = error.kind() == io::ErrorKind::NotFound;
                let exit = if is_missing { NOT_FOUND } else { CANNOT_RUN };
                Ok((exit, Some(format!("cannot run {program}: {error}"))))
            }
        }
    };
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    let (exit, remark) = runtime.block_on(ended)?;
    Ok(ProcessExit { exit, streams, remark })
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

/// Returns the exit code, and any remark on it.
async fn watch(
    mut child: Child,
    [stdout, stderr]: &mut [CapturedStream; 2],
    time: Duration,
    stop: &Stop,
    reaper: &Reaper,
) -> io::Result<(i32, Option<String>)> {
    let group = child.id().expect("it has just started");
    let guard = reaper.guard(group);
    let (out, err) = (child.stdout.take(), child.stderr.take());
    let mut reading = pin!(maybe_done(join(stdout.fill(out), stderr.fill(err))));
    let is_late = tokio::select! {
        biased;
        _ = child.wait() => false,
        () = stopped(stop) => false,
        () = sleep(time) => true,
        // Keeps the pipes read, and never wins: a program may close them and run on. It comes last,
        // so that a program that never stops printing cannot starve the others.
        _ = join(&mut reading, std::future::pending::<()>()) => false,
    };
    platform::kill_group(group).ok();
    timeout(DRAINING, reading).await.ok();
    let status = child.wait().await?;
    drop(guard);
    if is_late {
        return Ok((TIMED_OUT, Some(format!("timed out after {} s", time.as_secs_f64()))));
    }
    Ok((platform::exit_code(status), None))
}

async fn stopped(stop: &Stop) {
    while !stop.is_stopped() {
        sleep(STOP_POLL).await;
    }
}
