//! Finds a job's running rows, and reads what they have printed so far.

use std::net::SocketAddr;

use taskgrove_protocol::api::{Request, RowAttempt};
use taskgrove_protocol::{JobId, OutputRequest, PrintedOutput};

use super::{Client, Result, Route, ask};

impl Client {
    pub async fn attempts(&mut self, job: JobId) -> Result<Vec<RowAttempt>> {
        ask!(self, Request::Attempts(job) => Attempts)
    }

    /// Asks the node at `address`. There is no answer if that cannot be reached, or does not run the row.
    pub async fn printed(
        &mut self,
        address: Option<SocketAddr>,
        request: &OutputRequest,
    ) -> Option<PrintedOutput> {
        match &mut self.route {
            Route::Own(node, _) => node.printed_at(address, request).await,
            Route::Remote(remote) => remote.printed(address?, request).await,
            Route::Relay(_) => None,
        }
    }
}
