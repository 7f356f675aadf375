//! The routes that start jobs.

use std::time::Duration;

use axum::Json;
use axum::http::{HeaderMap, StatusCode, header};
use axum::response::{IntoResponse, Response};
use bytes::Bytes;
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use taskgrove_integral::Axis;
use taskgrove_protocol::api::{self, Request};
use taskgrove_protocol::limits::{INLINE_BYTES, NAMED_BLOBS, REPLICAS};
use taskgrove_protocol::{BlobId, JobId, Limits, Replicas, Spec, abi};
use utoipa::{IntoParams, ToSchema};

use super::terms::Scheduling;
use super::user::User;
use super::{Problem, ROOT, parse, prototypes};
use crate::client::{Client, ClientError, Order};
use crate::input::{self, MOST_MEMORY_MIB};
use crate::integration::{self, Method, MethodArgs, Typed};
use crate::store::Blobs;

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
    /// Whether to keep the job from volunteers.
    #[serde(default)]
    nodes_only: bool,
    #[serde(default)]
    scheduling: Scheduling,
}

/// How many different peers vote on each task. `auto` checks only what volunteers give.
#[derive(Deserialize, ToSchema)]
#[serde(untagged, expecting = "replicas must be \"auto\" or a whole number from 1 to 31")]
enum Votes {
    Count(u8),
    Auto(Auto),
}

#[derive(Deserialize, ToSchema)]
#[serde(rename_all = "lowercase")]
enum Auto {
    Auto,
}

/// The options are those of `taskgrove integrate`.
#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
#[schema(examples(json!({"formula": "sin(x)", "from": 0, "to": "pi"})))]
struct NewIntegral {
    formula: String,
    from: Option<Bound>,
    to: Option<Bound>,
    /// Several variables, the outermost first, in place of `from` and `to`.
    #[serde(default)]
    over: Vec<Variable>,
    #[serde(default)]
    breaks: Vec<Bound>,
    tol: Option<f64>,
    abs_tol: Option<f64>,
    max_evaluations: Option<u64>,
    depth: Option<u8>,
    tasks: Option<u64>,
    rule: Option<Method>,
    seed: Option<u64>,
    /// Whether to keep what a plot needs.
    #[serde(default)]
    plot: bool,
    replicas: Option<Votes>,
    #[serde(default)]
    nodes_only: bool,
    #[serde(default)]
    scheduling: Scheduling,
}

/// A number, or a constant formula such as `pi/2` or `-inf`.
#[derive(Deserialize, ToSchema)]
#[serde(untagged, expecting = "a bound must be a number or a string")]
enum Bound {
    Number(f64),
    Formula(String),
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct Variable {
    name: String,
    from: Bound,
    to: Bound,
}

#[derive(Serialize, ToSchema)]
struct Started {
    id: String,
}

/// Submit a job
#[utoipa::path(
    post, path = "/jobs", request_body = NewJob, params(Idempotency),
    responses((status = CREATED, description = "It is on two disks, if there are two", body = Started)),
)]
pub(super) async fn submit(
    user: User,
    headers: HeaderMap,
    body: Bytes,
) -> Result<Response, Problem> {
    let (job, blobs): (NewJob, _) = (parse(&body)?, Blobs::in_memory());
    let mut user = User { client: user.client.bringing(blobs.clone()), ..user };
    let prototype = prototypes::find(&job.prototype, &mut user.client).await?.prototype;
    let mut input = input::payload(job.input.get(), "the input", &blobs)?;
    input.blobs.extend(blobs_named(job.input.get(), &mut user.client).await?);
    let spec = Spec {
        limits: job.limits()?,
        replicas: Votes::replicas(job.replicas)?,
        nodes_only: job.nodes_only,
        terms: job.scheduling.terms()?,
        ..input::job(&job.prototype, prototype, input)
    };
    start(user, &headers, spec).await
}

