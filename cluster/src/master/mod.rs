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
mod hand;
mod leases;
mod placements;
mod plan;
mod requests;
mod rescue;
mod results;
mod run;
mod sketch;
mod stopwatch;
mod tokens;
mod tree;
mod trust;
mod views;
mod volunteers;

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use taskgrove_protocol::limits::STANDBYS;
use taskgrove_protocol::{AttemptId, FromWorker, JobId, Mark, PeerId, Profile, Reign};
use tracing::info;

use self::attention::Attention;
use self::blobs::Blobs;
use self::hand::{Hand, Replica};
use self::leases::Leases;
use self::placements::Placements;
use self::requests::Pending;
use self::run::Run;
use self::trust::{Deed, Exams, Ratings};
use crate::ledger::Feed;
use crate::node::Host;
use crate::time::{GATHER, PULSE};
use crate::{Instant, LinkId};

pub(crate) struct Master {
    pub term: u64,
    /// The number of the press of `m` that chose it, or 0.
    pub press: u64,
    /// Until then it only collects records.
    gathering: Option<Instant>,
    /// The online peers, itself among them.
    crew: BTreeMap<PeerId, Hand>,
    /// Those of them that are nodes.
    keyholders: BTreeSet<PeerId>,
    attention: Attention,
    standbys: Vec<PeerId>,
    runs: BTreeMap<JobId, Run>,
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
    next_census: Instant,
    /// Since the last one.
    has_ended_tasks: bool,
    next_bill: Instant,
}

impl Master {
    pub fn new(host: &mut Host, term: u64, press: u64) -> Self {
        Self {
            term,
            press,
            gathering: Some(if host.is_alone() { host.now } else { host.now + GATHER }),
            crew: BTreeMap::new(),
            keyholders: BTreeSet::new(),
            attention: Attention::default(),
            standbys: Vec::new(),
            runs: BTreeMap::new(),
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
            next_census: host.now,
            has_ended_tasks: false,
            next_bill: host.now,
        }
    }

    pub fn reign(&self, host: &Host) -> Reign {
        Reign {
            term: self.term,
            press: self.press,
            presses: host.ledger.era().presses,
            workers: self.replicas().count() as u32,
            standbys: self.standbys.clone(),
        }
    }

