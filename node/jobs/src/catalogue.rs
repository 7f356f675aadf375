//! The prototypes that can be run by name: those built in, and those that a cluster keeps.

use std::sync::Arc;

use anyhow::{Result, ensure};
use bytes::Bytes;
use taskgrove_machine::{Blobs, builtin};
use taskgrove_protocol::limits::NAME_BYTES;
use taskgrove_protocol::{Prototype, Script, Version};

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
