//! Finds the prototype and the input that a command names, and checks both before any work.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};
use taskgrove_client::Client;
use taskgrove_jobs::{catalogue, input};
use taskgrove_machine::{Blobs, builtin};
use taskgrove_protocol::limits::{OUTPUT_CAP_BYTES, WASM_BYTES};
use taskgrove_protocol::{Prototype, Version};

use super::{Exit, OrUsage, disk};

/// The prototype that `name` means, if that can be told without a cluster. Its blobs go in `blobs`.
pub fn local(name: &str, blobs: &Blobs) -> Result<Option<Prototype>> {
    if let Some(built_in) = builtin::PROTOTYPES.iter().find(|module| module.name == name) {
        blobs.put_as(built_in.hash(), built_in.wasm())?;
        return Ok(Some(built_in.hash().into()));
    }
    (!catalogue::is_name(name)).then(|| from_file(Path::new(name), blobs)).transpose()
}

/// The prototype that a cluster keeps as `NAME`, or as `NAME@` and the start of a hash.
pub async fn kept(name: &str, client: &mut Client) -> Result<Prototype, Exit> {
    let versions = client.versions().await?;
    among(name, versions).or_usage()
}

/// The same, or a built-in one.
pub async fn named(name: &str, client: &mut Client) -> Result<Prototype> {
    match local(name, client.blobs())? {
        Some(built_in) => Ok(built_in),
        None => among(name, client.versions().await?),
    }
}

fn among(name: &str, versions: Vec<Version>) -> Result<Prototype> {
    let advice = "give a .js or .wasm file, or see `taskgrove prototype list`";
    let missing = || format!("there is no prototype called {name:?}; {advice}");
    Ok(catalogue::find(name, versions).with_context(missing)?.prototype)
}

pub fn from_file(path: &Path, blobs: &Blobs) -> Result<Prototype> {
    let shown = path.display();
    let extension = path.extension().unwrap_or_default().to_string_lossy().to_lowercase();
    match &*extension {
        "wasm" => {
            let wasm = disk::read(path, WASM_BYTES as u64)?;
            taskgrove_sandbox::validate(&wasm).with_context(|| format!("{shown} is refused"))?;
            Ok(blobs.put(wasm.into())?.into())
        }
        "js" | "mjs" => {
            let file = path.file_name().unwrap_or_default().to_string_lossy().into_owned();
            catalogue::script(file, disk::read_text(path, WASM_BYTES as u64)?.into(), blobs)
        }
        _ => bail!(
            "{shown} is neither .js nor .wasm; `taskgrove prototype new` shows how to build other languages"
        ),
    }
}

#[derive(clap::Args)]
#[group(multiple = false)]
pub struct InputArgs {
    /// The job's input
    #[arg(long, value_name = "JSON", allow_hyphen_values = true)]
    input: Option<String>,
    /// A file that holds the input as JSON, or - for standard input
    #[arg(long, value_name = "FILE")]
    input_file: Option<PathBuf>,
}

impl InputArgs {
    pub fn file(&self) -> Option<&Path> {
        self.input_file.as_deref()
    }

    /// The input without its white space. One that `is_optional` is an empty object unless given.
    pub fn read(&self, is_optional: bool) -> Result<String> {
        match (&self.input, &self.input_file) {
            (Some(json), _) => input::compact(json, "--input"),
            (_, Some(path)) => input_file(path),
            (None, None) if is_optional => Ok("{}".to_owned()),
            (None, None) => {
                bail!("give the input, as --input JSON, --input-file FILE or --data PATH")
            }
        }
    }
}

pub fn input_file(path: &Path) -> Result<String> {
    input::compact(&disk::read_text(path, OUTPUT_CAP_BYTES)?, &path.display().to_string())
}
