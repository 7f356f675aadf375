//! The route that starts a job of any prototype.

use std::collections::BTreeMap;
use std::time::Duration;

use axum::extract::State;
use bytes::Bytes;
use serde::Deserialize;
use serde_json::value::RawValue;
use taskgrove_client::{Client, ask};
use taskgrove_jobs::{JobInput, JobOptions, JobRequest, MOST_MEMORY_MIB, Run, Work, data, input};
use taskgrove_protocol::api::Request;
use taskgrove_protocol::limits::{NAMED_BLOBS, WASM_BYTES};
use taskgrove_protocol::{BlobId, Rights, abi};
use taskgrove_sdk::File;
use tokio::task::spawn_blocking;
use utoipa::ToSchema;

use super::options::{Scheduling, Votes};
use super::start::{Idempotency, Started, start};
use super::{Api, Problem, Result, User, blobs, parse, prototypes};

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct NewJob {
    /// NAME, or NAME@ and the start of a hash. With `code`, it only names the job.
    #[schema(examples("pi"))]
    prototype: String,
    /// The name of one of your blobs, which is a script or a module to run without registering it.
    /// This takes the role `register`.
    code: Option<String>,
    /// Tasks may read those of your blobs whose names stand in it.
    #[schema(value_type = Value, examples(json!({"samples": 1000000})))]
    input: Box<RawValue>,
    /// The files that `--data` would add to the input: for each relative path, one of your blobs.
    #[serde(default)]
    data: BTreeMap<String, String>,
    /// The encoding of those files that have no byte order mark. The default is UTF-8.
    encoding: Option<String>,
    replicas: Option<Votes>,
    /// Seconds that each call may take. The default is 600.
    #[schema(minimum = 0.001)]
    timeout: Option<f64>,
    /// MiB that each call may use. The default is 512.
    #[schema(minimum = 1, maximum = 4096)]
    memory: Option<u64>,
    /// With another seed, the job draws other random numbers.
    #[serde(default)]
    seed: u64,
    /// Whether browsers may run JavaScript on their own engines.
    #[serde(default)]
    native_engine: bool,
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
pub(super) async fn submit(
    mut user: User,
    State(api): State<Api>,
    key: Idempotency,
    body: Bytes,
) -> Result<Started> {
    let job: NewJob = parse(&body)?;
    // The name is looked up here and now, so that it is never taken for a file of this machine.
    let prototype = Some(match &job.code {
        None => prototypes::find(&job.prototype, &mut user.client).await?.prototype,
        Some(code) => {
            user.needs(Rights::Register)?;
            let file = blobs::read(("code", code), WASM_BYTES, &mut user.client, &api.node).await?;
            prototypes::load(&job.prototype, file, user.client.blobs(), &api).await?
        }
    });
    let json = input::compact(job.input.get(), "the input")?;
    let blobs = blobs_named(&json, &mut user.client).await?;
    let options = JobOptions {
        time: job.timeout.map(time).transpose()?,
        memory_bytes: job.memory.map(memory_bytes).transpose()?,
        nodes_only: job.nodes_only,
        is_open: job.open,
        seed: Some(job.seed),
        has_native_engine: job.native_engine,
        ..job.scheduling.options(job.replicas, job.check)?
    };
    let uploaded = files(job.data, &mut user.client, &api).await?;
    let encoding = job.encoding.as_deref().map(data::encoding).transpose().map_err(Problem::bad)?;
    let input = JobInput { json, blobs, uploaded, encoding, ..JobInput::default() };
    let work = Work::Run(Run { name: job.prototype, prototype, input, rows: None });
    start(user, key, JobRequest::new(work, options)).await
}

/// The user's blobs, cut up as files of these names would be.
async fn files(
    data: BTreeMap<String, String>,
    client: &mut Client,
    api: &Api,
) -> Result<Vec<File>> {
    let mut named = BTreeMap::new();
    for (name, blob) in data {
        let blob = blobs::bring(&name, &blob, client).await?;
        named.insert(name, blob);
    }
    if named.is_empty() {
        return Ok(Vec::new());
    }
    let (store, chunks) = (api.node.blobs.clone(), client.blobs().clone());
    spawn_blocking(move || data::cut_uploaded(named, &store, &chunks)).await?.map_err(Problem::bad)
}

/// Those of the user's blobs whose names stand in `json`. Any other such digits are just text.
async fn blobs_named(json: &str, client: &mut Client) -> Result<Vec<BlobId>> {
    let (names, mut blobs) = (Vec::from_iter(abi::names(json.as_bytes())), Vec::new());
    for names in names.chunks(NAMED_BLOBS) {
        blobs.extend(ask!(client, Request::Readable(names.into()) => Blobs)?);
    }
    Ok(blobs)
}

pub(super) fn time(seconds: f64) -> Result<Duration> {
    let time = Duration::try_from_secs_f64(seconds).ok().filter(|time| time.as_millis() > 0);
    time.ok_or_else(|| Problem::bad("timeout must be a positive number of seconds, 0.001 at least"))
}

pub(super) fn memory_bytes(mib: u64) -> Result<u64> {
    let refusal = || Problem::bad(format_args!("memory must be from 1 to {MOST_MEMORY_MIB} MiB"));
    (1..=MOST_MEMORY_MIB).contains(&mib).then_some(mib << 20).ok_or_else(refusal)
}
