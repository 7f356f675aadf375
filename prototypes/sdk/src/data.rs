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

    /// Reads the file as UTF-8, without a byte order mark.
    pub fn read_text(&self, context: &mut Context) -> Result<String> {
        self.decode(&self.read(context)?, 0).map(str::to_owned)
    }

    /// The text of `bytes`, which stand at `offset` in this file.
    pub(crate) fn decode<'a>(&self, bytes: &'a [u8], offset: u64) -> Result<&'a str> {
        let text = str::from_utf8(bytes).map_err(|error| {
            let (name, at) = (&self.name, offset + error.valid_up_to() as u64);
            Error::new(format_args!("{name} is not UTF-8 at byte {at}; save it as that"))
        })?;
        Ok(text.strip_prefix('\u{feff}').filter(|_| offset == 0).unwrap_or(text))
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
