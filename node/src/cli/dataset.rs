//! `dataset`: files that a cluster keeps under a name.

use std::path::PathBuf;

use serde_json::{Value, json};
use taskgrove_jobs::{catalogue, data, input};
use taskgrove_machine::text;
use taskgrove_protocol::api::Request;
use taskgrove_protocol::{Category, Collection};

use super::{ClusterArgs, Exit, OrUsage, Printer, listing};

#[derive(clap::Subcommand)]
pub enum Command {
    /// Keep files for `--data @NAME`. A name that is in use gets a new version
    #[command(alias = "update")]
    Add {
        name: String,
        /// Files, folders, or @NAME for another dataset
        #[arg(value_name = "PATH", required = true)]
        paths: Vec<PathBuf>,
        /// Send it now to the nodes where this policy will run its jobs
        #[arg(long, value_name = "NAME", value_parser = super::options::policy())]
        policy: Option<String>,
    },
    /// List the datasets
    List,
    /// Write a dataset's files into a folder
    #[command(alias = "fetch")]
    Get {
        name: String,
        /// A new or empty folder [default: the dataset's name]
        folder: Option<PathBuf>,
    },
    /// Forget a dataset. Jobs that were given it keep their files
    Delete { name: String },
}

pub async fn run(command: Command, cluster: &ClusterArgs, out: Printer) -> Result<(), Exit> {
    let client = &mut cluster.connect().await?;
    match command {
        Command::Add { name, paths, policy } => {
            if !catalogue::is_name(&name) || name.contains('@') {
                let complaint = format!("{name:?} is not made of letters, digits, - and _");
                return Err(Exit::usage(complaint));
            }
            let files = data::gather(&paths, cluster.file_search(), client).await.or_usage()?;
            let listed = serde_json::to_vec(&files)?.into();
            let contents = input::pack(listed, data::blobs(&files), client.blobs())?;
            let (title, bytes) = (text::count(files.len() as u64, "file"), data::size(&files));
            client.collect((Category::Dataset, &name), title, bytes, Some(contents)).await?;
            if let Some(policy) = policy {
                client.ask(Request::Place(policy, data::blobs(&files))).await?;
            }
            let (kept, _) = client.collection(Category::Dataset, &name).await?;
            out.print(&format!("@{name} is at version {}", kept.version), &entry(&kept))
        }
        Command::List => {
            let all = client.collections(Category::Dataset).await?;
            let head = ["NAME", "VERSION", "STORED", "SIZE", "HOLDS"];
            let text = listing("datasets", head, all.iter().map(row).collect());
            out.print(&text, &json!({ "datasets": all.iter().map(entry).collect::<Value>() }))
        }
        Command::Get { name, folder } => {
            let name = name.trim_start_matches('@');
            let (files, folder) =
                (data::dataset(name, client).await?, folder.unwrap_or(name.into()));
            data::check_unused(&folder).or_usage()?;
            data::save(&files, &folder, client).await?;
            let folder = folder.display().to_string();
            let text = format!("Wrote {} in {folder}", data::describe(&files));
            out.print(&text, &json!({ "folder": folder, "files": files.len() }))
        }
        Command::Delete { name } => {
            let name = name.trim_start_matches('@');
            client.forget(Category::Dataset, name).await?;
            out.print(&format!("Deleted @{name}"), &json!({ "deleted": name }))
        }
    }
}

fn entry(Collection { name, version, bytes, stored_ms, .. }: &Collection) -> Value {
    let stored = text::timestamp(*stored_ms).to_string();
    json!({ "name": name, "version": version, "bytes": bytes, "stored": stored })
}

fn row(kept: &Collection) -> [String; 5] {
    let (stored, size) = (text::local_time(kept.stored_ms), text::bytes(kept.bytes));
    [kept.name.clone(), kept.version.to_string(), stored, size, kept.title.clone()]
}
