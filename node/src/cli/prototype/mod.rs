//! `prototype`: starting one, keeping it on the cluster, and trying it out.

mod starter;
mod test;

use std::path::{Path, PathBuf};

use serde_json::json;
use taskgrove_jobs::{catalogue, view};
use taskgrove_machine::Blobs;
use taskgrove_protocol::api::Request;

use super::{ClusterArgs, Exit, OrUsage, Printer, headed};

#[derive(clap::Subcommand)]
pub enum Command {
    /// Write a working prototype to start from
    New(starter::Args),
    /// Have the cluster keep a prototype, so that anyone can run it by name
    Add {
        /// A .js or .wasm file
        file: PathBuf,
        /// What to call it [default: the file's name]
        #[arg(long)]
        name: Option<String>,
        /// Give the name to this token, whoever has it now
        #[arg(long, value_name = "TOKEN")]
        owner: Option<String>,
    },
    /// List the built-in prototypes, and those that the cluster keeps
    List,
    /// Run a prototype here, each call twice, and show its tree, its times and any difference
    Test(Box<test::Args>),
}

pub async fn run(command: Command, cluster: &ClusterArgs, out: Printer) -> Result<(), Exit> {
    match command {
        Command::New(args) => starter::write(&args, out),
        Command::Add { file, name, owner } => add(&file, name, owner, cluster, out).await,
        Command::List => list(cluster, out).await,
        Command::Test(args) => test::run(*args, cluster, out).await,
    }
}

async fn add(
    file: &Path,
    name: Option<String>,
    owner: Option<String>,
    cluster: &ClusterArgs,
    out: Printer,
) -> Result<(), Exit> {
    let blobs = Blobs::in_memory();
    let prototype = catalogue::from_file(file, &blobs).or_usage()?;
    let name =
        name.unwrap_or_else(|| file.file_stem().unwrap_or_default().to_string_lossy().into());
    catalogue::check_name(&name, "--name").or_usage()?;
    let hash = prototype.hash();
    let mut client = cluster.connect().await?.bringing(blobs);
    client.ask(Request::Register { name: name.clone(), prototype, owner }).await?;
    let text = format!("Added {name}@{hash:.12}; run it with `taskgrove run {name} --input …`");
    out.print(&text, &json!({ "name": name, "hash": hash.to_string() }))
}

async fn list(cluster: &ClusterArgs, out: Printer) -> Result<(), Exit> {
    let kept = match cluster.find().await? {
        Some(mut client) => client.versions().await?,
        None => Vec::new(),
    };
    let all: Vec<_> = catalogue::list(kept).into_iter().map(view::Prototype::from).collect();
    let rows = all.iter().map(|view::Prototype { name, hash, kind, version, owner }| {
        let version = json!(version).as_str().unwrap_or_default().to_owned();
        let owner = owner.clone().unwrap_or("-".into());
        [name.clone(), format!("{hash:.12}"), (*kind).to_owned(), version, owner]
    });
    let text = headed(["NAME", "HASH", "KIND", "VERSION", "TOKEN"], rows);
    out.print(&text, &json!({ "prototypes": all }))
}
