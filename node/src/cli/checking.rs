//! The flags by which a job says who computes it, and how their results are checked.

use taskgrove_protocol::limits::REPLICAS;
use taskgrove_protocol::{Choice, Criterion, Replicas, Select, Spec};

use super::units::percent;

#[derive(clap::Args)]
#[command(next_help_heading = "Who computes, and how results are checked")]
pub struct CheckingArgs {
    /// Have N different peers vote on each task; auto checks only what volunteers give
    #[arg(long, value_name = "N", default_value = "auto", value_parser = replicas)]
    replicas: Votes,
    /// The most peers that vote on a task which finds no majority [default: 4 more]
    #[arg(long, value_name = "N", requires = "replicas")]
    #[arg(value_parser = clap::value_parser!(u8).range(1..=i64::from(REPLICAS)))]
    max_replicas: Option<u8>,
    /// Have nodes compute at least this share of volunteers' results again; at 100 no lie passes
    #[arg(long, value_name = "PERCENT", value_parser = percent)]
    check: Option<u8>,
    /// Keep the job's code and data from volunteers
    #[arg(long)]
    nodes_only: bool,
    /// Let strangers see and compute the job. Their results are computed again or validated,
    /// unless --check or --replicas says to take their word for the rest
    #[arg(long, conflicts_with = "nodes_only")]
    open: bool,
    /// Use only peers with 'cores>=4', 'memory>=8G', kind=native, system=linux or feature=simd
    #[arg(long, value_name = "CRITERION", value_delimiter = ',')]
    require: Vec<Criterion>,
    /// Run on only this many peers
    #[arg(long = "use", value_name = "N", value_parser = clap::value_parser!(u16).range(1..))]
    count: Option<u16>,
    /// Which: the highest rated, or a band of like rating
    #[arg(long, value_name = "best|band", default_value = "best", requires = "count")]
    #[arg(value_parser = select)]
    select: Select,
}

/// None stands for `auto`.
#[derive(Clone, Copy)]
struct Votes(Option<u8>);

impl CheckingArgs {
    pub fn apply(&self, spec: Spec) -> Spec {
        let capped =
            |usual: Replicas| Replicas { most: self.max_replicas.unwrap_or(usual.most), ..usual };
        Spec {
            replicas: self.replicas.0.map(Replicas::at_least).map(capped),
            check_percent: self.check,
            nodes_only: self.nodes_only,
            is_open: self.open,
            require: self.require.clone(),
            choice: self.count.map(|count| Choice { count, select: self.select }),
            ..spec
        }
    }
}

fn replicas(text: &str) -> Result<Votes, String> {
    match text.parse() {
        Ok(count @ 1..=REPLICAS) => Ok(Votes(Some(count))),
        _ if text == "auto" => Ok(Votes(None)),
        _ => Err(format!("expected auto, or a whole number from 1 to {REPLICAS}")),
    }
}

fn select(text: &str) -> Result<Select, &'static str> {
    match text {
        "best" => Ok(Select::Best),
        "band" => Ok(Select::Band),
        _ => Err("expected best or band"),
    }
}
