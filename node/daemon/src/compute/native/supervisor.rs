//! Holds one process group to its time, its memory and its share of the cores.

use std::time::{Duration, Instant};

use taskgrove_machine::platform;
use taskgrove_machine::program::ProgramResult;

use super::cgroup::RunGroup;
use super::monitor::Watch;
use super::reaper::Guard;

/// The time between two calls of [`Supervisor::check`].
pub const STOP_POLL: Duration = Duration::from_millis(20);

/// How long a process group has from SIGTERM to SIGKILL. `podman run` needs it to stop its container.
pub const TERMINATION: Duration = Duration::from_secs(3);

/// The exit code that `timeout` gives.
const TIMED_OUT: i32 = 124;

/// The exit code and the remark of a process that Taskgrove has ended, or could not start.
pub type Verdict = (i32, String);

pub struct Supervisor {
    guard: Guard,
    cgroup: Option<RunGroup>,
    watch: Watch,
    /// What the user calls the limit of its memory.
    memory_option: &'static str,
    /// The limit of its memory, or 0 for none.
    most_bytes: u64,
    pub peak_bytes: u64,
    started: Instant,
    /// When its present task began, moved on by the time for which it has been frozen since.
    task_began: Instant,
    frozen_since: Option<Instant>,
}

impl Supervisor {
    pub(super) fn new(
        guard: Guard,
        cgroup: Option<RunGroup>,
        watch: Watch,
        (memory_option, most_bytes): (&'static str, u64),
    ) -> Self {
        let started = Instant::now();
        Self {
            guard,
            cgroup,
            watch,
            memory_option,
            most_bytes,
            peak_bytes: 0,
            started,
            task_began: started,
            frozen_since: None,
        }
    }

    /// A process that outlasts its tasks begins the next.
    pub fn begin_task(&mut self) {
        (self.task_began, self.peak_bytes) = (Instant::now(), 0);
    }

    /// How long its task has run, less the time for which it was frozen.
    pub fn task_time(&self) -> Duration {
        self.frozen_since.unwrap_or_else(Instant::now).saturating_duration_since(self.task_began)
    }

    /// Whether it is to stand still now, so that the machine's owner has the cores.
    pub fn is_to_rest(&self) -> bool {
        self.watch.is_frozen(self.started.elapsed())
    }

    /// Freezes it or lets it go on. The error is the limit that it has passed.
    pub fn check(&mut self, most_time: Duration) -> Result<(), Verdict> {
        if self.task_time() >= most_time {
            return Err((TIMED_OUT, format!("timed out after {} s", most_time.as_secs_f64())));
        }
        let group = self.guard.group;
        self.peak_bytes = self.watch.memory_bytes(group, self.peak_bytes).max(self.peak_bytes);
        if (1..self.peak_bytes).contains(&self.most_bytes) {
            self.watch.kill_family(group);
            let [used, most] =
                [self.peak_bytes, self.most_bytes].map(|bytes| bytes.div_ceil(1 << 20));
            let remark =
                format!("it used {used} MiB of memory, and {} allows {most}", self.memory_option);
            return Err((ProgramResult::KILLED, remark));
        }
        self.set_frozen(self.is_to_rest());
        Ok(())
    }

    pub fn set_frozen(&mut self, is_frozen: bool) {
        if is_frozen != self.frozen_since.is_some() {
            let since = std::mem::replace(&mut self.frozen_since, is_frozen.then(Instant::now));
            self.task_began += since.map(|it| it.elapsed()).unwrap_or_default();
            platform::freeze_group(self.guard.group, is_frozen).ok();
        }
    }

    pub fn kill(&self) {
        platform::kill_group(self.guard.group).ok();
    }

    /// Says so, if it is the kernel that has ended a group for its memory.
    pub fn out_of_memory(&mut self) -> Option<Verdict> {
        self.cgroup.as_ref().filter(|it| it.has_run_out())?;
        self.peak_bytes = self.most_bytes;
        let remark = format!(
            "it needed more memory than the {} MiB that {} allows",
            self.most_bytes >> 20,
            self.memory_option
        );
        Some((ProgramResult::KILLED, remark))
    }
}
