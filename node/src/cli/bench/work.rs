//! The flags that say which jobs are measured.

use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, bail};
use taskgrove_client::Client;
use taskgrove_integral::{
    BENCHMARK_FORMULA, Formula, Integral, MAX_DEPTH, Problem, Rule, constant,
};
use taskgrove_jobs::sweep::{Program, Sweep, SweepJob, Variable};
use taskgrove_jobs::{
    FileSearch, JobOptions, JobRequest, Work, catalogue, integration, usual_limits,
};
use taskgrove_machine::Blobs;
use taskgrove_protocol::limits::THREADS;
use taskgrove_protocol::{Limits, Payload, Prototype};
use taskgrove_tools::bench::{Testbed, Workload, depth_lasting};

use super::list::{self, List};
use crate::cli::input::RowArgs;
use crate::cli::options::LimitArgs;
use crate::cli::{Exit, OrUsage, notice};

/// With no `--depths`, the integral takes all the nodes together once or twice this long.
const ON_ALL_NODES: Duration = Duration::from_millis(750);

/// It is less deep if one thread would take more than once or twice this long, as the reference does.
const LONGEST_SEQUENTIAL: Duration = Duration::from_secs(30);

/// It has so many tasks that the last ones leave the threads idle for little of the time.
const TASKS_A_THREAD: u64 = 64;

/// The task counts with `--depths`, which studies how a job is best cut.
const STUDIED_TASKS: [u64; 6] = [8, 16, 32, 64, 128, 256];

#[derive(clap::Args)]
pub struct WorkArgs {
    #[command(flatten)]
    integral: IntegralArgs,
    #[command(flatten)]
    prototype: PrototypeArgs,
    #[command(flatten)]
    sweep: SweepArgs,
    #[command(flatten)]
    limits: LimitArgs,
}

#[derive(clap::Args)]
#[command(next_help_heading = "An integral")]
#[group(conflicts_with = "prototype")]
struct IntegralArgs {
    /// Sample 2^D points, for each D [default: one that takes all the nodes about a second]
    #[arg(long, value_name = "LIST", alias = "depth")]
    #[arg(value_parser = list::of::<u8>(0..=MAX_DEPTH.into()))]
    depths: Option<List<u8>>,
    /// Cut the range into each of these numbers of tasks [default: 64 a thread; with --depths,
    /// 8,16,32,64,128,256]
    #[arg(long, value_name = "LIST")]
    #[arg(value_parser = list::of::<u64>(1..=1 << MAX_DEPTH))]
    tasks: Option<List<u64>>,
    /// The function of x
    #[arg(long, allow_hyphen_values = true, default_value = BENCHMARK_FORMULA)]
    formula: String,
    /// The lower bound
    #[arg(long, allow_hyphen_values = true, value_name = "A", default_value = "1")]
    from: String,
    /// The upper bound
    #[arg(long, allow_hyphen_values = true, value_name = "B", default_value = "1000")]
    to: String,
    /// midpoint, simpson or gauss
    #[arg(long, default_value_t)]
    rule: Rule,
}

#[derive(clap::Args)]
#[command(next_help_heading = "Or a prototype")]
struct PrototypeArgs {
    /// A .js or .wasm file, or a name from `taskgrove prototype list`
    #[arg(long)]
    prototype: Option<String>,
    /// An input to measure it on. Give several, to see from what size more nodes pay
    #[arg(long, value_name = "JSON", allow_hyphen_values = true, requires = "prototype")]
    input: Vec<String>,
    /// A file that holds such an input
    #[arg(long, value_name = "FILE", requires = "prototype")]
    input_file: Vec<PathBuf>,
}

#[derive(clap::Args)]
#[command(next_help_heading = "Or a sweep, as for `taskgrove sweep`")]
struct SweepArgs {
    #[command(flatten)]
    rows: RowArgs,
    /// Put these in each run's folder too: files, folders, or @NAME for a dataset
    #[arg(long, value_name = "PATH", num_args = 1.., requires = "command")]
    data: Vec<PathBuf>,
    /// Set a variable for each run
    #[arg(long, value_name = "NAME[=VALUE]", requires = "command")]
    env: Vec<Variable>,
    /// Give each run this file, with its placeholders filled in
    #[arg(long, value_name = "FILE", requires = "command")]
    template: Vec<PathBuf>,
    /// The cores that each run takes [default: 1]
    #[arg(long, value_name = "N", requires = "command")]
    #[arg(value_parser = clap::value_parser!(u32).range(1..=i64::from(THREADS)))]
    cores: Option<u32>,
    /// The program and its arguments. Every row runs many times
    #[arg(value_name = "PROGRAM", last = true)]
    #[arg(conflicts_with_all = ["prototype", "IntegralArgs", "max_output", "max_log"])]
    command: Vec<String>,
}

/// What is to be measured, as far as that is known before there are nodes.
pub enum Subject {
    Integral { whole: Integral, depths: Option<List<u8>>, tasks: Option<List<u64>>, limits: Limits },
    Prototype(Workload),
    Sweep(Box<Sweep>, Box<JobOptions>),
}

