//! One online peer as the master sees it.

use std::net::SocketAddr;
use std::time::Duration;

use taskgrove_protocol::api::Exclusion;
use taskgrove_protocol::volunteer::Relayed;
use taskgrove_protocol::{
    AttemptId, Audience, Criterion, FromMaster, Invitation, JobId, Message, Money, Needs, PeerId,
    Profile, Resources, Spec, Task, frame,
};

use crate::host::Host;
use crate::time::{REQUALIFY, RESIT};
use crate::{Instant, LinkId};

/// Keeps [`WorkerState::delay`] finite.
const LEAST_TRUST: f64 = 0.001;

pub struct WorkerState {
    pub id: PeerId,
    /// For a volunteer, the link of the node that relays for it.
    pub link: LinkId,
    pub since: Instant,
    pub threads: usize,
    /// How many tasks the peer is willing to hold.
    pub credit: usize,
    /// What the peer says of its machine, once it has registered.
    pub profile: Option<Profile>,
    /// See [`Registration::boot`](taskgrove_protocol::Registration::boot).
    pub boot: Option<u64>,
    pub qualification: Qualification,
    /// The peer's rating, as of the last heartbeat.
    pub trust: f64,
    /// How long the peer's latest tasks took.
    pub pace: Option<Duration>,
    /// When the peer last answered a lease.
    pub reported: Instant,
    /// Since when the peer has been waiting for its next blob.
    pub fetching: Option<Instant>,
    /// When the peer last got a blob that it had waited for.
    pub supplied: Instant,
    /// How long the peer has lately waited for each blob.
    pub blob_time: Option<Duration>,
    /// What is known of a volunteer. A node has none.
    pub volunteer: Option<VolunteerState>,
    pub(super) outbox: Outbox,
}

pub struct VolunteerState {
    pub name: String,
    /// The site whose widget the volunteer runs, or nothing.
    pub site: String,
    pub address: SocketAddr,
    /// The invitation that the volunteer last came by, on this connection or an earlier one.
    pub invitation: Option<Invitation>,
    pub is_admitted: bool,
}

/// What is waiting to be sent to a peer.
#[derive(Default)]
pub(super) struct Outbox {
    pub grants: Vec<Task>,
    pub revokes: Vec<AttemptId>,
    /// The job whose title a volunteer was last told.
    titled: Option<JobId>,
}

/// How long a peer can be expected to need for a usable result. The least is served first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Delay {
    /// A stranger's result may have to be computed again, so it comes after all others.
    pub is_stranger: bool,
    /// The delay by the peer's latest tasks, if it has had any.
    pub pace: Option<Duration>,
    /// The delay by the reference tasks.
    pub reference: Option<Duration>,
}

/// How a peer has done in its exams since it connected.
#[derive(Default)]
pub struct Qualification {
    /// Whether the peer passed its last exam.
    pub(super) has_passed: Option<bool>,
    /// How fast the peer was in its last exam, if it passed that.
    pub speed: Option<Speed>,
    /// When the next exam is due. From then on it gets no tasks until it has passed.
    pub(super) due: Instant,
}

#[derive(Clone, Copy)]
pub struct Speed {
    /// The round trips of the reference tasks, together.
    pub time: Duration,
    /// How many times longer the peer took than the master.
    pub slowness: f64,
}

impl Qualification {
    /// The qualification of a peer that has just passed at this `speed`, or else failed.
    pub(super) fn new(now: Instant, speed: Option<Speed>) -> Self {
        let due = now + if speed.is_some() { REQUALIFY } else { RESIT };
        Self { has_passed: Some(speed.is_some()), speed, due }
    }

    pub fn is_due(&self, now: Instant) -> bool {
        self.due <= now
    }

    /// Whether the peer is to be given nothing until it has passed again.
    pub fn is_awaited(&self, now: Instant) -> bool {
        self.has_passed == Some(true) && self.is_due(now)
    }

    /// How many times longer the peer takes than the master.
    pub fn slowness(&self) -> f64 {
        self.speed.map_or(1.0, |speed| speed.slowness)
    }
}

impl WorkerState {
    pub(super) fn new(
        now: Instant,
        id: PeerId,
        link: LinkId,
        volunteer: Option<VolunteerState>,
    ) -> Self {
        Self {
            id,
            link,
            since: now,
            threads: 0,
            credit: 0,
            profile: None,
            boot: None,
            qualification: Qualification::default(),
            trust: 1.0,
            pace: None,
            reported: now,
            fetching: None,
            supplied: now,
            blob_time: None,
            volunteer,
            outbox: Outbox::default(),
        }
    }

    /// What it asks for a minute of all its threads. A stranger is paid nothing.
    pub fn price(&self) -> Money {
        self.profile.as_ref().filter(|_| !self.is_stranger()).map_or(Money::ZERO, |it| it.price)
    }

