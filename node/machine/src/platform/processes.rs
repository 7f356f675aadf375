//! What Linux tells of the machine's processes.

use std::ffi::OsString;
use std::fs;
use std::ops::RangeInclusive;
use std::os::unix::ffi::OsStringExt;
use std::path::Path;
use std::time::Duration;

use rustix::io::Errno;
use rustix::process;

use super::pid;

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

/// Whether it is sure that the processes with these `ids`, which have ended, have left none behind.
/// Only Linux tells, and only until it has used up its ids.
///
/// Their descendants have later ids, and the oldest one alive would have been adopted. So there is
/// none if each living process with a later id is the child of a node, or of another such process.
pub fn has_no_strays(ids: RangeInclusive<u32>) -> bool {
    const MOST_PROCESSES: u32 = 4096;
    let ((first, known), mut checked) = (ids.clone().into_inner(), *ids.start());
    let is_gone = |id| pid(id).is_ok_and(|id| process::test_kill_process(id) == Err(Errno::SRCH));
    let is_accounted_for = |id| {
        let is_kin = |it: ProcessUsage| (first..id).contains(&it.parent) || is_node(it.parent);
        is_gone(id) || process_usage(id).map_or_else(|| is_gone(id), is_kin)
    };
    // A stray may start another and end while we look, so we look until no more have started.
    while let Some(last) =
        last_process().filter(|last| (known.max(checked)..first + MOST_PROCESSES).contains(last))
    {
        if last == checked {
            return true;
        }
        if !(checked + 1..=last).all(is_accounted_for) {
            return false;
        }
        checked = last;
    }
    false
}

/// The id that was last given to a process or a thread.
fn last_process() -> Option<u32> {
    fs::read_to_string("/proc/sys/kernel/ns_last_pid").ok()?.trim().parse().ok()
}

/// Whether a process runs our binary. Process 1 does not count, since it adopts strays.
fn is_node(process: u32) -> bool {
    let binary = |process| fs::read_link(format!("/proc/{process}/exe")).ok();
    process != 1 && binary(process).is_some_and(|it| Some(it) == binary(std::process::id()))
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
