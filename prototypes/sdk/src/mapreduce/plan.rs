//! Cuts a job's files into map tasks, and its result into ranges of keys.

use std::collections::BTreeMap;
use std::num::NonZeroU64;

use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

use super::run::Run;
use super::{MapReduce, Records};
use crate::json::from_json;
use crate::{Error, File, Result};

/// The most that a job may ask for.
pub const MAX_PARTITIONS: u32 = 1024;

/// What a map task reads: this share of all, within these bounds.
const TASKS: u64 = 32;
const TASK_BYTES: (u64, u64) = (64 << 10, 8 << 20);

/// What a file counts for beyond its size, so that no task has a great many.
const FILE_BYTES: u64 = 1 << 10;

/// A job has a partition for each this many bytes of input, unless it says otherwise.
const PARTITION_BYTES: u64 = 32 << 20;

/// The most children of a vertex, and the most if their inputs are large.
const CHILDREN: usize = 256;
const HEAVY_CHILDREN: usize = 32;

/// The runs that one vertex gathers, over all partitions. Their names must fit one split.
const GATHERED_RUNS: usize = 8192;

/// Of a split's 4 MiB, what copies of the job's input may take. One that is over 64 KiB takes none.
const INPUTS_BYTES: usize = 2 << 20;

/// What every task of a job is told.
#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Settings {
    pub partitions: u32,
    /// Records from one checkpoint to the next.
    pub checkpoint: Option<NonZeroU64>,
    /// The job's input, without `data`.
    pub input: Box<RawValue>,
}

/// Some of a file's parts.
#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Span {
    pub file: File,
    /// Where the first is in the whole.
    pub start: u64,
}

/// The keys from `from` on and before `to`, and the pieces that may hold them.
#[derive(Serialize, Deserialize)]
pub(super) struct Range {
    pub from: String,
    pub to: Option<String>,
    pub runs: Vec<Run>,
}

/// Reads a job's input, and gives the spans of each of its map tasks. There is always one.
pub(super) fn begin<M: MapReduce>(
    input: &[u8],
    make_job: impl FnOnce(&str) -> Result<M>,
) -> Result<(Settings, Vec<Vec<Span>>)> {
    let no_data = || Error::new("this prototype reads files; give them with --data");
    let mut members: BTreeMap<String, &RawValue> =
        serde_json::from_slice(input).map_err(|_| no_data())?;
    let data = members.remove("data").ok_or_else(no_data)?;
    let files: Vec<File> = from_json(data.get().as_bytes(), "data")?;
    let number = |name| {
        let json = members.get(name).map_or("null", |json| json.get());
        from_json::<Option<NonZeroU64>>(json.as_bytes(), name)
    };
    let (asked, checkpoint) = (number("partitions")?, number("checkpoint")?);
    let input = serde_json::value::to_raw_value(&members)?;
    let job = make_job(input.get())?;
    let bytes: u64 = files.iter().map(|file| file.size).sum();
    let partitions = match asked.map(NonZeroU64::get) {
        Some(asked) if asked > MAX_PARTITIONS.into() => {
            return Err(Error::new(format_args!("a job has at most {MAX_PARTITIONS} partitions")));
        }
        _ if job.is_map_only() => 1,
        Some(asked) => asked,
        None => (bytes / PARTITION_BYTES).clamp(if bytes < 1 << 20 { 1 } else { 4 }, 256),
    };
    // Each reduce task carries the input, and they must all fit one split.
    let partitions = partitions.min((INPUTS_BYTES / input.get().len()).max(HEAVY_CHILDREN) as u64);
    let task_bytes = (bytes / TASKS).clamp(TASK_BYTES.0, TASK_BYTES.1);
    let tasks = tasks(files, task_bytes, job.records() == Records::Files);
    Ok((Settings { partitions: partitions as u32, checkpoint, input }, tasks))
}

/// Packs the files into tasks of about `task_bytes`. No task ends inside a line.
fn tasks(files: Vec<File>, task_bytes: u64, keeps_files_whole: bool) -> Vec<Vec<Span>> {
    let (mut tasks, mut task, mut load) = (Vec::new(), Vec::new(), 0);
    for mut file in files {
        let (mut parts, mut start) = (std::mem::take(&mut file.parts).into_iter().peekable(), 0);
        let is_kept_whole = keeps_files_whole || !file.is_splittable();
        load += FILE_BYTES;
        loop {
            let (mut span, mut must_go_on) = (Span { file: file.clone(), start }, true);
            while let Some(part) = parts.next_if(|_| must_go_on || load < task_bytes) {
                (load, start) = (load + part.length, start + part.length);
                must_go_on = part.cut || is_kept_whole;
                span.file.parts.push(part);
            }
            task.push(span);
            if load >= task_bytes {
                tasks.push(std::mem::take(&mut task));
                load = 0;
            }
            if parts.peek().is_none() {
                break;
            }
        }
    }
    if tasks.is_empty() || !task.is_empty() {
        tasks.push(task);
    }
    tasks
}

/// How many children a vertex may have whose input has this many bytes.
pub(super) fn fan_out(settings: &Settings, input_bytes: usize) -> usize {
    let is_heavy = input_bytes + CHILDREN * settings.input.get().len() > INPUTS_BYTES;
    (GATHERED_RUNS / settings.partitions as usize).min(if is_heavy {
        HEAVY_CHILDREN
    } else {
        CHILDREN
    })
}

/// Cuts the partitions' results into ranges, each of a few pieces from each partition.
///
/// A bound is the start of a key, as long as a piece's `first`, and so compares with every key as
/// it does with that key's start.
pub(super) fn ranges(runs: &[Run]) -> Vec<Range> {
    let mut firsts: Vec<_> = runs.iter().flatten().map(|piece| piece.first.as_str()).collect();
    firsts.sort_unstable();
    let step = (4 * runs.len()).clamp(8, 256);
    let mut bounds: Vec<_> =
        [""].into_iter().chain(firsts.into_iter().step_by(step).skip(1)).collect();
    bounds.dedup();
    let range = |(index, &from): (usize, &&str)| {
        let to = bounds.get(index + 1).copied();
        let overlap = |run: &Run| {
            let start = run.partition_point(|piece| piece.first.as_str() < from).saturating_sub(1);
            let end = run.partition_point(|piece| to.is_none_or(|to| piece.first.as_str() < to));
            run.get(start..end).unwrap_or_default().to_vec()
        };
        Range {
            from: from.to_owned(),
            to: to.map(str::to_owned),
            runs: runs.iter().map(overlap).collect(),
        }
    };
    bounds.iter().enumerate().map(range).collect()
}