    /// What the peer's tasks may take together.
    pub fn capacity(&self) -> Resources {
        self.profile.as_ref().map_or(Resources::NONE, |it| it.capacity(self.threads as u16))
    }

    pub fn is_stranger(&self) -> bool {
        self.volunteer.as_ref().is_some_and(|volunteer| !volunteer.is_admitted)
    }

    /// Whether its result counts towards a verdict in this job, and is not only to be confirmed.
    pub fn is_believed(&self, job: &Spec) -> bool {
        !self.is_stranger() || job.believes_strangers()
    }

    pub fn delay(&self) -> Delay {
        let weigh = |time: Duration| time.div_f64(self.trust.max(LEAST_TRUST));
        Delay {
            is_stranger: self.is_stranger(),
            pace: self.pace.map(weigh),
            reference: self.qualification.speed.map(|speed| weigh(speed.time)),
        }
    }

    /// Why it may compute nothing, or nothing that has these `needs`.
    pub fn exclusion(&self, host: &Host, needs: Option<&Needs>) -> Option<Exclusion> {
        if host.ledger.is_barred(self.id) {
            return Some(Exclusion::Barred);
        }
        let Some(profile) = self.profile.as_ref().filter(|_| self.threads.min(self.credit) > 0)
        else {
            return Some(Exclusion::NoThreads);
        };
        let of_cluster = host.ledger.requirements().into_iter().flat_map(|all| &all.require);
        let mut criteria = of_cluster.chain(needs.into_iter().flat_map(|needs| &needs.criteria));
        if let Some(unmet) = criteria.find(|criterion| !meets(profile, criterion)) {
            return Some(Exclusion::Unmet(unmet.clone()));
        }
        match self.qualification.has_passed {
            None => Some(Exclusion::Qualifying),
            Some(false) => Some(Exclusion::Unqualified),
            Some(true) => {
                let wanted = needs?.resources;
                let lack =
                    (!wanted.fits_in(self.capacity())).then_some(Exclusion::TooSmall(wanted));
                let is_full = needs?.runs_programs && self.is_full(host);
                self.lack_of_permission(host, needs?)
                    .or(lack)
                    .or(is_full.then_some(Exclusion::DiskFull))
            }
        }
    }

    /// Why the peer may not see or run tasks that have these `needs`.
    pub fn lack_of_permission(&self, host: &Host, needs: &Needs) -> Option<Exclusion> {
        if needs.runs_programs && !host.ledger.allows_programs(self.id) {
            return Some(Exclusion::NoPrograms);
        }
        let is_named = needs.nodes.is_empty() || needs.nodes.contains(&self.id);
        match (&self.volunteer, needs.audience) {
            (None, _) => (!is_named).then_some(Exclusion::NotNamed),
            (Some(_), Audience::Nodes) => Some(Exclusion::NodesOnly),
            (Some(_), Audience::Admitted) => self.is_stranger().then_some(Exclusion::Stranger),
            (Some(_), Audience::Anyone) => None,
        }
    }

    /// Sends its grants and revocations. A volunteer is first told the title of a job that is new to it.
    pub(super) fn flush(&mut self, host: &mut Host) {
        if let (Some(_), Some(task)) = (&self.volunteer, self.outbox.grants.last())
            && self.outbox.titled.replace(task.job) != Some(task.job)
            && let Some(spec) = host.ledger.job(task.job).and_then(|job| job.spec.as_ref())
        {
            self.tell(host, FromMaster::Title(spec.title.clone()));
        }
        for tasks in frame::batches(std::mem::take(&mut self.outbox.grants)) {
            self.tell(host, FromMaster::Grant(tasks));
        }
        for attempts in frame::batches(std::mem::take(&mut self.outbox.revokes)) {
            self.tell(host, FromMaster::Revoke(attempts));
        }
    }

    pub fn tell(&self, host: &mut Host, order: FromMaster) {
        let message = match self.volunteer {
            Some(_) => Message::Relay(self.id, Relayed::Master(order)),
            None => Message::Master(order),
        };
        host.send(self.link, message);
    }

    /// Whether a node has no room for more blobs.
    pub fn is_full(&self, host: &Host) -> bool {
        host.ledger.member(self.id).is_some_and(|member| member.is_full)
    }

    /// Why a node cannot write to its disk, while it cannot.
    pub fn disk_fault<'a>(&self, host: &'a Host) -> Option<&'a String> {
        match self.link {
            LinkId::HERE => host.journal.fault(),
            link => host.links.heartbeat(link)?.disk_fault.as_ref(),
        }
    }
}

fn meets(profile: &Profile, criterion: &Criterion) -> bool {
    match criterion {
        Criterion::Cores(cores) => profile.cores >= *cores,
        Criterion::Memory(mib) => profile.memory_bytes >> 20 >= *mib,
        Criterion::Kind(kinds) => kinds.contains(&profile.kind),
        Criterion::System(systems) => systems.contains(&profile.system),
        Criterion::Feature(feature) => profile.features.contains(feature),
    }
}
