//! How a submission says that its job is to be scheduled and checked.

use std::fmt::Display;
use std::str::FromStr;
use std::time::Duration;

use serde::Deserialize;
use taskgrove_protocol::limits::REPLICAS;
use taskgrove_protocol::{Money, Replicas, SchedulingOptions};
use utoipa::ToSchema;

use super::Problem;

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

impl Votes {
    pub fn replicas(votes: Option<Self>) -> Result<Option<Replicas>, Problem> {
        match votes {
            None | Some(Self::Auto(Auto::Auto)) => Ok(None),
            Some(Self::Count(count @ 1..=REPLICAS)) => Ok(Some(Replicas::at_least(count))),
            Some(_) => Err(Problem::bad(format_args!("replicas must be from 1 to {REPLICAS}"))),
        }
    }
}

/// Refuses a `check` that is no percentage.
pub(super) fn check_percent(check: Option<u8>) -> Result<Option<u8>, Problem> {
    match check {
        None | Some(1..=100) => Ok(check),
        Some(_) => Err(Problem::bad("check must be a percentage from 1 to 100")),
    }
}

/// The flags of these names, as `taskgrove run` takes them. Times are in seconds.
#[derive(Default, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct Scheduling {
    #[schema(examples("cheapest"))]
    policy: Option<String>,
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
    /// It is the master that knows the policies.
    pub fn scheduling(self) -> Result<SchedulingOptions, Problem> {
        Ok(SchedulingOptions {
            policy: self.policy,
            precedence: choice("order", self.order)?,
            batch: choice("batch", self.batch)?,
            budget: field("budget", self.budget.map(Money::try_from))?,
            deadline: time("deadline", self.deadline)?,
            start_by: time("start_by", self.start_by)?,
            estimate: time("estimate", self.estimate)?,
        })
    }
}

fn choice<T>(name: &str, text: Option<String>) -> Result<T, Problem>
where
    T: FromStr<Err: Display> + Default,
{
    Ok(field(name, text.map(|text| text.parse::<T>()))?.unwrap_or_default())
}

fn time(name: &str, seconds: Option<f64>) -> Result<Option<Duration>, Problem> {
    let time = |seconds| Duration::try_from_secs_f64(seconds).or(Err("expected seconds from now"));
    field(name, seconds.map(time))
}

fn field<T>(name: &str, given: Option<Result<T, impl Display>>) -> Result<Option<T>, Problem> {
    given.transpose().map_err(|error| Problem::bad(format_args!("{name}: {error}")))
}
