//! The master: its workers, and the jobs that it runs on them.
//!
//! Nothing here outlives a reign. Whatever must is in the ledger.

mod access;
mod attention;
mod batch;
mod billing;
mod blobs;
mod collections;
mod commands;
mod dispatch;
mod failures;
mod grant;
mod jobs;
mod leases;
mod links;
mod placements;
mod plan;
mod requests;
mod requeue;
mod rescue;
mod results;
mod routes;
mod run;
mod stopwatch;
mod tokens;
mod tree;
mod trust;
mod versions;
mod views;
mod volunteers;
mod worker;
mod workers;

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use taskgrove_protocol::{AttemptId, FromWorker, JobId, MasterClaim, PeerId};

use self::attention::Attention;
use self::blobs::Blobs;
use self::leases::Leases;
use self::placements::Placements;
use self::requests::Pending;
use self::run::ActiveJob;
use self::trust::{Exams, Ratings};
use self::worker::WorkerState;
use crate::node::Host;
use crate::time::{GATHER, HEARTBEAT};
use crate::{Instant, LinkId};

pub(crate) struct Master {
    pub term: u64,
    /// The number of the press of `m` that chose it, or 0.
    pub press: u64,
    /// Until then it only collects records.
    gathering: Option<Instant>,
    /// The online peers, itself among them.
    workers: BTreeMap<PeerId, WorkerState>,
    /// Those of them that are nodes.
    nodes: BTreeSet<PeerId>,
    /// The online volunteers that are neither admitted nor barred.
    strangers: BTreeSet<PeerId>,
    attention: Attention,
    standbys: Vec<PeerId>,
    jobs: BTreeMap<JobId, ActiveJob>,
    leases: Leases,
    blobs: Blobs,
    placements: Placements,
    /// The peer that each policy last assigned a task to.
    turns: BTreeMap<&'static str, PeerId>,
    /// How many jobs it has taken up.
    taken_up: u64,
    pending: Vec<Pending>,
    exams: Exams,
    ratings: Ratings,
    /// How often each peer had been barred when the runs last heard of it.
    bars: BTreeMap<PeerId, u32>,
    /// Whether a node or a job has come, gone or changed since the rosters were called.
    are_rosters_stale: bool,
    /// The service of the job that went last. No job may fall behind this and then crowd out the rest.
    service_floor: Duration,
    next_review: Instant,
    next_scores: Instant,
    next_worker_review: Instant,
    /// Whether any task has ended since the last census.
    has_ended_tasks: bool,
    next_bill: Instant,
}

impl Master {
    pub fn new(host: &mut Host, term: u64, press: u64) -> Self {
        Self {
            term,
            press,
            gathering: Some(if host.is_alone() { host.now } else { host.now + GATHER }),
            workers: BTreeMap::new(),
            nodes: BTreeSet::new(),
            strangers: BTreeSet::new(),
            attention: Attention::default(),
            standbys: Vec::new(),
            jobs: BTreeMap::new(),
            leases: Leases::new(AttemptId(host.rng.u64(..1 << 48))),
            blobs: Blobs::default(),
            placements: Placements::default(),
            turns: BTreeMap::new(),
            taken_up: 0,
            pending: Vec::new(),
            exams: Exams::default(),
            ratings: Ratings::default(),
            bars: host.ledger.ruled().map(|peer| (peer, host.ledger.ruling(peer).bars)).collect(),
            are_rosters_stale: false,
            service_floor: Duration::ZERO,
            next_review: host.now,
            next_scores: host.now,
            next_worker_review: host.now,
            has_ended_tasks: false,
            next_bill: host.now,
        }
    }

    pub fn claim(&self, host: &Host) -> MasterClaim {
        MasterClaim {
            term: self.term,
            press: self.press,
            presses: host.ledger.election_counters().presses,
            workers: self.replicas().count() as u32,
            standbys: self.standbys.clone(),
        }
    }

