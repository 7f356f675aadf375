//! Looks at what a node's programs use, once for all of them, and says when they may run.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use taskgrove_machine::platform::{self, ProcessUsage};

/// How old a list of processes may be, at least, before it is made anew.
const SAMPLE: Duration = Duration::from_millis(100);
/// A list lasts at least this many times as long as it took to make, on a machine with many processes.
const REST_FACTOR: u32 = 20;
/// A program that has only a share of its cores runs for that part of each such period.
const PERIOD: Duration = Duration::from_millis(400);

pub struct Monitor {
    cpu_percent: u8,
    is_suspended: AtomicBool,
    running: AtomicUsize,
    /// The latest list, and until when it is good.
    latest: Mutex<Option<(Arc<Processes>, Instant)>>,
}

/// A program counts as running until this is dropped.
pub struct Watch {
    monitor: Arc<Monitor>,
    /// Lists that were begun before this are no news. One from before the program's start may show
    /// its process as a copy of the node's.
    seen: Instant,
}

struct Processes {
    begun: Instant,
    all: Vec<ProcessUsage>,
    /// The places in `all` of each process's children, and of the members of the group that it leads.
    followers: HashMap<u32, Vec<usize>>,
}

impl Monitor {
    pub fn new(cpu_percent: u8) -> Self {
        let (is_suspended, running, latest) = Default::default();
        Self { cpu_percent, is_suspended, running, latest }
    }

    /// Freezes all programs, or lets them go on.
    pub fn suspend(&self, is_suspended: bool) {
        self.is_suspended.store(is_suspended, Ordering::Relaxed);
    }

    /// The CPU time of this process and of its programs, where the system tells that.
    pub fn cpu_time(&self) -> Option<Duration> {
        let me = std::process::id();
        if self.running.load(Ordering::Relaxed) == 0 {
            return Some(platform::process_usage(me)?.cpu_time);
        }
        Some(Processes::list().family(me, false).map(|process| process.cpu_time).sum())
    }

    pub fn watch(self: &Arc<Self>) -> Watch {
        self.running.fetch_add(1, Ordering::Relaxed);
        Watch { monitor: self.clone(), seen: Instant::now() }
    }

    fn processes(&self) -> Arc<Processes> {
        let (mut latest, start) = (self.latest.lock(), Instant::now());
        latest.take_if(|(_, until)| *until <= start);
        let list =
            || (Arc::new(Processes::list()), start + SAMPLE.max(start.elapsed() * REST_FACTOR));
        latest.get_or_insert_with(list).0.clone()
    }
}

impl Watch {
    /// Whether a program that began this long ago is to stand still now.
    pub fn is_frozen(&self, age: Duration) -> bool {
        let percent = age.as_millis() * 100 / PERIOD.as_millis() % 100;
        percent >= self.monitor.cpu_percent.into()
            || self.monitor.is_suspended.load(Ordering::Relaxed)
    }

    /// The memory of the program that `leader` began, or 0 if there is no news of that. Above `rough_bytes` it is measured with care,
    /// since processes that were forked share most of theirs.
    pub fn memory_bytes(&mut self, leader: u32, rough_bytes: u64) -> u64 {
        let processes = self.monitor.processes();
        if processes.begun <= self.seen {
            return 0;
        }
        self.seen = processes.begun;
        let family: Vec<_> = processes.family(leader, true).collect();
        let exact =
            |it: &&ProcessUsage| platform::proportional_bytes(it.id).unwrap_or(it.resident_bytes);
        match family.iter().map(|process| process.resident_bytes).sum() {
            sum if sum > rough_bytes && family.len() > 1 => family.iter().map(exact).sum(),
            sum => sum,
        }
    }

    /// Ends the processes that stem from `leader`, even those that have left its group.
    pub fn kill_family(&self, leader: u32) {
        let groups: HashSet<_> =
            Processes::list().family(leader, true).map(|it| it.group).collect();
        let is_ours =
            |group| platform::process_usage(std::process::id()).is_some_and(|me| me.group == group);
        groups
            .into_iter()
            .filter(|&group| !is_ours(group))
            .for_each(|it| _ = platform::kill_group(it));
    }
}

impl Drop for Watch {
    fn drop(&mut self) {
        self.monitor.running.fetch_sub(1, Ordering::Relaxed);
    }
}

impl Processes {
    fn list() -> Self {
        let begun = Instant::now();
        let (all, mut followers) = (platform::processes(), HashMap::<_, Vec<_>>::new());
        for (place, process) in all.iter().enumerate() {
            for key in [process.id, process.parent, process.group] {
                followers.entry(key).or_default().push(place);
            }
        }
        Self { begun, all, followers }
    }

    /// `leader` and its descendants. A process whose parent has ended is known only by its group.
    fn family(&self, leader: u32, with_group: bool) -> impl Iterator<Item = &ProcessUsage> {
        let (mut found, mut next) = (HashSet::new(), vec![leader]);
        while let Some(id) = next.pop() {
            let places = self.followers.get(&id).into_iter().flatten().copied();
            let is_kin =
                |&at: &usize| with_group || id == self.all[at].id || id == self.all[at].parent;
            next.extend(
                places.filter(is_kin).filter(|&at| found.insert(at)).map(|at| self.all[at].id),
            );
        }
        found.into_iter().map(|place| &self.all[place])
    }
}
