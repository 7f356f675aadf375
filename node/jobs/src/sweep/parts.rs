//! Writes the input of a sweep that is in parts, and that of a sweep's retry.

use std::collections::BTreeSet;

use anyhow::{Result, ensure};
use taskgrove_client::{Client, Submission};
use taskgrove_machine::program::ProgramResult;
use taskgrove_machine::{Blobs, blobs, text};
use taskgrove_protocol::api::{JobDetails, RetryChanges};
use taskgrove_protocol::limits::{DATA_CHUNKS, SPLIT_BYTES};
use taskgrove_protocol::{BlobId, Payload, Spec};
use taskgrove_rows::{Input, Json, Part, Parts, Rows};

use crate::input;
use crate::rows::{self, PartReader};

/// What it takes for a child's input to name a blob: once in JSON, and once in its list.
const NAME_BYTES: usize = 100;

/// The blobs of good rows that the mended parts of one retry may keep.
const KEPT_BLOBS: usize = DATA_CHUNKS / 2;

pub(super) const TOO_LARGE: &str = "that is too many rows for so many files; run them in parts";

#[derive(Default)]
pub(super) struct PartWriter(Vec<Part>);

impl PartWriter {
    /// Whether one job can have this many `parts`, if each names this many `blobs`.
    pub fn can_hold(parts: usize, blobs: usize) -> bool {
        parts * (blobs + 2) * NAME_BYTES <= SPLIT_BYTES / 2 && parts + blobs <= DATA_CHUNKS
    }

    /// Adds a part, whose rows speak of the `named` blobs.
    pub fn add(&mut self, rows: Rows, named: Vec<BlobId>, store: &Blobs) -> Result<()> {
        let input = blobs::to_name(store.put(serde_json::to_vec(&Input { rows })?.into())?);
        let named = BTreeSet::from_iter(named).into_iter().map(blobs::to_name).collect();
        self.0.push(Part { input, named });
        Ok(())
    }

    pub fn finish(self, store: &Blobs) -> Result<Payload> {
        let named = self.0.iter().flat_map(|part| part.named.iter().chain([&part.input]));
        let named: Vec<_> = named.copied().map(blobs::to_id).collect();
        let distinct = BTreeSet::from_iter(&named).len();
        ensure!(
            (named.len() + self.0.len()) * NAME_BYTES <= SPLIT_BYTES && distinct <= DATA_CHUNKS,
            TOO_LARGE
        );
        input::pack(serde_json::to_vec(&Parts { parts: self.0 })?.into(), named, store)
    }
}

/// The job that runs those rows of a finished sweep again that have failed, or whose results are lost.
pub(crate) async fn retry(
    old: &JobDetails,
    changes: RetryChanges,
    client: &mut Client,
) -> Result<Submission> {
    let reader = PartReader::new(old, client).await?;
    let (mut writer, mut whole, mut mended) = (PartWriter::default(), None, Vec::new());
    let (mut again, mut later, mut room) = (0, 0, KEPT_BLOBS);
    for place in 0..reader.count() {
        let (mut rows, results) = reader.read::<Json>(place, client).await?;
        let mut named = keep_good_rows(&mut rows, results, client).await?;
        let bad = rows.rows.iter().filter(|row| row.kept.is_none()).count() as u64;
        match reader.parts.get(place) {
            Some(part) if bad == 0 || named.len() > room => {
                writer.0.push(part.clone());
                later += bad;
                continue;
            }
            Some(part) => {
                room -= named.len();
                named.extend(part.named.iter().copied().map(blobs::to_id));
                writer.add(rows, named, client.blobs())?;
                mended.push(place as u32);
            }
            None => whole = Some((rows, [named, old.spec.input.named_blobs().to_vec()].concat())),
        }
        again += bad;
    }
    if later > 0 {
        client.notify(format!("One job can keep only so many files, so {later} more are left for a retry of this retry"));
    }
    if again == 0 {
        client.notify("No row has failed, so all run again".to_owned());
        return Ok(Submission::retry(old.summary.id, changes));
    }
    client.notify(format!("Running {} again", text::count(again, "failed row")));
    Ok(match whole {
        Some((rows, named)) => Submission::new(Spec {
            input: rows::pack(rows, named, client.blobs())?,
            rows: Some(again),
            ..changes.apply(&old.spec)
        }),
        None => {
            let input = Some(writer.finish(client.blobs())?);
            Submission::retry(old.summary.id, RetryChanges { input, mended, ..changes })
        }
    })
}

/// Has the rows keep the results that need not be made again. Returns the blobs of those.
async fn keep_good_rows(
    rows: &mut Rows,
    results: Vec<Option<Json>>,
    client: &mut Client,
) -> Result<Vec<BlobId>> {
    let read =
        |json: &Option<Json>| json.as_ref().map(|it| serde_json::from_str(it.get())).transpose();
    let runs: Vec<Option<ProgramResult>> = results.iter().map(read).collect::<Result<_, _>>()?;
    let lost =
        client.locate(runs.iter().flatten().flat_map(ProgramResult::pages).collect()).await?;
    let mut named = Vec::new();
    for ((row, result), run) in rows.rows.iter_mut().zip(results).zip(runs) {
        let good = run.filter(|run| run.exit == 0 && !run.pages().any(|page| lost.contains(&page)));
        named.extend(good.iter().flat_map(ProgramResult::pages));
        row.kept = good.and(result);
    }
    Ok(named)
}
