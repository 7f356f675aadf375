//! Keeps the core told of what others use of this machine, and yields it to its owner if asked to.

use std::sync::Arc;
use std::time::{Duration, Instant};

use taskgrove_cluster::Input;
use taskgrove_machine::platform;
use tracing::info;

use super::Handle;
use crate::compute::Monitor;

const SAMPLE: Duration = Duration::from_secs(1);
/// Other programs that use this many cores, in so many samples in a row, show that someone is at work.
const BUSY_CORES: f32 = 0.5;
const BUSY_SAMPLES: u32 = 2;
/// The machine is free again after this many samples without that.
const QUIET_SAMPLES: u32 = 10;
/// The machine is in use for this long after something was typed.
const AFTER_TYPING: Duration = Duration::from_secs(60);

/// Tells a machine that is in use from one with a passing load.
#[derive(Default)]
struct Presence {
    is_busy: bool,
    /// How many samples in a row have said otherwise.
    contrary: u32,
}

impl Presence {
    fn update(&mut self, other_cores: f32) -> bool {
        self.contrary =
            if (other_cores >= BUSY_CORES) == self.is_busy { 0 } else { self.contrary + 1 };
        if self.contrary == if self.is_busy { QUIET_SAMPLES } else { BUSY_SAMPLES } {
            *self = Self { is_busy: !self.is_busy, contrary: 0 };
        }
        self.is_busy
    }
}

pub(super) async fn watch(monitor: Arc<Monitor>, when_idle: bool, node: Handle) {
    let Ok(mut system) = sysinfo::System::new() else { return };
    let own_time = async || {
        let monitor = monitor.clone();
        let time = tokio::task::spawn_blocking(move || monitor.cpu_time()).await;
        (Instant::now(), time.ok().flatten().unwrap_or_default())
    };
    let (mut presence, mut was_in_use, mut last) = (Presence::default(), false, own_time().await);
    system.refresh_cpu_usage();
    loop {
        tokio::time::sleep(SAMPLE).await;
        let (start, used) = std::mem::replace(&mut last, own_time().await);
        system.refresh_cpu_usage();
        let cores = system.cpus().len() as f32;
        let own_cores = last.1.saturating_sub(used).div_duration_f32(last.0 - start);
        let other_cores = system.global_cpu_usage() / 100.0 * cores - own_cores;
        node.tell(Input::Load((100.0 * other_cores / cores).round() as u8)).await;

        let is_typing = || platform::time_since_typing().is_some_and(|idle| idle < AFTER_TYPING);
        let is_in_use = when_idle && (presence.update(other_cores) || is_typing());
        if is_in_use != std::mem::replace(&mut was_in_use, is_in_use) {
            info!(
                "this machine is {}",
                if is_in_use { "in use, so the node yields" } else { "idle again" }
            );
            monitor.suspend(is_in_use);
            node.tell(Input::InUse(is_in_use)).await;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn neither_a_passing_load_nor_a_passing_lull_changes_anything() {
        let mut presence = Presence::default();
        let loads = "#.#.##...#..........#".chars().map(|it| if it == '#' { 1.0 } else { 0.1 });
        let seen: String =
            loads.map(|load| if presence.update(load) { '#' } else { '.' }).collect();
        assert_eq!(seen, ".....##############..");
    }
}
