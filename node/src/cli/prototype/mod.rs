//! `prototype`: starting one, keeping it on the cluster, and trying it out.

mod starter;
mod test;

use std::path::{Path, PathBuf};

use serde_json::{Value, json};
use taskgrove_protocol::api::Request;
use taskgrove_protocol::{Prototype, Version};

use super::output::table;
use super::{ClusterArgs, Exit, OrUsage, Printer, code};
use crate::builtin;
use crate::store::Blobs;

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
    },
    /// List the built-in prototypes, and those that the cluster keeps
    List,
    /// Run a prototype here, each call twice, and show its tree, its times and any difference
    Test(test::Args),
}

pub async fn run(command: Command, cluster: &ClusterArgs, out: Printer) -> Result<(), Exit> {
    match command {
        Command::New(args) => starter::write(&args, out),
        Command::Add { file, name } => add(&file, name, cluster, out).await,
        Command::List => list(cluster, out).await,
        Command::Test(args) => test::run(args, cluster, out).await,
    }
}

async fn add(
    file: &Path,
    name: Option<String>,
    cluster: &ClusterArgs,
    out: Printer,
) -> Result<(), Exit> {
    let blobs = Blobs::in_memory();
    let prototype = code::from_file(file, &blobs).or_usage()?;
    let name =
        name.unwrap_or_else(|| file.file_stem().unwrap_or_default().to_string_lossy().into());
    if !code::is_name(&name) || name.contains('@') {
        return Err(Exit::usage(format!(
            "{name:?} cannot be a name; give --name with letters, digits, - and _"
        )));
    }
    if builtin::PROTOTYPES.iter().any(|built_in| built_in.name == name) {
        return Err(Exit::usage(format!("{name} is built in; give another --name")));
    }
    let hash = prototype.hash();
    let mut client = cluster.connect().await?.bringing(blobs);
    client.ask(Request::Register(name.clone(), prototype)).await?;
    let text = format!("Added {name}@{hash:.12}; run it with `taskgrove run {name} --input …`");
    out.print(&text, &json!({ "name": name, "hash": hash.to_string() }))
}

async fn list(cluster: &ClusterArgs, out: Printer) -> Result<(), Exit> {
    let mut kept = match cluster.find().await? {
        Some(mut client) => client.versions().await?,
        None => Vec::new(),
    };
    kept.sort_by(|a, b| a.name.cmp(&b.name).then(b.cmp(a)));
    let built_in =
        builtin::PROTOTYPES.map(|module| (module.name, Prototype::from(module.hash()), "built in"));
    let with_state = |(place, Version { name, prototype, .. }): (usize, &'_ Version)| {
        let is_latest = place == 0 || kept[place - 1].name != *name;
        (name.clone(), prototype.clone(), if is_latest { "latest" } else { "older" })
    };
    let built_in =
        built_in.into_iter().map(|(name, prototype, state)| (name.to_owned(), prototype, state));
    let all: Vec<_> = built_in.chain(kept.iter().enumerate().map(with_state)).collect();

    let kind =
        |prototype: &Prototype| if prototype.script.is_some() { "javascript" } else { "wasm" };
    let rows = all.iter().map(|(name, prototype, state)| {
        [name.clone(), format!("{:.12}", prototype.hash()), kind(prototype).into(), (*state).into()]
    });
    let objects = all.iter().map(|(name, prototype, state)| {
        json!({ "name": name, "hash": prototype.hash().to_string(), "kind": kind(prototype), "version": state })
    });
    let text =
        table([["NAME", "HASH", "KIND", "VERSION"].map(String::from)].into_iter().chain(rows));
    out.print(&text, &json!({ "prototypes": objects.collect::<Value>() }))
}
