//! Every call that only Unix has. A port to another system changes this file and no other.

use std::fs::{DirBuilder, File, Metadata, Permissions};
use std::io;
pub use std::os::unix::fs::symlink;
use std::os::unix::fs::{DirBuilderExt, FileExt, MetadataExt, OpenOptionsExt, PermissionsExt};
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::path::Path;
use std::process::{Command, ExitStatus};
use std::time::Duration;

use rustix::process::{self, Pid, Signal};
use rustix::time::{ClockId, clock_gettime};
pub use tokio::signal::unix::Signal as SignalStream;
use tokio::signal::unix::{SignalKind, signal};

/// A file's permission bits, as in `0o644`.
pub fn mode(file: &Metadata) -> u32 {
    file.mode() & 0o777
}

pub fn permissions(mode: u32) -> Permissions {
    Permissions::from_mode(mode)
}

/// Makes an empty file, with these permission bits if it is new.
pub fn create_file(path: &Path, mode: u32) -> io::Result<File> {
    File::options().write(true).create(true).truncate(true).mode(mode).open(path)
}

/// Makes a folder, and any above it, into which only their owner may look.
pub fn create_private_folder(folder: &Path) -> io::Result<()> {
    DirBuilder::new().recursive(true).mode(0o700).create(folder)
}

/// Reads without moving the file's position, so threads may share the file.
#[inline]
pub fn read_exact_at(file: &File, buffer: &mut [u8], offset: u64) -> io::Result<()> {
    file.read_exact_at(buffer, offset)
}

pub fn is_same_file(a: &Metadata, b: &Metadata) -> bool {
    (a.dev(), a.ino()) == (b.dev(), b.ino())
}

/// Whether nothing at all was done to a file between two looks at it.
pub fn is_untouched(then: &Metadata, now: &Metadata) -> bool {
    is_same_file(then, now) && (then.ctime(), then.ctime_nsec()) == (now.ctime(), now.ctime_nsec())
}

pub fn is_writable(path: &Path) -> bool {
    rustix::fs::access(path, rustix::fs::Access::WRITE_OK).is_ok()
}

pub fn is_on_nfs(_path: &Path) -> bool {
    #[cfg(target_os = "linux")]
    return rustix::fs::statfs(_path).is_ok_and(|it| it.f_type == rustix::fs::NFS_SUPER_MAGIC);
    #[cfg(not(target_os = "linux"))]
    false
}

pub fn is_stdout_a_file() -> bool {
    Path::new("/dev/stdout").is_file()
}

/// Empties the file that standard error goes to, if it is over `most_bytes`.
pub fn limit_stderr(most_bytes: usize) {
    if rustix::fs::fstat(io::stderr()).is_ok_and(|file| file.st_size as usize > most_bytes) {
        rustix::fs::ftruncate(io::stderr(), 0).ok();
    }
}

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

/// Replaces this process, and so returns only if it cannot.
pub fn exec(command: &mut Command) -> io::Error {
    command.exec()
}

/// Asks a process to end.
pub fn terminate(process: u32) -> io::Result<()> {
    Ok(process::kill_process(pid(process)?, Signal::TERM)?)
}

pub fn kill_group(leader: u32) -> io::Result<()> {
    Ok(process::kill_process_group(pid(leader)?, Signal::KILL)?)
}

fn pid(id: u32) -> io::Result<Pid> {
    i32::try_from(id).ok().and_then(Pid::from_raw).ok_or(io::ErrorKind::InvalidInput.into())
}

/// The exit code as a shell gives it: 128 and the signal's number, if one ended the process.
pub fn exit_code(status: ExitStatus) -> i32 {
    status.code().unwrap_or(128 + status.signal().unwrap_or(0))
}

/// Leaves the login's session, whose end would otherwise end this process.
pub fn leave_session() {
    process::setsid().ok();
}

/// Whether a shell started this process with `&`. It is then stopped if it sets the terminal's modes.
pub fn is_in_background() -> bool {
    rustix::termios::tcgetpgrp(io::stdin()).is_ok_and(|group| group != process::getpgrp())
}

/// Does nothing but on Linux, since only there does a thread have a priority of its own.
pub fn lower_thread_priority() {
    #[cfg(target_os = "linux")]
    process::nice(5).ok();
}

pub fn thread_cpu_time() -> Duration {
    clock_gettime(ClockId::ThreadCPUTime).try_into().unwrap_or_default()
}

pub fn process_cpu_time() -> Duration {
    clock_gettime(ClockId::ProcessCPUTime).try_into().unwrap_or_default()
}

/// Catches Ctrl-C from now on.
pub fn interrupts() -> io::Result<SignalStream> {
    signal(SignalKind::interrupt())
}

/// Catches, from now on, the signal with which `kill`, `timeout` and batch systems end a process.
pub fn terminations() -> io::Result<SignalStream> {
    signal(SignalKind::terminate())
}

/// Catches the closing of the terminal from now on.
pub fn hangups() -> io::Result<SignalStream> {
    signal(SignalKind::hangup())
}
