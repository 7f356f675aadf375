//! Carries out what the client of a session asks for.

use taskgrove_protocol::api::{
    Answer, CallNumber, Event, NewCall, Refusal, Response, SessionChanges, SessionRequest,
    Withdrawal,
};
use taskgrove_protocol::limits::{FREED_RANGES, OPEN_SESSION_CALLS};
use taskgrove_protocol::{BlobId, JobId, Path, Payload, Record, Resources, TaskProgress};

use super::waiting::Next;
use crate::host::Host;
use crate::master::Master;
use crate::master::parts::jobs::{Session, TaskState, call_number};
use crate::master::parts::requests::{Awaited, Pending, Stage};
use crate::time::PROGRESS;

impl Master {
    pub(super) fn on_session_request(
        &mut self,
        host: &mut Host,
        id: JobId,
        request: SessionRequest,
    ) -> Result<Next, Refusal> {
        self.start_jobs(host);
        let nodes = self.workers.nodes().len();
        let session = self.open_session(id)?;
        session.on_request(nodes);
        match request {
            SessionRequest::Change(epoch, _) | SessionRequest::Withdraw(epoch, _)
                if epoch != session.epoch() =>
            {
                return Err(Refusal::Busy);
            }
            SessionRequest::Change(_, changes) => self.change_session(host, id, changes)?,
            SessionRequest::Keep(number, blobs) => self.keep_blobs(host, id, number, blobs)?,
            SessionRequest::Listen(cursor) => {
                return Ok(match session.on_heard(cursor) {
                    true => Next::Stage(Stage::Listening(id)),
                    false => Next::Answer(Response::Events(session.events())),
                });
            }
            SessionRequest::Withdraw(_, calls) => {
                let withdrawals = calls.into_iter().map(|call| self.withdraw(host, id, call));
                return Ok(Next::Answer(Response::Withdrawals(withdrawals.collect())));
            }
            SessionRequest::Close => self.close_session(host, id),
        }
        Ok(Next::Answer(Response::Done))
    }

    pub(super) fn slots(&self, host: &Host, each: Resources) -> Answer {
        let nodes = self.workers.nodes().filter(|node| host.ledger.allows_programs(node.id));
        let counts =
            nodes.map(|node| if node.threads == 0 { 0 } else { each.count_in(node.capacity()) });
        counts.reduce(u64::saturating_add).map(Response::Slots).ok_or(Refusal::NoProgramNode)
    }

    fn open_session(&mut self, id: JobId) -> Result<&mut Session, Refusal> {
        self.session(id).ok_or(Refusal::SessionEnded(id))
    }

    fn change_session(
        &mut self,
        host: &mut Host,
        id: JobId,
        SessionChanges { calls, kept, freed }: SessionChanges,
    ) -> Result<(), Refusal> {
        for calls in freed {
            if self.open_session(id)?.is_fragmented() {
                return Err(Refusal::Oversized(format!(
                    "over {FREED_RANGES} large values are in use"
                )));
            }
            self.free_calls(host, id, calls);
        }
        if self.open_session(id)?.is_worth_recording() {
            self.record_freed(host, id);
        }
        kept.into_iter()
            .try_for_each(|(number, blobs)| self.keep_blobs(host, id, number, blobs))?;
        calls.into_iter().try_for_each(|call| self.open_call(host, id, call))
    }

    fn open_call(&mut self, host: &Host, id: JobId, call: NewCall) -> Result<(), Refusal> {
        let (NewCall { number, function, input }, job) = (call, &mut self.jobs[id]);
        let (path, Some(session)) = (Path::below_root(number), &mut job.session) else {
            return Ok(());
        };
        input.check().map_err(|oversized| Refusal::Oversized(oversized.to_string()))?;
        if session.is_freed(number) || job.tree.is_leaf(&path) {
            return Ok(());
        } else if session.load() >= OPEN_SESSION_CALLS || job.tree.is_full() {
            return Err(Refusal::Busy);
        }
        match host.ledger.result(id, &path).map(|result| &result.progress) {
            Some(TaskProgress::Done(output)) => {
                self.tell_client(id, || Event::Ended(number, output.clone()))
            }
            _ => {
                session.on_opened(number, function);
                job.tree.open_call(path, job.spec.prototype.clone(), input, &host.ledger);
            }
        }
        Ok(())
    }

