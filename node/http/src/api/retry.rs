//! The route that computes what an ended job lacks.

use bytes::Bytes;
use serde::Deserialize;
use taskgrove_client::ClientError;
use taskgrove_jobs::JobOptions;
use taskgrove_protocol::api::Refusal;
use utoipa::ToSchema;

use super::jobs::Id;
use super::options::Scheduling;
use super::start::Started;
use super::{Problem, Result, User, parse, submit};

/// What is not given stays as it was.
#[derive(Default, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct Changes {
    /// Seconds that each call may take.
    #[schema(minimum = 0.001)]
    timeout: Option<f64>,
    /// MiB that each call may use.
    #[schema(minimum = 1, maximum = 4096)]
    memory: Option<u64>,
    #[serde(default)]
    scheduling: Scheduling,
}

/// Start a job that keeps an ended one's results, and computes the rest and the failed rows
#[utoipa::path(
    post, path = "/jobs/{id}/retry", params(Id), request_body = Option<Changes>,
    responses((status = CREATED, description = "The new job", body = Started)),
)]
pub(super) async fn retry(mut user: User, Id(id): Id, body: Bytes) -> Result<Started> {
    let changes: Changes = if body.is_empty() { Changes::default() } else { parse(&body)? };
    let old = user.client.show(id).await?;
    if old.is_running() {
        return Err(ClientError::from(Refusal::StillRunning(id)).into());
    }
    let options = JobOptions {
        time: changes.timeout.map(submit::time).transpose()?,
        memory_bytes: changes.memory.map(submit::memory_bytes).transpose()?,
        ..changes.scheduling.options(None, None)?
    };
    let submission = taskgrove_jobs::retry(&old, options, &mut user.client).await;
    Started::submit(&submission.map_err(Problem::bad)?, &mut user.client).await
}
