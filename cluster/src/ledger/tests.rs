//! Copies of a ledger agree, in whatever order they hear of things, and so does a disk.

use std::sync::Arc;
use std::time::Duration;

use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use taskgrove_protocol::{
    Attestation, BlobId, CallKind, CallRecord, Edge, ElectionCounters, Finished, JobId, Member,
    Path, Payload, PeerId, Provenance, Ruling, Spec, Split, Tally, TaskProgress, TaskResult,
};

use super::*;

const JOBS: u64 = 3;
const NOW: Instant = Instant(Duration::ZERO);

fn job(id: u64, state: JobState) -> Record {
    let spec = (state != JobState::Deleted)
        .then(|| Arc::new(Spec::new(String::new(), BlobId([0; 32]).into(), Payload::default())));
    Record::Job(Job::new(JobId(id), id, spec, state))
}

fn state() -> impl Strategy<Value = JobState> {
    let done = |took| {
        let (output, tally) = (Payload::default(), Tally::one(PeerId([0; 32])));
        JobState::Done(Box::new(Finished {
            took: Duration::from_secs(took),
            output,
            tally,
            provenance: Provenance::default(),
            accounts: Vec::new(),
            parts: Vec::new(),
        }))
    };
    prop_oneof![Just(JobState::Cancelled), (0..3u64).prop_map(done), Just(JobState::Deleted)]
}

fn path() -> impl Strategy<Value = Path> {
    let edge = (0..3u32, 0..2u32).prop_map(|(round, index)| Edge { round, index });
    let edges = prop::collection::vec(edge, 0..4);
    edges.prop_map(|edges| edges.into_iter().fold(Path::root(), |path, edge| path.child(edge)))
}

/// Tasks are pure, so two steps that have come equally far say the same.
fn result((job, path, round): (u64, Path, Option<u32>)) -> Record {
    let split = Arc::new(Split { state: Payload::default(), children: Vec::new() });
    let again = round.map(|round| TaskProgress::Again { round, split });
    let progress = again.unwrap_or(TaskProgress::Done(Payload::default()));
    let (tally, provenance, age) = Default::default();
    Record::Result(TaskResult { job: JobId(job), path, progress, tally, provenance, age })
}

fn row((job, path): (u64, Path)) -> Record {
    let (took, output) = Default::default();
    Record::Call(CallRecord {
        job: JobId(job),
        path,
        call: CallKind::Compute,
        peer: PeerId([0; 32]),
        took,
        output: Some(output),
        log: String::new(),
    })
}

fn member((id, version, threads): (u8, u64, u16)) -> Record {
    let (name, addresses) = Default::default();
    Record::Member(Member {
        id: PeerId([id; 32]),
        version,
        name,
        threads,
        addresses,
        gateway: None,
        page_port: None,
        public_url: None,
        allows_programs: false,
        is_paused: false,
        is_full: false,
        exposure: Default::default(),
    })
}

fn records() -> impl Strategy<Value = Vec<Record>> {
    let record = prop_oneof![
        1 => (0..4u64, 0..4u64).prop_map(|(term, presses)| Record::ElectionCounters(ElectionCounters { term, presses })),
        1 => (0..3u8, 0..3u64, 0..3u16).prop_map(member),
        1 => (0..JOBS, state()).prop_map(|(id, state)| job(id, state)),
        3 => (0..JOBS, path()).prop_map(row),
        20 => (0..JOBS, path(), prop::option::of(0..4u32)).prop_map(result),
    ];
    prop::collection::vec(record, 0..60)
}

/// A feed sends a job before its results, so every ledger here starts with the jobs running.
fn ledger_of(records: &[Record]) -> Ledger {
    let mut ledger = Ledger::default();
    for record in (0..JOBS).map(|id| job(id, JobState::Running)).chain(records.iter().cloned()) {
        ledger.merge(NOW, record, LinkId::HERE);
    }
    ledger
}

fn contents(ledger: &Ledger) -> (Vec<Record>, u128, usize, usize) {
    let records = ledger.entries.values().map(|entry| entry.record.clone()).collect();
    (records, ledger.totals.digest, ledger.totals.job_bytes, ledger.totals.history_bytes)
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 500,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn a_record_is_news_only_once(records in records()) {
        let mut ledger = ledger_of(&records);
        for record in records {
            prop_assert!(!ledger.merge(NOW, record, LinkId::HERE));
        }
    }

    #[test]
    fn the_order_of_merging_does_not_matter(records in records(), seed: u64) {
        let mut shuffled = records.clone();
        fastrand::Rng::with_seed(seed).shuffle(&mut shuffled);
        prop_assert_eq!(contents(&ledger_of(&records)), contents(&ledger_of(&shuffled)));
    }

    #[test]
    fn a_disk_that_is_fed_the_writes_equals_the_ledger(bursts in prop::collection::vec(records(), 1..5)) {
        let (mut ledger, mut disk) = (ledger_of(&[]), BTreeMap::new());
        for burst in bursts {
            for record in burst {
                ledger.merge(NOW, record, LinkId::HERE);
            }
            let Write { put, remove } = ledger.take_write();
            prop_assert!(remove.iter().all(|key| disk.remove(key).is_some()));
            disk.extend(put.into_iter().map(|record| (record.key(), record)));
            let stored: Vec<_> = disk.values().cloned().collect();
            prop_assert_eq!(&stored, &contents(&ledger).0);
            prop_assert_eq!(contents(&Ledger::load(NOW, stored)), contents(&ledger));
        }
    }

    #[test]
    fn a_feed_makes_a_copy_of_a_ledger_that_keeps_changing(records in records()) {
        let (mut ledger, mut copy) = (ledger_of(&[]), ledger_of(&[]));
        let (mut feed, mut now) = (Feed::new(LinkId(1), &ledger, 0), NOW);
        feed.include_results(now);
        for burst in records.chunks(7) {
            for record in burst {
                ledger.merge(now, record.clone(), LinkId::HERE);
            }
            for record in feed.poll_batch(now, &ledger).into_iter().flatten() {
                copy.merge(now, record, LinkId(1));
            }
            prop_assert_eq!(contents(&copy), contents(&ledger));
            feed.on_copied();
            now = now + crate::time::BATCH;
        }
    }
}

#[test]
fn a_stored_job_that_runs_without_a_specification_is_left_out() {
    let damaged = Job::new(JobId(1), 0, None, JobState::Running);
    assert!(Ledger::load(NOW, vec![Record::Job(damaged)]).totals().running.is_empty());
}

#[test]
fn an_old_copy_cannot_bring_back_what_rested_on_a_barred_volunteer() {
    let liar = PeerId([7; 32]);
    let said = |bars| {
        let Record::Result(result) = result((0, Path::root(), None)) else { unreachable!() };
        let provenance = Provenance {
            attestations: vec![Attestation { peer: liar, bars }],
            ..Provenance::default()
        };
        Record::Result(TaskResult { provenance, ..result })
    };
    let barred = Ruling { bars: 1, version: 1, is_barred: true, ..Ruling::default() };
    let readmitted = Ruling { version: 2, is_barred: false, ..barred };
    for ruling in [barred, readmitted] {
        let mut ledger = ledger_of(&[said(0), Record::Ruling(liar, ruling)]);
        assert_eq!(ledger.result(JobId(0), &Path::root()), None);
        assert!(!ledger.merge(NOW, said(0), LinkId::HERE));
        assert!(ledger.merge(NOW, said(1), LinkId::HERE));
    }
}
