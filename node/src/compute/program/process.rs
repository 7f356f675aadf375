//! Starts a program in a process group of its own, keeps what it prints, and ends the whole group.

use std::io;
use std::os::unix::process::ExitStatusExt;
use std::path::Path;
use std::pin::pin;
use std::process::Stdio;
use std::time::Duration;

use futures::future::{join, maybe_done};
use rustix::process::{Pid, Signal, kill_process_group};
use taskgrove_protocol::limits::STREAM_BYTES;
use taskgrove_sandbox::Stop;
use tokio::io::{AsyncRead, AsyncReadExt};
use tokio::process::{Child, Command};
use tokio::time::{sleep, timeout};

use super::reaper::Reaper;
use crate::text;

// Exit codes, as shells and `timeout` give them.
const TIMED_OUT: i32 = 124;
const CANNOT_RUN: i32 = 126;
const NOT_FOUND: i32 = 127;
const SIGNALLED: i32 = 128;

/// Between looks at the stop flag.
const GLANCE: Duration = Duration::from_millis(20);

/// How long a process that has left the group may keep the pipes open.
const DRAINING: Duration = Duration::from_secs(1);

/// How often a program is started while another thread's child still holds its file open.
const STARTS: usize = 50;

#[derive(Default)]
pub(super) struct Printed {
    pub stdout: String,
    pub stderr: String,
}

/// Returns the exit code.
pub(super) fn run(
    command: &[String],
    folder: &Path,
    time: Duration,
    stop: &Stop,
    reaper: &Reaper,
) -> io::Result<(i32, Printed)> {
    let (program, arguments) = command.split_first().ok_or(io::ErrorKind::InvalidInput)?;
    let mut command =
        Command::new(if program.contains('/') { folder.join(program) } else { program.into() });
    command.args(arguments).current_dir(folder).process_group(0);
    command.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::piped());
    tokio::runtime::Builder::new_current_thread().enable_all().build()?.block_on(async {
        match start(&mut command).await {
            Ok(child) => watch(child, time, stop, reaper).await,
            Err(error) => {
                let is_missing = error.kind() == io::ErrorKind::NotFound;
                let stderr = format!("taskgrove: cannot run {program}: {error}\n");
                let exit = if is_missing { NOT_FOUND } else { CANNOT_RUN };
                Ok((exit, Printed { stderr, ..Printed::default() }))
            }
        }
    })
}

async fn start(command: &mut Command) -> io::Result<Child> {
    for _ in 1..STARTS {
        match command.spawn() {
            Err(error) if error.kind() == io::ErrorKind::ExecutableFileBusy => sleep(GLANCE).await,
            started => return started,
        }
    }
    command.spawn()
}

async fn watch(
    mut child: Child,
    time: Duration,
    stop: &Stop,
    reaper: &Reaper,
) -> io::Result<(i32, Printed)> {
    let group = child.id().and_then(|id| Pid::from_raw(id as i32)).expect("it has just started");
    let guard = reaper.guard(group);
    let (mut stdout, mut stderr) = (Vec::new(), Vec::new());
    let is_late = {
        let (out, err) = (child.stdout.take(), child.stderr.take());
        let mut reading = pin!(maybe_done(join(keep(out, &mut stdout), keep(err, &mut stderr))));
        let is_late = tokio::select! {
            biased;
            // Keeps the pipes read, and never wins: a program may close them and run on.
            _ = join(&mut reading, std::future::pending::<()>()) => false,
            _ = child.wait() => false,
            () = stopped(stop) => false,
            () = sleep(time) => true,
        };
        kill_process_group(group, Signal::KILL).ok();
        timeout(DRAINING, reading).await.ok();
        is_late
    };
    let status = child.wait().await?;
    drop(guard);
    let mut printed = Printed { stdout: as_text(stdout), stderr: as_text(stderr) };
    if is_late {
        printed.stderr += &format!("taskgrove: timed out after {} s\n", time.as_secs_f64());
        return Ok((TIMED_OUT, printed));
    }
    Ok((status.code().unwrap_or(SIGNALLED + status.signal().unwrap_or(0)), printed))
}

async fn stopped(stop: &Stop) {
    while !stop.is_stopped() {
        sleep(GLANCE).await;
    }
}

/// What is past the limit is read too, or the program would stand still.
async fn keep(pipe: Option<impl AsyncRead + Unpin>, kept: &mut Vec<u8>) -> io::Result<u64> {
    let mut pipe = pipe.ok_or(io::ErrorKind::BrokenPipe)?;
    (&mut pipe).take(STREAM_BYTES + 1).read_to_end(kept).await?;
    tokio::io::copy(&mut pipe, &mut tokio::io::sink()).await
}

fn as_text(mut bytes: Vec<u8>) -> String {
    if bytes.len() as u64 > STREAM_BYTES {
        let limit = text::bytes(STREAM_BYTES);
        bytes.extend(
            format!("\ntaskgrove: cut at {limit}; write a file, and --collect it\n").bytes(),
        );
    }
    String::from_utf8_lossy(&bytes).into_owned()
}
