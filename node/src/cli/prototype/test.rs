//! `prototype test`: a job, or one task of a cluster's job, rehearsed on this machine.

use anyhow::anyhow;
use serde_json::{Value, json};
use taskgrove_protocol::api::JobDetails;
use taskgrove_protocol::{CallKind, Failure, Path, Prototype};

use crate::cli::code::{self, InputArgs};
use crate::cli::output::{notice, table};
use crate::cli::run::LimitArgs;
use crate::cli::{ClusterArgs, Exit, OrUsage, Printer, job, result};
use crate::rehearsal::{Rehearsal, Start};
use crate::store::Blobs;
use crate::text;

#[derive(clap::Args)]
pub struct Args {
    /// A .js or .wasm file, or a name [default with --job: the job's own]
    #[arg(required_unless_present = "job")]
    prototype: Option<String>,
    #[command(flatten)]
    input: InputArgs,
    /// Replay a task of this job of the cluster
    #[arg(long, value_name = "ID", conflicts_with = "InputArgs")]
    job: Option<String>,
    /// Which task, such as /3/0 [default: the one that failed]
    #[arg(long, value_name = "PATH", requires = "job", conflicts_with = "InputArgs")]
    task: Option<Path>,
    #[command(flatten)]
    limits: LimitArgs,
}

pub async fn run(args: Args, cluster: &ClusterArgs, out: Printer) -> Result<(), Exit> {
    let blobs = Blobs::in_memory();
    let start = find_start(&args, cluster, &blobs).await?;
    let on_log = |row: &_| result::log_lines(row).for_each(notice);
    let mut rehearsal = Rehearsal::new(blobs.clone(), args.limits.limits(), on_log);
    let ended = rehearsal.run(start).await;

    let totals = rehearsal.totals.iter().filter(|(_, total)| total.calls > 0);
    let rows = totals.clone().map(|(function, total)| {
        let times =
            [total.time, total.time.div_f64(total.calls as f64), total.longest].map(text::duration);
        let [all, mean, longest] = times;
        [(*function).to_owned(), total.calls.to_string(), all, mean, longest]
    });
    let head = ["FUNCTION", "CALLS", "TOTAL", "MEAN", "LONGEST"].map(String::from);
    let report =
        format!("{}\n\n{}", rehearsal.outline.join("\n"), table([head].into_iter().chain(rows)));
    let output = ended.map_err(|message| {
        notice(format_args!("{report}\n"));
        anyhow!(message)
    })?;

    let bytes = output.spill().map_or(Ok(output.bytes.clone()), |blob| blobs.read(blob))?;
    let total = |(function, total): &(&str, crate::rehearsal::Total)| json!({ "function": function, "calls": total.calls, "seconds": total.time.as_secs_f64() });
    let result: Value = serde_json::from_str(result::as_json(&bytes)?.get())?;
    let text = format!(
        "{report}\n\nBoth runs of every call agree.\nResult: {}",
        text::payload(&output, 2000)
    );
    out.print(
        &text,
        &json!({ "result": result, "functions": totals.map(total).collect::<Value>() }),
    )
}

async fn find_start(args: &Args, cluster: &ClusterArgs, blobs: &Blobs) -> Result<Start, Exit> {
    let name = args.prototype.as_deref();
    let local = name.map(|name| code::local(name, blobs)).transpose().or_usage()?.flatten();
    let whole = |prototype| Ok(Start::whole(prototype, args.input.read(blobs).or_usage()?));
    if let (Some(prototype), None) = (&local, &args.job) {
        return whole(prototype.clone());
    }
    let mut client = cluster.connect_or_embed(false).await?.bringing(blobs.clone());
    let prototype = match (local, name) {
        (None, Some(name)) => Some(code::kept(name, &mut client).await?),
        (local, _) => local,
    };
    let start = match (&args.job, prototype) {
        (None, Some(prototype)) => whole(prototype)?,
        (id, prototype) => {
            let id = job::find(id.as_deref(), &mut client).await?;
            replay(&client.show(id).await?, prototype, args.task.clone())?
        }
    };
    for blob in start.prototype.blobs().chain(start.input.blobs.clone()) {
        client.fetch(blob).await?;
    }
    Ok(start)
}

/// A failure has its input at hand. Any other task is reached from the root.
fn replay(
    job: &JobDetails,
    prototype: Option<Prototype>,
    task: Option<Path>,
) -> Result<Start, Exit> {
    let failure = job.failure.as_ref().map(|(failure, _)| failure);
    let target = task.or_else(|| Some(failure?.path.clone()));
    let target =
        target.ok_or_else(|| Exit::usage("nothing in that job failed; name a task with --task"))?;
    let from_root = Start::whole(
        prototype.unwrap_or_else(|| job.spec.prototype.clone()),
        job.spec.input.clone(),
    );
    Ok(match failure {
        Some(Failure { path, input: Some(input), call, .. }) if *path == target => {
            let is_leaf = *call == CallKind::Compute;
            Start { path: path.clone(), input: input.clone(), is_leaf, target, ..from_root }
        }
        _ => Start { target, ..from_root },
    })
}
