//! The JSON that commands print and the HTTP API serves. Scripts rely on every key.

mod cluster;

use serde::Serialize;
use serde_json::value::RawValue;
use taskgrove_machine::text;
use taskgrove_protocol::api::{JobDetails, JobSummary, Phase};
use taskgrove_protocol::{CallRecord, Payload};
use utoipa::ToSchema;

pub use self::cluster::{Absent, Peer, Prototype, Role, Token};
use crate::describe;

#[derive(Serialize, ToSchema)]
pub struct Job {
    id: String,
    title: String,
    /// The name of the token that submitted it, if one did.
    owner: Option<String>,
    /// Who submitted it, if that is known: a token, or the login of a holder of the key.
    user: Option<String>,
    priority: i16,
    #[schema(format = DateTime)]
    submitted: String,
    /// `running`, `done`, `failed` or `cancelled`. A sweep with a failed row ends as `failed`.
    state: &'static str,
    /// How far the job has come, from 0 to 1, if it is running or done.
    progress: Option<f64>,
    /// Why none of its tasks is being computed, if none is.
    waiting: Option<String>,
    /// The tasks that are finished.
    tasks: u64,
    /// The tasks that peers hold now.
    running: u64,
    /// The finished tasks that rest on strangers' word alone.
    unconfirmed: u64,
    /// The rows of a sweep whose programs have failed.
    failed_rows: u64,
    seconds: Option<f64>,
    seconds_left: Option<f64>,
    peers: Vec<Share>,
    /// The volunteers on whose word its result rests, and who have since been barred.
    discredited: Vec<String>,
    /// The nodes that it keeps off, since they failed rows that others completed.
    avoided: Vec<Avoided>,
    /// What its peers' time has cost, by their prices.
    cost: f64,
    /// Whether it was cancelled because that reached its budget.
    over_budget: bool,
}

impl From<&JobSummary> for Job {
    fn from(job: &JobSummary) -> Self {
        Self {
            id: job.id.to_string(),
            title: job.title.clone(),
            owner: job.owner.clone(),
            user: job.user.clone(),
            priority: job.priority,
            avoided: job
                .avoided
                .iter()
                .cloned()
                .map(|(node, reason)| Avoided { node, reason })
                .collect(),
            submitted: text::timestamp(job.submitted_ms).to_string(),
            state: describe::state(job),
            progress: match job.phase {
                Phase::Running { fraction, .. } => Some(fraction),
                Phase::Done => Some(1.0),
                Phase::Failed | Phase::Cancelled => None,
            },
            waiting: describe::waiting(job),
            tasks: job.tasks(),
            running: job.running,
            unconfirmed: job.unconfirmed,
            failed_rows: job.failed_rows,
            seconds: job.elapsed.map(|elapsed| elapsed.as_secs_f64()),
            seconds_left: job.time_left().map(|left| left.as_secs_f64()),
            peers: shares(job),
            discredited: job.discredited.clone(),
            cost: job.cost.amount(),
            over_budget: job.is_over_budget,
        }
    }
}

#[derive(Serialize, ToSchema)]
struct Avoided {
    node: String,
    /// How a row ended there.
    reason: String,
}

/// One peer's part in a job.
#[derive(Serialize, ToSchema)]
pub struct Share {
    name: String,
    /// `node` or `volunteer`.
    kind: &'static str,
    /// Its results that were used, votes included.
    tasks: u64,
}

pub fn shares(job: &JobSummary) -> Vec<Share> {
    let shares = job.shares.iter().map(|share| Share {
        name: share.name.clone(),
        kind: describe::kind(share.is_volunteer),
        tasks: share.tasks,
    });
    shares.collect()
}

/// The call that failed a job.
#[derive(Serialize, ToSchema)]
pub struct Failure {
    pub message: String,
    /// Its path in the tree.
    task: String,
    peer: String,
    function: String,
    /// Null if it was merging, or if its input is over 64 KiB.
    #[schema(value_type = Value)]
    input: Option<Box<RawValue>>,
    log: String,
    /// How many calls failed in all.
    count: u32,
}

impl Failure {
    pub fn of(job: &JobDetails) -> Option<Self> {
        let (failure, peer) = job.failure.as_ref()?;
        Some(Self {
            message: failure.message.clone(),
            task: failure.path.to_string(),
            peer: peer.clone(),
            function: failure.call.to_string(),
            input: failure.input.as_ref().and_then(inline),
            log: failure.log.clone(),
            count: failure.count,
        })
    }
}

/// A payload gives none if it is too large to be at hand, or nested too deeply to be read.
pub fn inline(payload: &Payload) -> Option<Box<RawValue>> {
    serde_json::from_slice::<serde_json::Value>(&payload.bytes).ok()?;
    serde_json::from_slice(&payload.bytes).ok()
}

#[derive(Serialize, ToSchema)]
pub struct Log {
    /// The calls that logged anything, in the tree's order.
    calls: Vec<LoggedCall>,
}

#[derive(Serialize, ToSchema)]
#[schema(as = Call)]
struct LoggedCall {
    task: String,
    function: String,
    peer: String,
    log: String,
}

impl Log {
    pub fn of(rows: Vec<(CallRecord, String)>) -> Self {
        let calls = rows.into_iter().map(|(row, peer)| LoggedCall {
            task: row.path.to_string(),
            function: row.call.to_string(),
            peer,
            log: row.log,
        });
        Self { calls: calls.collect() }
    }
}

/// The value of an integral.
#[derive(Serialize, ToSchema)]
pub struct Answer {
    value: Option<f64>,
    /// The imaginary part, for a complex formula. `value` is then the real part.
    #[serde(skip_serializing_if = "Option::is_none")]
    imaginary: Option<f64>,
    /// The value's 16 hexadecimal digits.
    bits: Option<String>,
    error: Option<f64>,
    /// Null for a fixed rule.
    converged: Option<bool>,
    /// Why it did not converge.
    reason: Option<String>,
    evaluations: Option<u64>,
}

impl From<&taskgrove_integral::Answer> for Answer {
    fn from(answer: &taskgrove_integral::Answer) -> Self {
        let taskgrove_integral::Answer { value, error, converged, reason, evaluations, .. } =
            answer.clone();
        let bits = value.map(|value| format!("{:016x}", value.to_bits()));
        let evaluations = Some(evaluations).filter(|_| error.is_some() || converged.is_some());
        Self { value, imaginary: answer.imaginary, bits, error, converged, reason, evaluations }
    }
}
