//! Carries out clients' requests, and answers each when its promise holds.

use std::sync::Arc;

use taskgrove_protocol::api::{Answer, Refusal, Request, Response, Ticket};
use taskgrove_protocol::limits::{
    JOB_RECORD_BYTES, NAME_BYTES, OPEN_REQUESTS, RUNNING_JOBS, TITLE_BYTES, VERSIONS,
};
use taskgrove_protocol::{
    BlobId, Job, JobId, JobState, Mark, Message, Path, PeerId, Prototype, Record, RequestId, Row,
    Spec, Step, Version,
};
use tracing::info;

use super::Master;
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
    stage: Stage,
}

enum Stage {
    New(Request),
    /// The change up to this mark must reach the disks.
    Saving(Mark),
    Watching(JobId),
    Answered(Answer),
}

impl Pending {
    pub fn deadline(&self) -> Option<Instant> {
        matches!(self.stage, Stage::Watching(_)).then(|| self.since + PROGRESS)
    }

    pub fn awaited_mark(&self) -> Option<Mark> {
        match self.stage {
            Stage::Saving(mark) => Some(mark),
            _ => None,
        }
    }
}

impl Master {
    pub fn on_request(&mut self, host: &mut Host, link: LinkId, id: RequestId, request: Request) {
        if self.pending.len() >= OPEN_REQUESTS {
            return host.send(link, Message::Answer(id, Err(Refusal::Busy)));
        }
        let blobs = match &request {
            Request::Submit(_, spec) => spec.blobs().collect(),
            Request::Register(_, prototype) => prototype.blobs().collect(),
            _ => Vec::new(),
        };
        self.order_copies(host, blobs.iter().copied());
        self.pending.push(Pending { link, id, since: host.now, blobs, stage: Stage::New(request) });
    }

    pub(super) fn apply_requests(&mut self, host: &mut Host) {
        for pending in std::mem::take(&mut self.pending) {
            let stage = match (self.are_blobs_safe(host, &pending), pending.stage) {
                (Err(refusal), _) => Err(refusal),
                (Ok(true), Stage::New(request)) => self.apply(host, request),
                (Ok(_), other) => Ok(other),
            };
            let stage = stage.unwrap_or_else(|refusal| Stage::Answered(Err(refusal)));
            self.pending.push(Pending { stage, ..pending });
        }
    }

    pub(super) fn answer_requests(&mut self, host: &mut Host) {
        for pending in std::mem::take(&mut self.pending) {
            let answer = match pending.stage {
                Stage::Answered(ref answer) => Some(answer.clone()),
                Stage::Saving(mark) => self
                    .saved(host, mark)
                    .filter(|_| self.are_blobs_safe(host, &pending) == Ok(true)),
                Stage::Watching(job) => {
                    let is_due = pending.deadline().is_some_and(|deadline| deadline <= host.now);
                    (is_due || !self.runs.contains_key(&job)).then(|| self.show(host, job))
                }
                Stage::New(_) => None,
            };
            match answer {
                Some(answer) => host.send(pending.link, Message::Answer(pending.id, answer)),
                None => self.pending.push(pending),
            }
        }
    }

    fn apply(&mut self, host: &mut Host, request: Request) -> Result<Stage, Refusal> {
        let response = match request {
            Request::Submit(ticket, spec) => return self.submit(host, ticket, spec),
            Request::Register(name, prototype) => return Self::register(host, name, prototype),
            Request::Invite(invite) => {
                if invite.host.as_ref().is_some_and(|host| host.len() > NAME_BYTES) {
                    return Err(Refusal::Oversized(format!(
                        "a host's name may have {NAME_BYTES} bytes"
                    )));
                }
                Self::invite(host, invite);
                return Ok(Stage::Saving(host.ledger.small_head()));
            }
            Request::Versions => Response::Versions(host.ledger.versions().cloned().collect()),
            Request::Retry(ticket, old) => return self.retry(host, ticket, old),
            Request::Cancel(job) => return self.cancel(host, job),
            Request::Delete(job) => return self.delete(host, job),
            Request::Wait(job) => return Ok(Stage::Watching(job)),
            Request::Show(job) => self.show(host, job)?,
            Request::Status => self.status(host),
            Request::List(first, last) => self.list(host, first, last),
            Request::History(job, last) => Self::history(host, job, last)?,
            Request::MakeMaster(name) => {
                let peer = self.node_called(host, name)?;
                host.send(self.crew[&peer].link, Message::TakeOver);
                Response::Chosen(peer)
            }
            Request::Stop => {
                host.send(LinkId::HERE, Message::Stop);
                Response::Done
            }
        };
        Ok(Stage::Answered(Ok(response)))
    }

