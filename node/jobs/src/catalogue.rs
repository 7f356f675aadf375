//! Finds prototypes: those built in, those in files, and those that a cluster keeps by name.

use std::path::Path;
use std::sync::Arc;

use anyhow::{Context, Result, bail, ensure};
use bytes::Bytes;
use taskgrove_client::Client;
use taskgrove_machine::{Blobs, blobs, builtin, files};
use taskgrove_protocol::limits::{NAME_BYTES, WASM_BYTES};
use taskgrove_protocol::{Prototype, Script, Version};
use taskgrove_sdk::wire::Code;

pub struct NamedPrototype {
    pub name: String,
    pub prototype: Prototype,
    pub standing: VersionStatus,
    /// The name of the token that it belongs to, if it belongs to one.
    pub owner: Option<String>,
}

/// Which version of its name a prototype is.
#[derive(Clone, Copy, serde::Serialize, utoipa::ToSchema)]
#[serde(rename_all = "lowercase")]
#[schema(as = Standing)]
pub enum VersionStatus {
    #[serde(rename = "built in")]
    BuiltIn,
    Latest,
    Older,
}

/// The built-in ones, and then the `kept` by name, each name's latest first.
pub fn list(mut kept: Vec<Version>) -> Vec<NamedPrototype> {
    let built_in = builtin::PROTOTYPES.map(|module| NamedPrototype {
        name: module.name.to_owned(),
        prototype: module.hash().into(),
        standing: VersionStatus::BuiltIn,
        owner: None,
    });
    let mut entries = Vec::from(built_in);
    kept.sort_by(|a, b| a.name.cmp(&b.name).then(b.cmp(a)));
    for Version { name, prototype, owner, .. } in kept {
        let is_older = entries.last().is_some_and(|newer| newer.name == name);
        let standing = if is_older { VersionStatus::Older } else { VersionStatus::Latest };
        entries.push(NamedPrototype { name, prototype, standing, owner });
    }
    entries
}

/// What `NAME` means, or `NAME@` and the start of a hash.
pub fn find(name: &str, kept: Vec<Version>) -> Option<NamedPrototype> {
    let (name, hash) = name.split_once('@').unwrap_or((name, ""));
    let is_meant =
        |e: &NamedPrototype| e.name == name && e.prototype.hash().to_string().starts_with(hash);
    list(kept).into_iter().find(is_meant)
}

/// The prototype that a user's `name` means, if it is built in or a file. Its blobs go in `blobs`.
pub fn local(name: &str, blobs: &Blobs) -> Result<Option<Prototype>> {
    if let Some(built_in) = builtin::PROTOTYPES.iter().find(|module| module.name == name) {
        blobs.put_as(built_in.hash(), built_in.wasm())?;
        return Ok(Some(built_in.hash().into()));
    }
    (!is_name(name)).then(|| from_file(Path::new(name), blobs)).transpose()
}

/// The prototype that a user's `name` means: a [`local`] one, or else one that the cluster keeps.
pub async fn resolve(name: &str, client: &mut Client) -> Result<Prototype> {
    if let Some(prototype) = local(name, client.blobs())? {
        return Ok(prototype);
    }
    let advice = "give a .js or .wasm file, or see `taskgrove prototype list`";
    let missing = || format!("there is no prototype called {name:?}; {advice}");
    Ok(find(name, client.versions().await?).with_context(missing)?.prototype)
}

pub fn from_file(path: &Path, blobs: &Blobs) -> Result<Prototype> {
    let shown = path.display();
    let extension = path.extension().unwrap_or_default().to_string_lossy().to_lowercase();
    match &*extension {
        "wasm" => {
            let wasm = files::read(path, WASM_BYTES as u64)?;
            taskgrove_sandbox::validate(&wasm).with_context(|| format!("{shown} is refused"))?;
            Ok(blobs.put(wasm.into())?.into())
        }
        "js" | "mjs" => {
            let file = path.file_name().unwrap_or_default().to_string_lossy().into_owned();
            script(file, files::read_text(path, WASM_BYTES as u64)?.into(), blobs)
        }
        _ => bail!(
            "{shown} is neither .js nor .wasm; `taskgrove prototype new` shows how to build other languages"
        ),
    }
}

/// Whether this can be the name of a prototype, with or without `@VERSION`, and so is no path.
pub fn is_name(text: &str) -> bool {
    let is_allowed = |c: char| c.is_alphanumeric() || "-_@".contains(c);
    (1..=NAME_BYTES).contains(&text.len()) && text.chars().all(is_allowed)
}

/// Refuses a name under which no prototype can be kept. The user gave it as `field`.
pub fn check_name(name: &str, field: &str) -> Result<()> {
    ensure!(
        is_name(name) && !name.contains('@'),
        "{name:?} cannot be a name; give {field} with letters, digits, - and _"
    );
    let is_built_in = builtin::PROTOTYPES.iter().any(|built_in| built_in.name == name);
    ensure!(!is_built_in, "{name} is built in; give another {field}");
    Ok(())
}

/// The prototype that a file of JavaScript is. Its blobs go in `blobs`.
pub fn script(mut file: String, text: Bytes, blobs: &Blobs) -> Result<Prototype> {
    file.truncate(file.floor_char_boundary(NAME_BYTES));
    let (module, source) = (blobs.put(builtin::JAVASCRIPT.wasm())?, blobs.put(text)?);
    Ok(Prototype { module, script: Some(Arc::new(Script { file, source })) })
}

/// A prototype as other prototypes name it.
pub fn to_code(prototype: &Prototype) -> Code {
    let script = prototype.script.as_ref().map(|s| (s.file.clone(), blobs::to_name(s.source)));
    Code { module: blobs::to_name(prototype.module), script }
}

/// The prototype that `code` names.
pub fn from_code(code: &Code) -> Prototype {
    let script =
        code.script.clone().map(|(file, text)| Script { file, source: blobs::to_id(text) });
    Prototype { module: blobs::to_id(code.module), script: script.map(Into::into) }
}
