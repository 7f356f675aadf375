//! The page's pool and its Workers, with the test in the place of the scripts and the prototype.

use std::collections::BTreeMap;
use std::time::Duration;

use bytes::Bytes;
use taskgrove_browser_peer::page::{self, WorkerPool};
use taskgrove_browser_peer::program::{MemoryLimitError, limit_memory};
use taskgrove_browser_peer::worker::{CallEnd, Command, Event, Import, Runner};
use taskgrove_cluster::Instant;
use taskgrove_cluster::volunteer::Input;
use taskgrove_protocol::{
    AttemptId, BlobId, Call, JobId, Limits, Outcome, Path, Payload, Prototype, Report, Resources,
    Task,
};

const DATA: &[u8] = b"0123456789";
const TIME_LIMIT_MS: u64 = 1000;

/// A module with a custom section on either side of this memory section.
fn module(memory: &[u8]) -> Vec<u8> {
    [b"\0asm\x01\0\0\0\0\x02\x01\x05", &[5, memory.len() as u8][..], memory, b"\0\x02\x01z"]
        .concat()
}

fn plain_module() -> Vec<u8> {
    module(&[1, 0, 2])
}

/// A task whose input is its number, and which may read [`DATA`].
fn task(number: u8) -> Task {
    Task {
        attempt: AttemptId(number.into()),
        job: JobId(1),
        body: Prototype::from(BlobId::of(&plain_module())).into(),
        call: Call::Compute(Payload { blobs: vec![BlobId::of(DATA)], ..vec![number].into() }),
        limits: Limits { time: Duration::from_millis(TIME_LIMIT_MS), ..Limits::default() },
        checkpoint: None,
        salt: 0,
        is_batched: false,
        path: Path::root(),
        resources: Resources::one_core(),
        is_alone: false,
        is_part: false,
    }
}

#[derive(Default)]
struct Harness {
    now: Instant,
    pool: WorkerPool,
    workers: BTreeMap<u32, Worker>,
    compilations: usize,
    heard: Vec<Input>,
}

#[derive(Default)]
struct Worker {
    runner: Runner,
    /// The number of the task that it is blocked in.
    calling: Option<u8>,
    inbox: Vec<Bytes>,
    wakes: Option<Instant>,
}

impl Harness {
    fn new(workers: u16, cpu_percent: u8, tasks: impl IntoIterator<Item = Task>) -> Self {
        let mut harness = Self::default();
        harness.pool.configure(workers, cpu_percent);
        for blob in [plain_module(), DATA.to_vec()] {
            harness.pool.keep(BlobId::of(&blob), blob.into());
        }
        harness.pool.run(tasks.into_iter().collect());
        harness.pass(0);
        harness
    }

    /// Moves the clock on, and carries messages for more rounds than any exchange takes.
    fn pass(&mut self, ms: u64) {
        self.now = self.now + Duration::from_millis(ms);
        for _ in 0..8 {
            self.pool.advance(self.now).into_iter().for_each(|command| self.carry_out(command));
            self.heard.extend(std::iter::from_fn(|| self.pool.poll_input()));
            Vec::from_iter(self.workers.keys().copied()).into_iter().for_each(|id| self.listen(id));
        }
    }

    fn carry_out(&mut self, (command, bytes): (page::Command, Bytes)) {
        match command {
            page::Command::Spawn { worker } => drop(self.workers.insert(worker, Worker::default())),
            page::Command::Terminate { worker } => drop(self.workers.remove(&worker)),
            page::Command::Post { worker } => self.worker(worker).inbox.push(bytes),
            page::Command::Compile { .. } => {
                self.compilations += 1;
                self.pool.on_compiled(None);
            }
            _ => {}
        }
    }

    fn listen(&mut self, id: u32) {
        if self.worker(id).calling.is_none() {
            for message in std::mem::take(&mut self.worker(id).inbox) {
                self.tell(id, Event::Message, &message);
            }
            let now = self.now;
            if self.worker(id).wakes.take_if(|due| *due <= now).is_some() {
                self.tell(id, Event::Woke, b"");
            }
        }
    }

    /// Returns the commands that answer an import.
    fn tell(&mut self, id: u32, event: Event, bytes: &[u8]) -> Vec<(Command, Bytes)> {
        let (now, mut answers) = (self.now, Vec::new());
        for (command, bytes) in self.worker(id).runner.handle(now, event, bytes.to_vec().into()) {
            match command {
                Command::Post => self.pool.on_message(now, id, &bytes),
                Command::Call { .. } => self.worker(id).calling = Some(bytes[0]),
                Command::Wait { ms } => {
                    self.worker(id).wakes = Some(now + Duration::from_millis(ms))
                }
                _ => answers.push((command, bytes)),
            }
        }
        answers
    }

