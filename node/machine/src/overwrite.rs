//! Writes files under names that the user did not choose, without losing what has those names.

use std::fs::{self, File};
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use tempfile::NamedTempFile;

use crate::platform;

/// `report.2.html` for `report.html`.
pub fn numbered(path: &Path, number: u64) -> PathBuf {
    let extension = path.extension().unwrap_or_default();
    path.with_extension(number.to_string()).with_added_extension(extension)
}

/// Whether anything has this name, be it only a link that leads nowhere.
pub fn is_taken(path: &Path) -> bool {
    path.symlink_metadata().is_ok()
}

/// Puts one number, which is free for all of `paths`, in the names of those that exist. Returns
/// their new names.
pub fn set_aside(paths: &[PathBuf]) -> io::Result<Vec<PathBuf>> {
    let mut number = 1;
    while paths.iter().any(|path| is_taken(&numbered(path, number))) {
        number += 1;
    }
    let rename = |path: &PathBuf| {
        let aside = numbered(path, number);
        fs::rename(path, &aside).map(|()| aside)
    };
    paths.iter().filter(|path| is_taken(path)).map(rename).collect()
}

/// Writes a file of which nobody ever sees half. Anything else of its name is set aside first.
/// Returns the new name of that.
pub fn save(path: &Path, mode: u32, mut contents: impl Read) -> io::Result<Vec<PathBuf>> {
    let mut new = new_beside(path, mode)?;
    io::copy(&mut contents, &mut new)?;
    let is_file = path.symlink_metadata().is_ok_and(|old| old.is_file());
    if is_file && hash(path).ok() == Some(hash(new.path())?) {
        return Ok(Vec::new());
    }
    let aside = set_aside(&[path.to_owned()])?;
    new.persist(path)?;
    Ok(aside)
}

/// Like [`save`], for a file that is ours to replace, and that `write` fills.
pub fn replace<T, E: From<io::Error>>(
    path: &Path,
    mode: u32,
    write: impl FnOnce(&mut File) -> Result<T, E>,
) -> Result<T, E> {
    let mut new = new_beside(path, mode)?;
    let written = write(new.as_file_mut())?;
    new.persist(path).map_err(io::Error::from)?;
    Ok(written)
}

fn new_beside(path: &Path, mode: u32) -> io::Result<NamedTempFile> {
    tempfile::Builder::new()
        .permissions(platform::permissions(mode))
        .tempfile_in(path.with_file_name("."))
}

pub fn hash(path: &Path) -> io::Result<blake3::Hash> {
    Ok(blake3::Hasher::new().update_reader(File::open(path)?)?.finalize())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_other_contents_are_set_aside() {
        let folder = tempfile::tempdir().unwrap();
        let path = |name| folder.path().join(name);
        for text in ["first", "second", "second", "third"] {
            save(&path("a.b.csv"), 0o666, text.as_bytes()).unwrap();
        }
        let texts = ["a.b.1.csv", "a.b.2.csv", "a.b.csv"].map(|n| fs::read(path(n)).unwrap());
        assert_eq!(texts, ["first", "second", "third"].map(Vec::from));
        assert_eq!(folder.path().read_dir().unwrap().count(), 3);
    }

    #[test]
    fn a_number_goes_before_the_extension_if_there_is_one() {
        let names = ["stdout", ".log"].map(|name| numbered(Path::new(name), 2));
        assert_eq!(names, ["stdout.2", ".log.2"].map(PathBuf::from));
    }
}
