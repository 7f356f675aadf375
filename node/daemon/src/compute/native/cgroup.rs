//! Has the kernel hold each run to its memory, where the node has a control group of its own.

use std::path::PathBuf;
use std::time::Duration;
use std::{fs, io, thread};

use taskgrove_machine::platform;

/// How often, and how far apart, a group is tried to be removed while its processes die.
const REMOVALS: (usize, Duration) = (100, Duration::from_millis(10));

/// The node's group. It holds one group for the node itself, and one for each run that has a limit.
pub struct Cgroups(PathBuf);

/// One run's group. Dropping it ends all that is left in it.
pub struct RunGroup(PathBuf);

impl Cgroups {
    /// Takes the node's group over, if that is delegated and has no other process in it.
    pub fn claim() -> Option<Self> {
        let (folder, me) = (platform::delegated_cgroup()?, std::process::id().to_string());
        let read = |file| fs::read_to_string(folder.join(file)).unwrap_or_default();
        if read("cgroup.procs").trim() != me || !read("cgroup.controllers").contains("memory") {
            return None;
        }
        // A group that shares memory out may have no process of its own.
        fs::create_dir_all(folder.join("node")).ok()?;
        fs::write(folder.join("node/cgroup.procs"), me).ok()?;
        fs::write(folder.join("cgroup.subtree_control"), "+memory").ok()?;
        Some(Self(folder))
    }

    /// Puts a process that has just started in a group of its own.
    pub fn confine(&self, process: u32, most_bytes: u64) -> io::Result<RunGroup> {
        let group = RunGroup(self.0.join(format!("run-{process}")));
        fs::create_dir(&group.0)?;
        fs::write(group.0.join("memory.max"), most_bytes.to_string())?;
        fs::write(group.0.join("memory.oom.group"), "1")?;
        // A kernel that keeps no account of swap has no such file.
        fs::write(group.0.join("memory.swap.max"), "0").ok();
        fs::write(group.0.join("cgroup.procs"), process.to_string()).map(|()| group)
    }
}

impl RunGroup {
    /// Whether the kernel has found the group at its own limit, with nothing to reclaim.
    pub fn has_run_out(&self) -> bool {
        let events = fs::read_to_string(self.0.join("memory.events")).unwrap_or_default();
        events.lines().any(|line| line.strip_prefix("oom ").is_some_and(|count| count != "0"))
    }
}

impl Drop for RunGroup {
    fn drop(&mut self) {
        fs::write(self.0.join("cgroup.kill"), "1").ok();
        for _ in 0..REMOVALS.0 {
            match fs::remove_dir(&self.0) {
                Err(error) if error.kind() == io::ErrorKind::ResourceBusy => {
                    thread::sleep(REMOVALS.1)
                }
                _ => return,
            }
        }
    }
}
