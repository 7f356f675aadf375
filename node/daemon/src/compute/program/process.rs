//! Starts a program in a process group of its own, keeps what it prints, holds it to its limits, and ends the whole group.

use std::io;
use std::path::Path;
use std::process::{Child, Command, Stdio};
use std::sync::Arc;
use std::time::{Duration, Instant};

use taskgrove_machine::platform;
use taskgrove_machine::program::script;
use taskgrove_sandbox::Stop;

use super::live::Streams;
use super::pipes::Pipes;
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

/// How often a process is looked at where the system does not tell of its end.
const END_POLL: Duration = Duration::from_millis(2);

pub(super) struct ProcessExit {
    pub exit: i32,
    /// What Taskgrove has to add to the exit code.
    pub remark: Option<String>,
    pub usage: Usage,
}

/// What a program has used so far.
#[derive(Default)]
pub(super) struct Usage {
    /// The id of its process, if it could be started.
    pub process: Option<u32>,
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
    under.host.prepare(&mut command, &under.share, under.env);
    under.reaper.mark(&mut command);
    let pipes = Pipes::new(command.stdin(stdin), under.streams)?;
    let error = match start(&mut command) {
        Ok(child) => return Running::new(child, pipes, &under).see_through(command, &under),
        Err(error) => error,
    };
    let is_missing = error.kind() == io::ErrorKind::NotFound;
    let cause = missing_interpreter(&path).filter(|_| is_missing).unwrap_or(error.to_string());
    Ok(ProcessExit {
        exit: if is_missing { NOT_FOUND } else { CANNOT_RUN },
        remark: Some(format!("cannot run {program}: {cause}")),
        usage: Usage::default(),
    })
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

fn start(command: &mut Command) -> io::Result<Child> {
    for _ in 1..STARTS {
        match command.spawn() {
            Err(error) if error.kind() == io::ErrorKind::ExecutableFileBusy => {
                std::thread::sleep(STOP_POLL)
            }
            started => return started,
        }
    }
    command.spawn()
}

/// A process that has been started.
struct Running<'a> {
    child: Child,
    pipes: Pipes<'a>,
    supervisor: Supervisor,
}

impl<'a> Running<'a> {
    fn new(child: Child, pipes: Pipes<'a>, under: &Conditions) -> Self {
        let supervisor = under.host.supervise(child.id(), &under.share, under.reaper, "--memory");
        Self { child, pipes, supervisor }
    }

    /// The exit code is the program's own, unless it had to be ended.
    fn see_through(mut self, command: Command, under: &Conditions) -> io::Result<ProcessExit> {
        let (verdict, time) = (self.supervise(under), self.supervisor.task_time());
        // It has held the pipes open, so that a process wakes us once as it ends, not three times.
        drop(command);
        self.end_group();
        let (status, verdict) = (self.child.wait()?, verdict?);
        let killed = (!status.success()).then(|| self.supervisor.out_of_memory()).flatten();
        let (exit, remark) = verdict.or(killed).unzip();
        let usage =
            Usage { process: Some(self.child.id()), time, peak_bytes: self.supervisor.peak_bytes };
        Ok(ProcessExit { exit: exit.unwrap_or(platform::exit_code(status)), remark, usage })
    }

    /// Returns once the process has ended or is to be, with the limit that it has passed, if any.
    fn supervise(&mut self, under: &Conditions) -> io::Result<Option<Verdict>> {
        let (end, mut checked) = (platform::end_of(&self.child), Instant::now());
        let longest = if end.is_some() { STOP_POLL } else { END_POLL };
        loop {
            self.pipes
                .read(end.as_ref(), longest.min(STOP_POLL.saturating_sub(checked.elapsed())))?;
            if self.child.try_wait()?.is_some() || under.stop.is_stopped() {
                return Ok(None);
            }
            if checked.elapsed() >= STOP_POLL {
                if let Err(verdict) = self.supervisor.check(under.time) {
                    return Ok(Some(verdict));
                }
                checked = Instant::now();
            }
        }
    }

    /// Ends what is left of the process group, and keeps what that prints.
    fn end_group(&mut self) {
        let group = self.child.id();
        if platform::terminate_group(group).is_ok() {
            self.read_until(TERMINATION, |it| {
                matches!(it.child.try_wait(), Ok(Some(_))) && !platform::is_group_left(group)
            });
            self.supervisor.kill();
        }
        // A program may have left its own group.
        self.child.kill().ok();
        self.read_until(DRAINING, |it| it.pipes.are_closed());
    }

    fn read_until(&mut self, most_time: Duration, is_done: impl Fn(&mut Self) -> bool) {
        let began = Instant::now();
        while !is_done(self)
            && began.elapsed() < most_time
            && self.pipes.read(None, END_POLL).is_ok()
        {}
    }
}
