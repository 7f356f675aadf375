//! Reads and writes a prototype's values as JSON, with errors that name the value.

use serde::{Serialize, de::DeserializeOwned};

use crate::{Error, Result, finite};

pub(crate) fn from_json<T: DeserializeOwned>(json: &[u8], what: &str) -> Result<T> {
    serde_json::from_slice(json)
        .map_err(|error| Error::new(format_args!("{what} does not fit this prototype: {error}")))
}

pub(crate) fn to_json(value: &impl Serialize, what: &str) -> Result<Vec<u8>> {
    let mut json = Vec::new();
    write_json(&mut json, value, what).map(|()| json)
}

pub(crate) fn write_json(json: &mut Vec<u8>, value: &impl Serialize, what: &str) -> Result<()> {
    finite::check(value)
        .and_then(|()| serde_json::to_writer(json, value))
        .map_err(|error| Error::new(format_args!("{what} cannot be written as JSON: {error}")))
}
