//! Tells the core when the disk has no more room for blobs, and when it has again.

use std::path::Path;
use std::sync::Arc;
use std::time::{Duration, Instant};

use taskgrove_cluster::Input;
use taskgrove_machine::platform;
use taskgrove_protocol::limits::FREE_DISK_BYTES;
use tracing::warn;

use super::Handle;

const SAMPLE: Duration = Duration::from_secs(1);
/// The pause after adding the blobs up is at least this many times as long as that took.
const REST_FACTOR: u32 = 20;

/// The blobs in `folder` may take `most_bytes`, if that is given.
pub(super) async fn watch(folder: Arc<Path>, most_bytes: Option<u64>, node: Handle) {
    let mut was_full = false;
    loop {
        let (folder, start) = (folder.clone(), Instant::now());
        let Ok(is_full) = tokio::task::spawn_blocking(move || is_full(&folder, most_bytes)).await
        else {
            return;
        };
        if is_full != std::mem::replace(&mut was_full, is_full) {
            is_full.then(|| {
                warn!("this node is short of disk, and starts no programs until there is room")
            });
            node.tell(Input::DiskFull(is_full)).await;
        }
        tokio::time::sleep(SAMPLE.max(start.elapsed() * REST_FACTOR)).await;
    }
}

fn is_full(folder: &Path, most_bytes: Option<u64>) -> bool {
    let used = || {
        let files = folder.read_dir().into_iter().flatten().flatten();
        files.filter_map(|file| Some(file.metadata().ok()?.len())).sum::<u64>()
    };
    platform::disk_space(folder).is_ok_and(|(free, size)| free < FREE_DISK_BYTES.min(size / 20))
        || most_bytes.is_some_and(|most| used() >= most)
}