/// Submit an integral
#[utoipa::path(
    post, path = "/integrals", request_body = NewIntegral, params(Idempotency),
    responses((status = CREATED, description = "It is a job like any other", body = Started)),
)]
pub(super) async fn integrate(
    user: User,
    headers: HeaderMap,
    body: Bytes,
) -> Result<Response, Problem> {
    if body.len() > INLINE_BYTES {
        let detail = format!("an integral may have {} KiB", INLINE_BYTES >> 10);
        return Err(Problem::new(StatusCode::PAYLOAD_TOO_LARGE, detail));
    }
    start(user, &headers, parse::<NewIntegral>(&body)?.spec()?).await
}

#[derive(IntoParams)]
#[into_params(parameter_in = Header)]
struct Idempotency<'a> {
    /// Any text. Sending the same job with it again, to any node, makes no second job.
    #[param(rename = "Idempotency-Key", value_type = Option<String>, nullable = false)]
    key: Option<&'a [u8]>,
}

impl Idempotency<'_> {
    /// The job's id follows from the key, so there is nothing to store or to lose with a master.
    fn order(&self, owner: &str, spec: Spec) -> Order {
        let Some(key) = self.key else { return Order::new(spec) };
        Order::with_id(JobId(abi::seed(&[owner.as_bytes(), key].join(&0))), spec)
    }
}

async fn start(mut user: User, headers: &HeaderMap, spec: Spec) -> Result<Response, Problem> {
    let key =
        headers.get("idempotency-key").map(|key| key.as_bytes()).filter(|key| !key.is_empty());
    let order = Idempotency { key }.order(&user.token.name, spec);
    user.client.start(&order).await?;
    let id = order.id.to_string();
    let place = [(header::LOCATION, format!("{ROOT}/jobs/{id}"))];
    Ok((StatusCode::CREATED, place, Json(Started { id })).into_response())
}

/// Those of the user's blobs whose names stand in `json`. Any other such digits are just text.
async fn blobs_named(json: &str, client: &mut Client) -> Result<Vec<BlobId>, Problem> {
    let (names, mut blobs) = (Vec::from_iter(abi::names(json.as_bytes())), Vec::new());
    for names in names.chunks(NAMED_BLOBS) {
        let api::Response::Blobs(own) = client.ask(Request::Readable(names.into())).await? else {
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

impl Votes {
    fn replicas(votes: Option<Self>) -> Result<Option<Replicas>, Problem> {
        match votes {
            None | Some(Self::Auto(Auto::Auto)) => Ok(None),
            Some(Self::Count(count @ 1..=REPLICAS)) => Ok(Some(Replicas::at_least(count))),
            Some(_) => Err(Problem::bad(format_args!("replicas must be from 1 to {REPLICAS}"))),
        }
    }
}

impl NewIntegral {
    fn spec(self) -> Result<Spec, Problem> {
        let Self { tol, abs_tol, max_evaluations, depth, tasks, rule, seed, .. } = self;
        let method = &MethodArgs { tol, abs_tol, max_evaluations, depth, tasks, rule, seed };
        let over = match (self.from, self.to, self.over) {
            (Some(from), Some(to), over) if over.is_empty() => {
                vec![Variable { name: "x".into(), from, to }]
            }
            (None, None, over) if !over.is_empty() => over,
            _ => return Err(Problem::bad("give from and to, or else over")),
        };
        let axis = |Variable { name, from, to }| Axis { name, from: from.into(), to: to.into() };
        let over: &Vec<_> = &over.into_iter().map(axis).collect();
        let breaks: &Vec<_> = &self.breaks.into_iter().map(String::from).collect();
        let problem = Typed { formula: &self.formula, over, breaks, method }.problem();
        let spec = problem.and_then(|problem| integration::spec(&problem, self.plot));
        let (replicas, nodes_only) = (Votes::replicas(self.replicas)?, self.nodes_only);
        let terms = self.scheduling.terms()?;
        Ok(Spec { replicas, nodes_only, terms, ..spec.map_err(Problem::bad)? })
    }
}

impl From<Bound> for String {
    fn from(bound: Bound) -> Self {
        match bound {
            Bound::Number(number) => crate::text::number(number),
            Bound::Formula(text) => text,
        }
    }
}
