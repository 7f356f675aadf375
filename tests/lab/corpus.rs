//! Text for jobs to read, and what a plain loop makes of it.

use std::collections::BTreeMap;
use std::path::PathBuf;

use serde_json::{Value, json};

use super::Lab;

/// Lines of ten words, drawn from a `vocabulary` of that many.
pub fn prose(seed: u64, lines: usize, vocabulary: u64) -> String {
    let mut state = seed;
    let mut word = |place: usize| {
        state = state.wrapping_mul(6364136223846793005).wrapping_add(1442695040888963407);
        format!("w{}{}", (state >> 33) % vocabulary, if place % 10 == 9 { '\n' } else { ' ' })
    };
    (0..lines * 10).map(&mut word).collect()
}

/// What `wordcount` must give for these texts.
pub fn count_words<'a>(texts: impl IntoIterator<Item = &'a str>) -> Value {
    let mut counts = BTreeMap::<_, u64>::new();
    for word in texts.into_iter().flat_map(str::split_whitespace) {
        *counts.entry(word).or_default() += 1;
    }
    json!(counts)
}

impl Lab {
    /// Fills the folder `books`, and returns its count of words.
    pub fn write_books(&self, files: u64, lines: usize, vocabulary: u64) -> Value {
        let texts: Vec<_> = (0..files).map(|seed| prose(seed, lines, vocabulary)).collect();
        texts.iter().enumerate().for_each(|(n, text)| self.write(&format!("books/{n}.txt"), text));
        count_words(texts.iter().map(String::as_str))
    }

    /// The files of those blobs on node `n`'s disk whose bytes satisfy `holds`.
    pub fn blobs_on(&self, n: u8, holds: impl Fn(&[u8]) -> bool) -> Vec<PathBuf> {
        let entries = self.path(&format!("lab-{n}/blobs")).read_dir().unwrap().flatten();
        let paths = entries.map(|entry| entry.path());
        paths.filter(|path| std::fs::read(path).is_ok_and(|bytes| holds(&bytes))).collect()
    }
}
