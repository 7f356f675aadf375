//! Reads what a job has computed so far, which the master gives a page at a time.

use std::collections::BTreeMap;

use taskgrove_protocol::api::{Request, Response};
use taskgrove_protocol::{JobId, Path, Payload};

use super::{Client, ClientError};

impl Client {
    /// The output of each finished subtree of a job that has no result.
    pub async fn outputs(&mut self, job: JobId) -> Result<BTreeMap<Path, Payload>, ClientError> {
        let mut outputs = BTreeMap::new();
        loop {
            match self.ask(Request::Outputs(job, outputs.keys().next_back().cloned())).await? {
                Response::Outputs(page) if page.is_empty() => return Ok(outputs),
                Response::Outputs(page) => outputs.extend(page),
                _ => return Err(ClientError::Confused),
            }
        }
    }
}
