//! Every call that only Unix has. A port to another system changes this file and no other.

use std::ffi::OsString;
use std::fs::{self, DirBuilder, File, Metadata, Permissions};
use std::io;
use std::os::unix::ffi::OsStringExt;
pub use std::os::unix::fs::symlink;
use std::os::unix::fs::{DirBuilderExt, FileExt, MetadataExt, OpenOptionsExt, PermissionsExt};
pub use std::os::unix::net::UnixStream as Socket;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::path::{Path, PathBuf};
use std::process::{Command, ExitStatus, Stdio};
use std::time::Duration;

use rustix::process::{self, Pid, Resource, Rlimit, Signal};
use rustix::time::{ClockId, clock_gettime};
pub use tokio::net::{UnixListener as LocalListener, UnixStream as LocalStream};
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

/// The name of this process's user, if the machine's own list has it.
pub fn user_name() -> Option<String> {
    let (users, id) =
        (fs::read_to_string("/etc/passwd").ok()?, process::getuid().as_raw().to_string());
    let ours = users.lines().find(|line| line.split(':').nth(2) == Some(&id))?;
    ours.split(':').next().map(String::from)
}

pub fn is_writable(path: &Path) -> bool {
    rustix::fs::access(path, rustix::fs::Access::WRITE_OK).is_ok()
}

/// The bytes that are free on the disk that holds `path`, and its size.
pub fn disk_space(path: &Path) -> io::Result<(u64, u64)> {
    let disk = rustix::fs::statvfs(path)?;
    Ok((disk.f_bavail * disk.f_frsize, disk.f_blocks * disk.f_frsize))
}

pub fn is_on_nfs(_path: &Path) -> bool {
    #[cfg(target_os = "linux")]
    return rustix::fs::statfs(_path).is_ok_and(|it| it.f_type == rustix::fs::NFS_SUPER_MAGIC);
    #[cfg(not(target_os = "linux"))]
    false
}

/// Returns once all that has been written to the disk that holds `file` would survive a power cut.
pub fn sync_disk(_file: &File) -> io::Result<()> {
    #[cfg(target_os = "linux")]
    return Ok(rustix::fs::syncfs(_file)?);
    #[cfg(not(target_os = "linux"))]
    Ok(rustix::fs::sync())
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

/// A pair of connected sockets, of which the second is for a child's standard input.
pub fn socket_to_child() -> io::Result<(Socket, Stdio)> {
    let (ours, theirs) = Socket::pair()?;
    Ok((ours, std::os::fd::OwnedFd::from(theirs).into()))
}

/// Replaces this process, and so returns only if it cannot.
pub fn exec(command: &mut Command) -> io::Error {
    command.exec()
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

/// Raises the limit on open files to `count`, or as near to that as is allowed.
pub fn allow_open_files(count: u64) {
    let limit = process::getrlimit(Resource::Nofile);
    let current = limit.current.map(|now| now.max(count.min(limit.maximum.unwrap_or(count))));
    process::setrlimit(Resource::Nofile, Rlimit { current, ..limit }).ok();
}

/// One process of this machine.
pub struct ProcessUsage {
    pub id: u32,
    pub parent: u32,
    pub group: u32,
    pub resident_bytes: u64,
    /// Its CPU time, with that of the children that it has waited for.
    pub cpu_time: Duration,
}

/// Every process that can be seen. Only Linux lists any.
pub fn processes() -> Vec<ProcessUsage> {
    let entries = Path::new("/proc/").read_dir().into_iter().flatten().flatten();
    entries.filter_map(|entry| process_usage(entry.file_name().to_str()?.parse().ok()?)).collect()
}

pub fn process_usage(id: u32) -> Option<ProcessUsage> {
    let stat = fs::read(format!("/proc/{id}/stat")).ok()?;
    // The fields are numbered as in proc(5). The second is a name, and may hold anything.
    let rest = str::from_utf8(stat.rsplit(|&byte| byte == b')').next()?).ok()?;
    let fields: Vec<u64> = rest.split_whitespace().map(|it| it.parse().unwrap_or(0)).collect();
    let field = |number: usize| fields.get(number - 3).copied();
    let ticks: u64 = (14..=17).filter_map(field).sum();
    Some(ProcessUsage {
        id,
        parent: field(4)? as u32,
        group: field(5)? as u32,
        resident_bytes: field(24)? * rustix::param::page_size() as u64,
        cpu_time: Duration::from_millis(ticks * 1000 / rustix::param::clock_ticks_per_second()),
    })
}

/// A variable of the environment that a process was started with. Only Linux tells.
pub fn variable_of(process: u32, name: &str) -> Option<OsString> {
    let environment = fs::read(format!("/proc/{process}/environ")).ok()?;
    let mut entries = environment.split(|&byte| byte == 0);
    let value = entries.find_map(|it| it.strip_prefix(name.as_bytes())?.strip_prefix(b"="))?;
    Some(OsString::from_vec(value.to_vec()))
}

/// A process's memory, in which a page that it shares with others counts only in part.
pub fn proportional_bytes(process: u32) -> Option<u64> {
    let text = fs::read_to_string(format!("/proc/{process}/smaps_rollup")).ok()?;
    let kib = text.lines().find_map(|line| line.strip_prefix("Pss:"))?.split_whitespace().next()?;
    Some(kib.parse::<u64>().ok()? << 10)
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
