//! The files that a command names: those to read have a limit, and those to write are tried first.

use std::fs::{File, OpenOptions};
use std::io::{self, Read};
use std::path::Path;

use anyhow::{Context, Result, ensure};

use super::{Exit, OrUsage};

/// `-` stands for standard input.
pub fn read(path: &Path, most_bytes: u64) -> Result<Vec<u8>> {
    let (shown, mut bytes) = (path.display(), Vec::new());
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

/// The text is UTF-8, unless a byte order mark says that it is UTF-16.
pub fn read_text(path: &Path, most_bytes: u64) -> Result<String> {
    let bytes = read(path, most_bytes)?;
    let (text, _, is_malformed) = encoding_rs::UTF_8.decode(&bytes);
    ensure!(!is_malformed, "{} is not UTF-8; save it as that", path.display());
    Ok(text.into_owned())
}

pub fn write(path: &Path, text: &str) -> Result<()> {
    std::fs::write(path, text).with_context(|| format!("cannot write {}", path.display()))
}

/// Finds out now, and not after hours of computing. The file is left as it was.
pub fn check_writable(path: Option<&Path>) -> Result<(), Exit> {
    let Some(path) = path else { return Ok(()) };
    if path == Path::new("-") {
        return Err(Exit::usage(
            "`-` names no file to write; for standard output, give /dev/stdout",
        ));
    }
    let existed = path.exists();
    let opened = OpenOptions::new().append(true).create(true).open(path);
    opened.with_context(|| format!("cannot write {}", path.display())).or_usage()?;
    if !existed {
        // If the path is a link, what has just been made is at its other end.
        std::fs::remove_file(path.canonicalize()?)?;
    }
    Ok(())
}

/// The same for the files of these flags, which must not be among the job's `sources`.
pub fn check_outputs<'a>(
    outputs: &[(&str, Option<&Path>)],
    sources: impl Iterator<Item = &'a Path> + Clone,
) -> Result<(), Exit> {
    for &(flag, path) in outputs {
        check_writable(path)?;
        if path.is_some_and(|path| sources.clone().any(|source| is_same_file(path, source))) {
            return Err(Exit::usage(format!("{flag} would replace a file that the job reads")));
        }
    }
    Ok(())
}

pub fn is_same_file(a: &Path, b: &Path) -> bool {
    matches!((a.canonicalize(), b.canonicalize()), (Ok(a), Ok(b)) if a == b)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_link_to_a_file_that_is_yet_to_be_made_is_left_as_it_was() {
        let folder = tempfile::tempdir().unwrap();
        let [link, file] = ["latest.csv", "monday.csv"].map(|name| folder.path().join(name));
        std::os::unix::fs::symlink(&file, &link).unwrap();
        assert!(check_writable(Some(&link)).is_ok());
        assert!(link.is_symlink() && !file.exists());
    }
}
