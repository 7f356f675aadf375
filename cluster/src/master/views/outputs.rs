//! Shows the parts of a result, or what a job that has no result has computed so far and is computing.

use taskgrove_protocol::api::{AttemptState, Response, RowAttempt};
use taskgrove_protocol::{JobId, Path, TaskProgress, frame};

use crate::host::Host;
use crate::master::Master;

impl Master {
    /// A page of the outputs of the job's finished subtrees, after the one at `last`.
    pub(in crate::master) fn outputs(host: &Host, job: JobId, last: Option<Path>) -> Response {
        let root = Path::root();
        let outputs = host.ledger.results(job, &root).filter_map(|result| match &result.progress {
            TaskProgress::Done(output) => Some((result.path.clone(), output)),
            _ => None,
        });
        let parts = host.ledger.parts(job).map(|(path, part)| (path, &part.output));
        let rest = outputs.chain(parts).skip_while(|(path, _)| Some(path) <= last.as_ref());
        Response::Outputs(frame::batch(&mut rest.map(|(path, output)| (path, output.clone()))))
    }

    pub(in crate::master) fn attempts(&self, host: &Host, job: JobId) -> Response {
        let root = Path::root();
        let leases = self.leases.on(job, &root).filter(|lease| lease.cost.is_some());
        let running = leases
            .map(|it| (&it.path, it.peer, AttemptState::Running(self.address(host, it.peer))));
        let held = self.jobs.get(job).into_iter().flat_map(|job| job.failed_rows.held());
        let failed =
            held.map(|it| (&it.call.path, it.call.peer, AttemptState::Failed(it.output.clone())));
        let mut all = running.chain(failed).map(|(path, peer, state)| RowAttempt {
            path: path.clone(),
            peer: host.ledger.name(peer),
            state,
        });
        Response::Attempts(frame::batch(&mut all))
    }
}
