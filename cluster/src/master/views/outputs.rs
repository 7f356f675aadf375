//! Shows what a job that has no result has computed so far.

use taskgrove_protocol::api::Response;
use taskgrove_protocol::{JobId, Path, Progress, frame};

use crate::master::Master;
use crate::node::Host;

impl Master {
    /// A page of the outputs of the job's finished subtrees, after the one at `last`.
    pub(in crate::master) fn outputs(host: &Host, job: JobId, last: Option<Path>) -> Response {
        let root = Path::root();
        let steps = host.ledger.steps(job, &root);
        let steps = steps.skip_while(|step| Some(&step.path) <= last.as_ref());
        Response::Outputs(frame::batch(&mut steps.filter_map(|step| match &step.progress {
            Progress::Done(output) => Some((step.path.clone(), output.clone())),
            Progress::Saved { .. } | Progress::Again { .. } => None,
        })))
    }
}