    fn import(&mut self, import: Import, bytes: &[u8]) -> Vec<(Command, Bytes)> {
        self.tell(1, Event::Import(import), bytes)
    }

    fn end(&mut self, id: u32, end: CallEnd, reply: &[u8]) {
        self.worker(id).calling = None;
        self.tell(id, Event::Ended(end), reply);
        self.pass(0);
    }

    fn refuse_room(&mut self, id: u32) {
        self.worker(id).calling = None;
        self.tell(id, Event::NoRoom, b"");
        self.pass(0);
    }

    fn finish(&mut self, id: u32) {
        self.end(id, CallEnd::Replied, b"\x01done");
    }

    fn worker(&mut self, id: u32) -> &mut Worker {
        self.workers.get_mut(&id).expect("the Worker is alive")
    }

    /// Each busy Worker with its task.
    fn calls(&self) -> Vec<(u32, u8)> {
        self.workers.iter().filter_map(|(&id, worker)| Some((id, worker.calling?))).collect()
    }

    fn reports(&self) -> Vec<&Report> {
        let reports = self.heard.iter().map(|input| match input {
            Input::Ran(report) => Some(report),
            _ => None,
        });
        reports.flatten().collect()
    }
}

fn returned(length: i64, bytes: &[u8]) -> [(Command, Bytes); 1] {
    [(Command::Return { length }, bytes.to_vec().into())]
}

#[test]
fn a_memory_is_held_to_the_limit_or_to_its_own_lower_maximum() {
    let check =
        |from: &[u8], to: &[u8]| assert_eq!(limit_memory(&module(from), 300), Ok(module(to)));
    check(&[1, 0, 2], &[1, 1, 2, 0xac, 2]);
    check(&[1, 1, 2, 0x80, 0x80, 4], &[1, 1, 2, 0xac, 2]);
    check(&[1, 1, 0x82, 0, 9], &[1, 1, 2, 9]);
    assert_eq!(limit_memory(&plain_module(), 1), Err(MemoryLimitError::TooLarge));
}

#[test]
fn only_a_module_with_one_plain_memory_is_taken() {
    let (shared, wide, two) = (&[1, 3, 1, 1][..], &[1, 4, 1][..], &[2, 0, 1, 0, 1][..]);
    for memory in [shared, wide, two, &[0], &[1, 0, 1, 0], &[1, 0, 0xff, 0xff, 0xff, 0xff, 0x7f]] {
        assert_eq!(
            limit_memory(&module(memory), 9),
            Err(MemoryLimitError::Malformed),
            "{memory:?}"
        );
    }
    for end in 0..plain_module().len() - 4 {
        assert_eq!(limit_memory(&plain_module()[..end], 9), Err(MemoryLimitError::Malformed));
    }
}

#[test]
fn tasks_start_in_order_from_one_compilation() {
    let mut harness = Harness::new(2, 100, (1..=3).map(task));
    assert_eq!(harness.calls(), [(1, 1), (2, 2)]);
    harness.pass(50);
    harness.finish(2);
    assert_eq!(harness.calls(), [(1, 1), (2, 3)]);
    assert_eq!(harness.compilations, 1);
    let report = harness.reports()[0];
    assert_eq!(report.outcome, Outcome::Output(b"done".to_vec().into()));
    assert_eq!((report.attempt, report.took), (AttemptId(2), Duration::from_millis(50)));
}

#[test]
fn short_tasks_follow_each_other_with_no_word_from_the_page() {
    let mut harness = Harness::new(1, 100, (1..=9).map(task));
    harness.finish(1);
    for next in 3..=9 {
        harness.tell(1, Event::Ended(CallEnd::Replied), b"\x01");
        assert_eq!(harness.calls(), [(1, next)]);
    }
}

#[test]
fn tasks_behind_a_long_call_move_to_another_worker() {
    let mut harness = Harness::new(2, 100, (1..=4).map(task));
    harness.finish(1);
    harness.finish(2);
    assert_eq!(harness.calls(), [(1, 3)]);
    harness.pass(100);
    assert_eq!(harness.calls(), [(1, 3), (2, 4)]);
}

#[test]
fn a_call_that_runs_out_of_time_takes_only_its_worker_with_it() {
    let mut harness = Harness::new(1, 100, (1..=2).map(task));
    harness.pass(TIME_LIMIT_MS - 1);
    assert_eq!(harness.calls(), [(1, 1)]);
    harness.pass(1);
    assert_eq!(harness.calls(), [(2, 2)]);
    assert!(
        matches!(&harness.reports()[0].outcome, Outcome::Exhausted(why) if why.contains("timed out"))
    );
}

#[test]
fn an_aborted_call_has_a_moment_to_end_by_itself() {
    let mut harness = Harness::new(2, 100, (1..=3).map(task));
    harness.pool.abort([3, 1, 2].map(AttemptId).into());
    harness.pass(50);
    harness.finish(1);
    harness.pass(50);
    assert_eq!(Vec::from_iter(harness.workers.keys().copied()), [1, 3]);
    assert_eq!(harness.calls(), []);
}

