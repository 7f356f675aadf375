//! No well-formed message panics a node, however little sense it makes.

use std::sync::Arc;
use std::time::Duration;

use fastrand::Rng;
use taskgrove_protocol::api::{Caller, Refusal, Request, Ticket};
use taskgrove_protocol::*;
use taskgrove_protocol::{Attempts, HeldAttempt, Registration, Resources};
use taskgrove_simulator::{Lab, Setup, Toy};

use crate::ms;

/// Makes messages about the lab's real peers and jobs, since those reach the deepest.
struct MessageFuzzer {
    rng: Rng,
    peers: Vec<PeerId>,
    jobs: Vec<JobId>,
    /// The leases of the node in whose name it speaks.
    attempts: Vec<AttemptId>,
}

impl MessageFuzzer {
    fn number(&mut self) -> u64 {
        [0, 1, 2, 3, u64::MAX - 1, u64::MAX][self.rng.usize(..6)]
    }

    fn some<T>(&mut self, make: fn(&mut Self) -> T) -> Vec<T> {
        (0..self.rng.u8(..4)).map(|_| make(self)).collect()
    }

    fn peer(&mut self) -> PeerId {
        self.peers[self.rng.usize(..self.peers.len())]
    }

    fn job(&mut self) -> JobId {
        self.jobs[self.rng.usize(..self.jobs.len())]
    }

    fn attempt(&mut self) -> AttemptId {
        self.rng.choice(&self.attempts).copied().unwrap_or(AttemptId(0))
    }

    fn blob(&mut self) -> BlobId {
        Toy::modules().get(self.rng.usize(..3)).copied().unwrap_or(BlobId([0; 32]))
    }

    fn time(&mut self) -> Duration {
        Duration::from_secs(self.number())
    }

    fn path(&mut self) -> Path {
        let edge = |fuzzer: &mut Self| Edge {
            round: fuzzer.rng.u32(..4) / 3,
            index: fuzzer.number() as u32,
        };
        self.some(edge).into_iter().fold(Path::root(), |path, edge| path.child(edge))
    }

    fn payload(&mut self) -> Payload {
        let blobs = (self.rng.u8(..8) == 0).then(|| self.blob()).into_iter().collect();
        Payload { blobs, ..Toy::new(self.rng.u64(..4), ms(50)).spec().input.clone() }
    }

    fn split(&mut self) -> Split {
        let child = |fuzzer: &mut Self| Child {
            input: fuzzer.payload(),
            prototype: None,
            after: Vec::new(),
            leaf: fuzzer.rng.bool(),
        };
        Split { state: self.payload(), children: self.some(child) }
    }

    fn spec(&mut self) -> Arc<Spec> {
        let spec = Spec::clone(&Toy::new(self.number() >> 40, ms(50)).spec());
        let replicas = Some(Replicas { least: self.number() as u8, most: self.number() as u8 });
        let choice = Some(Choice { count: self.number() as u16, select: Select::Band });
        let (replicas, choice) = if self.rng.bool() { (replicas, choice) } else { (None, None) };
        Arc::new(Spec {
            reassign_after: self.time(),
            keep_going: self.rng.bool(),
            replicas,
            choice,
            ..spec
        })
    }

    fn result(&mut self) -> TaskResult {
        let progress = match self.rng.u8(..3) {
            0 => TaskProgress::Done(self.payload()),
            1 => TaskProgress::Saved {
                serial: self.number(),
                checkpoint: self.payload(),
                owner: None,
            },
            2 if self.rng.bool() => TaskProgress::Tried(Attempts {
                serial: self.number(),
                running_on: Some((self.peer(), 0)),
                deaths: self.rng.u8(..),
                retries: self.rng.u8(..),
                retried: None,
                is_suspect: true,
            }),
            _ => TaskProgress::Again { round: self.number() as u32, split: self.split().into() },
        };
        let tally = Tally::one(self.peer());
        let attestations =
            self.some(|fuzzer| Attestation { peer: fuzzer.peer(), bars: fuzzer.number() as u32 });
        let [seconded, unconfirmed, failed_rows] = [(); 3].map(|()| self.number());
        let provenance = Provenance { attestations, seconded, unconfirmed, failed_rows };
        TaskResult {
            job: self.job(),
            path: self.path(),
            progress,
            tally,
            provenance,
            age: self.time(),
        }
    }

