//! Holds clients' requests, and answers each when its promise holds.

use taskgrove_protocol::api::{Answer, Caller, Refusal, Request, RequirementsChange, Response};
use taskgrove_protocol::limits::OPEN_REQUESTS;
use taskgrove_protocol::{BlobId, JobId, Message, PeerId, RequestId, Revision};

use super::Master;
use super::access::User;
use crate::node::Host;
use crate::time::{PROGRESS, REQUEST};
use crate::{Instant, LinkId};

/// A request that has not been answered.
pub(super) struct Pending {
    pub link: LinkId,
    id: RequestId,
    since: Instant,
    /// These must be safe before it is carried out, and still when it is answered.
    pub blobs: Vec<BlobId>,
    /// The place of the last that was found not to be, where the next search begins.
    unsafe_at: usize,
    stage: Stage,
}

pub(super) enum Stage {
    New(Caller, Request),
    /// The change up to this mark must reach the disks. It may be the start of a job.
    Saving(Revision, Option<JobId>),
    Watching(JobId),
    /// The node that asked is to get this blob, which it had failed to this often before.
    Fetching(BlobId, u64),
    Answered(Answer),
}

impl Pending {
    pub fn deadline(&self) -> Option<Instant> {
        matches!(self.stage, Stage::Watching(_)).then(|| self.since + PROGRESS)
    }

    pub fn awaited_revision(&self) -> Option<Revision> {
        match self.stage {
            Stage::Saving(revision, _) => Some(revision),
            _ => None,
        }
    }
}

impl Master {
    pub fn on_request(
        &mut self,
        host: &mut Host,
        link: LinkId,
        id: RequestId,
        caller: Caller,
        request: Request,
    ) {
        if self.pending.len() >= OPEN_REQUESTS {
            return host.send(link, Message::Answer(id, Err(Refusal::Busy)));
        }
        let mut blobs: Vec<_> = match &request {
            // It is about to be refused, which should not wait for an upload.
            Request::Submit(_, spec) if self.gathering.is_none() && self.cannot_run(host, spec) => {
                Vec::new()
            }
            Request::Submit(_, spec) => spec.blobs().collect(),
            Request::Register { prototype, .. }
            | Request::ChangeRequirements(RequirementsChange::Add { prototype, .. }) => {
                prototype.blobs().collect()
            }
            Request::Keep(upload) => vec![upload.blob],
            Request::Collect(kept) => kept.contents.iter().flat_map(|p| p.blobs.clone()).collect(),
            _ => Vec::new(),
        };
        // A client hears at once of a blob that it has yet to bring.
        blobs.sort_by_key(|&blob| self.blobs.copies(blob));
        self.order_copies(host, blobs.iter().copied());
        self.pending.push(Pending {
            link,
            id,
            since: host.now,
            blobs,
            unsafe_at: 0,
            stage: Stage::New(caller, request),
        });
    }

    pub(super) fn apply_requests(&mut self, host: &mut Host) {
        for mut pending in std::mem::take(&mut self.pending) {
            let stage = match (self.are_blobs_safe(host, &mut pending), pending.stage) {
                (Err(refusal), _) => Err(refusal),
                (Ok(true), Stage::New(caller, request)) => User::of(&host.ledger, caller, &request)
                    .and_then(|user| self.apply(host, pending.link, user, request)),
                (Ok(_), other) => Ok(other),
            };
            let stage = stage.unwrap_or_else(|refusal| Stage::Answered(Err(refusal)));
            self.pending.push(Pending { stage, ..pending });
        }
    }

    pub(super) fn answer_requests(&mut self, host: &mut Host) {
        for mut pending in std::mem::take(&mut self.pending) {
            let answer = match pending.stage {
                Stage::Answered(ref answer) => Some(answer.clone()),
                Stage::Saving(revision, job) => self
                    .saved(host, revision)
                    .filter(|_| self.are_blobs_safe(host, &mut pending) == Ok(true))
                    .map(|saved| saved.map(|()| self.acknowledgement(host, job))),
                Stage::Watching(job) => {
                    let is_due = pending.deadline().is_some_and(|deadline| deadline <= host.now);
                    (is_due || !self.jobs.contains_key(&job)).then(|| self.show(host, job))
                }
                Stage::Fetching(blob, failures) => self.fetched(host, pending.link, blob, failures),
                Stage::New(..) => None,
            };
            match answer {
                Some(answer) => host.send(pending.link, Message::Answer(pending.id, answer)),
                None => self.pending.push(pending),
            }
        }
    }

