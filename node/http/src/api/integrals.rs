//! The route that starts an integral.

use std::collections::BTreeMap;

use axum::http::StatusCode;
use bytes::Bytes;
use serde::Deserialize;
use taskgrove_integral::Axis;
use taskgrove_jobs::integration::{self, IntegralText, Method, MethodOptions};
use taskgrove_jobs::{JobOptions, JobRequest, Work};
use taskgrove_protocol::limits::INLINE_BYTES;
use utoipa::ToSchema;

use super::options::{Scheduling, Votes};
use super::start::{Idempotency, Started, start};
use super::{Problem, Result, User, parse};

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
    /// Named constants, which do not name each other.
    #[serde(default, rename = "let")]
    constants: BTreeMap<String, Bound>,
    #[serde(default)]
    principal_value: bool,
    tol: Option<f64>,
    abs_tol: Option<f64>,
    max_evaluations: Option<u64>,
    depth: Option<u8>,
    tasks: Option<u64>,
    rule: Option<Method>,
    seed: Option<u64>,
    /// Whether to keep what a plot needs. Only a real function of one variable has one.
    #[serde(default)]
    plot: bool,
    replicas: Option<Votes>,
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

/// Submit an integral
#[utoipa::path(
    post, path = "/integrals", request_body = NewIntegral, params(Idempotency),
    responses((status = CREATED, description = "It is a job like any other", body = Started)),
)]
pub(super) async fn integrate(user: User, key: Idempotency, body: Bytes) -> Result<Started> {
    if body.len() > INLINE_BYTES {
        let detail = format!("an integral may have {} KiB", INLINE_BYTES >> 10);
        return Err(Problem::new(StatusCode::PAYLOAD_TOO_LARGE, detail));
    }
    start(user, key, parse::<NewIntegral>(&body)?.request()?).await
}

impl NewIntegral {
    fn request(self) -> Result<JobRequest> {
        let Self {
            tol, abs_tol, max_evaluations, depth, tasks, rule, seed, principal_value, ..
        } = self;
        let method = &MethodOptions {
            tol,
            abs_tol,
            max_evaluations,
            depth,
            tasks,
            rule,
            seed,
            principal_value,
        };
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
        let constants: &Vec<_> =
            &self.constants.into_iter().map(|(name, it)| (name, it.into())).collect();
        let problem =
            IntegralText { formula: &self.formula, over, breaks, constants, method }.problem();
        let problem = problem.map_err(Problem::bad)?;
        let is_listed = self.plot && integration::check(&problem, true).is_ok();
        let work = Work::Integrate { problem, is_listed };
        let options = self.scheduling.options(self.replicas, self.check)?;
        let options = JobOptions { nodes_only: self.nodes_only, is_open: self.open, ..options };
        Ok(JobRequest::new(work, options))
    }
}

impl From<Bound> for String {
    fn from(bound: Bound) -> Self {
        match bound {
            Bound::Number(number) => taskgrove_machine::text::number(number),
            Bound::Formula(text) => text,
        }
    }
}
