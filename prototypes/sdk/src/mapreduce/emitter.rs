//! Holds the pairs that `map` emits, until they are written out.

use std::marker::PhantomData;

use serde::Serialize;

use crate::{Result, json::write_json};

/// What a [`Place`] counts for. It is not `size_of`, which differs between targets.
const PLACE_BYTES: usize = 32;

/// Takes the pairs of `map`.
pub struct Emitter<V> {
    partitions: u32,
    /// Each pair's key, and then its value as JSON.
    bytes: Vec<u8>,
    pairs: Vec<Place>,
    value: PhantomData<V>,
}

/// Where a pair's key and value start in the bytes, and where it ends.
struct Place {
    partition: u32,
    /// The key's first bytes, which settle most comparisons.
    head: u64,
    key: usize,
    value: usize,
    end: usize,
}

pub(super) struct Pair<'a> {
    pub partition: u32,
    pub key: &'a [u8],
    pub value: &'a [u8],
}

impl<V: Serialize> Emitter<V> {
    pub(super) fn new(partitions: u32) -> Self {
        Self { partitions, bytes: Vec::new(), pairs: Vec::new(), value: PhantomData }
    }

    /// Adds a pair.
    pub fn emit(&mut self, key: &str, value: &V) -> Result<()> {
        let (key, start) = (key.as_bytes(), self.bytes.len());
        self.bytes.extend_from_slice(key);
        write_json(&mut self.bytes, value, "an emitted value")?;
        let head = std::array::from_fn(|at| key.get(at).copied().unwrap_or(0));
        self.pairs.push(Place {
            partition: hash(key) % self.partitions,
            head: u64::from_be_bytes(head),
            key: start,
            value: start + key.len(),
            end: self.bytes.len(),
        });
        Ok(())
    }

    /// About the memory that it takes, and the same on every target.
    pub(super) fn size(&self) -> usize {
        self.bytes.len() + PLACE_BYTES * self.pairs.len()
    }

    /// Sorts the pairs by partition, then by key, and then as they were emitted.
    pub(super) fn sort(&mut self) {
        let rest = |place: &Place| (&self.bytes[place.key..place.value], place.key);
        self.pairs.sort_unstable_by(|a, b| {
            (a.partition, a.head).cmp(&(b.partition, b.head)).then_with(|| rest(a).cmp(&rest(b)))
        });
    }

    pub(super) fn pairs(&self) -> impl Iterator<Item = Pair<'_>> {
        self.pairs.iter().map(|place| Pair {
            partition: place.partition,
            key: &self.bytes[place.key..place.value],
            value: &self.bytes[place.value..place.end],
        })
    }

    pub(super) fn clear(&mut self) {
        self.bytes.clear();
        self.pairs.clear();
    }
}

/// FNV-1a, with its better half folded onto the other.
fn hash(key: &[u8]) -> u32 {
    let step = |hash: u32, &byte| (hash ^ u32::from(byte)).wrapping_mul(0x0100_0193);
    let hash = key.iter().fold(0x811c_9dc5, step);
    hash ^ hash >> 16
}
