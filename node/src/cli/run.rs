//! `run`: a prototype or a workflow, on one input or for each row of a table.

use std::path::PathBuf;

use taskgrove_jobs::workflow::{self, Workflow};
use taskgrove_jobs::{JobOptions, JobRequest, Run, Table, Work, catalogue};
use taskgrove_machine::Blobs;

use super::input::{DataArgs, InputArgs, RowArgs};
use super::options::{JobArgs, LimitArgs};
use super::result::Destination;
use super::{ClusterArgs, Exit, OrUsage, Printer, notice, watch};

#[derive(clap::Args)]
pub struct Args {
    /// A .js or .wasm file, a .toml workflow, or a name from `taskgrove prototype list`
    prototype: String,
    #[command(flatten)]
    input: InputArgs,
    /// Write the result to this file instead
    #[arg(long, value_name = "FILE", conflicts_with = "detach")]
    output: Option<PathBuf>,
    /// When a task fails, let the others finish first, so that a retry has less to do
    #[arg(long)]
    keep_going: bool,
    /// Draw other random numbers. The same seed gives the same result
    #[arg(long, value_name = "N", default_value_t = 0)]
    seed: u64,
    #[command(flatten)]
    rows: RowArgs,
    #[command(flatten)]
    job: JobArgs,
    #[command(flatten)]
    data: DataArgs,
    #[command(flatten)]
    limits: LimitArgs,
}

pub async fn run(args: Args, cluster: &ClusterArgs, out: Printer) -> Result<(), Exit> {
    let (name, blobs) = (args.prototype, Blobs::temporary());
    let files = [args.input.input_file.clone(), args.rows.each.clone()];
    let input = |is_optional| args.input.read(&args.data, is_optional).or_usage();
    let work = match (workflow::read(&name).or_usage()?, args.rows.source()) {
        (Some(file), None) => Work::Workflow(Workflow { name, file, input: input(true)? }),
        (Some(_), Some(_)) => {
            return Err(Exit::usage("--each and --vary take a prototype, and not a workflow"));
        }
        (None, source) => {
            let prototype = catalogue::local(&name, &blobs).or_usage()?;
            let input = input(source.is_some())?;
            let table = source.as_ref().map(|source| source.table()).transpose().or_usage()?;
            table.iter().map(Table::describe).for_each(notice);
            Work::Run(Run { name, prototype, input, rows: table.zip(source) })
        }
    };
    let (keep_going, seed) = (args.keep_going, Some(args.seed));
    let options = args.limits.with(JobOptions { keep_going, seed, ..args.job.options() });
    let to = Destination { out, output: args.output, trace: args.job.trace, ..Default::default() };
    watch::submit(JobRequest { work, options }, (blobs, &files), args.job.detach, to, cluster).await
}
