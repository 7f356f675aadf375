//! The allocator, and giving its free memory back to the system.

use std::time::Duration;

/// The time between two purges of free memory.
pub const PURGE: Duration = Duration::from_secs(3);

/// Unlike the system's, it can give back memory that lies between live allocations.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// mimalloc purges only while it is in use, so a node that falls idle would keep its peak.
pub async fn keep_purging() {
    loop {
        tokio::time::sleep(PURGE).await;
        purge();
    }
}

/// Each thread has free memory of its own, which only it can give back.
pub fn purge() {
    mimalloc::collect(true);
}
