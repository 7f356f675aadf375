//! Starts processes, waits for them, and ends them.

use std::fs::{self, File};
use std::io::{self, PipeReader};
use std::os::fd::AsFd;
pub use std::os::unix::net::UnixStream as Socket;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::{Child, Command, ExitStatus, Stdio};
use std::time::Duration;

use rustix::event::{PollFd, PollFlags, poll};
use rustix::io::Errno;
use rustix::process::{self, Signal};

use super::pid;

/// This binary, to be run under another `title`. On Linux an upgrade may have replaced its file.
pub fn this_binary(title: &str) -> io::Result<Command> {
    let linux = cfg!(target_os = "linux").then(|| Ok("/proc/self/exe".into()));
    let mut command = Command::new(linux.unwrap_or_else(std::env::current_exe)?);
    command.arg0(title);
    Ok(command)
}

/// Has `command` lead a new process group, which Ctrl-C at the terminal does not reach.
pub fn in_own_group(command: &mut Command) -> &mut Command {
    command.process_group(0)
}

/// A pair of connected sockets, of which the second is for a child's standard input.
pub fn socket_to_child() -> io::Result<(Socket, Stdio)> {
    let (ours, theirs) = Socket::pair()?;
    Ok((ours, std::os::fd::OwnedFd::from(theirs).into()))
}

/// Replaces this process, and so returns only if it cannot.
pub fn exec(command: &mut Command) -> io::Error {
    command.exec()
}

/// Something that becomes readable when `child` ends. Only Linux has that, since 5.3.
pub fn end_of(_child: &Child) -> Option<File> {
    #[cfg(target_os = "linux")]
    return process::pidfd_open(process::Pid::from_child(_child), process::PidfdFlags::empty())
        .ok()
        .map(File::from);
    #[cfg(not(target_os = "linux"))]
    None
}

/// Waits up to `time` until one of the `pipes` can be read without blocking, or `end` has come.
/// Says which pipes can.
pub fn await_readable(
    pipes: &[&PipeReader],
    end: Option<&File>,
    time: Duration,
) -> io::Result<Vec<bool>> {
    let all = pipes.iter().map(AsFd::as_fd).chain(end.map(AsFd::as_fd));
    let mut polled: Vec<_> = all.map(|it| PollFd::from_borrowed_fd(it, PollFlags::IN)).collect();
    match poll(&mut polled, time.try_into().ok().as_ref()) {
        Ok(_) | Err(Errno::INTR) => {
            Ok(polled[..pipes.len()].iter().map(|it| !it.revents().is_empty()).collect())
        }
        Err(error) => Err(error.into()),
    }
}

/// Asks a process to end.
pub fn terminate(process: u32) -> io::Result<()> {
    Ok(process::kill_process(pid(process)?, Signal::TERM)?)
}

/// Asks all of a process group to end, even if it is frozen. It is an error if none of it is left.
pub fn terminate_group(leader: u32) -> io::Result<()> {
    process::kill_process_group(pid(leader)?, Signal::TERM)?;
    freeze_group(leader, false)
}

pub fn is_group_left(leader: u32) -> bool {
    pid(leader).is_ok_and(|group| process::test_kill_process_group(group).is_ok())
}

pub fn kill_group(leader: u32) -> io::Result<()> {
    Ok(process::kill_process_group(pid(leader)?, Signal::KILL)?)
}

/// Stops all of a process group, or lets it go on.
pub fn freeze_group(leader: u32, is_frozen: bool) -> io::Result<()> {
    let signal = if is_frozen { Signal::STOP } else { Signal::CONT };
    Ok(process::kill_process_group(pid(leader)?, signal)?)
}

/// Has the kernel end this process and its later children first, if the machine runs out of memory.
pub fn offer_to_memory_killer(process: u32) {
    fs::write(format!("/proc/{process}/oom_score_adj"), "1000").ok();
}

/// The exit code as a shell gives it: 128 and the signal's number, if one ended the process.
pub fn exit_code(status: ExitStatus) -> i32 {
    status.code().unwrap_or(128 + status.signal().unwrap_or(0))
}
