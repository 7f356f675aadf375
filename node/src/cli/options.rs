//! The flags that fill a job's options: its limits, who computes it, and how it is scheduled.

use std::path::PathBuf;
use std::time::Duration;

use clap::builder::PossibleValuesParser;
use taskgrove_cluster::policy_names;
use taskgrove_jobs::JobOptions;
use taskgrove_protocol::limits::{LOG_CAP_BYTES, OUTPUT_CAP_BYTES, REPLICAS, THREADS};
use taskgrove_protocol::{
    Batch, Choice, Criterion, Limits, Money, Precedence, Replicas, Select, Spec,
};

use super::units::{percent, seconds, size, time};

/// What the commands that compute a pure job take.
#[derive(clap::Args)]
pub struct JobArgs {
    /// Print the job's id and return; `taskgrove job wait ID` gives the result
    #[arg(long)]
    pub detach: bool,
    /// Give a task to a second peer as well once the first has had it this long
    #[arg(long, value_name = "SECONDS", value_parser = seconds)]
    #[arg(default_value = Spec::REASSIGN_AFTER.as_secs().to_string())]
    reassign_after: Duration,
    /// Write a timeline of every call, which ui.perfetto.dev opens
    #[arg(long, value_name = "FILE", conflicts_with = "detach")]
    pub trace: Option<PathBuf>,
    #[command(flatten)]
    checking: CheckingArgs,
    #[command(flatten)]
    scheduling: SchedulingArgs,
}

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

/// How many peers vote on each task. None stands for `auto`.
#[derive(Clone, Copy)]
struct Votes(Option<u8>);

#[derive(clap::Args)]
#[command(next_help_heading = "Scheduling and cost")]
pub struct SchedulingArgs {
    /// What chooses the peers [default: balanced]
    #[arg(long, value_name = "NAME", value_parser = policy())]
    policy: Option<String>,
    /// Go before jobs of lower priority, which may be negative. Running tasks are not interrupted [default: 0]
    #[arg(long, value_name = "N", allow_negative_numbers = true)]
    priority: Option<i16>,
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

/// The scheduling flags that the simulator takes too.
#[derive(clap::Args)]
pub struct SharingArgs {
    /// Share the peers with other jobs, or wait for the older ones [default: fair]
    #[arg(long, value_name = "fair|oldest")]
    order: Option<Precedence>,
    /// Tasks that a thread holds: N, bytes:N, linear:CAP, exponential:CAP, saturating:CAP [default: auto]
    #[arg(long, value_name = "RULE")]
    batch: Option<Batch>,
}

#[derive(clap::Args)]
#[command(next_help_heading = "What each call of divide, compute or merge may use")]
pub struct LimitArgs {
    /// Time [default: 600]
    #[arg(long, value_name = "SECONDS", value_parser = seconds)]
    timeout: Option<Duration>,
    /// Memory, such as 2G, which is then set aside for each task. A bare number is in MiB [default: 512M]
    #[arg(long, value_name = "SIZE", value_parser = size)]
    memory: Option<u64>,
    /// Its output and the blobs that it writes [default: 16, or 1024 with data]
    #[arg(long, value_name = "MIB")]
    #[arg(value_parser = clap::value_parser!(u64).range(1..=OUTPUT_CAP_BYTES >> 20))]
    max_output: Option<u64>,
    /// Its log, past which lines are dropped [default: 16]
    #[arg(long, value_name = "KIB")]
    #[arg(value_parser = clap::value_parser!(u64).range(0..=LOG_CAP_BYTES >> 10))]
    max_log: Option<u64>,
}

/// What a sweep takes beside `--memory`, and its retry too.
#[derive(clap::Args)]
#[command(next_help_heading = "What each run of a program has")]
pub struct ProgramArgs {
    /// Cores, which it is told of by OMP_NUM_THREADS and the like [default: 1]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..=i64::from(THREADS)))]
    cores: Option<u32>,
    /// GPUs, which it is told of by CUDA_VISIBLE_DEVICES [default: 0]
    #[arg(long, value_name = "N")]
    gpus: Option<u32>,
    /// How often it is run again if it fails, on another node where there is one [default: 0]
    #[arg(long, value_name = "N")]
    retries: Option<u8>,
}

impl ProgramArgs {
    /// These options, and the `others`.
    pub fn with(&self, others: JobOptions) -> JobOptions {
        let Self { cores, gpus, retries } = *self;
        JobOptions { cores, gpus, retries, ..others }
    }
}

impl JobArgs {
    pub fn options(&self) -> JobOptions {
        let (reassign_after, trace) = (Some(self.reassign_after), self.trace.is_some());
        self.checking.with(JobOptions { reassign_after, trace, ..self.scheduling.options() })
    }
}

impl CheckingArgs {
    /// These options, and the `others`.
    pub fn with(&self, others: JobOptions) -> JobOptions {
        let Self { replicas: Votes(votes), max_replicas, select, .. } = *self;
        let capped =
            |usual: Replicas| Replicas { most: max_replicas.unwrap_or(usual.most), ..usual };
        JobOptions {
            replicas: votes.map(Replicas::at_least).map(capped),
            check_percent: self.check,
            nodes_only: self.nodes_only,
            is_open: self.open,
            require: self.require.clone(),
            choice: self.count.map(|count| Choice { count, select }),
            ..others
        }
    }
}

impl SchedulingArgs {
    pub fn options(&self) -> JobOptions {
        let Self { priority, budget, deadline, start_by, estimate, .. } = *self;
        let policy = self.policy.clone();
        JobOptions {
            policy,
            priority,
            budget,
            deadline,
            start_by,
            estimate,
            ..self.sharing.options()
        }
    }
}

impl SharingArgs {
    pub fn options(&self) -> JobOptions {
        JobOptions { precedence: self.order, batch: self.batch, ..JobOptions::default() }
    }
}

impl LimitArgs {
    /// These limits, and the `others` of a job's options.
    pub fn with(&self, others: JobOptions) -> JobOptions {
        JobOptions {
            time: self.timeout,
            memory_bytes: self.memory,
            output_bytes: self.max_output.map(|mib| mib << 20),
            log_bytes: self.max_log.map(|kib| kib << 10),
            ..others
        }
    }

    /// The limits that were given, and for the rest the `others`.
    pub fn or(&self, others: Limits) -> Limits {
        self.with(JobOptions::default()).limits(others)
    }
}

pub fn policy() -> PossibleValuesParser {
    PossibleValuesParser::new(policy_names())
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
