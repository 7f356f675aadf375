//! What a machine keeps through a power cut.

use std::collections::BTreeMap;

use taskgrove_cluster::Write;
use taskgrove_protocol::{BlobId, Job, JobId, Key, Record};

/// Blobs by their names.
pub(crate) type Files = BTreeMap<BlobId, Vec<u8>>;

/// One machine's store and blob files.
#[derive(Default)]
pub struct Disk {
    pub(crate) records: BTreeMap<Key, Record>,
    pub(crate) files: Files,
    pub(crate) is_full: bool,
}

impl Disk {
    /// The stored records.
    pub fn records(&self) -> impl Iterator<Item = &Record> {
        self.records.values()
    }

    /// The stored jobs, by id.
    pub fn jobs(&self) -> impl Iterator<Item = &Job> {
        self.records().filter_map(|record| match record {
            Record::Job(job) => Some(job),
            _ => None,
        })
    }

    /// One stored job.
    pub fn job(&self, id: JobId) -> Option<&Job> {
        self.jobs().find(|job| job.id == id)
    }

    /// How many accepted results of unfinished jobs are stored.
    pub fn results(&self) -> usize {
        self.records().filter(|record| matches!(record, Record::Result(_))).count()
    }

    /// The stored blobs.
    pub fn blobs(&self) -> impl Iterator<Item = BlobId> {
        self.files.keys().copied()
    }

    /// Whether a blob is stored.
    pub fn has(&self, blob: BlobId) -> bool {
        self.files.contains_key(&blob)
    }

    pub(crate) fn apply(&mut self, write: Write) {
        for key in &write.remove {
            self.records.remove(key);
        }
        self.records.extend(write.put.into_iter().map(|record| (record.key(), record)));
    }
}
