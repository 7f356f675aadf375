//! Merging runs, so that each key's values come together.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::collections::binary_heap::PeekMut;

use super::MapReduce;
use super::run::{Reader, Run, Writer};
use crate::json::{from_json, write_json};
use crate::{Context, Result};

/// One key's values, gathered from several places.
#[derive(Default)]
pub(super) struct Group {
    pub key: String,
    /// The start of a JSON array.
    array: Vec<u8>,
    sources: usize,
}

impl Group {
    pub fn begin(&mut self, key: &[u8]) -> Result<()> {
        str::from_utf8(key)?.clone_into(&mut self.key);
        self.array.clear();
        self.array.push(b'[');
        self.sources = 0;
        Ok(())
    }

    pub fn add(&mut self, values: &[u8]) {
        if self.array.len() > 1 && !values.is_empty() {
            self.array.push(b',');
        }
        self.array.extend_from_slice(values);
        self.sources += 1;
    }

    pub fn values(&self) -> &[u8] {
        &self.array[1..]
    }

    pub fn combine(&mut self, job: &impl MapReduce) -> Result<()> {
        if self.sources > 1 {
            let values = self.take()?;
            write_json(&mut self.array, &job.combine(&self.key, values)?, "what combine gives")?;
            self.array.pop();
        }
        Ok(())
    }

    pub fn reduce(&mut self, job: &impl MapReduce) -> Result<()> {
        let values = self.take()?;
        self.array.push(b'[');
        write_json(&mut self.array, &job.reduce(&self.key, values)?, "what reduce gives")
    }

    fn take<V: serde::de::DeserializeOwned>(&mut self) -> Result<Vec<V>> {
        self.array.push(b']');
        let values = from_json(&self.array, "an emitted value");
        self.array.clear();
        values
    }
}

/// Calls `each` for every key of `runs` in order, with its values in the order of the runs.
pub(super) fn for_each_key(
    runs: Vec<Run>,
    context: &mut Context,
    mut each: impl FnMut(&mut Group, &mut Context) -> Result<()>,
) -> Result<()> {
    let mut readers: Vec<_> = runs.into_iter().map(Reader::new).collect();
    let mut heads = BinaryHeap::new(); // Each reader's key and index, the least first.
    for (index, reader) in readers.iter_mut().enumerate() {
        heads.extend(reader.advance(context)?.map(|key| Reverse((key.to_vec(), index))));
    }
    let mut group = Group::default();
    while let Some(Reverse((key, _))) = heads.peek() {
        group.begin(key)?;
        while let Some(mut head) = heads.peek_mut() {
            let Reverse((key, index)) = &*head;
            if key != group.key.as_bytes() {
                break;
            }
            let reader = &mut readers[*index];
            group.add(reader.values());
            match reader.advance(context)? {
                Some(next) => next.clone_into(&mut head.0.0),
                None => drop(PeekMut::pop(head)),
            }
        }
        each(&mut group, context)?;
    }
    Ok(())
}

/// Merges `runs` into the one that `writer` is at.
pub(super) fn combine(
    job: &impl MapReduce,
    runs: Vec<Run>,
    writer: &mut Writer,
    context: &mut Context,
) -> Result<()> {
    for_each_key(runs, context, |group, context| {
        group.combine(job)?;
        writer.entry(&group.key, group.values(), context)
    })
}
