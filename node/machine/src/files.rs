//! Makes files and folders that are private, or whose names someone else chose.

use std::fs;
use std::io::{self, Write};
use std::path::Path;

use crate::platform;

/// Whether a file of this name lies inside the folder that it is put in.
pub fn stays_inside(name: &str) -> bool {
    name.split('/').all(|part| !matches!(part, "" | "." | "..") && !part.contains('\0'))
}

/// Makes an empty file in `folder`, under a name that someone else chose.
pub fn create(folder: &Path, name: &str, executable: bool) -> io::Result<fs::File> {
    if !stays_inside(name) {
        return Err(io::Error::other("its name leads out of the folder"));
    }
    let path = folder.join(name);
    fs::create_dir_all(path.parent().unwrap_or(folder))?;
    platform::create_file(&path, if executable { 0o777 } else { 0o666 })
}

/// Writes a file that only its owner may read, and of which nobody ever sees half.
pub fn write_private(path: &Path, bytes: &[u8]) -> io::Result<()> {
    let mut file = tempfile::NamedTempFile::new_in(path.with_file_name("."))?;
    file.write_all(bytes)?;
    file.as_file().sync_all()?;
    Ok(file.persist(path).map(drop)?)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_name_leads_out_of_its_folder() {
        let folder = tempfile::tempdir().unwrap();
        let inner = folder.path().join("inner");
        let absolute = folder.path().join("x").display().to_string();
        for name in ["../x", "a/../../x", &absolute, "", ".", "a//b", "a/", "a\0b"] {
            assert!(create(&inner, name, false).is_err(), "{name:?}");
        }
        assert_eq!(folder.path().read_dir().unwrap().count(), 0);
        for name in ["a/b/c", "..x", "x..", "é ü", r"..\x"] {
            create(&inner, name, false).unwrap();
            assert!(inner.join(name).is_file());
        }
    }
}
