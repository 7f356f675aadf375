//! `run`: a prototype or a workflow, on one input or for each row of a table.

use std::path::{Path, PathBuf};

use taskgrove_jobs::memo::{Memo, Outputs, RememberedWork};
use taskgrove_jobs::workflow::{self, Workflow};
use taskgrove_jobs::{JobOptions, JobRequest, Run, Table, Work, catalogue, data};
use taskgrove_machine::Blobs;

use super::input::{DataArgs, InputArgs, RowArgs};
use super::options::{JobArgs, LimitArgs, ProgramArgs};
use super::result::Destination;
use super::{ClusterArgs, Exit, OrUsage, Printer, notice, watch};

#[derive(clap::Args)]
pub struct Args {
    /// A .js or .wasm file, a .toml workflow, or a name from `taskgrove prototype list`
    prototype: String,
    #[command(flatten)]
    input: InputArgs,
    /// Write the result to this file instead
    #[arg(long, value_name = "FILE")]
    output: Option<PathBuf>,
    /// Put the files of a workflow's programs in this folder [default: workflow- and the job's id]
    #[arg(long, value_name = "FOLDER")]
    into: Option<PathBuf>,
    /// When a task fails, let the others finish first, so that a retry has less to do
    #[arg(long)]
    keep_going: bool,
    /// Draw other random numbers. The same seed gives the same result
    #[arg(long, value_name = "N", default_value_t = 0)]
    seed: u64,
    /// What browsers run JavaScript on
    #[arg(long, value_enum, default_value = "portable")]
    engine: Engine,
    #[command(flatten)]
    rows: RowArgs,
    #[command(flatten)]
    job: JobArgs,
    #[command(flatten)]
    data: DataArgs,
    #[command(flatten)]
    limits: LimitArgs,
    #[command(flatten)]
    program: ProgramArgs,
}

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
enum Engine {
    /// The interpreter, which gives the same bits on every peer
    Portable,
    /// Their own engines, which are far faster. Nodes still use the interpreter
    Native,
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
    let has_native_engine = args.engine == Engine::Native;
    let options = JobOptions { keep_going, seed, has_native_engine, ..args.job.options() };
    let options = args.program.with(args.limits.with(options));
    let outputs = Outputs { into: args.into, output: args.output, columns: false };
    let memo = memo(&work, &outputs, args.job.detach)?;
    let to = Destination { trace: args.job.trace, ..Destination::new(out, outputs) };
    watch::submit(JobRequest { work, options, memo }, (blobs, &files), args.job.detach, to, cluster)
        .await
}

/// Only a workflow of programs has files, and remembers where its `outputs` go.
fn memo(work: &Work, outputs: &Outputs, detach: bool) -> Result<Option<Memo>, Exit> {
    match work {
        Work::Workflow(Workflow { name, file, input }) if file.has_programs() => {
            outputs.into.as_deref().map(data::check_unused).transpose().or_usage()?;
            let work = RememberedWork::Workflow { name: name.clone(), input: input.clone() };
            Ok(Some(Memo::new(Path::new(""), outputs.clone(), work)?))
        }
        _ if outputs.into.is_some() => {
            Err(Exit::usage("--into is for a workflow that runs programs"))
        }
        _ if outputs.output.is_some() && detach => Err(Exit::usage(
            "--output cannot be used with --detach; give it to `taskgrove job wait`",
        )),
        _ => Ok(None),
    }
}
