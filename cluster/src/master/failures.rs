//! Decides when a call that went wrong is tried again, and when it fails its job.

use taskgrove_protocol::limits::{EXHAUSTED_ATTEMPTS, FAILED_TASKS};
use taskgrove_protocol::{CallRecord, Failure, JobId, JobState, Outcome, Path, PeerId, Record};

use super::Master;
use super::tree::Overgrown;
use super::trust::{Ballot, TrustEvent};
use crate::node::Host;

impl Master {
    /// A task gave no result. Returns whether a node is to try it: always after a volunteer, and
    /// after a node that ran out of something which another may have.
    pub(super) fn try_elsewhere(
        &mut self,
        host: &mut Host,
        row: &CallRecord,
        mishap: &Outcome,
    ) -> bool {
        let is_volunteer = self.is_volunteer(row.peer);
        if !is_volunteer && !matches!(mishap, Outcome::Exhausted(_)) {
            return false;
        }
        self.ratings.note(&host.ledger, row.peer, TrustEvent::Failed(row.took));
        let excused = self.excuse(host, row.job, &row.path, row.peer).excused.clone();
        let nodes = excused.iter().filter(|&&peer| host.ledger.member(peer).is_some()).count();
        let mut checkers = self.jobs[&row.job].roster.checkers.iter();
        is_volunteer || (nodes < EXHAUSTED_ATTEMPTS && checkers.any(|node| !excused.contains(node)))
    }

    /// Expects no result of `peer`, and leaves the task to the nodes.
    pub(super) fn excuse(
        &mut self,
        host: &mut Host,
        job: JobId,
        path: &Path,
        peer: PeerId,
    ) -> &Ballot {
        let ballot = self.ballot(host, job, path);
        ballot.is_for_nodes = true;
        ballot.excused.push(peer);
        ballot
    }

    /// A call has failed for good. Its `row` keeps the message when the job names another first.
    pub(super) fn on_failure(&mut self, host: &mut Host, mut row: CallRecord, message: String) {
        if self.doubt(host, row.job, &row.path) {
            return;
        }
        let Some(run) = self.jobs.get_mut(&row.job) else { return };
        let (job, path) = (row.job, row.path.clone());
        let input = run.tree.input(&path).cloned();
        let failure = run.failure.get_or_insert_with(|| Failure {
            message: message.clone(),
            path: path.clone(),
            call: row.call,
            input,
            peer: row.peer,
            log: row.log.clone(),
            count: 0,
        });
        failure.count += 1;
        if !run.spec.keep_going || failure.count >= FAILED_TASKS {
            return self.fail(host, job);
        }
        run.tree.abandon(&path);
        run.polls.close_below(&path);
        self.revoke_below(job, &path);
        row.log += &format!("failed: {message}\n");
        host.record(Record::Call(row));
    }

    pub(super) fn on_overgrown(&mut self, host: &mut Host, job: JobId, overgrown: Overgrown) {
        let Overgrown(path, call, message) = overgrown;
        if self.doubt(host, job, &path) {
            return;
        }
        if let Some(run) = self.jobs.get_mut(&job) {
            let (peer, log) = (host.me, String::new());
            run.failure = Some(Failure { message, path, call, input: None, peer, log, count: 1 });
        }
        self.fail(host, job);
    }

    /// Ends a job, if anything in it has failed.
    pub(super) fn fail(&mut self, host: &mut Host, job: JobId) {
        if let Some(failure) = self.jobs.get_mut(&job).and_then(|run| run.failure.take()) {
            self.end(host, job, JobState::Failed(Box::new(failure)));
        }
    }
}
