//! Shows the parts of a result, or what a job that has no result has computed so far.

use taskgrove_protocol::api::Response;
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
}
