//! Holds a module to a memory limit. A browser takes that only from the module's own bytes.

use std::fmt;

use serde::{Serialize, Serializer};
use taskgrove_protocol::{BlobId, Body, Outcome, Task};

/// A call's memory, whatever its job says. A phone ends a tab that takes much more.
pub(crate) const MEMORY_CAP_BYTES: u64 = 1 << 30;

pub(crate) const PAGE_BYTES: u64 = 64 << 10;
const PREAMBLE: &[u8] = b"\0asm\x01\0\0\0";
const MEMORY_SECTION: u8 = 5;
// The flags of a memory's limits. Any others stand for a shared or a 64-bit memory.
const NO_MAXIMUM: u32 = 0;
const HAS_MAXIMUM: u32 = 1;

/// A module with a memory limit, which is what a browser compiles.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Program {
    /// The module as the cluster has it.
    pub module: BlobId,
    /// The limit, in pages of 64 KiB.
    pub pages: u32,
}

/// Why a module cannot be held to a limit.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum MemoryLimitError {
    /// The module is cut short, or has anything but one plain memory of its own.
    Malformed,
    /// The module starts with more memory than the limit.
    TooLarge,
}

impl Program {
    /// The program that runs `task`, unless only a node can.
    pub(crate) fn of(task: &Task) -> Result<Self, Outcome> {
        let module = match &task.body {
            Body::Prototype(prototype) | Body::NativeScript(prototype, _) => prototype.module,
            Body::Wasi(module) => *module,
            Body::Program | Body::Python(_) => {
                return Err(Outcome::Exhausted("a browser runs only sandboxed code".to_owned()));
            }
        };
        let pages = task.limits.memory_bytes.min(MEMORY_CAP_BYTES) / PAGE_BYTES;
        Ok(Self { module, pages: pages as u32 })
    }
}

impl Serialize for Program {
    /// The scripts use this text as a key.
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(&format_args!("{}/{}", self.module, self.pages))
    }
}

impl MemoryLimitError {
    pub(crate) fn outcome(self) -> Outcome {
        match self {
            Self::Malformed => Outcome::Failed(self.to_string()),
            Self::TooLarge => Outcome::Exhausted(self.to_string()),
        }
    }
}

impl fmt::Display for MemoryLimitError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Malformed => "the prototype is not a WebAssembly module with one memory",
            Self::TooLarge => "it ran out of memory before it started; see --memory",
        })
    }
}

/// The same module, with a memory that cannot grow past `pages`.
pub fn limit_memory(wasm: &[u8], pages: u32) -> Result<Vec<u8>, MemoryLimitError> {
    let (before, section, after) = find_memory_section(wasm).ok_or(MemoryLimitError::Malformed)?;
    let (initial, maximum) = read_memory(section).ok_or(MemoryLimitError::Malformed)?;
    if initial > pages {
        return Err(MemoryLimitError::TooLarge);
    }
    let (count, mut section) = (1, Vec::new());
    for number in [count, HAS_MAXIMUM, initial, maximum.min(pages)] {
        put_number(&mut section, number);
    }
    Ok([before, &[MEMORY_SECTION, section.len() as u8], &section, after].concat())
}

/// What comes before the section, its contents, and what comes after.
fn find_memory_section(wasm: &[u8]) -> Option<(&[u8], &[u8], &[u8])> {
    let mut rest = wasm.strip_prefix(PREAMBLE)?;
    loop {
        let before = &wasm[..wasm.len() - rest.len()];
        let id = *rest.split_off_first()?;
        let length = take_number(&mut rest)? as usize;
        let contents = rest.split_off(..length)?;
        if id == MEMORY_SECTION {
            return Some((before, contents, rest));
        }
    }
}

/// The initial and the greatest size of the section's only memory.
fn read_memory(mut section: &[u8]) -> Option<(u32, u32)> {
    let rest = &mut section;
    let (count, flags) = (take_number(rest)?, take_number(rest)?);
    let sizes = match (count, flags) {
        (1, NO_MAXIMUM) => (take_number(rest)?, u32::MAX),
        (1, HAS_MAXIMUM) => (take_number(rest)?, take_number(rest)?),
        _ => return None,
    };
    rest.is_empty().then_some(sizes)
}

/// Numbers are LEB128: seven bits to a byte, the lowest first.
fn take_number(rest: &mut &[u8]) -> Option<u32> {
    let last = rest.iter().take(5).position(|&byte| byte < 0x80)?;
    let digits = rest.split_off(..=last)?.iter().rev();
    digits.fold(0, |number, byte| number << 7 | u64::from(byte & 0x7f)).try_into().ok()
}

fn put_number(bytes: &mut Vec<u8>, mut number: u32) {
    while number >= 0x80 {
        bytes.push(number as u8 | 0x80);
        number >>= 7;
    }
    bytes.push(number as u8);
}
