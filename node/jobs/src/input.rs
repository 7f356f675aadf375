//! Makes a user's JSON into the input of a job.

use std::collections::BTreeMap;
use std::time::Duration;

use anyhow::{Context, Result, anyhow, ensure};
use bytes::Bytes;
use serde::Serialize;
use serde_json::value::RawValue;
use taskgrove_javascript::numbers::{self, Rounded};
use taskgrove_machine::{Blobs, text};
use taskgrove_protocol::limits::INLINE_BYTES;
use taskgrove_protocol::{BlobId, Limits, Payload, Prototype, Spec};
use taskgrove_sdk::File;

/// Users' code may loop for ever, so it has a limit where the integral has none.
const DEFAULT_TIMEOUT: Duration = Duration::from_secs(600);

/// A 32-bit module can address no more.
pub const MOST_MEMORY_MIB: u64 = 4096;

/// A job that runs the prototype of this name or path on `input`.
pub fn job(name: &str, prototype: Prototype, input: Payload) -> Spec {
    let title = title(name, &text::payload(&input, 60));
    Spec { limits: usual_limits(), ..Spec::new(title, prototype, input) }
}

pub fn title(name: &str, input: &str) -> String {
    format!("{} {input}", short_name(name))
}

/// A prototype's name or path, as titles give it.
pub fn short_name(name: &str) -> String {
    text::excerpt(name.rsplit('/').next().unwrap_or(name), 30)
}

pub fn usual_limits() -> Limits {
    Limits { time: DEFAULT_TIMEOUT, ..Limits::default() }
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

/// The same for a whole input, with advice.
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
    taskgrove_workflow::join(object, &added).map_err(|error| anyhow!("{error}"))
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
