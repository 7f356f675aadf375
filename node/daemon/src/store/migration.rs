//! Brings the records of an older data folder up to date.

use std::collections::BTreeSet;

use ciborium::Value;
use serde::Deserialize;
use taskgrove_machine::Blobs;
use taskgrove_protocol::{
    Job, JobKind, JobState, Payload, Provenance, Record, Tally, TaskProgress, TaskResult,
};

use super::database;

/// Reads a record of format 1, or one that has been migrated already.
pub(super) fn decode(bytes: &[u8]) -> anyhow::Result<Record> {
    let (mut record, mut upgraded) = (ciborium::from_reader(bytes)?, Vec::new());
    upgrade_fields(&mut record);
    ciborium::into_writer(&record, &mut upgraded)?;
    database::decode(&upgraded)
}

fn upgrade_fields(value: &mut Value) {
    match value {
        Value::Array(items) => items.iter_mut().for_each(upgrade_fields),
        Value::Map(fields) => {
            fields.iter_mut().for_each(|(_, value)| upgrade_fields(value));
            upgrade_payload(fields);
            if take(fields, "runs_programs") == Some(true.into()) {
                fields.push(("leaf_body".into(), "Program".into()));
            }
        }
        _ => {}
    }
}

/// A `spilled` payload of format 1 had its bytes in its first blob. If it had `bytes` all the same,
/// they only marked that every blob is a page.
fn upgrade_payload(fields: &mut Vec<(Value, Value)>) {
    let Some(spilled) = take(fields, "spilled") else { return };
    let mut page_count = 0;
    if spilled == true.into() {
        let is_marked = take(fields, "bytes") != Some(Value::Bytes(Vec::new()));
        let blobs = fields.iter().find_map(|(_, value)| value.as_array()).map_or(0, Vec::len);
        page_count = if is_marked { blobs as u64 } else { 1 };
        fields.push(("bytes".into(), Value::Bytes(Vec::new())));
    }
    fields.push(("page_count".into(), page_count.into()));
}

fn take(fields: &mut Vec<(Value, Value)>, name: &str) -> Option<Value> {
    let place = fields.iter().position(|(key, _)| key.as_text() == Some(name))?;
    Some(fields.remove(place).1)
}

/// Format 1 counted neither unconfirmed tasks nor failed rows. This may be run on its own result.
pub(super) fn add_counts(records: &mut [Record], blobs: &Blobs) {
    let sweeps = records.iter().filter_map(|record| match record {
        Record::Job(Job { id, spec: Some(spec), .. }) if spec.kind == JobKind::Sweep => Some(*id),
        _ => None,
    });
    let sweeps: BTreeSet<_> = sweeps.collect();
    for record in records {
        let (job, output, tally, provenance) = match record {
            Record::Job(Job { id, state: JobState::Done(done), .. }) => {
                (*id, Some(&done.output), &done.tally, &mut done.provenance)
            }
            Record::Result(TaskResult { job, progress, tally, provenance, .. }) => {
                let output = if let TaskProgress::Done(it) = &*progress { Some(it) } else { None };
                (*job, output, &*tally, provenance)
            }
            _ => continue,
        };
        let rows = output.filter(|_| sweeps.contains(&job));
        provenance.failed_rows = rows.and_then(|rows| failed_rows(rows, blobs)).unwrap_or(0);
        provenance.unconfirmed = most_unconfirmed(tally, provenance);
    }
}

/// Every volunteer of format 1 is a stranger, and which of its results were checked is not known.
fn most_unconfirmed(tally: &Tally, provenance: &Provenance) -> u64 {
    let attestations: BTreeSet<_> =
        provenance.attestations.iter().map(|attestation| attestation.peer).collect();
    let (mut all, mut theirs) = (0u64, 0u64);
    for (peer, results) in tally.iter() {
        all = all.saturating_add(results);
        theirs = theirs.saturating_add(if attestations.contains(&peer) { results } else { 0 });
    }
    theirs.min(all.saturating_sub(provenance.seconded))
}

/// Counts them in the output of one row or of several. A node that lacks the output's blobs
/// cannot, and learns the count from one that has them, since the greater record wins.
fn failed_rows(output: &Payload, blobs: &Blobs) -> Option<u64> {
    #[derive(Deserialize)]
    struct RowExit {
        exit: i32,
    }
    let bytes = match output.pages() {
        [] => output.bytes.to_vec(),
        pages => {
            pages.iter().map(|&page| blobs.read(page).ok()).collect::<Option<Vec<_>>>()?.concat()
        }
    };
    let one = || serde_json::from_slice(&bytes).ok().map(|row| vec![row]);
    let rows: Vec<RowExit> = serde_json::from_slice(&bytes).ok().or_else(one)?;
    Some(rows.iter().filter(|row| row.exit != 0).count() as u64)
}

#[cfg(test)]
mod tests {
    use ciborium::cbor;
    use taskgrove_protocol::BlobId;

    use super::*;

    #[test]
    fn a_payload_of_format_1_keeps_its_pages() {
        let blobs = vec![BlobId([1; 32]), BlobId([2; 32])];
        let upgraded = |bytes: &[u8], spilled: bool| {
            let bytes = Value::Bytes(bytes.into());
            let mut old =
                cbor!({ "bytes" => bytes, "blobs" => blobs, "spilled" => spilled }).unwrap();
            upgrade_fields(&mut old);
            old.deserialized::<Payload>().unwrap()
        };
        assert_eq!(upgraded(b"7", false), Payload { blobs: blobs.clone(), ..b"7".to_vec().into() });
        assert_eq!(upgraded(b"", true), Payload::spilled_to(blobs[0], vec![blobs[1]]));
        assert_eq!(upgraded(b"pages", true), Payload::paged(blobs.clone()));
    }
}
