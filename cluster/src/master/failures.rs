//! Decides when a call that went wrong is tried again, and when it fails its job.

use taskgrove_protocol::limits::{DOUBTS, EXHAUSTED_ATTEMPTS, FAILED_TASKS};
use taskgrove_protocol::{
    CallRecord, Failure, Invalidations, JobId, JobState, Outcome, Path, Record, TaskResult,
};

use super::Master;
use super::parts::jobs::Overgrown;
use crate::host::Host;

impl Master {
    /// A task gave no result. Returns whether a node is to try it: always after a volunteer, and
    /// after a node that ran out of something which another may have.
    pub(super) fn try_elsewhere(
        &mut self,
        host: &mut Host,
        call: &CallRecord,
        mishap: &Outcome,
    ) -> bool {
        let is_volunteer = self.workers.is_volunteer(call.peer);
        if !is_volunteer && !matches!(mishap, Outcome::Exhausted(_)) {
            return false;
        }
        self.await_decision(call.job, &call.path);
        let job = &self.jobs[call.job];
        let excused = self.verifier.on_mishap(host, job, call);
        let nodes = excused.iter().filter(|&&peer| host.ledger.member(peer).is_some()).count();
        let mut checkers = self.rosters[job.roster].checkers().iter();
        is_volunteer || (nodes < EXHAUSTED_ATTEMPTS && checkers.any(|node| !excused.contains(node)))
    }

    /// A call has failed for good. Its record keeps the message when the job names another first.
    pub(super) fn on_failure(&mut self, host: &mut Host, mut call: CallRecord, message: String) {
        if self.doubt(host, call.job, &call.path) {
            return;
        }
        let job = &mut self.jobs[call.job];
        let failure = job.failure.get_or_insert_with(|| Failure {
            message: message.clone(),
            path: call.path.clone(),
            call: call.call,
            input: job.tree.input(&call.path).cloned(),
            peer: call.peer,
            log: call.log.clone(),
            count: 0,
        });
        failure.count += 1;
        if !job.spec.keep_going || failure.count >= FAILED_TASKS {
            return self.fail(host, call.job);
        }
        job.tree.abandon(&call.path);
        self.verifier.abandon(call.job, &call.path);
        self.revoke_below(call.job, &call.path);
        call.log += &format!("failed: {message}\n");
        host.record(Record::Call(call));
    }

    pub(super) fn on_overgrown(
        &mut self,
        host: &mut Host,
        id: JobId,
        Overgrown(path, call, message): Overgrown,
    ) {
        if !self.doubt(host, id, &path) {
            let (peer, log) = (host.me, String::new());
            self.jobs[id].failure =
                Some(Failure { message, path, call, input: None, peer, log, count: 1 });
            self.fail(host, id);
        }
    }

    /// A call at `path` has failed. If what it was given rests on volunteers, the fault may be
    /// theirs: nodes then compute all of that again, and this returns true.
    pub(super) fn doubt(&mut self, host: &mut Host, id: JobId, path: &Path) -> bool {
        let path = self.jobs[id].tree.with_sources(path);
        let is_attested = |result: &&TaskResult| !result.provenance.attestations.is_empty();
        let above = path.ancestors().filter_map(|(above, _)| host.ledger.result(id, &above));
        let highest = above.filter(is_attested).map(|result| &result.path).min();
        let below = host.ledger.results(id, &path).find(is_attested).map(|_| &path);
        let Some(top) = highest.or(below).cloned() else { return false };
        self.invalidate(host, id, |Invalidations { doubted, .. }| {
            doubted.push(if doubted.len() < DOUBTS { top } else { Path::root() });
        });
        true
    }

    /// Ends a job, if anything in it has failed.
    pub(super) fn fail(&mut self, host: &mut Host, id: JobId) {
        if let Some(failure) = self.jobs[id].failure.take() {
            self.end(host, id, JobState::Failed(Box::new(failure)));
        }
    }
}
