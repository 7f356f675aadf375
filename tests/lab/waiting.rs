//! Waiting for a condition, but not for ever.

use std::time::{Duration, Instant};

use tokio::runtime::{Builder, Runtime};

/// Only a test that has failed waits this long.
pub(super) const TIMEOUT: Duration = Duration::from_secs(90);

const SHORTEST_PAUSE: Duration = Duration::from_millis(3);
const LONGEST_PAUSE: Duration = Duration::from_millis(150);

/// Repeats `check` until it finds something.
#[track_caller]
pub fn eventually<T>(what: &str, check: impl FnMut() -> Option<T>) -> T {
    within(TIMEOUT, what, check)
}

/// Repeats `check` until it finds something, for no longer than `timeout`.
#[track_caller]
pub(super) fn within<T>(timeout: Duration, what: &str, mut check: impl FnMut() -> Option<T>) -> T {
    let deadline = Instant::now() + timeout;
    loop {
        let began = Instant::now();
        if let Some(found) = check() {
            return found;
        }
        assert!(Instant::now() < deadline, "waited in vain for {what}");
        // A check that starts a process is made seldom, and a cheap one often.
        std::thread::sleep((3 * began.elapsed()).clamp(SHORTEST_PAUSE, LONGEST_PAUSE));
    }
}

pub(super) fn runtime() -> Runtime {
    Builder::new_current_thread().enable_all().build().unwrap()
}

pub(super) fn block_on_with_timeout<T>(runtime: &Runtime, work: impl Future<Output = T>) -> T {
    runtime.block_on(async { tokio::time::timeout(TIMEOUT, work).await.unwrap() })
}
