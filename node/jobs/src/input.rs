//! Makes a user's JSON into the input of a job.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow, ensure};
use bytes::Bytes;
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use taskgrove_client::Client;
use taskgrove_javascript::numbers::{self, Rounded};
use taskgrove_machine::{Blobs, files, text};
use taskgrove_protocol::limits::{INLINE_BYTES, OUTPUT_CAP_BYTES};
use taskgrove_protocol::{BlobId, Payload, Prototype};
use taskgrove_sdk::File;

use crate::{FileSearch, data};

/// A job's input, and the files that are to be added to it.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct JobInput {
    /// JSON that is [`compact`].
    pub json: String,
    /// The blobs that it names.
    pub blobs: Vec<BlobId>,
    /// Files, folders, or `@` and a dataset's name.
    pub data: Vec<PathBuf>,
    /// Files that are blobs already, in place of `data`.
    #[serde(skip)]
    pub uploaded: Vec<File>,
    /// The encoding of the files that have no byte order mark.
    pub encoding: Option<String>,
    pub partitions: Option<u64>,
    pub checkpoint: Option<u64>,
}

impl JobInput {
    pub fn has_data(&self) -> bool {
        !self.data.is_empty() || !self.uploaded.is_empty()
    }

    /// Adds the files of `data` to the JSON. Returns the input in words, for a title.
    pub(crate) async fn add_data(
        &mut self,
        search: &FileSearch,
        client: &mut Client,
    ) -> Result<String> {
        let summary = text::excerpt(&self.json, 60);
        if !self.has_data() {
            return Ok(summary);
        }
        for (key, value) in [("partitions", self.partitions), ("checkpoint", self.checkpoint)] {
            if let Some(value) = value {
                self.json = with_member(&self.json, key, &value)?;
            }
        }
        let mut files = match self.data.is_empty() {
            true => self.uploaded.clone(),
            false => data::gather(&self.data, search.clone(), client).await?,
        };
        data::set_encoding(&mut files, self.encoding.as_ref());
        self.json = with_member(&self.json, "data", &files)?;
        self.blobs.extend(data::blobs(&files));
        Ok(format!("{summary} on {}", data::describe(&files)).trim_start_matches("{} ").to_owned())
    }
}

pub fn title(name: &str, input: &str) -> String {
    format!("{} {input}", short_name(name))
}

/// A prototype's name or path, as titles give it.
pub fn short_name(name: &str) -> String {
    text::excerpt(name.rsplit('/').next().unwrap_or(name), 30)
}

/// Reads a file of JSON, and makes it [`compact`].
pub fn read(path: &Path) -> Result<String> {
    compact(&files::read_text(path, OUTPUT_CAP_BYTES)?, &path.display().to_string())
}

pub fn payload(json: &str, source: &str, blobs: &Blobs) -> Result<Payload> {
    pack(compact(json, source)?.into(), Vec::new(), blobs)
}

/// An input without its white space, so that how it was typed cannot change a seed.
pub fn compact(json: &str, source: &str) -> Result<String> {
    serde_json::from_str::<serde::de::IgnoredAny>(json).with_context(|| {
        format!(r#"{source} is not JSON, such as {{"name": "text", "list": [1, 2.5]}}"#)
    })?;
    Ok(String::from_utf8(without_white_space(json))?)
}

/// Finds a number in `json` that `prototype` would read as another, if it is in JavaScript.
pub fn check_numbers(json: &str, prototype: &Prototype) -> Result<(), Rounded> {
    if prototype.script.is_some() { numbers::check(json.as_bytes()) } else { Ok(()) }
}

/// Refuses an input with a number that `prototype` would read as another, and says what to do.
pub fn check_input(json: &str, prototype: &Prototype) -> Result<()> {
    check_numbers(json, prototype).map_err(|rounded| {
        anyhow!("in the input, {rounded}; put it in quotes, and read it with BigInt()")
    })
}

/// An input that may read the blobs that are `named`. A large one goes in `blobs`.
pub fn pack(bytes: Bytes, mut named: Vec<BlobId>, blobs: &Blobs) -> Result<Payload> {
    named.sort_unstable();
    named.dedup();
    Ok(match bytes.len() {
        ..=INLINE_BYTES => Payload { bytes, blobs: named, page_count: 0 },
        _ => Payload::spilled_to(blobs.put(bytes)?, named),
    })
}

/// The members of an object, each as it was written.
pub fn members(object: &str) -> serde_json::Result<BTreeMap<String, &RawValue>> {
    serde_json::from_str(object)
}

/// A compact `object` with one more member, which the flag `--key` gives.
pub fn with_member(object: &str, key: &str, value: &impl Serialize) -> Result<String> {
    let members = members(object).ok();
    let members = members.with_context(|| format!("with --{key}, the input must be an object"))?;
    ensure!(!members.contains_key(key), "the input has {key:?} already; leave --{key} out");
    let added = format!(r#"{{"{key}":{}}}"#, serde_json::to_string(value)?);
    taskgrove_rows::join(object, &added).map_err(|error| anyhow!("{error}"))
}

/// Takes the files out of an input that `--data` has added them to.
pub fn split_data(input: &str) -> (String, Option<Vec<File>>) {
    let split = || {
        let listed = members(input).ok()?.remove("data")?.get();
        let rest = input.strip_suffix(&format!(r#""data":{listed}}}"#))?.trim_end_matches(',');
        Some((format!("{rest}}}"), Some(serde_json::from_str(listed).ok()?)))
    };
    split().unwrap_or_else(|| (input.to_owned(), None))
}

/// Parsing and printing again would round integers that are too large for 64 bits.
fn without_white_space(json: &str) -> Vec<u8> {
    let (mut in_string, mut is_escaped) = (false, false);
    let is_kept = |byte: &u8| {
        in_string ^= *byte == b'"' && !is_escaped;
        is_escaped = *byte == b'\\' && !is_escaped;
        in_string || !byte.is_ascii_whitespace()
    };
    json.bytes().filter(is_kept).collect()
}

#[cfg(test)]
mod tests {
    #[test]
    fn white_space_stays_only_in_strings() {
        let compact =
            super::without_white_space("{ \"a \\\" \\\\\" :\r\n [1, 123456789012345678901] }");
        assert_eq!(compact, br#"{"a \" \\":[1,123456789012345678901]}"#);
    }
}
