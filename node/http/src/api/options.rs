//! How a submission says that its job is to be scheduled and checked.

use std::fmt::Display;
use std::time::Duration;

use serde::Deserialize;
use taskgrove_jobs::JobOptions;
use taskgrove_protocol::limits::REPLICAS;
use taskgrove_protocol::{Money, Replicas};
use utoipa::ToSchema;

use super::{Problem, Result};

/// How many different peers vote on each task. `auto` checks only what volunteers give.
#[derive(Deserialize, ToSchema)]
#[serde(untagged, expecting = "replicas must be \"auto\" or a whole number from 1 to 31")]
pub(super) enum Votes {
    Count(u8),
    Auto(Auto),
}

#[derive(Deserialize, ToSchema)]
#[serde(rename_all = "lowercase")]
pub(super) enum Auto {
    Auto,
}

/// The flags of these names, as `taskgrove run` takes them. Times are in seconds.
#[derive(Default, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct Scheduling {
    #[schema(examples("cheapest"))]
    policy: Option<String>,
    priority: Option<i16>,
    #[schema(examples("oldest"))]
    order: Option<String>,
    #[schema(examples("linear:64"))]
    batch: Option<String>,
    #[schema(minimum = 0)]
    budget: Option<f64>,
    #[schema(minimum = 0)]
    deadline: Option<f64>,
    #[schema(minimum = 0)]
    start_by: Option<f64>,
    #[schema(minimum = 0)]
    estimate: Option<f64>,
}

impl Scheduling {
    /// These options, with those that say how results are checked. It is the master that knows the policies.
    pub fn options(self, votes: Option<Votes>, check: Option<u8>) -> Result<JobOptions> {
        if check.is_some_and(|percent| !(1..=100).contains(&percent)) {
            return Err(Problem::bad("check must be a percentage from 1 to 100"));
        }
        let replicas = match votes {
            None | Some(Votes::Auto(Auto::Auto)) => None,
            Some(Votes::Count(count @ 1..=REPLICAS)) => Some(Replicas::at_least(count)),
            Some(_) => return Err(Problem::bad(format!("replicas must be from 1 to {REPLICAS}"))),
        };
        Ok(JobOptions {
            replicas,
            check_percent: check,
            policy: self.policy,
            priority: self.priority,
            precedence: field("order", self.order.map(|text| text.parse()))?,
            batch: field("batch", self.batch.map(|text| text.parse()))?,
            budget: field("budget", self.budget.map(Money::try_from))?,
            deadline: time("deadline", self.deadline)?,
            start_by: time("start_by", self.start_by)?,
            estimate: time("estimate", self.estimate)?,
            ..JobOptions::default()
        })
    }
}

fn time(name: &str, seconds: Option<f64>) -> Result<Option<Duration>> {
    let time = |seconds| Duration::try_from_secs_f64(seconds).or(Err("expected seconds from now"));
    field(name, seconds.map(time))
}

fn field<T>(name: &str, given: Option<Result<T, impl Display>>) -> Result<Option<T>> {
    given.transpose().map_err(|error| Problem::bad(format_args!("{name}: {error}")))
}
