//! The files that a command is to write, which are tried before any work is done.

use std::fs::{File, OpenOptions};
use std::io::Read;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use taskgrove_machine::{ClusterKey, overwrite, platform, text};
use walkdir::{DirEntry, WalkDir};

use super::{Exit, OrUsage, notice};

/// How far into a file [`check_ours`] looks.
const HEAD_BYTES: u64 = 1024;

pub fn write(path: &Path, text: &str) -> Result<()> {
    std::fs::write(path, text).with_context(|| format!("cannot write {}", path.display()))
}

/// Finds out now, and not after hours of computing. The file is left as it was.
pub fn check_writable(path: Option<&Path>) -> Result<(), Exit> {
    if let Some(key) = path.filter(|path| path.ends_with(ClusterKey::FILE_NAME) && path.exists()) {
        return Err(Exit::usage(format!(
            "{} is a cluster's key; name another file",
            key.display()
        )));
    }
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

/// Like [`check_writable`] for the files of these flags, which must differ from each other, and from
/// all that the job reads: its `sources`, and what lies in those that are folders.
pub fn check_outputs(outputs: &[(&str, Option<&Path>)], sources: &[PathBuf]) -> Result<(), Exit> {
    let outputs: Vec<_> = outputs.iter().filter_map(|&(flag, path)| Some((flag, path?))).collect();
    for (place, &(flag, path)) in outputs.iter().enumerate() {
        check_writable(Some(path))?;
        if let Some(source) = sources.iter().find(|source| holds(source, path)) {
            let source = source.display();
            return Err(Exit::usage(format!(
                "{flag} would replace a file that the job reads, from {source}; name a file elsewhere"
            )));
        }
        if let Some((other, _)) = outputs[..place].iter().find(|(_, it)| is_same_file(it, path)) {
            return Err(Exit::usage(format!(
                "{other} and {flag} name one file; give each its own"
            )));
        }
    }
    Ok(())
}

/// Whether `source` is this existing file, or a folder in which a search for data would find it.
fn holds(source: &Path, file: &Path) -> bool {
    let is_shown = |entry: &DirEntry| {
        entry.depth() == 0 || !entry.file_name().as_encoded_bytes().starts_with(b".")
    };
    let mut found = WalkDir::new(source).follow_links(true).into_iter().filter_entry(is_shown);
    file.is_file() && found.any(|entry| entry.is_ok_and(|entry| is_same_file(entry.path(), file)))
}

/// Whether two paths lead to one regular file, or would once it is made.
pub fn is_same_file(a: &Path, b: &Path) -> bool {
    let place =
        |path: &Path| Some(path.with_file_name(".").canonicalize().ok()?.join(path.file_name()?));
    match (a.metadata(), b.metadata()) {
        (Ok(a), Ok(b)) => a.is_file() && platform::is_same_file(&a, &b),
        (Err(_), Err(_)) => place(a).is_some_and(|a| Some(a) == place(b)),
        _ => false,
    }
}

/// Like [`check_writable`] for a file whose name the user did not choose. If it is there, it must be
/// one that this command wrote, all of which have `mark` near their start. `flag` chooses another.
pub fn check_ours(path: &Path, mark: &str, flag: &str) -> Result<(), Exit> {
    let is_ours = || {
        let mut head = Vec::new();
        File::open(path).and_then(|file| file.take(HEAD_BYTES).read_to_end(&mut head)).is_ok()
            && (head.is_empty() || String::from_utf8_lossy(&head).contains(mark))
    };
    if overwrite::is_taken(path) && !(path.is_file() && is_ours()) {
        let path = path.display();
        return Err(Exit::usage(format!(
            "{path} is there already, and this command did not write it; move it, or give another {flag}"
        )));
    }
    check_writable(Some(path))
}

/// Makes room for new files of these names, and says where the earlier ones are.
pub fn keep_earlier(paths: &[PathBuf]) -> Result<()> {
    let names = |paths: &[PathBuf]| text::some(paths.iter().map(|path| path.to_string_lossy()));
    let kept = overwrite::set_aside(paths);
    let kept = kept.with_context(|| format!("cannot rename the earlier {}", names(paths)))?;
    if !kept.is_empty() {
        notice(format_args!("Kept the earlier output as {}", names(&kept)));
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_link_to_a_file_that_is_yet_to_be_made_is_left_as_it_was() {
        let folder = tempfile::tempdir().unwrap();
        let [link, file] = ["latest.csv", "monday.csv"].map(|name| folder.path().join(name));
        platform::symlink(&file, &link).unwrap();
        assert!(check_writable(Some(&link)).is_ok());
        assert!(link.is_symlink() && !file.exists());
    }
}
