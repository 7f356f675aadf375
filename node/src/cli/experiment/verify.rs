//! `experiment verify`: runs a published job again, and compares what comes of it.

use anyhow::anyhow;
use serde_json::{Value, json};
use taskgrove_client::{Client, Submission};
use taskgrove_jobs::experiment::{self, Experiment, SweepResult};
use taskgrove_machine::{blobs, text};
use taskgrove_protocol::api::JobDetails;

use crate::cli::options::JobArgs;
use crate::cli::result::{self, Destination};
use crate::cli::{ClusterArgs, Exit, Printer, notice, watch};

/// How many of a sweep's differing rows are described.
const SHOWN_ROWS: usize = 20;

#[derive(clap::Args)]
pub struct Args {
    /// An exported file, or an id
    experiment: String,
    /// Refuse it unless it is signed by this public key
    #[arg(long, value_name = "KEY")]
    signer: Option<String>,
    /// Run a sweep that another cluster has signed. Its programs have no sandbox
    #[arg(long)]
    allow_programs: bool,
    #[command(flatten)]
    job: JobArgs,
}

pub async fn run(args: Args, cluster: &ClusterArgs, out: Printer) -> Result<(), Exit> {
    let (name, job) = (&args.experiment, args.job);
    if job.detach {
        return Err(Exit::usage("verify must see the result; leave --detach out"));
    }
    let mut to = Destination { out, trace: job.trace.clone(), ..Destination::default() };
    to.check(&[name.into()])?;
    let (experiment, mut client) = super::open(name, cluster, false).await?;
    let (Experiment { id, record, .. }, client) = (&experiment, &mut client);
    if args.signer.is_some_and(|signer| !signer.trim().eq_ignore_ascii_case(&record.signer)) {
        return Err(anyhow!("{name} is refused: it is signed by {}", record.signer).into());
    }
    if !(record.input.is_whole(client).await? && record.result.is_whole(client).await?) {
        return Err(anyhow!("{name} is refused: its input or result is not what it says").into());
    }
    let is_ours = cluster.key().is_some_and(|key| experiment::signer(&key) == record.signer);
    let whose = if is_ours { "this cluster" } else { "another cluster" };
    notice(format_args!("{}\nSigned by {whose}: {}", text::line(&record.title), record.signer));

    let (spec, sweep) =
        (job.options().apply(record.job(client).await?)?, record.sweep(client).await?);
    if !spec.is_pure() && !is_ours && !args.allow_programs {
        return Err(Exit::usage(
            "it is a sweep, whose programs run with no sandbox; give --allow-programs if you trust its publisher",
        ));
    }
    let job = watch::start(client, &Submission::new(spec), &mut to).await?;
    result::conclude(client, &job).await?;
    let json = json!({
        "id": id.to_string(), "published": record.result.hash, "signer": record.signer, "parent": record.parent,
        "job": job.summary.id.to_string(), "unconfirmed": job.summary.unconfirmed,
    });
    match sweep {
        Some((_, published)) => {
            compare_rows((&experiment, &published), &job, json, client, out).await
        }
        None => compare_hashes(&experiment, &job, json, client, out).await,
    }
}

async fn compare_hashes(
    Experiment { id, record, .. }: &Experiment,
    job: &JobDetails,
    mut json: Value,
    client: &mut Client,
    out: Printer,
) -> Result<(), Exit> {
    let ((hash, _), claimed) =
        (client.stream(result::output(job)?, |_| Ok(())).await?, record.result.hash);
    let is_same = hash == blobs::to_id(claimed);
    (json["verified"], json["hash"]) = (is_same.into(), hash.to_string().into());
    if is_same {
        return out
            .print(&format!("Verified {id:.12}: the result is the same, with hash {hash}"), &json);
    }
    out.print("", &json)?;
    Err(anyhow!("the result differs: its hash is {hash}, and {claimed} was published").into())
}

/// The new files are kept only if some differ.
async fn compare_rows(
    (Experiment { id, .. }, published): (&Experiment, &SweepResult),
    job: &JobDetails,
    mut json: Value,
    client: &mut Client,
    out: Printer,
) -> Result<(), Exit> {
    let folder = result::usual_folder("sweep", job.summary.id);
    let differences = published.differences(job, &folder, client).await?;
    let rows = text::count(published.rows.len() as u64, "row");
    json["verified"] = differences.is_empty().into();
    json["differing"] =
        differences.iter().map(|(row, how)| json!({ "row": row, "in": how })).collect();
    if differences.is_empty() {
        std::fs::remove_dir_all(folder).ok();
        return out.print(&format!("Verified {id:.12}: its {rows} came out the same"), &json);
    }
    let lines =
        differences.iter().take(SHOWN_ROWS).map(|(row, how)| format!("row {row} differs: {how}"));
    out.print(&Vec::from_iter(lines).join("\n"), &json)?;
    if folder.exists() {
        notice(format_args!(
            "The new files are in {}; `taskgrove experiment clone` gives the published ones",
            folder.display()
        ));
    }
    let which = text::some(differences.iter().map(|(row, _)| row.to_string()));
    Err(anyhow!("{} of {rows} came out otherwise (row {which})", differences.len()).into())
}
