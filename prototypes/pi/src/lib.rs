//! Estimates pi from the share of random points in a square that fall inside a quarter circle.
//!
//! A point depends only on the seed and its own number, so the result is the same however the job
//! is cut, and wherever a task resumes.

mod points;

use std::ops::Range;

use serde::{Deserialize, Deserializer, Serialize, de};
use taskgrove_sdk::{Child, Context, Error, Merged, Prototype, Result, Split};

/// Beyond this, many readers of JSON lose the last digits of a count.
const MAX_SAMPLES: u64 = 1 << 53;
const MAX_CHILDREN: u64 = 256;
const SAMPLES_PER_TASK: u64 = 1 << 26;
const SAMPLES_PER_CHECKPOINT: u64 = 1 << 22;
/// About half a millisecond, so that a throttled node can rest often.
const SAMPLES_PER_REPORT: u64 = 1 << 18;

/// A run of points to try.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields, expecting = r#"an object such as {"samples": 1000000}"#)]
pub struct Sampling {
    /// How many points.
    #[serde(deserialize_with = "whole_number")]
    pub samples: u64,
    /// Chooses the sequence of points.
    #[serde(default = "default_seed")]
    pub seed: u64,
    /// The number of the first point.
    #[serde(default)]
    pub first: u64,
}

/// What a run of points showed.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct Estimate {
    /// Four times the share of hits.
    pub estimate: f64,
    /// How many points fell inside the circle.
    pub hits: u64,
    /// How many were tried.
    pub samples: u64,
}

/// How far a task has come: its checkpoint.
#[derive(Default, Serialize, Deserialize)]
struct Tally {
    hits: u64,
    samples: u64,
}

/// Turns a [`Sampling`] into an [`Estimate`].
pub struct Pi;

impl Prototype for Pi {
    type Input = Sampling;
    type Output = Estimate;
    type State = ();

    fn divide(sampling: Sampling, _: &mut Context) -> Result<Option<Split<Self>>> {
        let points = sampling.points()?;
        let tasks = sampling.samples.div_ceil(SAMPLES_PER_TASK);
        if tasks == 1 {
            return Ok(None);
        }
        // Every child but the last is a full tree, which keeps the whole at its least height.
        let share = SAMPLES_PER_TASK * MAX_CHILDREN.pow((tasks - 1).ilog(MAX_CHILDREN));
        let children = (0..sampling.samples.div_ceil(share)).map(|child| {
            let first = points.start + child * share;
            let samples = share.min(points.end - first);
            let input = Sampling { samples, first, ..sampling };
            Child { input, is_leaf: samples <= SAMPLES_PER_TASK }
        });
        Ok(Some(Split { children: children.collect(), state: () }))
    }

    fn compute(sampling: Sampling, context: &mut Context) -> Result<Estimate> {
        let points = sampling.points()?;
        let mut tally: Tally = context.load_checkpoint()?.unwrap_or_default();
        while tally.samples < sampling.samples {
            let start = points.start + tally.samples;
            let end = points.end.min(start + SAMPLES_PER_REPORT);
            tally.hits += points::hits(sampling.seed, start..end);
            tally.samples += end - start;
            if tally.samples.is_multiple_of(SAMPLES_PER_CHECKPOINT) && end < points.end {
                context.save_checkpoint(&tally)?;
            }
            context.progress(tally.samples as f64 / sampling.samples as f64)?;
        }
        Ok(Estimate::new(tally.hits, tally.samples))
    }

    fn merge(parts: Vec<Estimate>, (): (), _: &mut Context) -> Result<Merged<Self>> {
        let hits = parts.iter().map(|part| part.hits).sum();
        Ok(Merged::Done(Estimate::new(hits, parts.iter().map(|part| part.samples).sum())))
    }
}

taskgrove_sdk::export!(Pi);

impl Sampling {
    fn points(&self) -> Result<Range<u64>> {
        match self.first.saturating_add(self.samples) {
            end if self.samples > 0 && end <= MAX_SAMPLES => Ok(self.first..end),
            _ => Err(Error::new(format_args!("ask for 1 to {MAX_SAMPLES} samples"))),
        }
    }
}

impl Estimate {
    fn new(hits: u64, samples: u64) -> Self {
        Self { estimate: 4.0 * hits as f64 / samples as f64, hits, samples }
    }
}

fn default_seed() -> u64 {
    1
}

/// People write `1e9`, which JSON readers take for a float.
fn whole_number<'de, D: Deserializer<'de>>(deserializer: D) -> Result<u64, D::Error> {
    match f64::deserialize(deserializer) {
        Ok(number) if number >= 0.0 && number.fract() == 0.0 => Ok(number as u64),
        _ => Err(de::Error::custom("`samples` must be a positive whole number")),
    }
}
