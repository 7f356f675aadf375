//! The master: it takes each event to the [`parts`] that it concerns, and then schedules.
//!
//! Nothing here outlives this master. Whatever must is in the ledger.

mod adoption;
mod billing;
mod commands;
mod consistency;
mod dispatch;
mod failures;
mod fusion;
mod jobs;
mod losses;
mod orphans;
mod parts;
mod peers;
mod planning;
mod qualification;
mod records;
mod replication;
mod reports;
mod rescue;
mod rows;
mod sessions;
mod transitions;
mod views;

use std::collections::{BTreeMap, BTreeSet};

use taskgrove_protocol::{AttemptId, JobId, MasterClaim, PeerId, Revision};

use self::parts::adoptions::Adoptions;
use self::parts::blobs::BlobIndex;
use self::parts::exams::Exams;
use self::parts::jobs::Jobs;
use self::parts::leases::Leases;
use self::parts::placements::Placements;
use self::parts::ratings::Ratings;
use self::parts::ready::ReadyQueues;
use self::parts::receipts::Receipts;
use self::parts::replicas::Replicas;
use self::parts::requests::Requests;
use self::parts::reservations::Reservations;
use self::parts::rosters::Rosters;
use self::parts::scores::Scores;
use self::parts::verifier::{Context, Verifier};
use self::parts::workers::Workers;
use crate::Instant;
use crate::host::Host;
use crate::time::{BILL, GATHER, HEARTBEAT, Interval, REVIEW};

pub(crate) struct Master {
    pub term: u64,
    /// The number of the press of `m` that chose it, or 0.
    pub press: u64,
    /// Until this time a new master only collects records.
    gathering: Option<Instant>,
    /// When this node became master.
    since: Instant,
    /// Our own worker is sent nothing until the ledger is safe up to here. A row that kills this node
    /// must be known to the next master.
    own_start: Revision,

    jobs: Jobs,
    workers: Workers,
    rosters: Rosters,
    ready: ReadyQueues,
    reservations: Reservations,
    leases: Leases,
    adoptions: Adoptions,
    receipts: Receipts,
    verifier: Verifier,
    blobs: BlobIndex,
    requests: Requests,
    replicas: Replicas,
    placements: Placements,
    exams: Exams,
    ratings: Ratings,
    scores: Scores,

    /// The peer that each policy last assigned a task to.
    last_assigned: BTreeMap<&'static str, PeerId>,
    /// How often each peer had been barred when the jobs last heard of it.
    bars: BTreeMap<PeerId, u32>,
    /// The jobs that have been charged since their budgets were last looked at.
    charged: BTreeSet<JobId>,
    /// Whether any task has ended since the workers were last reviewed.
    has_ended_tasks: bool,
    attempt_review: Interval,
    worker_review: Interval,
    billing: Interval,
}

impl Master {
    pub fn new(host: &mut Host, term: u64, press: u64) -> Self {
        Self {
            term,
            press,
            gathering: Some(if host.is_alone() { host.now } else { host.now + GATHER }),
            since: host.now,
            own_start: Revision::default(),
            jobs: Jobs::new(&host.ledger),
            workers: Workers::default(),
            rosters: Rosters::default(),
            ready: ReadyQueues::default(),
            leases: Leases::new(AttemptId(host.rng.u64(..1 << 48))),
            reservations: Reservations::default(),
            adoptions: Adoptions::default(),
            receipts: Receipts::default(),
            verifier: Verifier::default(),
            blobs: BlobIndex::default(),
            requests: Requests::default(),
            replicas: Replicas::default(),
            placements: Placements::default(),
            exams: Exams::default(),
            ratings: Ratings::default(),
            scores: Scores::default(),
            last_assigned: BTreeMap::new(),
            bars: host.ledger.ruled().map(|peer| (peer, host.ledger.ruling(peer).bars)).collect(),
            charged: BTreeSet::new(),
            has_ended_tasks: false,
            attempt_review: Interval::default(),
            worker_review: Interval::default(),
            billing: Interval::default(),
        }
    }

    pub fn claim(&self, host: &Host) -> MasterClaim {
        MasterClaim {
            term: self.term,
            press: self.press,
            presses: host.ledger.election_counters().presses,
            workers: self.replicas.nodes().len() as u32,
            standbys: self.replicas.standbys().to_vec(),
        }
    }

    /// Acts on everything that has happened since the last call.
    pub fn advance(&mut self, host: &mut Host) {
        self.replicas.appoint_standbys(host.now);
        if self.gathering.take_if(|until| *until <= host.now).is_some() {
            self.inherit_jobs(host);
        }
        if self.gathering.is_none() {
            self.release_replicated(host);
            self.serve_requests(host);
        }
        self.begin_exams(host);
        if self.gathering.is_none() {
            self.start_jobs(host);
            self.schedule(host);
            if !self.jobs.is_empty()
                && self.attempt_review.tick(host.now, self.workers.spaced(REVIEW))
            {
                self.review_attempts(host);
            }
            self.serve_requests(host);
        }
        let is_start_safe =
            self.replicas.safe(host) >= self.own_start || host.journal.fault().is_some();
        if is_start_safe {
            self.own_start = Revision::default();
        } else {
            self.replicas.hurry(host);
        }
        self.workers.flush(host, (!is_start_safe).then_some(host.me));
        self.replicas.flush(host, self.requests.awaited_revision());
    }

    fn schedule(&mut self, host: &mut Host) {
        self.update_jobs(host);
        self.dispatch(host);
    }

    /// Does what is done once a heartbeat.
    pub fn on_heartbeat(&mut self, host: &mut Host) {
        self.repeat_blob_orders(host);
        self.release_reports(host);
        if self.gathering.is_none() {
            self.review_sessions(host);
            self.revoke_needless_attempts(host);
            self.review_orphans(host);
            self.give_up_lost_results(host);
        }
        commands::expire_tokens(host);
        if self.billing.tick(host.now, BILL) {
            self.record_costs(host);
        }
        if self.worker_review.tick(host.now, self.workers.spaced(HEARTBEAT)) {
            self.review_workers(host);
        }
    }

    /// Does what looks at every peer.
    fn review_workers(&mut self, host: &mut Host) {
        self.ratings.record(host);
        for peer in self.workers.ids() {
            self.update_trust(host, peer);
            if host.ledger.volunteer(peer).is_some() {
                // It may have a new name.
                self.remember_volunteer(host, peer);
            }
        }
        self.scores.post(host, &self.workers);
        self.exams.stalled(host.now).for_each(|peer| self.workers.suspend(peer));
        self.verifier.catch_up();
        if std::mem::take(&mut self.has_ended_tasks) {
            self.revise_bookings();
        }
        self.workers.mark_all_dirty();
    }

    pub fn poll_timeout(&self, host: &Host) -> Option<Instant> {
        let review = (!self.jobs.is_empty()).then_some(self.attempt_review.next());
        let own = self.gathering.or(self.requests.poll_timeout().into_iter().chain(review).min());
        self.replicas.poll_timeout(host).into_iter().chain(own).min()
    }

    /// A running job, with the peers that may compute it.
    fn context(&self, job: JobId) -> Context<'_> {
        Context::new(&self.jobs[job], &self.rosters, &self.workers)
    }
}