    /// Returns a link to close, if the peer registers by another. Words on two links keep no order,
    /// so the peer may take the first for the one in use, and would wait on it for ever.
    #[must_use]
    pub fn on_worker(
        &mut self,
        host: &mut Host,
        link: LinkId,
        message: FromWorker,
    ) -> Option<LinkId> {
        let peer = host.peer(link)?;
        match message {
            FromWorker::Register { threads, credit, profile } => {
                let replaced = self.workers.get(&peer).map(|worker| worker.link);
                self.register(host, link, peer);
                self.equip(host, peer, threads, credit, profile);
                return replaced.filter(|&old| old != link);
            }
            message if self.is_registered(peer, link) => {
                self.on_worker_message(host, peer, message)
            }
            _ => {}
        }
        None
    }

    fn on_worker_message(&mut self, host: &mut Host, peer: PeerId, message: FromWorker) {
        match message {
            FromWorker::Register { .. } => {}
            FromWorker::Listed(listed) => {
                listed.into_iter().for_each(|l| host.address_book.list(l))
            }
            FromWorker::Reports(reports) => {
                reports.into_iter().for_each(|report| self.on_report(host, peer, report));
            }
            FromWorker::Notes(notes) => notes.into_iter().for_each(|n| self.on_note(host, peer, n)),
            FromWorker::Returned(attempts) => self.on_returned(peer, attempts),
            FromWorker::Holding(blobs) => self.on_holding(host, peer, blobs),
            FromWorker::Dropped(blobs) => self.blobs.on_dropped(peer, blobs),
            FromWorker::Lacking(needs) => self.on_lacking(host, peer, needs),
            FromWorker::Resized(threads) => {
                self.workers
                    .entry(peer)
                    .and_modify(|worker| worker.resize(threads, worker.credit as u32));
                self.on_changed(peer);
            }
        }
        self.mark_dirty(peer);
    }

    fn run_mut(&mut self, job: JobId) -> &mut ActiveJob {
        self.jobs.get_mut(&job).expect("the job is running")
    }

    /// Does what is done once a heartbeat.
    pub fn on_heartbeat(&mut self, host: &mut Host) {
        self.replace_copies(host);
        self.order_fetches(host);
        self.upload_all(host);
        self.record_costs(host);
        tokens::expire(host);
        if self.next_worker_review <= host.now {
            self.next_worker_review = host.now + self.spaced(HEARTBEAT);
            self.review_workers(host);
        }
    }

    /// Does what looks at every peer.
    fn review_workers(&mut self, host: &mut Host) {
        self.post_scores(host);
        self.suspend_stalled_workers(host.now);
        self.jobs.values_mut().for_each(|run| run.polls.catch_up());
        if std::mem::take(&mut self.has_ended_tasks) {
            self.jobs.values_mut().for_each(|run| run.plan.revise());
        }
        self.mark_all_dirty();
    }

    /// Acts on everything that has happened since the last call.
    pub fn advance(&mut self, host: &mut Host) {
        self.appoint_standbys(host);
        self.gathering.take_if(|until| *until <= host.now);
        if self.gathering.is_none() {
            self.apply_requests(host);
        }
        self.examine(host);
        if self.gathering.is_none() {
            self.start_runs(host);
            self.call_rosters(host);
            self.release_parked(host);
            self.settle(host);
            self.grow_trees(host);
            self.dispatch(host);
            self.review(host);
            self.answer_requests(host);
        }
        self.flush(host);
    }

    pub fn poll_timeout(&self, host: &Host) -> Option<Instant> {
        let feeds = self.replicas().filter_map(|(.., copy)| copy.feed.poll_timeout(&host.ledger));
        let own = self.gathering.or_else(|| {
            let review = (!self.jobs.is_empty()).then_some(self.next_review);
            self.pending.iter().filter_map(Pending::deadline).chain(review).min()
        });
        feeds.chain(own).min()
    }

    /// Sends each worker what has piled up for it.
    fn flush(&mut self, host: &mut Host) {
        let awaited = self.pending.iter().filter_map(Pending::awaited_revision).max();
        let owed = std::mem::take(&mut self.attention.owed);
        for &peer in self.nodes.iter().chain(&owed) {
            let Some(worker) = self.workers.get_mut(&peer) else { continue };
            worker.flush_tasks(host, peer);
            worker.flush_records(host, awaited);
        }
    }
}
