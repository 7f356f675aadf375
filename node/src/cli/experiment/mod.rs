//! `experiment`: finished jobs, published for anyone to read, verify and build on.

mod verify;

use std::fs::File;
use std::io::{self, Seek, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use futures::TryStreamExt;
use serde_json::{Value, json};
use taskgrove_client::Client;
use taskgrove_jobs::experiment::{Experiment, ExperimentRecord, archive, checkout};
use taskgrove_jobs::{data, describe};
use taskgrove_machine::{Blobs, overwrite, text};
use taskgrove_protocol::limits::TITLE_BYTES;
use taskgrove_protocol::{Category, Collection};
use taskgrove_sdk::Blob;

use super::{ClusterArgs, Exit, OrUsage, Printer, disk, job, listing, notice};

#[derive(clap::Subcommand)]
pub enum Command {
    /// Sign a finished job, and show its code, input, data and result to all who reach a node
    Publish(Publish),
    /// List the published experiments
    List,
    /// Write one as a single file
    Export {
        /// Its id, or its first digits
        id: String,
        /// The file [default: experiment-ID.tar]
        #[arg(short, long, value_name = "FILE")]
        output: Option<PathBuf>,
    },
    /// Check an experiment's signature, run it again, and compare the results
    Verify(verify::Args),
    /// Unpack one into a folder, to be changed and published again
    Clone {
        /// An exported file, or an id
        experiment: String,
        /// A new or empty folder [default: experiment-ID]
        folder: Option<PathBuf>,
    },
    /// Take one off the public page
    Withdraw {
        /// Its id, or its first digits
        id: String,
    },
}

#[derive(clap::Args)]
pub struct Publish {
    /// The job's id, or its first digits
    job: String,
    /// What to call it [default: the job's title]
    #[arg(long)]
    title: Option<String>,
    /// The whole id of the experiment that it builds on [default: the one cloned into this folder]
    #[arg(long, value_name = "ID", value_parser = parent)]
    parent: Option<Blob>,
}

fn parent(id: &str) -> Result<Blob, String> {
    id.parse::<Blob>().map_err(|error| error.to_string())
}

pub async fn run(command: Command, cluster: &ClusterArgs, out: Printer) -> Result<(), Exit> {
    match command {
        Command::Publish(args) => publish(args, cluster, out).await,
        Command::List => {
            let all = cluster.connect().await?.collections(Category::Experiment).await?;
            let entries: Value = all.iter().map(entry).collect();
            out.print(&list(&all), &json!({ "experiments": entries }))
        }
        Command::Export { id, output } => export(&id, output, cluster, out).await,
        Command::Verify(args) => verify::run(args, cluster, out).await,
        Command::Clone { experiment, folder } => {
            let (experiment, client) = open(&experiment, cluster, true).await?;
            let folder =
                folder.unwrap_or_else(|| format!("experiment-{:.12}", experiment.id).into());
            data::check_unused(&folder).or_usage()?;
            let command = checkout::write(&experiment, &folder, client).await?;
            let (id, folder) = (experiment.id, folder.display().to_string());
            let text = format!(
                "Cloned {id:.12} into {folder}. There, run it and publish what comes of it:\n  {command}\n  taskgrove experiment publish JOB"
            );
            out.print(&text, &json!({ "id": id.to_string(), "folder": folder, "command": command }))
        }
        Command::Withdraw { id } => {
            let client = &mut cluster.connect().await?;
            let id = whole_id(&id, client).await?;
            client.forget(Category::Experiment, &id).await?;
            out.print(&format!("Withdrew {id:.12}"), &json!({ "withdrawn": id }))
        }
    }
}

async fn publish(args: Publish, cluster: &ClusterArgs, out: Printer) -> Result<(), Exit> {
    if args.title.as_ref().is_some_and(|title| title.len() > TITLE_BYTES) {
        return Err(Exit::usage(format!("a title may have {TITLE_BYTES} bytes")));
    }
    let client = &mut cluster.connect().await?;
    let id = job::find(Some(&args.job), client).await?;
    let job = client.show(id).await?;
    if let Some(doubt) = describe::doubt(&job.summary) {
        return Err(Exit::usage(doubt));
    }
    if let Some(unconfirmed) = describe::unconfirmed(&job.summary) {
        let advice = "run it again without --open, and publish that";
        return Err(Exit::usage(format!("the result is {unconfirmed}; {advice}")));
    }
    let mut record = ExperimentRecord::of(&job, client).await.or_usage()?;
    record.title = args.title.filter(|title| !title.trim().is_empty()).unwrap_or(record.title);
    record.parent = args.parent.or_else(checkout::parent);
    let experiment = Experiment::sign(record, &cluster.key().context("cannot read the key")?)?;
    experiment.publish(client).await?;

    let Experiment { id, record: ExperimentRecord { signer, parent, result, .. }, .. } =
        &experiment;
    let page = taskgrove_http::experiment_url(*id, &client.status().await?);
    notice(format_args!("Signed by {signer}"));
    if let Some(parent) = parent {
        notice(format_args!("Its parent is {parent:.12}"));
    }
    if let Some(page) = &page {
        notice(format_args!("Visitors can now see it at {page}"));
    }
    let id = id.to_string();
    let json =
        json!({ "id": id, "signer": signer, "parent": parent, "hash": result.hash, "page": page });
    out.print(&id, &json)
}

async fn export(
    id: &str,
    file: Option<PathBuf>,
    cluster: &ClusterArgs,
    out: Printer,
) -> Result<(), Exit> {
    let mut client = cluster.connect().await?;
    let experiment = find(id, &mut client).await?;
    let usual = format!("experiment-{:.12}.tar", experiment.id);
    let path = file.as_deref().unwrap_or(Path::new(&usual));
    disk::check_writable(Some(path))?;
    // An export that fails half way must not cost an earlier one.
    let mut whole =
        tempfile::tempfile_in(path.with_file_name(".")).or_else(|_| tempfile::tempfile())?;
    let fault = || format!("cannot write {}", path.display());
    let mut pieces = std::pin::pin!(archive::write(&experiment, client));
    while let Some(piece) = pieces.try_next().await? {
        whole.write_all(&piece).with_context(fault)?;
    }
    whole.rewind()?;
    if file.is_some() {
        File::create(path).and_then(|mut to| io::copy(&mut whole, &mut to)).with_context(fault)?;
    } else if let [aside] = &overwrite::save(path, 0o666, whole).with_context(fault)?[..] {
        notice(format_args!("Kept the earlier {usual} as {}", aside.display()));
    }
    let path = path.display().to_string();
    out.print(&path, &json!({ "id": experiment.id.to_string(), "file": path }))
}

/// The experiment in a file or on the cluster, and a client that can read its blobs. A file that is
/// only to be read needs no cluster.
async fn open(
    name: &str,
    cluster: &ClusterArgs,
    is_only_read: bool,
) -> Result<(Experiment, Client), Exit> {
    let path = Path::new(name);
    if !path.is_file() && name.bytes().all(|byte| byte.is_ascii_hexdigit()) {
        let mut client = cluster.connect().await?;
        return Ok((find(name, &mut client).await?, client));
    }
    path.metadata().with_context(|| format!("cannot read {name}")).or_usage()?;
    let blobs = Blobs::temporary();
    let experiment = archive::read(path, &blobs).with_context(|| format!("{name} is refused"))?;
    let client = if is_only_read {
        Client::alone(1, notice)
    } else {
        cluster.connect_or_embed(false).await?
    };
    Ok((experiment, client.bringing(blobs)))
}

async fn find(digits: &str, client: &mut Client) -> Result<Experiment, Exit> {
    let id = whole_id(digits, client).await?;
    Ok(Experiment::find(&id, client).await?)
}

async fn whole_id(digits: &str, client: &mut Client) -> Result<String, Exit> {
    let advice = "`taskgrove experiment list` shows them";
    match Experiment::ids_from(digits, client).await?.as_slice() {
        [only] => Ok(only.clone()),
        [] => Err(Exit::usage(format!("there is no experiment {digits:?}; {advice}"))),
        _ => Err(Exit::usage(format!("several ids begin with {digits:?}; {advice}"))),
    }
}

fn entry(kept: &Collection) -> Value {
    let published = text::timestamp(kept.stored_ms).to_string();
    json!({ "id": kept.name, "title": kept.title, "published": published })
}

fn list(experiments: &[Collection]) -> String {
    let row = |kept: &Collection| {
        [format!("{:.12}", kept.name), text::local_time(kept.stored_ms), kept.title.clone()]
    };
    let mut rows: Vec<_> = experiments.iter().map(row).collect();
    rows.sort_by(|a, b| a[1].cmp(&b[1]));
    listing("experiments", ["EXPERIMENT", "PUBLISHED", "TITLE"], rows)
}
