//! Waiting for a condition, but not for ever.

use std::time::{Duration, Instant};

use tokio::runtime::{Builder, Runtime};

/// Only a test that has failed waits this long.
const TIMEOUT: Duration = Duration::from_secs(90);

#[track_caller]
pub fn eventually<T>(what: &str, mut check: impl FnMut() -> Option<T>) -> T {
    let deadline = Instant::now() + TIMEOUT;
    loop {
        if let Some(found) = check() {
            return found;
        }
        assert!(Instant::now() < deadline, "waited in vain for {what}");
        std::thread::sleep(Duration::from_millis(40));
    }
}

pub(super) fn runtime() -> Runtime {
    Builder::new_current_thread().enable_all().build().unwrap()
}

pub(super) fn block_on_with_timeout<T>(runtime: &Runtime, work: impl Future<Output = T>) -> T {
    runtime.block_on(async { tokio::time::timeout(TIMEOUT, work).await.unwrap() })
}
