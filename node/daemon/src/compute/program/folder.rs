//! Makes, renames and removes the folder of one row.

use std::fs::{self, Metadata};
use std::io;
use std::iter::zip;
use std::path::{Path, PathBuf};

use taskgrove_machine::{platform, random};

use crate::compute::native::Reaper;

/// A folder that is alone in its parent, so that what a program writes to `..` can be found. Both are
/// removed when this is dropped.
pub(super) struct RowFolder {
    /// Programs name containers and the like after their folder, so its name is as unique as its
    /// parent's. The path is empty once the reaper has been told to remove it.
    path: PathBuf,
    /// The folder and its parent, as they were when their row was given them.
    given: [Metadata; 2],
}

impl RowFolder {
    pub fn new(within: &Path) -> io::Result<Self> {
        let name = draw_name();
        let path = within.join(&name).join(&name);
        fs::create_dir(within.join(&name))?;
        fs::create_dir(&path)?;
        Ok(Self { given: inspect(&path)?, path })
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    pub fn parent(&self) -> &Path {
        self.path.parent().unwrap_or(&self.path)
    }

    /// Whether the folder is empty and alone, and neither it nor its parent shows any change.
    pub fn is_untouched(&self) -> bool {
        self.inspect_if_empty().is_some_and(|now| {
            zip(&self.given, &now).all(|(then, now)| platform::is_untouched(then, now))
        })
    }

    /// The folder under a new name, so that its old path leads nowhere.
    pub fn renamed(mut self) -> io::Result<Self> {
        let name = draw_name();
        let parent = self.parent().with_file_name(&name);
        fs::rename(&self.path, self.path.with_file_name(&name))?;
        fs::rename(self.parent(), &parent)?;
        self.path = parent.join(name);
        Ok(self)
    }

    /// The folder for another row, if it is still empty and alone.
    pub fn reused(mut self) -> Option<Self> {
        self.given = self.inspect_if_empty()?;
        Some(self)
    }

    /// The folder and its parent as they are now, if they hold nothing and have their old permissions.
    fn inspect_if_empty(&self) -> Option<[Metadata; 2]> {
        let now = inspect(&self.path).ok()?;
        let holds = |folder: &Path, count| {
            folder.read_dir().is_ok_and(|entries| entries.take(count + 1).count() == count)
        };
        let has_permissions =
            zip(&self.given, &now).all(|(a, b)| a.permissions() == b.permissions());
        (has_permissions && holds(&self.path, 0) && holds(self.parent(), 1)).then_some(now)
    }

    /// Has the `reaper`, in whose folder this one is, remove it while the next program runs.
    pub fn leave_to(mut self, reaper: &Reaper) {
        reaper.remove(
            &std::mem::take(&mut self.path).file_name().unwrap_or_default().to_string_lossy(),
        );
    }
}

impl Drop for RowFolder {
    fn drop(&mut self) {
        if let Some(parent) = self.path.parent() {
            fs::remove_dir_all(parent).ok();
        }
    }
}

fn inspect(folder: &Path) -> io::Result<[Metadata; 2]> {
    Ok([folder.symlink_metadata()?, folder.parent().unwrap_or(folder).symlink_metadata()?])
}

fn draw_name() -> String {
    format!("row-{:016x}", random::number())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_folder_that_has_stayed_as_it_was_is_used_again() {
        let within = tempfile::tempdir().unwrap();
        let new = || RowFolder::new(within.path()).unwrap();
        let changes: [fn(&Path) -> io::Result<()>; 4] = [
            |folder| fs::write(folder.join(".late"), ""),
            |folder| fs::write(folder.join("../late"), ""),
            |folder| fs::set_permissions(folder, platform::permissions(0o500)),
            |folder| fs::remove_dir(folder),
        ];
        for change in changes {
            let folder = new();
            assert!(folder.is_untouched());
            change(folder.path()).unwrap();
            assert!(!folder.is_untouched());
            assert!(folder.renamed().ok().and_then(RowFolder::reused).is_none());
        }
        assert_eq!(within.path().read_dir().unwrap().count(), 0);

        let folder = new();
        let old = folder.parent().to_owned();
        let again = folder.renamed().unwrap().reused().unwrap();
        assert!(again.is_untouched() && !old.exists());
    }
}
