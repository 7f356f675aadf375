//! Users' files as a job sees them: names, each with the stretches of blobs that hold its bytes.

mod chunks;
mod search;

use std::fs;
use std::io::{self, Write};
use std::os::unix::fs::OpenOptionsExt;
use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use bytes::Bytes;
use taskgrove_protocol::limits::{DATA_CHUNKS, DATA_FILES};
use taskgrove_protocol::{BlobId, Category, abi};
use taskgrove_sdk::{Blob, File};

pub use self::search::{FileSearch, SkipReason};
use crate::client::Client;
use crate::text;

/// The files that `sources` stand for, by name. Each is a path, or `@` and the name of a dataset.
pub async fn gather(
    sources: &[impl AsRef<Path>],
    search: &mut FileSearch,
    client: &mut Client,
) -> Result<Vec<File>> {
    let mut files = Vec::new();
    for source in sources.iter().map(AsRef::as_ref) {
        match dataset_name(source) {
            Some(name) => files.extend(dataset(name, client).await?),
            None => search.add(source)?,
        }
    }
    files.extend(search.cut(client.blobs())?);
    files.sort_by(|a, b| a.name.cmp(&b.name));
    if let Some(pair) = files.windows(2).find(|pair| pair[0].name == pair[1].name) {
        bail!("two of the files are called {:?}; rename one", pair[0].name);
    }
    ensure!(files.len() <= DATA_FILES, too_many_files());
    ensure!(blobs(&files).len() <= DATA_CHUNKS, too_many_chunks());
    Ok(files)
}

pub fn dataset_name(source: &Path) -> Option<&str> {
    source.to_str()?.strip_prefix('@')
}

fn too_many_files() -> String {
    format!("there are more than {DATA_FILES} files; join some, or make several jobs")
}

pub fn too_many_chunks() -> String {
    format!("the data is more than {DATA_CHUNKS} chunks; make several jobs")
}

/// The latest version of a dataset.
pub async fn dataset(name: &str, client: &mut Client) -> Result<Vec<File>> {
    let (_, contents) = client.collection(Category::Dataset, name).await?;
    Ok(serde_json::from_slice(&client.read(&contents).await?)?)
}

/// The blobs that hold `files`, each once.
pub fn blobs<'a>(files: impl IntoIterator<Item = &'a File>) -> Vec<BlobId> {
    let parts = files.into_iter().flat_map(|file| &file.parts);
    let mut blobs: Vec<_> = parts.map(|part| id(part.blob)).collect();
    blobs.sort_unstable();
    blobs.dedup();
    blobs
}

/// A blob as the cluster names it.
pub fn id(blob: Blob) -> BlobId {
    abi::blob(blob.to_string().as_bytes()).expect("both are 64 hexadecimal digits")
}

/// A blob as prototypes name it.
pub fn name(blob: BlobId) -> Blob {
    blob.to_string().parse().expect("both are 64 hexadecimal digits")
}

pub fn size(files: &[File]) -> u64 {
    files.iter().map(|file| file.size).fold(0, u64::saturating_add)
}

/// `3 files, 1.20 MiB`.
pub fn describe(files: &[File]) -> String {
    format!("{}, {}", text::count(files.len() as u64, "file"), text::bytes(size(files)))
}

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
    let mode = if executable { 0o777 } else { 0o666 };
    fs::File::options().write(true).create(true).truncate(true).mode(mode).open(path)
}

/// Refuses a folder in which something could be overwritten.
pub fn check_unused(folder: &Path) -> Result<()> {
    let is_used = folder.read_dir().map_or(folder.exists(), |mut all| all.next().is_some());
    ensure!(!is_used, "{} is there already; name a new or empty folder", folder.display());
    Ok(())
}

/// Writes `files` into `folder`.
pub async fn save(files: &[File], folder: &Path, client: &mut Client) -> Result<()> {
    let mut last: Option<(Blob, Bytes)> = None;
    for File { name, executable, parts, .. } in files {
        let fault = || format!("cannot write {name:?} in {}", folder.display());
        let mut file = create(folder, name, *executable).with_context(fault)?;
        for part in parts {
            let chunk = match last.take().filter(|(blob, _)| *blob == part.blob) {
                Some((_, chunk)) => chunk,
                None => client.fetch(id(part.blob)).await?,
            };
            let rest = chunk.get(part.offset as usize..);
            let bytes = rest.and_then(|rest| rest.get(..part.length as usize));
            file.write_all(bytes.with_context(fault)?).with_context(fault)?;
            last = Some((part.blob, chunk));
        }
    }
    Ok(())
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
