//! Counts the words of text files. White space is what Unicode calls so.

use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};
use taskgrove_sdk::Result;
use taskgrove_sdk::mapreduce::{Emitter, MapReduce, Records};

/// The job, which has no input beside its files.
#[derive(Deserialize)]
pub struct WordCount {}

impl MapReduce for WordCount {
    type Record = String;
    type Value = u64;

    fn records(&self) -> Records {
        Records::Passages
    }

    /// Most words of a passage repeat, and are far cheaper to count here than to emit.
    fn map(&self, passage: String, _: &str, out: &mut Emitter<u64>) -> Result<()> {
        let mut counts = FxHashMap::<&str, u64>::default();
        passage.split_ascii_whitespace().for_each(|token| *counts.entry(token).or_default() += 1);
        for (token, count) in counts {
            token.split_whitespace().try_for_each(|word| out.emit(word, &count))?;
        }
        Ok(())
    }

    fn combine(&self, _: &str, counts: Vec<u64>) -> Result<Vec<u64>> {
        Ok(vec![counts.iter().sum()])
    }

    fn reduce(&self, _: &str, counts: Vec<u64>) -> Result<impl Serialize> {
        Ok(counts.iter().sum::<u64>())
    }
}

taskgrove_sdk::export_map_reduce!(WordCount);
