//! `run`.

use std::path::{Path, PathBuf};
use std::time::Duration;

use taskgrove_protocol::limits::{LOG_CAP_BYTES, OUTPUT_CAP_BYTES};
use taskgrove_protocol::{Limits, Spec};

use super::code::{self, InputArgs};
use super::watch::{JobArgs, seconds};
use super::{ClusterArgs, Exit, OrUsage, Printer, result};
use crate::input::{self, MOST_MEMORY_MIB};
use crate::store::Blobs;

#[derive(clap::Args)]
pub struct Args {
    /// A .js or .wasm file, or a name from `taskgrove prototype list`
    prototype: String,
    #[command(flatten)]
    input: InputArgs,
    /// Write the result to this file instead
    #[arg(long, value_name = "FILE", conflicts_with = "detach")]
    output: Option<PathBuf>,
    /// When a task fails, let the others finish first, so that a retry has less to do
    #[arg(long)]
    keep_going: bool,
    #[command(flatten)]
    job: JobArgs,
    #[command(flatten)]
    limits: LimitArgs,
}

#[derive(clap::Args)]
#[command(next_help_heading = "What each call of divide, compute or merge may use")]
pub struct LimitArgs {
    /// Time [default: 600]
    #[arg(long, value_name = "SECONDS", value_parser = seconds)]
    timeout: Option<Duration>,
    /// Memory [default: 512]
    #[arg(long, value_name = "MIB")]
    #[arg(value_parser = clap::value_parser!(u64).range(1..=MOST_MEMORY_MIB))]
    memory: Option<u64>,
    /// Its output and the blobs that it writes [default: 16]
    #[arg(long, value_name = "MIB")]
    #[arg(value_parser = clap::value_parser!(u64).range(1..=OUTPUT_CAP_BYTES >> 20))]
    max_output: Option<u64>,
    /// Its log, past which lines are dropped [default: 16]
    #[arg(long, value_name = "KIB")]
    #[arg(value_parser = clap::value_parser!(u64).range(0..=LOG_CAP_BYTES >> 10))]
    max_log: Option<u64>,
}

impl LimitArgs {
    /// The limits of a new job.
    pub fn limits(&self) -> Limits {
        self.or(input::usual_limits())
    }

    /// Those that were given, and the `others`.
    pub fn or(&self, others: Limits) -> Limits {
        Limits {
            memory_bytes: self.memory.map_or(others.memory_bytes, |mib| mib << 20),
            time: self.timeout.unwrap_or(others.time),
            output_bytes: self.max_output.map_or(others.output_bytes, |mib| mib << 20),
            log_bytes: self.max_log.map_or(others.log_bytes, |kib| kib << 10),
        }
    }
}

pub async fn run(args: Args, cluster: &ClusterArgs, out: Printer) -> Result<(), Exit> {
    let blobs = Blobs::in_memory();
    let local = code::local(&args.prototype, &blobs).or_usage()?;
    let input = args.input.read(&blobs).or_usage()?;
    result::check_writable(args.output.as_deref())?;
    let mut sources = [Some(Path::new(&args.prototype)), args.input.file()].into_iter().flatten();
    if let Some(output) = args.output.as_ref().and_then(|output| output.canonicalize().ok())
        && sources.any(|source| source.canonicalize().is_ok_and(|source| source == output))
    {
        return Err(Exit::usage("--output would replace the prototype or its input"));
    }
    let mut client = cluster.connect_or_embed(args.job.detach).await?.bringing(blobs);
    let prototype = match local {
        Some(prototype) => prototype,
        None => code::kept(&args.prototype, &mut client).await?,
    };
    let spec = Spec {
        limits: args.limits.limits(),
        keep_going: args.keep_going,
        ..input::job(&args.prototype, prototype, input)
    };
    match args.job.start(&mut client, spec, out).await? {
        Some(job) => result::deliver(&mut client, &job, args.output.as_deref(), out).await,
        None => Ok(()),
    }
}