    /// Makes a job, unless an earlier try of the same request has.
    fn submit(
        &mut self,
        host: &mut Host,
        ticket: Ticket,
        spec: Arc<Spec>,
    ) -> Result<Stage, Refusal> {
        if host.ledger.job(ticket.id).is_none() {
            self.create(host, ticket, spec)?;
        }
        Ok(Stage::Saving(host.ledger.small_head()))
    }

    /// An old version that is added again becomes the latest.
    fn register(host: &mut Host, name: String, prototype: Prototype) -> Result<Stage, Refusal> {
        check_names(&name, &prototype).map_err(Refusal::Oversized)?;
        if host.ledger.versions().count() >= VERSIONS {
            return Err(Refusal::TooManyVersions);
        }
        let latest = host.ledger.versions().filter(|version| version.name == name).max();
        if latest.is_none_or(|latest| latest.prototype != prototype) {
            let number = latest.map_or(1, |latest| latest.number.saturating_add(1));
            host.record(Record::Version(Version { name, number, prototype }));
        }
        Ok(Stage::Saving(host.ledger.small_head()))
    }

    /// Refuses a request whose blob is nowhere, or has waited too long for one that nobody can copy.
    fn are_blobs_safe(&self, host: &Host, pending: &Pending) -> Result<bool, Refusal> {
        let blobs = pending.blobs.iter().copied().filter(|&blob| !self.is_safe(blob));
        let Some(blob) = blobs.min_by_key(|&blob| self.blobs.copies(blob)) else { return Ok(true) };
        match self.next_keeper(host, blob) {
            _ if self.blobs.copies(blob) == 0 => Err(Refusal::MissingBlob(blob)),
            _ if host.now - pending.since <= REQUEST => Ok(false),
            Some(keeper) if self.blobs.failures(blob, keeper) > 0 => Err(Refusal::NotSaved {
                node: host.ledger.name(keeper),
                fault: format!("cannot fetch or store blob {blob:.12}; is its disk full?"),
            }),
            _ => Ok(false),
        }
    }

    fn create(&mut self, host: &mut Host, ticket: Ticket, spec: Arc<Spec>) -> Result<(), Refusal> {
        check_size(&spec).map_err(Refusal::Oversized)?;
        let totals = host.ledger.totals();
        if totals.running.len() >= RUNNING_JOBS {
            return Err(Refusal::TooManyJobs);
        }
        if totals.job_bytes >= JOB_RECORD_BYTES {
            return Err(Refusal::RecordsFull);
        }
        self.check_disks(host)?;
        let Ticket { id, submitted_ms } = ticket;
        info!("job {id} starts: {}", spec.title.escape_debug());
        host.record(Record::Job(Job {
            id,
            submitted_ms,
            spec: Some(spec),
            state: JobState::Running,
        }));
        Ok(())
    }

    fn retry(&mut self, host: &mut Host, ticket: Ticket, old: JobId) -> Result<Stage, Refusal> {
        if host.ledger.job(ticket.id).is_none() {
            let spec = Self::ended(host, old)?.spec.clone().ok_or(Refusal::NoSuchJob(old))?;
            self.create(host, ticket, spec)?;
            for record in self.inheritance(host, old, ticket.id) {
                host.record(record);
            }
        }
        Ok(Stage::Saving(host.ledger.small_head()))
    }

