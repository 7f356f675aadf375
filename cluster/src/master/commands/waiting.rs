//! Holds clients' requests, and answers each when its promise holds.

use taskgrove_protocol::api::{
    Answer, Caller, Refusal, Request, RequirementsChange, Response, SessionRequest,
};
use taskgrove_protocol::limits::OPEN_REQUESTS;
use taskgrove_protocol::{BlobId, JobId, Message, PeerId, RequestId, Revision};

use super::access::User;
use crate::LinkId;
use crate::host::Host;
use crate::master::Master;
use crate::master::parts::requests::{Awaited, Pending, Stage};
use crate::time::REQUEST;

/// What comes of looking at a request.
pub(super) enum Next {
    Answer(Response),
    Stage(Stage),
    Wait(Awaited),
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
        if self.requests.len() >= OPEN_REQUESTS {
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
            Request::Retry(_, _, Some(changes)) => {
                changes.input.iter().flat_map(|it| it.blobs.clone()).collect()
            }
            Request::Keep(upload) => vec![upload.blob],
            Request::Session(_, SessionRequest::Keep(_, blobs)) => blobs.clone(),
            Request::Collect(kept) => {
                kept.contents.iter().flat_map(|it| it.blobs.clone()).collect()
            }
            _ => Vec::new(),
        };
        // A client hears at once of a blob that it has yet to bring.
        blobs.sort_by_key(|&blob| self.blobs.copies(blob));
        self.blobs.order_copies(host, &self.workers, blobs.iter().copied());
        self.requests.insert(host.now, (link, id), blobs, Stage::New(caller, request));
    }

    /// Takes each request that can go on as far as it can.
    pub(in crate::master) fn serve_requests(&mut self, host: &mut Host) {
        if let Some(last) = self.requests.awaited_revision() {
            let is_faulty = self.check_disks(host).is_err();
            self.requests.wake_saved(if is_faulty { last } else { self.replicas.saved(host) });
        }
        while let Some(mut pending) = self.requests.pop_due(host.now) {
            match self.serve(host, &mut pending) {
                Ok(answer) => host.send(pending.link, Message::Answer(pending.id, answer)),
                Err(awaited) => self.requests.wait(pending, awaited),
            }
        }
    }

    /// Returns the answer, or else what the request has to wait for.
    fn serve(&mut self, host: &mut Host, pending: &mut Pending) -> Result<Answer, Awaited> {
        loop {
            match self.next(host, pending) {
                Ok(Next::Stage(stage)) => pending.stage = stage,
                Ok(Next::Wait(awaited)) => return Err(awaited),
                Ok(Next::Answer(response)) => return Ok(Ok(response)),
                Err(refusal) => return Ok(Err(refusal)),
            }
        }
    }

    fn next(&mut self, host: &mut Host, pending: &mut Pending) -> Result<Next, Refusal> {
        if !self.are_blobs_safe(host, pending)? {
            return Ok(Next::Wait(Awaited::Blobs));
        }
        match pending.stage {
            Stage::New(caller, ref mut request) => {
                let user = User::of(&host.ledger, caller, request)?;
                self.apply(host, pending.link, user, std::mem::replace(request, Request::Status))
            }
            Stage::Saving(revision, job) => self.acknowledge(host, revision, job),
            Stage::Started(job) | Stage::Watching(job)
                if is_running(host, job) && host.now < pending.deadline() =>
            {
                Ok(Next::Wait(Awaited::Job(job)))
            }
            Stage::Started(job) => Ok(Next::Answer(self.confirm_start(host, job))),
            Stage::Watching(job) => self.show(host, job).map(Next::Answer),
            Stage::Listening(job) => self.listen(host, job, pending),
            Stage::Fetching(blob, failures) => self.fetched(host, pending.link, blob, failures),
        }
    }

    /// A change is acknowledged when it is on our disk and one other, if there is another.
    fn acknowledge(
        &self,
        host: &Host,
        revision: Revision,
        job: Option<JobId>,
    ) -> Result<Next, Refusal> {
        if self.replicas.saved(host) < revision {
            return self.check_disks(host).map(|()| Next::Wait(Awaited::Disks(revision)));
        }
        Ok(job.map_or(Next::Answer(Response::Done), |job| Next::Stage(Stage::Started(job))))
    }

    /// A short job has ended by now, and its client then need not ask again.
    fn confirm_start(&self, host: &Host, job: JobId) -> Response {
        let ended = (!is_running(host, job)).then(|| self.show(host, job).ok());
        ended.flatten().unwrap_or(Response::Done)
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

    /// Has the node at `link` fetch a blob, unless it has that.
    pub(in crate::master) fn order_fetch_by(&self, host: &mut Host, link: LinkId, blob: BlobId) {
        if let Some(node) =
            self.workers.node_at(host, link).filter(|&it| !self.blobs.is_on(blob, it))
        {
            self.blobs.order_fetch(host, &self.workers, node, blob);
        }
    }

    fn fetched(
        &self,
        host: &Host,
        link: LinkId,
        blob: BlobId,
        failures: u64,
    ) -> Result<Next, Refusal> {
        match host.peer(link) {
            Some(node) if self.blobs.is_on(blob, node) => Ok(Next::Answer(Response::Done)),
            Some(node) if self.blobs.failures(blob, node) > failures => {
                Err(cannot_store(host, node, blob))
            }
            Some(_) if self.blobs.copies(blob) > 0 => Ok(Next::Wait(Awaited::Blobs)),
            _ => Err(Refusal::MissingBlob(blob)),
        }
    }

    /// Refuses a request whose blob is nowhere, or has waited too long for one that nobody can copy.
    fn are_blobs_safe(&self, host: &Host, pending: &mut Pending) -> Result<bool, Refusal> {
        let Pending { ref blobs, unsafe_at, .. } = *pending;
        let mut places = (unsafe_at..blobs.len()).chain(0..unsafe_at);
        let Some(place) = places.find(|&place| !self.blobs.is_safe(blobs[place], &self.workers))
        else {
            return Ok(true);
        };
        let blob = blobs[place];
        pending.unsafe_at = place;
        match self.blobs.next_keeper(host, &self.workers, blob) {
            _ if self.blobs.copies(blob) == 0 => Err(Refusal::MissingBlob(blob)),
            _ if host.now - pending.since <= REQUEST => Ok(false),
            Some(keeper) if self.blobs.failures(blob, keeper) > 0 => {
                Err(cannot_store(host, keeper, blob))
            }
            _ => Ok(false),
        }
    }

    /// Refuses while our disk, or every other, cannot be written.
    pub(super) fn check_disks(&self, host: &Host) -> Result<(), Refusal> {
        let refusal = |node| {
            let fault = self.workers.get(node)?.disk_fault(host)?.clone();
            Some(Refusal::NotSaved { node: host.ledger.name(node), fault })
        };
        let others: Option<Vec<_>> = self.replicas.nodes().map(refusal).collect();
        refusal(host.me).or_else(|| others?.pop()).map_or(Ok(()), Err)
    }
}

fn is_running(host: &Host, job: JobId) -> bool {
    host.ledger.totals().running.contains(&job)
}

fn cannot_store(host: &Host, node: PeerId, blob: BlobId) -> Refusal {
    let fault = format!("cannot fetch or store blob {blob:.12}; is its disk full?");
    Refusal::NotSaved { node: host.ledger.name(node), fault }
}