impl WorkArgs {
    /// All that the sequential reference needs goes in `blobs`.
    pub async fn read(self, cluster: Option<&mut Client>, blobs: &Blobs) -> Result<Subject, Exit> {
        if let Some(sweep) = self.sweep.read(self.limits.with(JobOptions::default())).or_usage()? {
            return Ok(sweep);
        }
        let Some(name) = &self.prototype.prototype else {
            return self.integral.read(self.limits.or(Limits::default())).or_usage();
        };
        let inputs = self.prototype.inputs(blobs).or_usage()?;
        let (code, limits) =
            (find(name, cluster, blobs).await?, self.limits.or(usual_limits(false)));
        Ok(Subject::Prototype(Workload::prototype(name, &code, inputs, limits)))
    }
}

impl Subject {
    pub fn is_sweep(&self) -> bool {
        matches!(self, Self::Sweep(..))
    }

    /// `search` finds a sweep's files, whose blobs go in the client's.
    pub async fn workload(
        self,
        testbed: &Testbed,
        search: &FileSearch,
        client: &mut Client,
    ) -> anyhow::Result<Workload> {
        match self {
            Self::Prototype(workload) => Ok(workload),
            Self::Integral { whole, depths: Some(List(depths)), tasks, limits } => {
                let tasks = tasks.map_or(STUDIED_TASKS.into(), |List(tasks)| tasks);
                Workload::integrals(&whole, &depths, &tasks, limits)
            }
            Self::Integral { whole, depths: None, tasks, limits } => {
                let count = testbed.nodes.len();
                let work = ON_ALL_NODES.mul_f64(testbed.power(count)).min(LONGEST_SEQUENTIAL);
                let depth = depth_lasting(&whole, work).await?;
                let even = TASKS_A_THREAD * testbed.threads(count);
                let tasks = tasks.map_or(vec![even], |List(tasks)| tasks);
                Workload::integrals(&whole, &[depth], &tasks, limits)
            }
            Self::Sweep(sweep, options) => {
                let (rows, prepared) = (sweep.all_rows(), sweep.prepare(search, client).await?);
                let work = Work::Sweep(SweepJob { prepared, rows }.into());
                Ok(Workload::sweep(JobRequest::new(work, *options).spec(search, client).await?))
            }
        }
    }
}

impl IntegralArgs {
    fn read(self, limits: Limits) -> anyhow::Result<Subject> {
        let whole = Integral {
            formula: self.formula.parse::<Formula>()?.to_string(),
            from: constant(&self.from).context("--from")?,
            to: constant(&self.to).context("--to")?,
            rule: self.rule,
            depth: 0,
            tasks: 1,
            part: None,
        };
        integration::check(&Problem::Fixed(whole.clone()), false)?;
        Ok(Subject::Integral { whole, depths: self.depths, tasks: self.tasks, limits })
    }
}

impl SweepArgs {
    /// None if no flag asks for a sweep.
    fn read(self, options: JobOptions) -> anyhow::Result<Option<Subject>> {
        let Self { rows, data, env, template: templates, cores, command } = self;
        let rows = match (rows.source(), command.is_empty()) {
            (None, true) => return Ok(None),
            (None, false) => bail!("give the rows, as --each FILE.csv or --vary NAME=VALUES"),
            (Some(_), true) => bail!("give the program after --, as in -- ./sim {{seed}}"),
            (Some(rows), false) => rows,
        };
        let program =
            Program { command, collect: Vec::new(), no_collect: false, env, data, templates };
        let sweep = Sweep::new(program, &rows, Path::new(""))?;
        sweep.warnings().iter().for_each(|warning| notice(format_args!("warning: {warning}")));
        Ok(Some(Subject::Sweep(sweep.into(), JobOptions { cores, ..options }.into())))
    }
}

impl PrototypeArgs {
    fn inputs(&self, blobs: &Blobs) -> anyhow::Result<Vec<Payload>> {
        let typed =
            self.input.iter().map(|json| taskgrove_jobs::input::payload(json, "--input", blobs));
        let filed = self.input_file.iter().map(|path| {
            taskgrove_jobs::input::pack(
                taskgrove_jobs::input::read(path)?.into(),
                Vec::new(),
                blobs,
            )
        });
        let inputs: Vec<_> = typed.chain(filed).collect::<anyhow::Result<_>>()?;
        anyhow::ensure!(!inputs.is_empty(), "give an input, as --input JSON or --input-file FILE");
        Ok(inputs)
    }
}

async fn find(name: &str, cluster: Option<&mut Client>, blobs: &Blobs) -> Result<Prototype, Exit> {
    if let Some(prototype) = catalogue::local(name, blobs).or_usage()? {
        return Ok(prototype);
    }
    let advice = "with no cluster, give a built-in one, or a .js or .wasm file";
    let client =
        cluster.with_context(|| format!("there is no prototype called {name:?}; {advice}"));
    let client = client.or_usage()?;
    let prototype = catalogue::resolve(name, client).await.or_usage()?;
    for blob in prototype.blobs() {
        blobs.put(client.fetch(blob).await?)?;
    }
    Ok(prototype)
}