    /// Those of `blobs` that exist, and that the user may read.
    pub(super) fn readable(&self, host: &Host, user: &User, mut blobs: Vec<BlobId>) -> Vec<BlobId> {
        let recorded = &host.ledger.totals().blobs;
        blobs.retain(|blob| self.blobs.copies(*blob) > 0 || recorded.contains_key(blob));
        user.readable(&host.ledger, &blobs)
    }

    pub(super) fn fetch(
        &self,
        host: &mut Host,
        link: LinkId,
        user: &User,
        blob: BlobId,
    ) -> Result<Stage, Refusal> {
        self.readable(host, user, vec![blob]).pop().ok_or(Refusal::NoSuchBlob(blob))?;
        self.order_fetch_by(host, link, blob);
        let failures = host.peer(link).map_or(0, |node| self.blobs.failures(blob, node));
        Ok(Stage::Fetching(blob, failures))
    }

    /// A node drops an order that it has no room for.
    pub(super) fn order_fetches(&self, host: &mut Host) {
        for pending in &self.pending {
            if let Stage::Fetching(blob, _) = pending.stage {
                self.order_fetch_by(host, pending.link, blob);
            }
        }
    }

    fn order_fetch_by(&self, host: &mut Host, link: LinkId, blob: BlobId) {
        if let Some(node) =
            self.registered_at(host, link).filter(|&node| !self.blobs.is_on(blob, node))
        {
            self.order_fetch(host, node, blob);
        }
    }

    fn fetched(&self, host: &Host, link: LinkId, blob: BlobId, failures: u64) -> Option<Answer> {
        match host.peer(link) {
            Some(node) if self.blobs.is_on(blob, node) => Some(Ok(Response::Done)),
            Some(node) if self.blobs.failures(blob, node) > failures => {
                Some(Err(cannot_store(host, node, blob)))
            }
            Some(_) if self.blobs.copies(blob) > 0 => None,
            _ => Some(Err(Refusal::MissingBlob(blob))),
        }
    }

    /// Refuses a request whose blob is nowhere, or has waited too long for one that nobody can copy.
    fn are_blobs_safe(&self, host: &Host, pending: &mut Pending) -> Result<bool, Refusal> {
        let Pending { ref blobs, unsafe_at, .. } = *pending;
        let mut places = (unsafe_at..blobs.len()).chain(0..unsafe_at);
        let Some(place) = places.find(|&place| !self.is_safe(blobs[place])) else {
            return Ok(true);
        };
        let blob = blobs[place];
        pending.unsafe_at = place;
        match self.next_keeper(host, blob) {
            _ if self.blobs.copies(blob) == 0 => Err(Refusal::MissingBlob(blob)),
            _ if host.now - pending.since <= REQUEST => Ok(false),
            Some(keeper) if self.blobs.failures(blob, keeper) > 0 => {
                Err(cannot_store(host, keeper, blob))
            }
            _ => Ok(false),
        }
    }

    /// A change is acknowledged when it is on our disk and one other, if there is another.
    fn saved(&self, host: &Host, revision: Revision) -> Option<Result<(), Refusal>> {
        let elsewhere = self.replicas().map(|(.., replica)| replica.saved).max();
        if host.journal.has_saved(revision) && elsewhere.is_none_or(|saved| saved >= revision) {
            return Some(Ok(()));
        }
        self.check_disks(host).err().map(Err)
    }

    /// A short job ends before it is saved, and its client then need not ask again.
    fn acknowledgement(&self, host: &Host, job: Option<JobId>) -> Response {
        let ended = job.filter(|job| !host.ledger.totals().running.contains(job));
        ended.and_then(|job| self.show(host, job).ok()).unwrap_or(Response::Done)
    }

    /// Refuses while our disk, or every other, cannot be written.
    pub(super) fn check_disks(&self, host: &Host) -> Result<(), Refusal> {
        let refusal = |peer| {
            let fault = self.disk_fault(host, peer)?.clone();
            Some(Refusal::NotSaved { node: host.ledger.name(peer), fault })
        };
        let others: Option<Vec<_>> = self.replicas().map(|(peer, ..)| refusal(peer)).collect();
        refusal(host.me).or_else(|| others?.pop()).map_or(Ok(()), Err)
    }

    pub(super) fn disk_fault<'a>(&self, host: &'a Host, peer: PeerId) -> Option<&'a String> {
        match self.workers.get(&peer)?.link {
            LinkId::HERE => host.journal.fault(),
            link => host.links.heartbeat(link)?.disk_fault.as_ref(),
        }
    }
}

fn cannot_store(host: &Host, node: PeerId, blob: BlobId) -> Refusal {
    let fault = format!("cannot fetch or store blob {blob:.12}; is its disk full?");
    Refusal::NotSaved { node: host.ledger.name(node), fault }
}
