//! Keeps the empty folders of quick rows for later ones. A disk may take longer to make and remove a
//! folder than such a row takes to run.
//!
//! A process that a row has left behind could still write in its folder, and that would pass for the
//! next row's work. So folders are used again only once it is known that there is none.

use std::ops::RangeInclusive;
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use taskgrove_machine::platform;

use super::folder::RowFolder;
use crate::compute::native::Reaper;

/// One look at the machine's processes serves the rows of this much time.
const BATCH: Duration = Duration::from_millis(20);

/// Within this time no machine uses up its process ids, so those that it has given out are a range.
const RECENT: Duration = Duration::from_millis(100);

#[derive(Default)]
pub(super) struct SpareFolders {
    free: Mutex<Vec<RowFolder>>,
    unchecked: Mutex<Option<Batch>>,
}

struct Batch {
    folders: Vec<RowFolder>,
    /// The ids of the rows' processes are among these.
    processes: RangeInclusive<u32>,
    /// None of the rows began before this.
    began: Instant,
}

impl SpareFolders {
    /// An empty folder that nothing else can reach.
    pub fn take(&self, reaper: &Reaper) -> Option<RowFolder> {
        let folder = self.free.lock().pop()?;
        folder.reused().filter(|folder| folder.path().starts_with(reaper.folder()))
    }

    /// Takes the empty `folder` of a row whose `process` has ended. `began` is a time before that started.
    pub fn keep(&self, folder: RowFolder, process: u32, began: Instant, reaper: &Reaper) {
        let Ok(folder) = folder.renamed() else { return };
        let Some(batch) = self.add(folder, process, began) else { return };
        if platform::has_no_strays(batch.processes) && batch.began.elapsed() < RECENT {
            self.free.lock().extend(batch.folders);
        } else {
            batch.folders.into_iter().for_each(|folder| folder.leave_to(reaper));
        }
    }

    /// Returns the batch if it is now complete.
    fn add(&self, folder: RowFolder, process: u32, began: Instant) -> Option<Batch> {
        let mut unchecked = self.unchecked.lock();
        let first = || Batch { folders: Vec::new(), processes: process..=process, began };
        let batch = unchecked.get_or_insert_with(first);
        batch.folders.push(folder);
        batch.processes =
            process.min(*batch.processes.start())..=process.max(*batch.processes.end());
        batch.began = batch.began.min(began);
        unchecked.take_if(|batch| batch.began.elapsed() >= BATCH)
    }
}
