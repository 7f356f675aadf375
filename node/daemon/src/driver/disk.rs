//! The thread that writes the core's records, so that a slow disk never costs a heartbeat.

use std::sync::mpsc::{self, Sender};
use std::thread::{self, JoinHandle};

use taskgrove_cluster::Write;

use super::Handle;
use crate::store::Database;

pub(super) struct DiskWriter {
    /// The channel needs no limit, since the core has one write under way at a time.
    writes: Sender<Write>,
    queued: Option<Write>,
    thread: JoinHandle<()>,
}

impl DiskWriter {
    pub fn spawn(database: Database, node: Handle) -> Self {
        let (writes, sent) = mpsc::channel();
        let thread = thread::spawn(move || database.serve(sent, |input| node.tell_blocking(input)));
        Self { writes, queued: None, thread }
    }

    pub fn queue(&mut self, write: Write) {
        self.queued = Some(write);
    }

    /// Starts the queued write once the links have sent their frames. Its thread may take our core,
    /// and the other nodes could be writing meanwhile.
    pub async fn start(&mut self) {
        if let Some(write) = self.queued.take() {
            tokio::task::yield_now().await;
            self.writes.send(write).expect("the store's thread outlives the loop");
        }
    }

    /// Waits for the last write.
    pub async fn finish(mut self) {
        self.start().await;
        drop(self.writes);
        self.thread.join().ok();
    }
}
