//! Writes the tasks of the integral that `s` started, over no file but the last that it wrote.

use std::fs::{self, File};
use std::io::ErrorKind::AlreadyExists;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use taskgrove_jobs::integration::SubrangeListing;
use taskgrove_machine::overwrite;

/// The file in the node's data folder that holds the hash of the last listing.
const LAST_HASH: &str = "output.b3";

/// Writes `output.txt`, or `output-2.txt` and so on if that is someone's own. Returns which.
pub(super) async fn write(listing: &SubrangeListing, data_folder: &Path) -> Result<PathBuf> {
    let record = data_folder.join(LAST_HASH);
    let last = fs::read_to_string(&record).ok();
    let (mut path, mut number) = (PathBuf::from("output.txt"), 1);
    while File::create_new(&path).is_err_and(|error| error.kind() == AlreadyExists)
        && (last.is_none() || hash(&path) != last)
    {
        number += 1;
        path = format!("output-{number}.txt").into();
    }
    listing.write(&path).await?;
    fs::write(&record, hash(&path).unwrap_or_default())
        .with_context(|| format!("cannot write {}", record.display()))?;
    Ok(path)
}

fn hash(path: &Path) -> Option<String> {
    // Opening a pipe would wait for ever.
    Some(overwrite::hash(Some(path).filter(|path| path.is_file())?).ok()?.to_string())
}
