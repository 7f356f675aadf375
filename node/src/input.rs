//! Makes a user's JSON into the input of a job.

use std::time::Duration;

use anyhow::{Context, Result};
use taskgrove_protocol::limits::INLINE_BYTES;
use taskgrove_protocol::{Limits, Payload, Prototype, Spec};

use crate::store::Blobs;
use crate::text;

/// Users' code may loop for ever, so it has a limit where the integral has none.
const DEFAULT_TIMEOUT: Duration = Duration::from_secs(600);

/// A 32-bit module can address no more.
pub const MOST_MEMORY_MIB: u64 = 4096;

/// A job that runs the prototype of this name or path on `input`.
pub fn job(name: &str, prototype: Prototype, input: Payload) -> Spec {
    let name = name.rsplit('/').next().unwrap_or(name);
    let title = format!("{} {}", text::excerpt(name, 30), text::payload(&input, 60));
    Spec { command: "run".to_owned(), limits: usual_limits(), ..Spec::new(title, prototype, input) }
}

pub fn usual_limits() -> Limits {
    Limits { time: DEFAULT_TIMEOUT, ..Limits::default() }
}

/// An input without its white space, so that how it was typed cannot change a seed. A large one
/// goes in `blobs`.
pub fn payload(json: &str, source: &str, blobs: &Blobs) -> Result<Payload> {
    serde_json::from_str::<serde::de::IgnoredAny>(json).with_context(|| {
        format!(r#"{source} is not JSON, such as {{"name": "text", "list": [1, 2.5]}}"#)
    })?;
    let compact = without_white_space(json);
    Ok(match compact.len() {
        ..=INLINE_BYTES => compact.into(),
        _ => Payload::spilled_to(blobs.put(compact.into())?, Vec::new()),
    })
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
