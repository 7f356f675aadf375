//! The files that `--data` adds to a job's input.

use serde::{Deserialize, Serialize};

use crate::{Blob, Context, Error, Result};

/// One member of an input's `data`. A call may read the files that it was given.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct File {
    /// A relative path, with `/` between folders.
    pub name: String,
    /// The file's size in bytes.
    pub size: u64,
    /// Whether the file may be run.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub executable: bool,
    /// The encoding of the file's text, if a byte order mark or `--encoding` has given it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub encoding: Option<String>,
    /// The parts that hold the file's bytes, in order.
    pub parts: Vec<Part>,
}

/// A stretch of a blob.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Part {
    /// The blob that holds the part.
    pub blob: Blob,
    /// Where in the blob the part begins.
    pub offset: u64,
    /// The part's length in bytes.
    pub length: u64,
    /// Whether it ends inside a line, which goes on in the next part.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub cut: bool,
}

impl File {
    /// All its bytes.
    pub fn read(&self, context: &mut Context) -> Result<Vec<u8>> {
        let mut bytes = Vec::new();
        self.parts.iter().try_for_each(|part| part.append_to(&mut bytes, context))?;
        Ok(bytes)
    }
}

impl Part {
    /// Reads it onto the end of `bytes`.
    pub fn append_to(&self, bytes: &mut Vec<u8>, context: &mut Context) -> Result<()> {
        let start = bytes.len();
        bytes.resize(start.saturating_add(usize::try_from(self.length)?), 0);
        let whole = context.read_blob_at(&self.blob, self.offset, &mut bytes[start..])?;
        match whole.saturating_sub(self.offset) >= self.length {
            true => Ok(()),
            false => Err(Error::new(format_args!("a part runs past the end of {}", self.blob))),
        }
    }
}
