//! The route that starts a job of any prototype.

use std::time::Duration;

use bytes::Bytes;
use serde::Deserialize;
use serde_json::value::RawValue;
use taskgrove_client::{Client, ClientError};
use taskgrove_jobs::input::{self, MOST_MEMORY_MIB};
use taskgrove_machine::Blobs;
use taskgrove_protocol::api::{Request, Response};
use taskgrove_protocol::limits::NAMED_BLOBS;
use taskgrove_protocol::{BlobId, Limits, Spec, abi};
use utoipa::ToSchema;

use super::scheduling::{Scheduling, Votes, check_percent};
use super::start::{Idempotency, Started, start};
use super::user::User;
use super::{Problem, parse, prototypes};

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct NewJob {
    /// NAME, or NAME@ and the start of a hash.
    #[schema(examples("pi"))]
    prototype: String,
    /// Tasks may read those of your blobs whose names stand in it.
    #[schema(value_type = Value, examples(json!({"samples": 1000000})))]
    input: Box<RawValue>,
    replicas: Option<Votes>,
    /// Seconds that each call may take. The default is 600.
    #[schema(minimum = 0.001)]
    timeout: Option<f64>,
    /// MiB that each call may use. The default is 512.
    #[schema(minimum = 1, maximum = 4096)]
    memory: Option<u64>,
    /// With another, it draws other random numbers.
    #[serde(default)]
    seed: u64,
    /// Whether to keep the job from volunteers.
    #[serde(default)]
    nodes_only: bool,
    /// Whether strangers may see and compute it. With `check` or `replicas`, they are believed.
    #[serde(default)]
    open: bool,
    /// The least percentage of volunteers' results that nodes compute again.
    #[schema(minimum = 1, maximum = 100)]
    check: Option<u8>,
    #[serde(default)]
    scheduling: Scheduling,
}

/// Submit a job
#[utoipa::path(
    post, path = "/jobs", request_body = NewJob, params(Idempotency),
    responses((status = CREATED, description = "It is on two disks, if there are two", body = Started)),
)]
pub(super) async fn submit(user: User, key: Idempotency, body: Bytes) -> Result<Started, Problem> {
    let (job, blobs): (NewJob, _) = (parse(&body)?, Blobs::in_memory());
    let mut user = User { client: user.client.bringing(blobs.clone()), ..user };
    let prototype = prototypes::find(&job.prototype, &mut user.client).await?.prototype;
    input::check_input(job.input.get(), &prototype).map_err(Problem::bad)?;
    let mut input = input::payload(job.input.get(), "the input", &blobs)?;
    input.blobs.extend(blobs_named(job.input.get(), &mut user.client).await?);
    let spec = Spec {
        limits: job.limits()?,
        replicas: Votes::replicas(job.replicas)?,
        nodes_only: job.nodes_only,
        is_open: job.open,
        seed: Some(job.seed),
        check_percent: check_percent(job.check)?,
        scheduling: job.scheduling.scheduling()?,
        ..input::job(&job.prototype, prototype, input)
    };
    start(user, key, spec).await
}

/// Those of the user's blobs whose names stand in `json`. Any other such digits are just text.
async fn blobs_named(json: &str, client: &mut Client) -> Result<Vec<BlobId>, Problem> {
    let (names, mut blobs) = (Vec::from_iter(abi::names(json.as_bytes())), Vec::new());
    for names in names.chunks(NAMED_BLOBS) {
        let Response::Blobs(own) = client.ask(Request::Readable(names.into())).await? else {
            return Err(ClientError::Confused.into());
        };
        blobs.extend(own);
    }
    Ok(blobs)
}

impl NewJob {
    fn limits(&self) -> Result<Limits, Problem> {
        let usual = input::usual_limits();
        let time = self.timeout.map_or(Ok(usual.time), Duration::try_from_secs_f64).ok();
        let time = time.filter(|time| time.as_millis() > 0);
        let time = time.ok_or_else(|| {
            Problem::bad("timeout must be a positive number of seconds, 0.001 at least")
        })?;
        match self.memory.unwrap_or(usual.memory_bytes >> 20) {
            mib @ 1..=MOST_MEMORY_MIB => Ok(Limits { time, memory_bytes: mib << 20, ..usual }),
            _ => Err(Problem::bad(format_args!("memory must be from 1 to {MOST_MEMORY_MIB} MiB"))),
        }
    }
}