    /// Returns a link to close, if the peer enlists by another. Words on two links keep no order,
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
            FromWorker::Enlist { threads, credit, profile } => {
                let replaced = self.crew.get(&peer).map(|hand| hand.link);
                self.enlist(host, link, peer);
                self.equip(host, peer, threads, credit, profile);
                return replaced.filter(|&old| old != link);
            }
            word if self.is_enlisted(peer, link) => self.on_word(host, peer, word),
            _ => {}
        }
        None
    }

    fn on_word(&mut self, host: &mut Host, peer: PeerId, word: FromWorker) {
        match word {
            FromWorker::Enlist { .. } => {}
            FromWorker::Listed(listed) => listed.into_iter().for_each(|l| host.book.list(l)),
            FromWorker::Reports(reports) => {
                reports.into_iter().for_each(|report| self.on_report(host, peer, report));
            }
            FromWorker::Notes(notes) => notes.into_iter().for_each(|n| self.on_note(host, peer, n)),
            FromWorker::Returned(attempts) => self.on_returned(host, peer, attempts),
            FromWorker::Holding(blobs) => self.on_holding(host, peer, blobs),
            FromWorker::Dropped(blobs) => self.blobs.on_dropped(peer, blobs),
            FromWorker::Lacking(needs) => self.on_lacking(host, peer, needs),
            FromWorker::Resized(threads) => {
                self.crew.entry(peer).and_modify(|hand| hand.resize(threads, hand.credit as u32));
                self.on_changed(peer);
            }
        }
        self.stir(peer);
    }

    fn run_mut(&mut self, job: JobId) -> &mut Run {
        self.runs.get_mut(&job).expect("the job is running")
    }

    fn is_enlisted(&self, peer: PeerId, link: LinkId) -> bool {
        self.crew.get(&peer).is_some_and(|hand| hand.link == link)
    }

    fn enlist(&mut self, host: &mut Host, link: LinkId, peer: PeerId) {
        self.dismiss(host, peer);
        let replica = host.links.pulse(link).map(|pulse| Replica {
            feed: Feed::new(link, &host.ledger, pulse.digest),
            asked: Mark::default(),
            saved: Mark::default(),
        });
        if let Some(neighbour) = host.links.get(link) {
            info!("the node at {} works here now", neighbour.address);
        }
        self.keyholders.insert(peer);
        self.crew.insert(peer, Hand { replica, ..Hand::new(link, host.now) });
    }

    fn equip(&mut self, host: &Host, peer: PeerId, threads: u16, credit: u32, profile: Profile) {
        self.crew.entry(peer).and_modify(|hand| {
            hand.resize(threads, credit);
            (hand.profile, hand.trust) = (Some(profile), self.ratings.trust(&host.ledger, peer));
        });
        self.on_changed(peer);
    }

    /// The link is lost, or the node at its end follows us no more.
    pub fn on_left(&mut self, host: &Host, link: LinkId, peer: PeerId) {
        // Its desk asks the next master again.
        self.pending.retain(|request| request.link != link);
        if self.is_enlisted(peer, link) {
            info!("{} left", host.ledger.name(peer).escape_debug());
            self.dismiss(host, peer);
        }
    }

    fn dismiss(&mut self, host: &Host, peer: PeerId) {
        self.on_changed(peer);
        self.attention.rest(peer);
        if let Some(Hand { link, visit: None, .. }) = self.crew.remove(&peer) {
            self.keyholders.remove(&peer);
            self.placements.on_left(peer);
            self.standbys.retain(|&standby| standby != peer);
            self.blobs.on_left(peer);
            self.dismiss_guests(host, link);
        }
        self.take_back(host, peer);
    }

    /// A peer that leaves gives its tasks back, and they count against it.
    fn take_back(&mut self, host: &Host, peer: PeerId) {
        self.cancel_exam(host.me, peer);
        for (_, lease) in self.leases.take_all(peer) {
            let run = self.runs.get(&lease.job);
            let estimate = run.and_then(|run| run.paces.get(&peer).copied().or(run.typical));
            let time = estimate.unwrap_or(host.now - lease.granted);
            self.ratings.note(&host.ledger, peer, Deed::Botched(time));
            self.requeue(lease.job, lease.path);
        }
    }

    pub fn on_copied(&mut self, host: &Host, link: LinkId) {
        if let Some(replica) = self.replica_at(host, link) {
            replica.feed.on_copied();
        }
    }

    pub fn on_saved(&mut self, host: &Host, link: LinkId, mark: Mark) {
        if let Some(replica) = self.replica_at(host, link) {
            replica.saved = replica.saved.max(mark);
        }
    }

    fn replica_at(&mut self, host: &Host, link: LinkId) -> Option<&mut Replica> {
        self.crew.get_mut(&host.peer(link)?).filter(|hand| hand.link == link)?.replica.as_mut()
    }

    /// The online peers that hold the key.
    fn nodes(&self) -> impl Iterator<Item = (PeerId, &Hand)> {
        self.keyholders.iter().map(|&peer| (peer, &self.crew[&peer]))
    }

    fn replicas(&self) -> impl Iterator<Item = (PeerId, &Hand, &Replica)> {
        self.nodes().filter_map(|(peer, hand)| Some((peer, hand, hand.replica.as_ref()?)))
    }

    /// Does what is done once a heartbeat.
    pub fn on_pulse(&mut self, host: &mut Host) {
        self.replace_copies(host);
        self.order_fetches(host);
        self.upload_all(host);
        self.record_costs(host);
        tokens::expire(host);
        if self.next_census <= host.now {
            self.next_census = host.now + self.spaced(PULSE);
            self.take_census(host);
        }
    }

    /// Does what looks at every peer.
    fn take_census(&mut self, host: &mut Host) {
        self.post_scores(host);
        self.suspend_dawdlers(host.now);
        self.runs.values_mut().for_each(|run| run.polls.catch_up());
        if std::mem::take(&mut self.has_ended_tasks) {
            self.runs.values_mut().for_each(|run| run.plan.revise());
        }
        self.stir_all();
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
            self.plan(host);
            self.dispatch(host);
            self.review(host);
            self.answer_requests(host);
        }
        self.flush(host);
    }

    pub fn poll_timeout(&self, host: &Host) -> Option<Instant> {
        let feeds = self.replicas().filter_map(|(.., copy)| copy.feed.poll_timeout(&host.ledger));
        let own = self.gathering.or_else(|| {
            let review = (!self.runs.is_empty()).then_some(self.next_review);
            self.pending.iter().filter_map(Pending::deadline).chain(review).min()
        });
        feeds.chain(own).min()
    }

    /// A standby keeps its place for as long as it is online, since a new one needs a whole copy.
    fn appoint_standbys(&mut self, host: &Host) {
        for &peer in &self.keyholders {
            if self.standbys.len() == STANDBYS {
                break;
            }
            if let Some(replica) = self.crew.get_mut(&peer).and_then(|hand| hand.replica.as_mut())
                && !self.standbys.contains(&peer)
            {
                replica.feed.include_results(host.now);
                self.standbys.push(peer);
            }
        }
    }

    /// Sends each worker what has piled up for it.
    fn flush(&mut self, host: &mut Host) {
        let awaited = self.pending.iter().filter_map(Pending::awaited_mark).max();
        let owed = std::mem::take(&mut self.attention.owed);
        for &peer in self.keyholders.iter().chain(&owed) {
            let Some(hand) = self.crew.get_mut(&peer) else { continue };
            hand.flush_tasks(host, peer);
            hand.flush_records(host, awaited);
        }
    }
}
