//! Brings the records of an older data folder up to date.

use std::collections::BTreeSet;

use serde::Deserialize;
use taskgrove_protocol::{
    Job, JobState, Payload, Provenance, Record, Tally, TaskProgress, TaskResult,
};

use super::Blobs;

/// Format 1 counted neither unconfirmed tasks nor failed rows. Returns the records that this
/// changes. It may be run again on its own result.
pub(super) fn from_format_1(records: &mut [Record], blobs: &Blobs) -> Vec<Record> {
    let sweeps = records.iter().filter_map(|record| match record {
        Record::Job(Job { id, spec: Some(spec), .. }) if spec.runs_programs => Some(*id),
        _ => None,
    });
    let sweeps: BTreeSet<_> = sweeps.collect();
    let mut changed = Vec::new();
    for record in records {
        let (job, output, tally, provenance) = match record {
            Record::Job(Job { id, state: JobState::Done(done), .. }) => {
                (*id, Some(&done.output), &done.tally, &mut done.provenance)
            }
            Record::Result(TaskResult {
                job,
                progress: TaskProgress::Done(output),
                tally,
                provenance,
                ..
            }) => (*job, Some(&*output), &*tally, provenance),
            Record::Result(TaskResult { job, tally, provenance, .. }) => {
                (*job, None, &*tally, provenance)
            }
            _ => continue,
        };
        let rows = output.filter(|_| sweeps.contains(&job));
        provenance.failed_rows = rows.and_then(|rows| failed_rows(rows, blobs)).unwrap_or(0);
        provenance.unconfirmed = most_unconfirmed(tally, provenance);
        if provenance.failed_rows > 0 || provenance.unconfirmed > 0 {
            changed.push(record.clone());
        }
    }
    changed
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
    struct Row {
        exit: i32,
    }
    let bytes = match output.pages() {
        [] => output.bytes.to_vec(),
        pages => {
            pages.iter().map(|&page| blobs.read(page).ok()).collect::<Option<Vec<_>>>()?.concat()
        }
    };
    let one = || serde_json::from_slice(&bytes).ok().map(|row| vec![row]);
    let rows: Vec<Row> = serde_json::from_slice(&bytes).ok().or_else(one)?;
    Some(rows.iter().filter(|row| row.exit != 0).count() as u64)
}
