//! Shows what a job that has no result has computed so far.

use taskgrove_protocol::api::Response;
use taskgrove_protocol::{JobId, Path, TaskProgress, frame};

use crate::host::Host;
use crate::master::Master;

impl Master {
    /// A page of the outputs of the job's finished subtrees, after the one at `last`.
    pub(in crate::master) fn outputs(host: &Host, job: JobId, last: Option<Path>) -> Response {
        let root = Path::root();
        let results = host.ledger.results(job, &root);
        let results = results.skip_while(|result| Some(&result.path) <= last.as_ref());
        Response::Outputs(frame::batch(&mut results.filter_map(|result| match &result.progress {
            TaskProgress::Done(output) => Some((result.path.clone(), output.clone())),
            TaskProgress::Saved { .. } | TaskProgress::Again { .. } => None,
        })))
    }
}
