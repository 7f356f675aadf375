//! `sweep`: an ordinary program, run once for each row of a table.

use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result};
use taskgrove_jobs::sweep::{self, Sweep};
use taskgrove_jobs::{JobOptions, JobRequest, Work, data};
use taskgrove_machine::Blobs;
use taskgrove_machine::program::ProgramSettings;
use taskgrove_protocol::Criterion;

use super::input::RowArgs;
use super::options::{ProgramArgs, SchedulingArgs};
use super::result::Destination;
use super::units::{seconds, size};
use super::{ClusterArgs, Exit, OrUsage, Printer, notice, watch};

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    #[command(flatten)]
    rows: RowArgs,
    /// Put these in each run's folder too: files, folders, or @NAME for a dataset
    #[arg(long, value_name = "PATH", num_args = 1..)]
    data: Vec<PathBuf>,
    /// Bring back only these, such as plots, '*.png' or 'out_{n}.csv' [default: every file that a
    /// run makes or changes]
    #[arg(long, value_name = "PATTERN", num_args = 1.., value_parser = sweep::check_pattern)]
    collect: Vec<String>,
    /// Bring back no files
    #[arg(long, conflicts_with = "collect")]
    no_collect: bool,
    /// Put the files here, in a folder for each row [default: sweep- and the job's id]
    #[arg(long, value_name = "FOLDER", conflicts_with = "detach")]
    into: Option<PathBuf>,
    /// Write the table to this file instead
    #[arg(long, value_name = "FILE", conflicts_with = "detach")]
    output: Option<PathBuf>,
    /// End a run that takes longer, and all that it has started
    #[arg(long, value_name = "SECONDS", value_parser = seconds)]
    timeout: Option<Duration>,
    /// Set this much memory aside for each run, such as 512M or 8G, and end one that uses more
    #[arg(long, value_name = "SIZE", value_parser = size)]
    memory: Option<u64>,
    /// Use only nodes with 'cores>=4', 'memory>=8G' or system=linux
    #[arg(long, value_name = "CRITERION", value_delimiter = ',')]
    require: Vec<Criterion>,
    /// Print the job's id and return; `taskgrove job wait ID` gives the table
    #[arg(long)]
    detach: bool,
    /// The program and its arguments, in which {column} stands for the row's value
    #[arg(value_name = "PROGRAM", last = true, required = true)]
    command: Vec<String>,
    #[command(flatten)]
    program: ProgramArgs,
    #[command(flatten)]
    scheduling: SchedulingArgs,
}

const EXAMPLES: &str = "\
Examples:
  taskgrove sweep --each params.csv -- python3 sim.py {rate} {seed}
  taskgrove sweep --vary rate=0.1,0.2 --vary seed=1..100 --collect out.csv -- ./sim {rate} {seed}";

pub async fn run(args: Args, cluster: &ClusterArgs, out: Printer) -> Result<(), Exit> {
    let no_rows = || Exit::usage("give the rows, as --each FILE.csv or --vary NAME=VALUES");
    let (rows, collect) = (args.rows.source().ok_or_else(no_rows)?, args.collect);
    let settings = ProgramSettings { data: Vec::new(), collect, no_collect: args.no_collect };
    let sweep = Sweep::new(&args.command, &rows, settings, args.data).or_usage()?;
    notice(sweep.grid.describe());
    args.into.as_deref().map(check_folder).transpose().or_usage()?;
    let options = JobOptions {
        time: args.timeout,
        memory_bytes: args.memory,
        require: args.require,
        ..args.program.with(args.scheduling.options())
    };
    let request = JobRequest { work: Work::Sweep(sweep), options };
    let to = Destination { out, output: args.output, folder: args.into, ..Default::default() };
    watch::submit(request, (Blobs::temporary(), &[rows.each]), args.detach, to, cluster).await
}

/// Finds out now, and not after hours of computing, whether files can be put in `folder`.
fn check_folder(folder: &Path) -> Result<()> {
    data::check_unused(folder)?;
    let nearest = folder.ancestors().find(|above| above.exists()).unwrap_or(Path::new("."));
    let tried = tempfile::tempfile_in(nearest);
    tried.map(drop).with_context(|| format!("cannot write in {}", folder.display()))
}
