//! Finds the prototype and the input that a command names, and checks both before any work.

use std::fs::File;
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use taskgrove_protocol::limits::{OUTPUT_CAP_BYTES, WASM_BYTES};
use taskgrove_protocol::{Prototype, Version};

use super::{Exit, OrUsage};
use crate::client::Client;
use crate::store::Blobs;
use crate::{builtin, catalogue, input};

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
    let latest = catalogue::find(name, versions);
    let advice = "give a .js or .wasm file, or see `taskgrove prototype list`";
    Ok(latest
        .with_context(|| format!("there is no prototype called {name:?}; {advice}"))?
        .prototype)
}

pub fn from_file(path: &Path, blobs: &Blobs) -> Result<Prototype> {
    let shown = path.display();
    let extension = path.extension().unwrap_or_default().to_string_lossy().to_lowercase();
    let read = || read(path, WASM_BYTES as u64);
    match &*extension {
        "wasm" => {
            let wasm = read()?;
            taskgrove_sandbox::validate(&wasm).with_context(|| format!("{shown} is refused"))?;
            Ok(blobs.put(wasm.into())?.into())
        }
        "js" | "mjs" => {
            let file = path.file_name().unwrap_or_default().to_string_lossy().into_owned();
            catalogue::script(file, text(path, &read()?)?.into(), blobs)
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
    input::compact(&text(path, &read(path, OUTPUT_CAP_BYTES)?)?, &path.display().to_string())
}

pub fn read(path: &Path, most_bytes: u64) -> Result<Vec<u8>> {
    let (shown, mut bytes) = (path.display(), Vec::new());
    let too_large = || format!("{shown} is over the limit of {} MiB", most_bytes >> 20);
    ensure!(!path.metadata().is_ok_and(|file| file.len() > most_bytes), too_large());
    let read = match path == Path::new("-") {
        true => io::stdin().take(most_bytes + 1).read_to_end(&mut bytes),
        false => {
            File::open(path).and_then(|file| file.take(most_bytes + 1).read_to_end(&mut bytes))
        }
    };
    ensure!(
        read.with_context(|| format!("cannot read {shown}"))? as u64 <= most_bytes,
        too_large()
    );
    Ok(bytes)
}

pub fn text(path: &Path, bytes: &[u8]) -> Result<String> {
    let (text, _, is_malformed) = encoding_rs::UTF_8.decode(bytes);
    ensure!(!is_malformed, "{} is not UTF-8; save it as that", path.display());
    Ok(text.into_owned())
}