    fn keep_blobs(
        &mut self,
        host: &mut Host,
        id: JobId,
        number: CallNumber,
        blobs: Vec<BlobId>,
    ) -> Result<(), Refusal> {
        let output = Payload { blobs, ..Payload::default() };
        output.check().map_err(|oversized| Refusal::Oversized(oversized.to_string()))?;
        let (path, progress) = (Path::below_root(number), TaskProgress::Done(output));
        self.record(
            host,
            Record::Result(self.jobs[id].result(host, path, progress, Default::default())),
        );
        Ok(())
    }

    fn withdraw(&mut self, host: &Host, id: JobId, call: CallNumber) -> Withdrawal {
        let (job, path) = (&self.jobs[id], Path::below_root(call));
        let is_done = host.ledger.result(id, &path).is_some_and(|it| !it.progress.is_interim());
        let lease = self.leases.on(id, &path).next();
        let is_running = |peer| {
            let mut running = self.leases.running(peer, self.workers[peer].threads.max(1));
            running.any(|attempt| {
                (self.leases[attempt].job, &self.leases[attempt].path) == (id, &path)
            })
        };
        let withdrawal = match (lease, job.tree.state(&path)) {
            _ if job.session.as_ref().is_some_and(|it| it.is_freed(call)) => Withdrawal::Withdrawn,
            (Some(lease), _) if is_running(lease.peer) => Withdrawal::Begun,
            (Some(_), _) => Withdrawal::Undecided,
            (None, Some(TaskState::Orphaned | TaskState::Done)) => Withdrawal::Begun,
            _ if is_done || job.attempts(&host.ledger, &path).running_on.is_some() => {
                Withdrawal::Begun
            }
            _ if job.awaits_nodes => Withdrawal::Undecided,
            _ if job.session.as_ref().is_some_and(Session::is_fragmented) => Withdrawal::Begun,
            _ => Withdrawal::Withdrawn,
        };
        if withdrawal == Withdrawal::Withdrawn {
            self.free_calls(host, id, call..call.saturating_add(1));
        }
        withdrawal
    }

    fn close_session(&mut self, host: &mut Host, id: JobId) {
        self.free_all_calls(host, id);
        let freed = host.ledger.result(id, &Path::root());
        let sources = freed.map(|it| (it.tally.clone(), it.provenance.clone())).unwrap_or_default();
        let progress = TaskProgress::Done(Payload::default());
        self.record(
            host,
            Record::Result(self.jobs[id].result(host, Path::root(), progress, sources)),
        );
    }

    /// Answers a `Listen` as soon as there is an event, or else when it has waited for a moment.
    pub(super) fn listen(
        &mut self,
        host: &Host,
        id: JobId,
        pending: &Pending,
    ) -> Result<Next, Refusal> {
        if !self.open_session(id)?.has_events() && host.now < pending.deadline() {
            return Ok(Next::Wait(Awaited::Job(id)));
        }
        if self.open_session(id)?.report.tick(host.now, PROGRESS / 2)
            && let Some(activity) = self.activity(host, id)
        {
            self.open_session(id)?.push(activity);
        }
        Ok(Next::Answer(Response::Events(self.open_session(id)?.events())))
    }

    /// Which of a session's calls are running, or else why none is.
    fn activity(&self, host: &Host, id: JobId) -> Option<Event> {
        let running =
            self.workers.nodes().flat_map(|it| self.leases.running(it.id, it.threads.max(1)));
        let leases = running.map(|attempt| &self.leases[attempt]).filter(|lease| lease.job == id);
        match Vec::from_iter(leases.map(|lease| call_number(&lease.path))) {
            calls if calls.is_empty() => self.waiting(host, &self.jobs[id]).map(Event::Waiting),
            calls => Some(Event::Running(calls)),
        }
    }
}
