//! Makes, renames and removes the folder of one row.

use std::fs::{self, Permissions};
use std::io;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use taskgrove_machine::{platform, random};

use crate::compute::native::Reaper;

/// How far back a file or a folder is dated, so that any write shows, however coarse the disk's clock.
pub(super) const BACKDATING: Duration = Duration::from_secs(60);

/// A folder that is alone in its parent, so that what a program writes to `..` can be found. Both are
/// removed when this is dropped.
pub(super) struct RowFolder {
    /// Programs name containers and the like after their folder, so its name is as unique as its
    /// parent's. It is empty once the reaper has been told to remove it.
    path: PathBuf,
    /// The permissions that both were made with.
    permissions: Permissions,
}

/// The folder of a row that has ended.
pub(super) struct RetiredFolder {
    pub folder: RowFolder,
    /// What it and its parent are dated, until an entry is added or removed.
    date: SystemTime,
}

impl RowFolder {
    pub fn new(within: &Path) -> io::Result<Self> {
        let name = draw_name();
        let path = within.join(&name).join(&name);
        fs::create_dir(within.join(&name))?;
        fs::create_dir(&path)?;
        Ok(Self { permissions: path.metadata()?.permissions(), path })
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    pub fn parent(&self) -> &Path {
        self.path.parent().unwrap_or(&self.path)
    }

    /// Whether the folder is empty and alone, and neither it nor its parent has been changed.
    pub fn is_as_new(&self) -> bool {
        let holds = |folder: &Path, count| {
            folder.symlink_metadata().is_ok_and(|it| it.permissions() == self.permissions)
                && folder.read_dir().is_ok_and(|entries| entries.take(count + 1).count() == count)
        };
        holds(&self.path, 0) && holds(self.parent(), 1)
    }

    /// Gives the folder a new name, so that its old path leads nowhere.
    pub fn retire(mut self) -> io::Result<RetiredFolder> {
        let name = draw_name();
        let parent = self.parent().with_file_name(&name);
        fs::rename(&self.path, self.path.with_file_name(&name))?;
        fs::rename(self.parent(), &parent)?;
        self.path = parent.join(name);
        let date = SystemTime::now() - BACKDATING;
        [self.path(), self.parent()]
            .into_iter()
            .try_for_each(|it| platform::set_modified(it, date))?;
        Ok(RetiredFolder { folder: self, date })
    }

    /// Has the `reaper`, in whose folder this one is, remove it while the next program runs.
    pub fn leave_to(mut self, reaper: &Reaper) {
        reaper.remove(
            &std::mem::take(&mut self.path).file_name().unwrap_or_default().to_string_lossy(),
        );
    }
}

impl RetiredFolder {
    /// There is none if anything has been done to it.
    pub fn reuse(self) -> Option<RowFolder> {
        let Self { folder, date } = self;
        let is_untouched = |path: &Path| {
            let now = path.symlink_metadata();
            now.is_ok_and(|it| {
                it.permissions() == folder.permissions && it.modified().ok() == Some(date)
            })
        };
        (is_untouched(folder.path()) && is_untouched(folder.parent())).then_some(folder)
    }
}

impl Drop for RowFolder {
    fn drop(&mut self) {
        if let Some(parent) = self.path.parent() {
            fs::remove_dir_all(parent).ok();
        }
    }
}

fn draw_name() -> String {
    format!("row-{:016x}", random::number())
}
