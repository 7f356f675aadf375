//! The flags by which a job says how it is to be scheduled, and what it may cost.

use std::time::Duration;

use clap::builder::PossibleValuesParser;
use taskgrove_cluster::policy_names;
use taskgrove_protocol::{Batch, Money, Precedence, SchedulingOptions};

use super::units::time;

#[derive(clap::Args)]
#[command(next_help_heading = "Scheduling and cost")]
pub struct SchedulingArgs {
    /// What chooses the peers [default: balanced]
    #[arg(long, value_name = "NAME", value_parser = policy())]
    policy: Option<String>,
    #[command(flatten)]
    sharing: SharingArgs,
    /// Stop, keeping the results so far, once the peers' prices add up to this
    #[arg(long, value_name = "AMOUNT")]
    budget: Option<Money>,
    /// Finish within this time, such as 90s, 20m or 2h, as cheaply as that allows
    #[arg(long, value_name = "TIME", value_parser = time)]
    deadline: Option<Duration>,
    /// Wait no longer than this for a cheap peer or for older jobs
    #[arg(long, value_name = "TIME", value_parser = time)]
    start_by: Option<Duration>,
    /// How long the whole job would take one thread of the master [default: as its first tasks show]
    #[arg(long, value_name = "TIME", value_parser = time)]
    estimate: Option<Duration>,
}

/// Those that the simulator takes too.
#[derive(clap::Args)]
pub struct SharingArgs {
    /// Share the peers with other jobs, or wait for the older ones [default: fair]
    #[arg(long, value_name = "fair|oldest")]
    order: Option<Precedence>,
    /// Tasks that a thread holds: N, bytes:N, linear:CAP, exponential:CAP, saturating:CAP [default: auto]
    #[arg(long, value_name = "RULE")]
    batch: Option<Batch>,
}

impl SchedulingArgs {
    /// Those that were given, and the `others`.
    pub fn or(&self, others: SchedulingOptions) -> SchedulingOptions {
        SchedulingOptions {
            policy: self.policy.clone().or_else(|| others.policy.clone()),
            budget: self.budget.or(others.budget),
            deadline: self.deadline.or(others.deadline),
            start_by: self.start_by.or(others.start_by),
            estimate: self.estimate.or(others.estimate),
            ..self.sharing.or(others)
        }
    }
}

impl SharingArgs {
    pub fn or(&self, others: SchedulingOptions) -> SchedulingOptions {
        let precedence = self.order.unwrap_or(others.precedence);
        SchedulingOptions { precedence, batch: self.batch.unwrap_or(others.batch), ..others }
    }
}

pub fn policy() -> PossibleValuesParser {
    PossibleValuesParser::new(policy_names())
}
