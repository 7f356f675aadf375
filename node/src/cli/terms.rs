//! The flags by which a job says how it is to be scheduled, and what it may cost.

use std::time::Duration;

use clap::builder::PossibleValuesParser;
use taskgrove_cluster::policy_names;
use taskgrove_protocol::{Batch, Money, Precedence, Terms};

#[derive(clap::Args)]
#[command(next_help_heading = "Scheduling and cost")]
pub struct TermsArgs {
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

impl TermsArgs {
    /// Those that were given, and the `others`.
    pub fn or(&self, others: Terms) -> Terms {
        Terms {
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
    pub fn or(&self, others: Terms) -> Terms {
        let precedence = self.order.unwrap_or(others.precedence);
        Terms { precedence, batch: self.batch.unwrap_or(others.batch), ..others }
    }
}

pub fn policy() -> PossibleValuesParser {
    PossibleValuesParser::new(policy_names())
}

/// A bare number is of seconds, as for every other flag.
fn time(text: &str) -> Result<Duration, &'static str> {
    // 17:00:00 would be read as 17 hours.
    let text = Some(text).filter(|text| !text.contains(':')).unwrap_or_default();
    let with_unit = || text.parse::<jiff::SignedDuration>().ok()?.try_into().ok();
    let time = super::watch::seconds(text).ok().or_else(with_unit);
    time.ok_or("expected a time from now, such as 90s, 20m or 1h30m")
}
