//! An experiment as one tar file: its record, the signature of that, and every blob.

use std::fs::File;
use std::io::Read;
use std::path::Path;
use std::sync::Arc;

use anyhow::{Context, Result, bail, ensure};
use bytes::Bytes;
use futures::{Stream, StreamExt, TryStreamExt, stream};
use taskgrove_client::Client;
use taskgrove_machine::{Blobs, Extent};
use taskgrove_protocol::limits::{EXPERIMENT_BYTES, OUTPUT_CAP_BYTES};

use super::Experiment;

const RECORD: &str = "experiment.json";
const SIGNATURE: &str = "signature";
const BLOBS: &str = "blobs/";

/// Tar's unit. Two that are empty end a file.
const BLOCK: usize = 512;

/// The file's bytes. No more than one blob is in memory at a time.
pub fn write(experiment: &Experiment, client: Client) -> impl Stream<Item = Result<Bytes>> + use<> {
    let signature = hex::encode(experiment.signature.to_bytes()).into();
    let head = [entry(RECORD, experiment.text.clone()), entry(SIGNATURE, signature)];
    let blobs = experiment.record.blobs().into_iter();
    let blobs = stream::unfold((client, blobs), async |(mut client, mut blobs)| {
        let blob = blobs.next()?;
        let bytes = client.fetch_for_public(blob).await;
        Some((bytes.and_then(|bytes| entry(&format!("{BLOBS}{blob}"), bytes)), (client, blobs)))
    });
    let end = Ok(vec![Bytes::from_static(&[0; 2 * BLOCK])]);
    let entries = stream::iter(head).chain(blobs).chain(stream::iter([end]));
    entries.map_ok(|pieces| stream::iter(pieces).map(Ok)).try_flatten()
}

/// A header, the bytes, and the padding that fills their last block.
fn entry(name: &str, bytes: Bytes) -> Result<Vec<Bytes>> {
    let mut header = tar::Header::new_ustar();
    header.set_path(name)?;
    header.set_size(bytes.len() as u64);
    header.set_mode(0o644);
    header.set_cksum();
    let padding = vec![0; bytes.len().next_multiple_of(BLOCK) - bytes.len()];
    Ok(vec![Bytes::copy_from_slice(header.as_bytes()), bytes, padding.into()])
}

/// Checks the file at `path` from end to end. Its blobs go in `blobs`.
pub fn read(path: &Path, blobs: &Blobs) -> Result<Experiment> {
    const NO_ARCHIVE: &str = "it is not an exported experiment, or is cut short";
    let (mut record, mut signature, source) = (None, None, Arc::from(path));
    for entry in tar::Archive::new(File::open(path)?).entries()? {
        let mut entry = entry.ok().context(NO_ARCHIVE)?;
        let name = String::from_utf8_lossy(&entry.path_bytes()).trim_start_matches("./").to_owned();
        let is_blob = name.starts_with(BLOBS);
        let most = if is_blob { OUTPUT_CAP_BYTES } else { EXPERIMENT_BYTES as u64 };
        ensure!(entry.size() <= most, "its {name:?} is over {} MiB", most >> 20);
        let (mut bytes, offset, length) = (Vec::new(), entry.raw_file_position(), entry.size());
        ensure!(entry.read_to_end(&mut bytes).ok() == Some(length as usize), NO_ARCHIVE);
        match &*name {
            RECORD => record = Some(bytes),
            SIGNATURE => signature = Some(hex::decode(bytes.trim_ascii()).unwrap_or_default()),
            _ => {
                _ = blobs.point_to(&bytes, vec![Extent::of(Arc::clone(&source), offset, length)])?
            }
        }
    }
    let (record, signature) = record.zip(signature).context(NO_ARCHIVE)?;
    let experiment = Experiment::open(record.into(), &signature)?;
    match experiment.record.blobs().into_iter().find(|&blob| blobs.length(blob).is_none()) {
        Some(blob) => bail!("its blob {blob:.12} has been changed or removed since it was signed"),
        None => Ok(experiment),
    }
}
