//! A call's typed view of its host: the log, progress, checkpoints, blobs and the seed.

use std::{fmt, str::FromStr};

use serde::{Deserialize, Deserializer, Serialize, Serializer, de};

use crate::{
    BlobName, Error, Host, Result,
    json::{from_json, to_json},
};

/// All that a call can reach outside itself. Pass its errors on with `?`: they end the call.
pub struct Context<'a> {
    host: &'a mut dyn Host,
    seed: u64,
}

impl<'a> Context<'a> {
    /// The context of one call. A test can pass a [`Local`](crate::Local) host.
    pub fn new(host: &'a mut dyn Host, seed: u64) -> Self {
        Self { host, seed }
    }

    /// A seed for random numbers, derived from the call's input and its place in the job's tree.
    pub fn seed(&self) -> u64 {
        self.seed
    }

    /// Adds a line to the call's log.
    pub fn log(&mut self, line: impl fmt::Display) -> Result<()> {
        Ok(self.host.log(&line.to_string())?)
    }

    /// Tells how far the call has come, from 0 to 1. A throttled node rests here.
    pub fn progress(&mut self, fraction: f64) -> Result<()> {
        Ok(self.host.progress(fraction)?)
    }

    /// Keeps a value for a later attempt at this task. Only `compute` has checkpoints.
    pub fn save_checkpoint(&mut self, value: &impl Serialize) -> Result<()> {
        Ok(self.host.save_checkpoint(&to_json(value, "the checkpoint")?)?)
    }

    /// The checkpoint that this attempt began with.
    pub fn load_checkpoint<T: de::DeserializeOwned>(&mut self) -> Result<Option<T>> {
        self.host.load_checkpoint()?.map(|bytes| from_json(&bytes, "the checkpoint")).transpose()
    }

    /// Stores bytes. To pass them on, put the blob in an output, state, input or checkpoint.
    pub fn write_blob(&mut self, bytes: &[u8]) -> Result<Blob> {
        Ok(Blob(self.host.write_blob(bytes)?))
    }

    /// The whole of a blob.
    pub fn read_blob(&mut self, blob: &Blob) -> Result<Vec<u8>> {
        let length = self.read_blob_at(blob, 0, &mut [])?;
        let mut bytes = vec![0; usize::try_from(length)?];
        self.read_blob_at(blob, 0, &mut bytes)?;
        Ok(bytes)
    }

    /// Copies what fits of a blob from `offset` on, and returns the blob's whole length.
    pub fn read_blob_at(&mut self, blob: &Blob, offset: u64, buffer: &mut [u8]) -> Result<u64> {
        Ok(self.host.read_blob(&blob.0, offset, buffer)?)
    }
}

/// Names stored bytes. In JSON it is a string of 64 hexadecimal digits.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub struct Blob(BlobName);

impl FromStr for Blob {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let is_digit = |byte: &u8| matches!(byte, b'0'..=b'9' | b'a'..=b'f');
        match BlobName::try_from(text.as_bytes()) {
            Ok(name) if name.iter().all(is_digit) => Ok(Self(name)),
            _ => Err(Error::new("a blob's name is 64 lower-case hexadecimal digits")),
        }
    }
}

impl fmt::Display for Blob {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&String::from_utf8_lossy(&self.0))
    }
}

impl Serialize for Blob {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

impl<'de> Deserialize<'de> for Blob {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        String::deserialize(deserializer)?.parse().map_err(de::Error::custom)
    }
}
