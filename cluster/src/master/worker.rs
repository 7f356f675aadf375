//! One worker as the master sees it, and what is waiting to be sent to it.

use std::time::Duration;

use taskgrove_protocol::limits::{CREDIT_TASKS, THREADS};
use taskgrove_protocol::volunteer::Relayed;
use taskgrove_protocol::{
    AttemptId, FromMaster, Message, Money, PeerId, Profile, Revision, Task, frame,
};

use super::trust::Qualification;
use super::volunteers::VolunteerState;
use crate::ledger::Feed;
use crate::node::Host;
use crate::{Instant, LinkId};

/// Keeps [`WorkerState::delay`] finite.
const LEAST_TRUST: f64 = 0.001;

/// How long a peer can be expected to need for a usable result. The least is served first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Delay {
    /// A stranger's result may have to be computed again, so it comes after all others.
    pub is_stranger: bool,
    /// By its latest tasks, if it has had any.
    pub pace: Option<Duration>,
    /// By the reference tasks.
    pub reference: Option<Duration>,
}

pub(super) struct WorkerState {
    pub link: LinkId,
    pub since: Instant,
    pub threads: usize,
    pub credit: usize,
    /// What it says that it is, once it has registered.
    pub profile: Option<Profile>,
    pub qualification: Qualification,
    /// Its rating, as of the last heartbeat.
    pub trust: f64,
    /// How long its latest tasks took.
    pub pace: Option<Duration>,
    /// When it last answered a lease.
    pub reported: Instant,
    /// Since when it has been waiting for its next blob.
    pub fetching: Option<Instant>,
    /// When the last one came.
    pub supplied: Instant,
    /// How long it has lately waited for each.
    pub blob_time: Option<Duration>,
    /// Volunteers and the master's own worker have none.
    pub replica: Option<Replica>,
    /// If it is a volunteer. Its link is then that of its node.
    pub visit: Option<VolunteerState>,
    pub grants: Vec<Task>,
    pub revokes: Vec<AttemptId>,
}

/// Another node's copy of the records.
pub(super) struct Replica {
    pub feed: Feed,
    /// How far it has been asked to save.
    pub asked: Revision,
    pub saved: Revision,
}

impl WorkerState {
    pub fn new(link: LinkId, since: Instant) -> Self {
        Self {
            link,
            since,
            threads: 0,
            credit: 0,
            profile: None,
            qualification: Qualification::default(),
            trust: 1.0,
            pace: None,
            reported: since,
            fetching: None,
            supplied: since,
            blob_time: None,
            replica: None,
            visit: None,
            grants: Vec::new(),
            revokes: Vec::new(),
        }
    }

    pub fn resize(&mut self, threads: u16, credit: u32) {
        self.threads = threads.min(THREADS).into();
        self.credit = credit.min(CREDIT_TASKS) as usize;
    }

    /// What it asks for a minute of all its threads. A stranger is paid nothing.
    pub fn price(&self) -> Money {
        self.profile
            .as_ref()
            .filter(|_| !self.is_stranger())
            .map_or(Money::ZERO, |profile| profile.price)
    }

    pub fn is_stranger(&self) -> bool {
        self.visit.as_ref().is_some_and(|visit| !visit.is_admitted)
    }

    pub fn delay(&self) -> Delay {
        let weigh = |time: Duration| time.div_f64(self.trust.max(LEAST_TRUST));
        Delay {
            is_stranger: self.is_stranger(),
            pace: self.pace.map(weigh),
            reference: self.qualification.time.map(weigh),
        }
    }

    /// A volunteer is first told the title of a job that is new to it.
    pub fn flush_tasks(&mut self, host: &mut Host, peer: PeerId) {
        if let (Some(visit), Some(task)) = (&mut self.visit, self.grants.last())
            && visit.titled.replace(task.job) != Some(task.job)
            && let Some(spec) = host.ledger.job(task.job).and_then(|job| job.spec.as_ref())
        {
            self.tell(host, peer, FromMaster::Title(spec.title.clone()));
        }
        for tasks in frame::batches(std::mem::take(&mut self.grants)) {
            self.tell(host, peer, FromMaster::Grant(tasks));
        }
        for attempts in frame::batches(std::mem::take(&mut self.revokes)) {
            self.tell(host, peer, FromMaster::Revoke(attempts));
        }
    }

    /// Sends the next records, and then asks to hear when the `awaited` ones are saved.
    pub fn flush_records(&mut self, host: &mut Host, awaited: Option<Revision>) {
        let Some(replica) = &mut self.replica else { return };
        if let Some(records) = replica.feed.poll_batch(host.now, &host.ledger) {
            host.send(self.link, Message::Copy(records));
        }
        if let Some(revision) = awaited
            && revision > replica.asked
            && replica.feed.is_current(&host.ledger)
        {
            replica.asked = revision;
            host.send(self.link, Message::Save(revision));
        }
    }

    pub fn tell(&self, host: &mut Host, peer: PeerId, order: FromMaster) {
        let message = match self.visit {
            Some(_) => Message::Relay(peer, Relayed::Master(order)),
            None => Message::Master(order),
        };
        host.send(self.link, message);
    }
}
