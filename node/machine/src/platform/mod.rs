//! Every call that only Unix has. A port to another system changes this module and no other.
//!
//! This file has those that concern this process and its machine.

mod children;
mod files;
mod processes;

use std::path::{Path, PathBuf};
use std::time::Duration;
use std::{fs, io};

use rustix::process::{self, Pid, Resource, Rlimit};
use rustix::time::{ClockId, clock_gettime};
pub use tokio::net::{UnixListener as LocalListener, UnixStream as LocalStream};
pub use tokio::signal::unix::Signal as SignalStream;
use tokio::signal::unix::{SignalKind, signal};

pub use self::children::*;
pub use self::files::*;
pub use self::processes::*;

/// The name of this process's user, if the machine's own list has it.
pub fn user_name() -> Option<String> {
    let (users, id) =
        (fs::read_to_string("/etc/passwd").ok()?, process::getuid().as_raw().to_string());
    let ours = users.lines().find(|line| line.split(':').nth(2) == Some(&id))?;
    ours.split(':').next().map(String::from)
}

/// Raises the limit on open files to `count`, or as near to that as is allowed.
pub fn allow_open_files(count: u64) {
    let limit = process::getrlimit(Resource::Nofile);
    let current = limit.current.map(|now| now.max(count.min(limit.maximum.unwrap_or(count))));
    process::setrlimit(Resource::Nofile, Rlimit { current, ..limit }).ok();
}

/// The least limit on memory of this process's control groups, of either version, and those above them.
pub fn cgroup_memory_bytes() -> Option<u64> {
    let limit = |line: &str| {
        let (controllers, group) = line.split_once(':')?.1.split_once(":/")?;
        let (root, file) = match controllers {
            "" => ("/sys/fs/cgroup", "memory.max"),
            "memory" => ("/sys/fs/cgroup/memory", "memory.limit_in_bytes"),
            _ => return None,
        };
        let read = |group| fs::read_to_string(Path::new(root).join(group).join(file)).ok();
        Path::new(group).ancestors().filter_map(|group| read(group)?.trim().parse().ok()).min()
    };
    fs::read_to_string("/proc/self/cgroup").ok()?.lines().filter_map(limit).min()
}

/// The folder of this process's control group, if that is of version 2 and has been delegated to it.
pub fn delegated_cgroup() -> Option<PathBuf> {
    let groups = fs::read_to_string("/proc/self/cgroup").ok()?;
    let folder =
        Path::new("/sys/fs/cgroup").join(groups.lines().find_map(|it| it.strip_prefix("0::/"))?);
    // Root can write to any group, so for root only systemd's mark tells.
    let is_marked = || rustix::fs::getxattr(&folder, "user.delegate", &mut [0; 8]).is_ok();
    (is_writable(&folder) && (!process::geteuid().is_root() || is_marked())).then_some(folder)
}

/// How many NVIDIA GPUs this process may use.
pub fn nvidia_devices() -> usize {
    let is_gpu =
        |name: &str| name.strip_prefix("nvidia").is_some_and(|it| it.parse::<u16>().is_ok());
    let devices = Path::new("/dev/").read_dir().into_iter().flatten().flatten();
    devices
        .filter(|it| it.file_name().to_str().is_some_and(is_gpu) && is_writable(&it.path()))
        .count()
}

/// The time since anything was last typed at a terminal of this machine.
pub fn time_since_typing() -> Option<Duration> {
    let terminals = Path::new("/dev/pts").read_dir().into_iter().flatten().flatten();
    let terminals = terminals.map(|entry| entry.path()).filter(|path| !path.ends_with("ptmx"));
    let consoles = (1..=6).map(|number| format!("/dev/tty{number}").into());
    let idle = |path: PathBuf| path.metadata().ok()?.accessed().ok()?.elapsed().ok();
    terminals.chain(consoles).filter_map(idle).min()
}

fn pid(id: u32) -> io::Result<Pid> {
    i32::try_from(id).ok().and_then(Pid::from_raw).ok_or(io::ErrorKind::InvalidInput.into())
}

/// Leaves the login's session, whose end would otherwise end this process.
pub fn leave_session() {
    process::setsid().ok();
}

/// Whether a shell started this process with `&`. It is then stopped if it sets the terminal's modes.
pub fn is_in_background() -> bool {
    rustix::termios::tcgetpgrp(io::stdin()).is_ok_and(|group| group != process::getpgrp())
}

/// The steps of `nice` that take a thread below all others.
pub const LOWEST_PRIORITY: i32 = 19;

/// Returns whether it could. Only on Linux does a thread have a priority of its own.
pub fn lower_thread_priority(steps: i32) -> bool {
    cfg!(target_os = "linux") && process::nice(steps).is_ok()
}

pub fn thread_cpu_time() -> Duration {
    clock_gettime(ClockId::ThreadCPUTime).try_into().unwrap_or_default()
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
