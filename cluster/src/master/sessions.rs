//! Sessions: tells their clients what happens, frees their calls, and ends those that are abandoned.

use std::collections::BTreeSet;
use std::ops::Range;

use taskgrove_protocol::api::{CallNumber, Event};
use taskgrove_protocol::limits::REASON_BYTES;
use taskgrove_protocol::{
    AttemptId, CallRecord, JobId, JobState, Path, Payload, PeerId, Printed, Provenance, Record,
    TaskProgress, TaskResult,
};
use tracing::info;

use super::Master;
use super::parts::adoptions::Adoption;
use super::parts::jobs::{ActiveJob, Session, Tree, call_number};
use super::parts::requests::Awaited;
use crate::host::Host;

/// The most nodes that a call's failure names.
const SHOWN_NODES: usize = 20;

impl Master {
    pub(super) fn session(&mut self, id: JobId) -> Option<&mut Session> {
        self.jobs.get_mut(id)?.session.as_mut()
    }

    /// Does nothing unless the job is a session.
    pub(super) fn tell_client(&mut self, id: JobId, event: impl FnOnce() -> Event) {
        if let Some(session) = self.session(id) {
            session.push(event());
            self.requests.wake(Awaited::Job(id));
        }
    }

    pub(super) fn on_printed(&mut self, peer: PeerId, attempt: AttemptId, printed: Printed) {
        if let Some(lease) = self.leases.held(attempt, peer) {
            let call = call_number(&lease.path);
            self.tell_client(lease.job, || Event::Printed(call, printed));
        }
    }

    /// A call has failed by its own fault. Unlike a row's, its failure casts no doubt on its node.
    pub(super) fn on_call_failed(
        &mut self,
        host: &mut Host,
        (attempt, call): (AttemptId, CallRecord),
        output: Payload,
    ) {
        let job = &self.jobs[call.job];
        if job.attempts(&host.ledger, &call.path).retries < job.spec.retries {
            self.blobs.on_freed(output.blobs);
            self.run_again(host, call.job, &call.path, Some(attempt));
        } else {
            self.on_computed(host, call, output, true);
        }
    }

    /// A node cannot run a call. The call fails once that is so of every node, with this `output`
    /// if the last node gave one.
    pub(super) fn on_unfit(
        &mut self,
        host: &mut Host,
        call: CallRecord,
        output: Option<Payload>,
        mut reason: String,
    ) {
        reason.truncate(reason.floor_char_boundary(4 * REASON_BYTES));
        let (id, number) = (call.job, call_number(&call.path));
        let is_news =
            self.session(id).is_some_and(|it| it.on_unfit(number, call.peer, reason.clone()));
        if self.is_for_fitter(&self.jobs[id], &call.path, call.peer) {
            if is_news {
                self.tell_client(id, || Event::Unfit { node: host.ledger.name(call.peer), reason });
            }
            self.blobs.on_freed(output.unwrap_or_default().blobs);
            return self.run_again(host, id, &call.path, None);
        }
        let unfit = self.session(id).map(|it| it.forget_unfit(number)).unwrap_or_default();
        let Some(output) = output else {
            let line = |(node, reason)| format!("\n{}: {reason}", host.ledger.name(node));
            let mut lines: Vec<_> = unfit.into_iter().map(line).take(SHOWN_NODES).collect();
            lines.sort();
            return self.give_up(
                host,
                id,
                call.path,
                format!("no node can run it{}", lines.concat()),
            );
        };
        self.on_computed(host, call, output, true);
    }

    /// Whether `node` has failed to run the function of a call, and some other node has not.
    pub(super) fn is_for_fitter(&self, job: &ActiveJob, path: &Path, node: PeerId) -> bool {
        job.session.as_ref().and_then(|it| it.unfit(call_number(path))).is_some_and(|unfit| {
            unfit.contains_key(&node) && self.sound_nodes(job).any(|it| !unfit.contains_key(&it))
        })
    }