    fn record(&mut self) -> Record {
        match self.rng.u8(..12) {
            0 => Record::ElectionCounters(ElectionCounters {
                term: self.number(),
                presses: self.number(),
            }),
            1 => Record::Member(Member {
                id: self.peer(),
                version: self.number(),
                name: String::new(),
                threads: self.number() as u16,
                addresses: Vec::new(),
                gateway: None,
                page_port: None,
                public_url: None,
                allows_programs: false,
                is_paused: self.rng.bool(),
                is_full: self.rng.bool(),
                exposure: Default::default(),
            }),
            2 => Record::Job(Job {
                id: self.job(),
                submitted_ms: self.number(),
                spec: self.rng.bool().then(|| self.spec()),
                state: self.state(),
                spent: Default::default(),
                avoided: self.some(|fuzzer| (fuzzer.peer(), String::new())),
                invalidations: Invalidations {
                    caught: self.number() as u32,
                    lost_at: self.time(),
                    lost: self.some(Self::path),
                    doubted: vec![self.path()],
                },
            }),
            3 => Record::Ruling(
                self.peer(),
                Ruling {
                    bars: self.number() as u32,
                    version: self.number(),
                    is_barred: self.rng.bool(),
                    is_admitted: self.rng.bool(),
                    reliability: Some(self.number() as u16),
                },
            ),
            4 => Record::Rating(
                self.peer(),
                Rating {
                    version: self.number(),
                    tasks_done: self.number(),
                    time_done: self.time(),
                    worth: self.time(),
                    ..Rating::default()
                },
            ),
            _ => Record::Result(self.result()),
        }
    }

    fn state(&mut self) -> JobState {
        match self.rng.u8(..8) {
            0 => JobState::Deleted,
            1 => JobState::Cancelled,
            _ => JobState::Running,
        }
    }

    fn heartbeat(&mut self) -> Heartbeat {
        let election_state = match self.rng.u8(..3) {
            0 => ElectionState::Seeking,
            1 => {
                ElectionState::Following { master: self.peer(), address: ([10, 0, 0, 1], 1).into() }
            }
            _ => ElectionState::Leading(MasterClaim {
                term: self.number(),
                press: self.number(),
                presses: self.number(),
                workers: self.number() as u32,
                standbys: self.some(Self::peer),
            }),
        };
        Heartbeat { election_state, load_percent: u8::MAX, disk_fault: None, digest: 0 }
    }

    fn request(&mut self) -> Request {
        let ticket = Ticket { id: self.job(), submitted_ms: self.number() };
        match self.rng.u8(..12) {
            0 | 1 => Request::Submit(ticket, self.spec()),
            2 => Request::Retry(ticket, self.job(), None),
            3 => Request::Wait(self.job()),
            4 => Request::Delete(self.job()),
            5 => Request::List(self.job(), self.job()),
            6 => Request::History(self.job(), Some((self.path(), CallKind::Compute))),
            7 => Request::Sketch(self.job()),
            8 => Request::Fetch(self.blob()),
            9 => Request::Newest { skip: self.number(), limit: self.number() },
            10 => Request::Readable(self.some(Self::blob)),
            _ => Request::Status,
        }
    }

    fn report(&mut self) -> Report {
        let outcome = match self.rng.u8(..20) {
            0 => Outcome::Leaf,
            1 => Outcome::Split(self.split()),
            2 => Outcome::Exhausted(String::new()),
            3 => Outcome::Failed(String::new()),
            4 => Outcome::FailedRow(self.payload(), String::new()),
            _ => Outcome::Output(self.payload()),
        };
        let waits = Waits { before: self.time(), after: self.time() };
        Report {
            attempt: self.attempt(),
            outcome,
            took: self.time(),
            waits,
            log: "a line\n".into(),
        }
    }

