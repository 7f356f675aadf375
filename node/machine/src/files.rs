//! Reads users' files within a limit, and makes files that are private or that someone else named.

use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::path::Path;

use anyhow::{Context, Result, ensure};

use crate::platform;

/// Reads a file of up to `most_bytes`. The path `-` stands for standard input.
pub fn read(path: &Path, most_bytes: u64) -> Result<Vec<u8>> {
    let (shown, mut bytes) = (shown(path), Vec::new());
    let too_large = || format!("{shown} is over the limit of {} MiB", most_bytes >> 20);
    ensure!(!path.metadata().is_ok_and(|file| file.len() > most_bytes), too_large());
    let read = if path == Path::new("-") {
        io::stdin().take(most_bytes + 1).read_to_end(&mut bytes)
    } else {
        File::open(path).and_then(|file| file.take(most_bytes + 1).read_to_end(&mut bytes))
    };
    let length = read.with_context(|| format!("cannot read {shown}"))?;
    ensure!(length as u64 <= most_bytes, too_large());
    Ok(bytes)
}

/// Reads a file of up to `most_bytes` as UTF-8, or as UTF-16 if a byte order mark says so.
pub fn read_text(path: &Path, most_bytes: u64) -> Result<String> {
    let bytes = read(path, most_bytes)?;
    let (text, _, is_malformed) = encoding_rs::UTF_8.decode(&bytes);
    ensure!(!is_malformed, "{} is not UTF-8; save it as that", shown(path));
    Ok(text.into_owned())
}

/// How messages name a file that may be standard input.
pub fn shown(path: &Path) -> String {
    if path == Path::new("-") { "standard input".to_owned() } else { path.display().to_string() }
}

/// Whether a file of this name lies inside the folder that it is put in.
pub fn stays_inside(name: &str) -> bool {
    name.split('/').all(|part| !matches!(part, "" | "." | "..") && !part.contains('\0'))
}

/// Makes an empty file in `folder`, under a name that someone else chose.
pub fn create(folder: &Path, name: &str, executable: bool) -> io::Result<File> {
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