    /// Fails the calls whose arguments no online node has. Only their client could make those again.
    pub(super) fn give_up_starved_calls(&mut self, host: &mut Host, id: JobId) {
        let Some((blob, _)) = self.jobs[id].missing.take() else { return };
        self.blobs.unblock(id, blob);
        let job = &self.jobs[id];
        let is_starved =
            |path: &&Path| job.blobs_for(path).iter().any(|&it| self.blobs.copies(it) == 0);
        for path in job.tree.ready().shared.iter().filter(is_starved).cloned().collect::<Vec<_>>() {
            let reason = "the nodes that held one of its arguments are offline";
            self.give_up(host, id, path, reason.to_owned());
        }
    }

    /// Forgets calls, and stops those that are running.
    pub(super) fn free_calls(&mut self, host: &Host, id: JobId, calls: Range<CallNumber>) {
        for call in self.session(id).map(|it| it.free(calls)).unwrap_or_default() {
            let path = Path::below_root(call);
            self.charge_unfinished(host, id, &path);
            self.jobs[id].tree.abandon(&path);
            self.jobs[id].failed_rows.forget(&path);
            self.revoke_below(id, &path);
        }
    }

    pub(super) fn free_all_calls(&mut self, host: &mut Host, id: JobId) {
        if let Some(session) = self.session(id) {
            session.free(0..CallNumber::MAX);
            self.record_freed(host, id);
        }
    }

    /// Takes in the ledger's record of a session's freed calls, which another master may have made.
    pub(super) fn on_freed(&mut self, host: &Host, id: JobId) {
        if let Some(TaskResult { progress: TaskProgress::Freed(ranges), .. }) =
            host.ledger.result(id, &Path::root())
        {
            ranges.iter().for_each(|calls| self.free_calls(host, id, calls.clone()));
        }
    }

    /// Collapses the results of the freed calls into the root's record, and lets their blobs go.
    pub(super) fn record_freed(&mut self, host: &mut Host, id: JobId) {
        let Some(ranges) = self.session(id).and_then(Session::poll_freed) else { return };
        let calls = ranges.iter().flat_map(|calls| host.ledger.call_results(id, calls.clone()));
        let results: Vec<_> = calls.chain(host.ledger.result(id, &Path::root())).collect();
        self.blobs.on_freed(results.iter().flat_map(|result| result.blobs()));
        let tally = results.iter().flat_map(|result| result.tally.iter()).collect();
        let counts =
            results.iter().fold(Provenance::default(), |sum, it| sum.count(&it.provenance));
        let root =
            self.jobs[id].result(host, Path::root(), TaskProgress::Freed(ranges), (tally, counts));
        host.record(Record::Result(root));
    }

    /// Does what is done once a heartbeat.
    pub(super) fn review_sessions(&mut self, host: &mut Host) {
        let safe = self.replicas.safe(host);
        let garbage = BTreeSet::from_iter(self.blobs.poll_freed(host.ledger.head(), safe));
        if !garbage.is_empty() {
            self.discard_blobs(host, garbage);
        }
        let sessions = self.jobs.iter().filter(|job| job.session.is_some());
        for id in sessions.map(|job| job.id).collect::<Vec<_>>() {
            self.record_freed(host, id);
            if self.session(id).is_some_and(Session::on_heartbeat) {
                self.on_client_silent(host, id);
            }
        }
    }

    /// A cancellation would hold across the cluster once a partition heals. So a master that may be
    /// cut off from the client only stops the calls on its own side.
    fn on_client_silent(&mut self, host: &mut Host, id: JobId) {
        let (online, job) = (self.workers.nodes().len(), &mut self.jobs[id]);
        let Some(session) = job.session.as_mut().filter(|it| it.may_be_cut_off(online)) else {
            info!("the client of job {id} has gone");
            return self.end(host, id, JobState::Cancelled);
        };
        session.restart(host.rng.u64(1..));
        job.tree = Tree::new(id, &job.spec, &host.ledger);
        self.revoke_below(id, &Path::root());
        for Adoption { peer, held, .. } in
            self.adoptions.take(|it| it.held.job == id && it.report.is_none())
        {
            self.workers.revoke(peer, held.attempt);
        }
    }
}