    fn worker(&mut self) -> FromWorker {
        match self.rng.u8(..8) {
            0 => FromWorker::Register(Box::new(Registration {
                threads: self.number() as u16,
                credit: self.number() as u32,
                profile: Profile::new(Kind::Node, 0),
                boot: Some(self.number()),
                held: self.some(|fuzzer| HeldAttempt::of(&fuzzer.task())),
            })),
            1 => FromWorker::Returned(self.some(Self::attempt)),
            2 => FromWorker::Holding(self.some(Self::blob)),
            3 => FromWorker::Dropped(self.some(Self::blob)),
            4 => FromWorker::Lacking(self.some(|fuzzer| (fuzzer.job(), fuzzer.blob()))),
            5 => FromWorker::Notes(self.some(|fuzzer| Note {
                attempt: fuzzer.attempt(),
                percent: Some(fuzzer.rng.u8(..)),
                checkpoint: fuzzer.rng.bool().then(|| fuzzer.payload()),
            })),
            _ => FromWorker::Reports(self.some(Self::report)),
        }
    }

    fn task(&mut self) -> Task {
        let kind = if self.rng.bool() { Call::Compute } else { Call::Divide };
        let call = kind(self.payload());
        let body = Prototype::from(self.blob()).into();
        Task {
            attempt: self.attempt(),
            job: self.job(),
            body,
            call,
            salt: 0,
            limits: Limits::default(),
            checkpoint: None,
            is_batched: self.rng.bool(),
            path: self.path(),
            resources: Resources::one_core(),
            is_alone: false,
            is_part: false,
        }
    }

    fn message(&mut self) -> Message {
        match self.rng.u8(..24) {
            0 => Message::Heartbeat(self.heartbeat()),
            1 => Message::Yield { presses: self.number() },
            2 => Message::Concede { term: self.number() },
            3 => Message::Copied,
            4 => Message::Save(Revision(self.number())),
            5 => Message::Saved(Revision(self.number())),
            6 => Message::Answer(RequestId(self.number()), Err(Refusal::Busy)),
            7 => Message::Master(FromMaster::Grant(self.some(Self::task))),
            8 => Message::Master(FromMaster::Revoke(self.some(Self::attempt))),
            9 => Message::Master(FromMaster::Fetch {
                blob: self.blob(),
                holders: self.some(Self::peer),
            }),
            10..13 => Message::Ask(RequestId(self.number()), Caller::Key, self.request()),
            13..18 => Message::Copy(self.some(Self::record)),
            _ => Message::Worker(self.worker()),
        }
    }
}

#[test]
fn nodes_survive_nonsense_from_one_another() {
    for seed in 0..150 {
        let mut lab = Lab::new(seed, vec![Setup::default(); 3]).started();
        let toy = Toy { seed, uneven: true, fan_out: 4, ..Toy::new(1000, ms(30)) };
        let mut jobs: Vec<_> = (0..3).map(|_| lab.submit(&toy)).collect();
        jobs.extend((0..3).map(JobId));
        let peers = lab.machines().map(|machine| lab.id(machine)).collect();
        let mut fuzzer =
            MessageFuzzer { rng: Rng::with_seed(seed), peers, jobs, attempts: Vec::new() };
        for _ in 0..400 {
            let (from, to) = (fuzzer.rng.usize(..3), fuzzer.rng.usize(..3));
            fuzzer.attempts = lab.attempts(from).collect();
            lab.forge(from, to, &fuzzer.message());
            lab.run_for(ms(fuzzer.rng.u64(..10)));
        }
        lab.run_for(ms(3000));
        assert!(lab.ask(Request::Status).is_ok(), "seed {seed}");
    }
}
