//! The bytes of the ABI's requests and replies. Only an interpreter needs these directly.

use serde::{Deserialize, Serialize};

use crate::{Blob, Child, Error, Result};

// The first byte of each kind of reply.
const LEAF: u8 = 0;
const OUTPUT: u8 = 1;
const SPLIT: u8 = 2;
const ERROR: u8 = 3;
const PAGES: u8 = 4;

/// What a function answers, with its values already in JSON.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Reply {
    /// The input is not to be cut.
    Leaf,
    /// The task's output.
    Output(Vec<u8>),
    /// The task waits for these children.
    Split {
        /// Handed to `merge`.
        state: Vec<u8>,
        /// The children, in the order in which `merge` gets their outputs.
        children: Vec<Child<Vec<u8>>>,
    },
    /// The task fails.
    Error(Error),
}

impl Reply {
    /// What `validate` answers.
    pub fn verdict(is_right: bool) -> Self {
        match is_right {
            true => Self::Output(Vec::new()),
            false => Self::Error(Error::new("validate refuses the output")),
        }
    }

    /// The reply as the host reads it.
    pub fn encode(&self) -> Vec<u8> {
        match self {
            Self::Leaf => vec![LEAF],
            Self::Output(output) => [&[OUTPUT], output.as_slice()].concat(),
            Self::Split { state, children } => {
                split(state, children.iter().map(|c| (c, None, &[][..])))
            }
            Self::Error(error) => [&[ERROR], error.to_string().as_bytes()].concat(),
        }
    }
}

/// Another of the job's prototypes.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Code {
    /// The prototype's WebAssembly module.
    pub module: Blob,
    /// The name and the text of the file that this runs, if it is an interpreter.
    pub script: Option<(String, Blob)>,
}

/// The reply of a split. Each child may have code of its own, and the places of the earlier siblings
/// that it waits for.
pub fn split<'a>(
    state: &[u8],
    children: impl ExactSizeIterator<Item = (&'a Child<Vec<u8>>, Option<&'a Code>, &'a [usize])>,
) -> Vec<u8> {
    let mut reply = vec![SPLIT];
    put_bytes(&mut reply, state);
    put_count(&mut reply, children.len());
    for (child, code, after) in children {
        reply.push(
            u8::from(child.is_leaf)
                | u8::from(code.is_some()) << 1
                | u8::from(!after.is_empty()) << 2,
        );
        put_bytes(&mut reply, &child.input);
        if let Some(Code { module, script }) = code {
            let script = script.as_ref().map(|(file, source)| (file.clone(), source.to_string()));
            let (file, source) = script.unwrap_or_default();
            for text in [module.to_string(), file, source] {
                put_bytes(&mut reply, text.as_bytes());
            }
        }
        if !after.is_empty() {
            put_count(&mut reply, after.len());
            after.iter().for_each(|&place| put_count(&mut reply, place));
        }
    }
    reply
}

/// The reply whose output is the bytes of these blobs, one after another.
pub fn pages(blobs: impl Iterator<Item = Blob>) -> Vec<u8> {
    [PAGES].into_iter().chain(blobs.flat_map(|blob| blob.to_string().into_bytes())).collect()
}

fn put_bytes(reply: &mut Vec<u8>, bytes: &[u8]) {
    put_count(reply, bytes.len());
    reply.extend_from_slice(bytes);
}

fn put_count(reply: &mut Vec<u8>, count: usize) {
    reply.extend_from_slice(&(count as u32).to_le_bytes());
}

/// The part of a request that is still to be read.
pub struct Request<'a>(pub &'a [u8]);

impl<'a> Request<'a> {
    /// Reads a length, and that many bytes.
    pub fn bytes(&mut self) -> Result<&'a [u8]> {
        let length = self.count()?;
        self.0.split_off(..length).ok_or_else(cut_short)
    }

    /// Reads a count, and that many times [`Self::bytes`].
    pub fn list(&mut self) -> Result<Vec<&'a [u8]>> {
        (0..self.count()?).map(|_| self.bytes()).collect()
    }

    fn count(&mut self) -> Result<usize> {
        let (count, rest) = self.0.split_first_chunk().ok_or_else(cut_short)?;
        self.0 = rest;
        Ok(u32::from_le_bytes(*count) as usize)
    }
}

fn cut_short() -> Error {
    Error::new("the request is cut short")
}