    /// The results of job `old` whose blobs still exist, and their history, as records of `job`.
    fn inheritance(&self, host: &Host, old: JobId, job: JobId) -> Vec<Record> {
        let root = Path::root();
        let is_whole = |step: &&Step| step.blobs().iter().all(|&blob| self.blobs.copies(blob) > 0);
        let steps = host.ledger.steps(old, &root).filter(is_whole);
        let steps = steps.map(|step| Step { job, age: Default::default(), ..step.clone() });
        let mut records: Vec<_> = steps.map(Record::Step).collect();
        if !records.is_empty() {
            // The log of a call that failed would stand in the way of its next.
            let rows = host.ledger.rows(old, None).filter(|row| host.ledger.is_settled(row));
            let rows = rows.map(|row| Row { job, ..row.clone() });
            records.extend(rows.map(Record::Row));
        }
        records
    }

    fn cancel(&mut self, host: &mut Host, id: JobId) -> Result<Stage, Refusal> {
        match host.ledger.job(id).map(|job| &job.state) {
            None | Some(JobState::Deleted) => return Err(Refusal::NoSuchJob(id)),
            Some(JobState::Running) => self.end(host, id, JobState::Cancelled),
            Some(_) => {}
        }
        Ok(Stage::Saving(host.ledger.small_head()))
    }

    fn delete(&mut self, host: &mut Host, id: JobId) -> Result<Stage, Refusal> {
        if Self::ended(host, id)?.state != JobState::Deleted {
            self.end(host, id, JobState::Deleted);
        }
        Ok(Stage::Saving(host.ledger.small_head()))
    }

    fn ended(host: &Host, id: JobId) -> Result<&Job, Refusal> {
        match host.ledger.job(id) {
            None => Err(Refusal::NoSuchJob(id)),
            Some(job) if job.state == JobState::Running => Err(Refusal::StillRunning(id)),
            Some(job) => Ok(job),
        }
    }

    /// A change is acknowledged when it is on our disk and one other, if there is another.
    fn saved(&self, host: &Host, mark: Mark) -> Option<Answer> {
        let elsewhere = self.replicas().map(|(.., replica)| replica.saved).max();
        if host.journal.has_saved(mark) && elsewhere.is_none_or(|saved| saved >= mark) {
            return Some(Ok(Response::Done));
        }
        self.check_disks(host).err().map(Err)
    }

    /// Refuses while our disk, or every other, cannot be written.
    fn check_disks(&self, host: &Host) -> Result<(), Refusal> {
        let refusal = |peer| {
            let fault = self.disk_fault(host, peer)?.clone();
            Some(Refusal::NotSaved { node: host.ledger.name(peer), fault })
        };
        let others: Option<Vec<_>> = self.replicas().map(|(peer, ..)| refusal(peer)).collect();
        refusal(host.me).or_else(|| others?.pop()).map_or(Ok(()), Err)
    }

    pub(super) fn disk_fault<'a>(&self, host: &'a Host, peer: PeerId) -> Option<&'a String> {
        match self.crew.get(&peer)?.link {
            LinkId::HERE => host.journal.fault(),
            link => host.links.pulse(link)?.disk_fault.as_ref(),
        }
    }

    /// The online node with this name or address.
    fn node_called(&self, host: &Host, name: String) -> Result<PeerId, Refusal> {
        let online = host.ledger.members().filter(|member| self.crew.contains_key(&member.id));
        let mut called = online.filter(|member| {
            let mut spellings =
                member.addresses.iter().flat_map(|at| [at.to_string(), at.ip().to_string()]);
            member.name == name || spellings.any(|address| address == name)
        });
        match (called.next(), called.next()) {
            (Some(member), None) => Ok(member.id),
            (None, _) => Err(Refusal::NoSuchNode(name.clone())),
            (Some(_), Some(_)) => Err(Refusal::AmbiguousNode(name.clone())),
        }
    }
}

fn check_size(spec: &Spec) -> Result<(), String> {
    check_names(&spec.command, &spec.prototype)?;
    if spec.title.len() > TITLE_BYTES {
        return Err(format!("a title may have {TITLE_BYTES} bytes"));
    }
    spec.input.check().map_err(|oversized| oversized.to_string())
}

fn check_names(name: &str, prototype: &Prototype) -> Result<(), String> {
    match name.len() <= NAME_BYTES && prototype.is_within_limits() {
        true => Ok(()),
        false => Err(format!("the name of a prototype or its file may have {NAME_BYTES} bytes")),
    }
}
