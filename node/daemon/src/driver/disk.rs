//! The thread that writes the core's records, so that a slow disk never costs a heartbeat.

use std::sync::mpsc::{self, Sender};
use std::thread::{self, JoinHandle};

use taskgrove_cluster::Write;

use super::Handle;
use crate::store::Database;

pub(super) struct DiskWriter {
    /// The queue needs no limit, since the core has one write under way at a time.
    writes: Sender<Write>,
    thread: JoinHandle<()>,
}

impl DiskWriter {
    pub fn spawn(database: Database, node: Handle) -> Self {
        let (writes, queued) = mpsc::channel();
        let thread =
            thread::spawn(move || database.serve(queued, |input| node.tell_blocking(input)));
        Self { writes, thread }
    }

    pub fn write(&self, write: Write) {
        self.writes.send(write).expect("the store's thread outlives the loop");
    }

    /// Waits for the write that is under way.
    pub fn finish(self) {
        drop(self.writes);
        self.thread.join().ok();
    }
}
