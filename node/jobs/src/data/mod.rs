//! Users' files as a job sees them: names, each with the stretches of blobs that hold its bytes.

mod chunks;
mod search;

use std::collections::BTreeMap;
use std::io::Write;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use bytes::Bytes;
use encoding_rs::Encoding;
use taskgrove_client::Client;
use taskgrove_machine::{Blobs, blobs, files, text};
use taskgrove_protocol::limits::{DATA_CHUNK_BYTES, DATA_CHUNKS, DATA_FILES};
use taskgrove_protocol::{BlobId, Category};
use taskgrove_sdk::{Blob, File, Part};

pub use self::search::FileSearch;

/// The files that `sources` stand for, by name. Each is a path, or `@` and the name of a dataset.
pub async fn gather(
    sources: &[PathBuf],
    mut search: FileSearch,
    client: &mut Client,
) -> Result<Vec<File>> {
    gather_with(sources, &mut search, client).await
}

/// Like [`gather`], for a caller that has more to ask of the `search`.
pub(crate) async fn gather_with(
    sources: &[PathBuf],
    search: &mut FileSearch,
    client: &mut Client,
) -> Result<Vec<File>> {
    let mut files = Vec::new();
    for source in sources {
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
    for (reason, paths) in std::mem::take(&mut search.left_out) {
        let paths = text::some(paths.iter().map(|path| path.to_string_lossy()));
        client.notify(format!("Left out as {reason}: {paths}"));
    }
    client.notify(format!("Data: {}", describe(&files)));
    Ok(files)
}

/// Cuts blobs of a node's `store` into chunks, as the files of these names would be. The chunks go in `blobs`.
pub fn cut_uploaded(
    named: BTreeMap<String, BlobId>,
    store: &Blobs,
    blobs: &Blobs,
) -> Result<Vec<File>> {
    let folder = store.folder().context("this node keeps no files")?;
    let total: u64 = named.values().filter_map(|&blob| store.length(blob)).sum();
    ensure!(named.len() <= DATA_FILES, too_many_files());
    ensure!(total <= (DATA_CHUNKS * DATA_CHUNK_BYTES) as u64, too_many_chunks());
    let mut chunker = chunks::Chunker::new(blobs, total);
    for (name, blob) in named {
        ensure!(files::stays_inside(&name), "{name:?} is no relative path");
        chunker.add(name, &folder.join(blob.to_string()).into(), false)?;
    }
    Ok(chunker.finish()?)
}

/// The standard name of the encoding that people call `label`.
pub fn encoding(label: &str) -> Result<String> {
    let spellings = [label.to_owned(), label.replace(['-', '_'], ""), label.replace('_', "-")];
    let found = spellings.iter().find_map(|it| Encoding::for_label_no_replacement(it.as_bytes()));
    let advice = "such as latin1, windows-1251, shift_jis, gbk or utf-16le";
    Ok(found.with_context(|| format!("{label:?} is no encoding, {advice}"))?.name().to_owned())
}

/// Gives this `encoding` to the files that have no byte order mark.
pub(crate) fn set_encoding(files: &mut [File], encoding: Option<&String>) {
    files
        .iter_mut()
        .filter(|file| file.encoding.is_none())
        .for_each(|file| file.encoding = encoding.cloned());
}

/// The hash of a file's bytes. That of a dataset's file, which only the cluster has, is of its parts' names.
pub(crate) fn digest(file: &File, store: &Blobs) -> Result<String> {
    let mut hasher = blake3::Hasher::new();
    for Part { blob, offset, length, .. } in &file.parts {
        match blobs::to_id(*blob) {
            id if store.length(id).is_some() => {
                hasher.update(&store.read_part(id, *offset, *length as usize)?.0)
            }
            id => hasher.update(format!("{id} {offset} {length}").as_bytes()),
        };
    }
    Ok(hasher.finalize().to_string())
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
    let mut blobs: Vec<_> = parts.map(|part| blobs::to_id(part.blob)).collect();
    blobs.sort_unstable();
    blobs.dedup();
    blobs
}

pub fn size(files: &[File]) -> u64 {
    files.iter().map(|file| file.size).fold(0, u64::saturating_add)
}

/// `3 files, 1.20 MiB`.
pub fn describe(files: &[File]) -> String {
    format!("{}, {}", text::count(files.len() as u64, "file"), text::bytes(size(files)))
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
        let mut file = files::create(folder, name, *executable).with_context(fault)?;
        for part in parts {
            let chunk = match last.take().filter(|(blob, _)| *blob == part.blob) {
                Some((_, chunk)) => chunk,
                None => client.fetch(blobs::to_id(part.blob)).await?,
            };
            let rest = chunk.get(part.offset as usize..);
            let bytes = rest.and_then(|rest| rest.get(..part.length as usize));
            file.write_all(bytes.with_context(fault)?).with_context(fault)?;
            last = Some((part.blob, chunk));
        }
    }
    Ok(())
}
