//! `run`: a prototype or a workflow, on one input or for each row of a table.

use std::path::{Path, PathBuf};

use taskgrove_client::Client;
use taskgrove_jobs::input;
use taskgrove_jobs::table::Table;
use taskgrove_machine::Blobs;
use taskgrove_protocol::{Prototype, Spec};

use super::code::{self, InputArgs};
use super::data::{DataArgs, InputWithData};
use super::limits::LimitArgs;
use super::rows::RowArgs;
use super::unfinished::RowDestination;
use super::watch::JobArgs;
use super::{ClusterArgs, Exit, OrUsage, Printer, disk, result, workflow};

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
    let (name, blobs) = (args.prototype.as_str(), Blobs::temporary());
    let plan = workflow::read(name).or_usage()?;
    if plan.is_some() && !args.rows.is_empty() {
        return Err(Exit::usage("--each and --vary take a prototype, and not a workflow"));
    }
    let local = if plan.is_some() { None } else { code::local(name, &blobs).or_usage()? };
    let has_other_input = plan.is_some() || !args.data.is_empty() || !args.rows.is_empty();
    let json = args.input.read(has_other_input).or_usage()?;
    let table = (!args.rows.is_empty()).then(|| args.rows.table(None));
    let table = table.transpose().or_usage()?;
    let sources = [Some(Path::new(name)), args.input.file(), args.rows.each.as_deref()];
    let of_steps: Vec<_> = plan.iter().flat_map(|plan| workflow::sources(name, plan)).collect();
    let sources = sources.into_iter().flatten().chain(args.data.data.iter().map(AsRef::as_ref));
    let sources = sources.chain(of_steps.iter().map(AsRef::as_ref));
    disk::check_outputs(&[("--output", args.output.as_deref()), args.job.trace()], sources)?;

    let client = &mut cluster.connect_or_embed(args.job.detach).await?.bringing(blobs);
    let input = args.data.add_to(json, cluster, client).await.or_usage()?;
    let has_data = !input.blobs.is_empty() || plan.iter().any(|plan| plan.has_data());
    let spec = match &plan {
        Some(plan) => workflow::job(name, plan, input, cluster, client).await.or_usage()?,
        None => job(name, local, input, &args.rows, table, client).await?,
    };
    let spec = Spec {
        limits: args.limits.limits_for(has_data),
        keep_going: args.keep_going,
        seed: Some(args.seed),
        ..spec
    };
    match args.job.start(client, spec, &mut RowDestination::to(args.output.as_deref()), out).await?
    {
        Some(job) => result::deliver(client, &job, args.output.as_deref(), out).await,
        None => Ok(()),
    }
}

async fn job(
    name: &str,
    local: Option<Prototype>,
    input: InputWithData,
    rows: &RowArgs,
    table: Option<Table>,
    client: &mut Client,
) -> Result<Spec, Exit> {
    let prototype = match local {
        Some(prototype) => prototype,
        None => code::kept(name, client).await?,
    };
    input::check_input(&input.json, &prototype).or_usage()?;
    if let Some(table) = table {
        return rows.job(name, &prototype, input, &table, client.blobs()).or_usage();
    }
    let payload = input::pack(input.json.into(), input.blobs, client.blobs())?;
    Ok(Spec { title: input::title(name, &input.summary), ..input::job(name, prototype, payload) })
}