#[test]
fn a_rest_between_calls_counts_towards_the_next() {
    let mut harness = Harness::new(1, 25, (1..=2).map(task));
    harness.pass(100);
    harness.finish(1);
    harness.pass(299);
    assert_eq!(harness.calls(), []);
    harness.pass(1);
    harness.finish(1);
    assert_eq!(harness.reports()[1].took, Duration::from_millis(300));
}

#[test]
fn a_rest_at_an_import_is_not_held_against_the_time_limit() {
    let mut harness = Harness::new(1, 10, [task(1)]);
    harness.pass(500);
    assert_eq!(harness.import(Import::Progress(None), b"")[0].0, Command::Rest { ms: 4500 });
    harness.pass(4500);
    harness.tell(1, Event::Rested, b"");
    assert_eq!(harness.import(Import::Progress(None), b""), returned(-1, b""));
    harness.finish(1);
    assert!(matches!(harness.reports()[0].outcome, Outcome::Output(_)));
    assert_eq!(harness.reports()[0].took, Duration::from_secs(5));
}

#[test]
fn a_call_reads_only_the_blobs_that_it_was_given_or_wrote() {
    let mut harness = Harness::new(1, 100, [task(1)]);
    let [given, own, other] = [DATA, b"own", &plain_module()].map(|bytes| BlobId::of(bytes).name());
    assert_eq!(harness.import(Import::ReadBlob(7, 2), &given), returned(10, b"78"));
    assert_eq!(harness.import(Import::ReadBlob(u64::MAX, 2), &given), returned(10, b""));
    assert_eq!(harness.import(Import::WriteBlob, b"own"), returned(64, &own));
    assert_eq!(harness.import(Import::ReadBlob(0, usize::MAX), &own), returned(3, b"own"));
    assert_eq!(harness.import(Import::ReadBlob(0, 2), &other)[0].0, Command::Halt);
    harness.end(1, CallEnd::Halted, b"");
    assert!(matches!(&harness.heard[0], Input::Made(_, bytes) if bytes == "own"));
    assert!(matches!(harness.reports()[0].outcome, Outcome::Failed(_)));
}

#[test]
fn a_flood_of_checkpoints_is_thinned_and_the_last_is_kept() {
    let resumed = Task { checkpoint: Some(b"old".to_vec().into()), ..task(1) };
    let mut harness = Harness::new(1, 100, [resumed]);
    (0..=255).for_each(|step| drop(harness.import(Import::SaveCheckpoint, &[step])));
    assert_eq!(harness.import(Import::LoadCheckpoint, b""), returned(3, b"old"));
    harness.finish(1);
    let [earlier @ .., Input::Noted(last), Input::Ran(_)] = &harness.heard[..] else {
        panic!("heard {:?}", harness.heard);
    };
    assert!((1..50).contains(&earlier.len()));
    assert_eq!(last.checkpoint, Some(vec![255].into()));
}

#[test]
fn what_may_be_the_browsers_fault_is_not_blamed_on_the_prototype() {
    let check = |end, words: &str| {
        let mut harness = Harness::new(1, 100, [task(1)]);
        harness.end(1, end, b"");
        let outcome = &harness.reports()[0].outcome;
        assert!(matches!(outcome, Outcome::Exhausted(why) if why.contains(words)), "{outcome:?}");
    };
    check(CallEnd::StackOverflow, "its stack");
    check(CallEnd::OutOfMemory, "out of memory at 512 MiB");
    check(CallEnd::Trapped("unreachable".into(), 500 << 20), "out of memory at 512 MiB");
    check(CallEnd::Trapped("unreachable".into(), 1 << 20), "crashed (unreachable)");
}

#[test]
fn workers_that_never_start_are_given_up_on() {
    let mut harness = Harness::new(1, 100, []);
    let last = (1..100).find(|&id| {
        harness.pass(0);
        !harness.pool.on_died(harness.now, id, "forbidden")
    });
    assert!(last.is_some_and(|id| id > 1));
}

#[test]
fn a_task_that_finds_no_room_goes_to_another_worker() {
    let mut harness = Harness::new(2, 100, [task(1)]);
    harness.refuse_room(1);
    assert_eq!(harness.calls(), [(2, 1)]);
    assert!(harness.reports().is_empty());
}

#[test]
fn a_task_that_never_finds_room_is_given_up_on() {
    let mut harness = Harness::new(1, 100, [task(1)]);
    for _ in 0..10 {
        assert_eq!(harness.calls(), [(1, 1)]);
        harness.refuse_room(1);
        harness.pass(20);
    }
    assert!(matches!(harness.reports()[0].outcome, Outcome::Exhausted(_)));
}
