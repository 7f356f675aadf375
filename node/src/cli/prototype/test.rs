//! `prototype test`: a job, or one task of a cluster's job, run on this machine.

use anyhow::anyhow;
use serde_json::{Value, json};
use taskgrove_client::Client;
use taskgrove_daemon::dry_run::{CallTimes, DryRun, Subtree};
use taskgrove_jobs::{Run, catalogue, data, usual_limits};
use taskgrove_machine::{Blobs, text};
use taskgrove_protocol::api::JobDetails;
use taskgrove_protocol::{CallKind, Failure, Path, Prototype};

use crate::cli::input::{DataArgs, InputArgs};
use crate::cli::options::LimitArgs;
use crate::cli::{ClusterArgs, Exit, OrUsage, Printer, headed, job, notice, result};

#[derive(clap::Args)]
pub struct Args {
    /// A .js or .wasm file, or a name [default with --job: the job's own]
    #[arg(required_unless_present = "job")]
    prototype: Option<String>,
    #[command(flatten)]
    input: InputArgs,
    /// Replay a task of this job of the cluster
    #[arg(long, value_name = "ID", conflicts_with_all = ["InputArgs", "data"])]
    job: Option<String>,
    /// Which task, such as /3/0 [default: the one that failed]
    #[arg(long, value_name = "PATH", requires = "job", conflicts_with = "InputArgs")]
    task: Option<Path>,
    #[command(flatten)]
    data: DataArgs,
    #[command(flatten)]
    limits: LimitArgs,
}

pub async fn run(args: Args, cluster: &ClusterArgs, out: Printer) -> Result<(), Exit> {
    let blobs = Blobs::temporary();
    let start = find_start(&args, cluster, &blobs).await?;
    let has_data = start.input.blobs.len() > start.input.pages().len();
    let limits = args.limits.or(usual_limits(has_data));
    let mut dry_run = DryRun::new(blobs.clone(), limits, notice);
    let ended = dry_run.run(start).await;

    let totals = dry_run.totals.iter().filter(|(_, total)| total.calls > 0);
    let head = ["FUNCTION", "CALLS", "TOTAL", "MEAN", "LONGEST"];
    let times = headed(head, totals.clone().map(row));
    let report = format!("{}\n\n{times}", dry_run.outline.join("\n"));
    let output = ended.map_err(|message| {
        notice(format_args!("{report}\n"));
        anyhow!(message)
    })?;

    let pages =
        output.pages().iter().map(|&page| blobs.read(page)).collect::<Result<Vec<_>, _>>()?;
    let bytes = if output.is_paged() { pages.concat().into() } else { output.bytes.clone() };
    let result = result::as_json(&bytes)?;
    let text = format!(
        "{report}\n\nBoth runs of every call agree.\nResult: {}",
        text::payload(&output, 2000)
    );
    // The result goes out as it came, so that no number in it is rounded.
    let functions: Value = totals.map(object).collect();
    out.print(&text, &format_args!(r#"{{"result":{result},"functions":{functions}}}"#))
}

fn row((function, total): &(&str, CallTimes)) -> [String; 5] {
    let times = [total.time, total.time.div_f64(total.calls as f64), total.longest];
    let [all, mean, longest] = times.map(text::duration);
    [(*function).to_owned(), total.calls.to_string(), all, mean, longest]
}

fn object((function, total): &(&str, CallTimes)) -> Value {
    json!({ "function": function, "calls": total.calls, "seconds": total.time.as_secs_f64() })
}

async fn find_start(args: &Args, cluster: &ClusterArgs, blobs: &Blobs) -> Result<Subtree, Exit> {
    let name = args.prototype.as_deref();
    let local = name.map(|name| catalogue::local(name, blobs)).transpose().or_usage()?.flatten();
    let input = args.job.is_none().then(|| args.input.read(&args.data, false));
    let input = input.transpose().or_usage()?;
    let names_dataset = args.data.data.iter().any(|path| data::dataset_name(path).is_some());
    let client = match local.is_none() || input.is_none() || names_dataset {
        true => cluster.connect_or_embed(false).await?,
        false => Client::alone(1, notice),
    };
    let client = &mut client.bringing(blobs.clone());
    let prototype = match (local, name) {
        (None, Some(name)) => Some(catalogue::resolve(name, client).await.or_usage()?),
        (local, _) => local,
    };
    let start = if let Some(input) = input {
        let run = Run { name: String::new(), prototype, input, rows: None };
        let spec = run.spec(&cluster.file_search(), client).await.or_usage()?;
        Subtree::whole(spec.prototype, spec.input)
    } else {
        let id = job::find(args.job.as_deref(), client).await?;
        let job = client.show(id).await?;
        client.keep(job.spec.prototypes().flat_map(Prototype::blobs)).await?;
        replay(&job, prototype, args.task.clone())?
    };
    client.keep(start.prototype.blobs().chain(start.input.blobs.clone())).await?;
    Ok(start)
}

/// A failure has its input at hand. Any other task, or one of a workflow, is reached from the root.
fn replay(
    job: &JobDetails,
    prototype: Option<Prototype>,
    task: Option<Path>,
) -> Result<Subtree, Exit> {
    if job.spec.has_programs() {
        return Err(Exit::usage("that job runs programs, which cannot be replayed"));
    }
    let failure = job.failure.as_ref().map(|(failure, _)| failure);
    let target = task.or_else(|| Some(failure?.path.clone()));
    let target =
        target.ok_or_else(|| Exit::usage("nothing in that job failed; name a task with --task"))?;
    let prototype = prototype.unwrap_or_else(|| job.spec.prototype.clone());
    let from_root =
        Subtree { seed: job.spec.seed, ..Subtree::whole(prototype, job.spec.input.clone()) };
    Ok(match failure {
        Some(Failure { path, input: Some(input), call, .. })
            if *path == target && job.spec.stages.is_empty() =>
        {
            let is_leaf = *call == CallKind::Compute;
            Subtree { path: path.clone(), input: input.clone(), is_leaf, target, ..from_root }
        }
        _ => Subtree { target, ..from_root },
    })
}
