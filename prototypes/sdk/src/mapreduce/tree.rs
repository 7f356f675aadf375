//! The rounds of a job. Only the names of blobs pass through `divide` and `merge`.
//!
//! A vertex has its share mapped, and then each partition's runs merged into one. At the root
//! they are reduced instead, and printed in the order of their keys.

use serde::{Deserialize, Serialize};

use super::plan::{self, Range, Settings, Span};
use super::run::{self, Run, Writer};
use super::{MapReduce, mapper, merge};
use crate::json::{from_json, to_json};
use crate::wire::{self, Reply, Request};
use crate::{Child, Context, Error, Function, Result};

/// A result of one page no longer than this is given whole.
const SMALL_BYTES: usize = 64 << 10;

/// Any vertex but the root. Its output is a list of runs.
#[derive(Serialize, Deserialize)]
enum Task {
    /// Several map tasks, which together give a run for each partition.
    Share(Vec<Vec<Span>>),
    /// One map task, which gives a run for each partition.
    Map(Vec<Span>),
    Combine(Vec<Run>),
    Reduce(Vec<Run>),
    /// Writes entries as members of the result.
    Print(Range),
}

/// What a vertex's children are doing.
#[derive(Clone, Copy, Serialize, Deserialize)]
enum Round {
    Mapping { is_root: bool, is_map_only: bool },
    Combining,
    Reducing,
    Printing,
}

/// Like [`serve`](super::serve), for an interpreter, which makes the job from its input itself.
pub fn serve_with<M: MapReduce>(
    make_job: impl Fn(&str) -> Result<M>,
    function: Function,
    request: &[u8],
    context: &mut Context,
) -> Vec<u8> {
    let reply = match function {
        Function::Divide => divide(make_job, request),
        Function::Compute => compute(make_job, request, context),
        Function::Merge => merge(Request(request), context),
        Function::Validate => Ok(Reply::Leaf.encode()),
    };
    reply.unwrap_or_else(|error| Reply::Error(error).encode())
}

fn divide<M: MapReduce>(make_job: impl Fn(&str) -> Result<M>, input: &[u8]) -> Result<Vec<u8>> {
    let ((settings, tasks), is_root) = match serde_json::from_slice(input) {
        Ok((settings, Task::Share(tasks))) => ((settings, tasks), false),
        _ => (plan::begin(input, &make_job)?, true),
    };
    let is_map_only = make_job(settings.input.get())?.is_map_only();
    let round = Round::Mapping { is_root, is_map_only };
    let fan_out = plan::fan_out(&settings, input.len());
    if tasks.len() <= fan_out {
        return split(&settings, round, tasks.into_iter().map(Task::Map));
    }
    let shares = tasks.len().div_ceil(fan_out).min(fan_out);
    let shares = tasks.chunks(tasks.len().div_ceil(shares));
    split(&settings, round, shares.map(|share| Task::Share(share.to_vec())))
}

fn compute<M: MapReduce>(
    make_job: impl Fn(&str) -> Result<M>,
    input: &[u8],
    context: &mut Context,
) -> Result<Vec<u8>> {
    let (settings, task): (Settings, _) = from_json(input, "the task")?;
    let (job, mut writer) = (make_job(settings.input.get())?, Writer::default());
    match task {
        Task::Share(_) => return Err(Error::new("a share of the map tasks is not a leaf")),
        Task::Map(spans) => return output(&mapper::map(&job, &settings, &spans, context)?),
        Task::Combine(runs) => merge::combine(&job, runs, &mut writer, context)?,
        Task::Reduce(runs) => merge::for_each_key(runs, context, |group, context| {
            group.reduce(&job)?;
            writer.entry(&group.key, group.values(), context)
        })?,
        Task::Print(Range { from, to, runs }) => {
            merge::for_each_key(runs, context, |group, context| {
                match group.key >= from && to.as_ref().is_none_or(|to| group.key < *to) {
                    true => writer.member("", &group.key, &[b":", group.values()], context),
                    false => Ok(()),
                }
            })?
        }
    }
    output(&writer.finish(1, context)?)
}

fn merge(mut request: Request, context: &mut Context) -> Result<Vec<u8>> {
    let (settings, round): (Settings, _) = from_json(request.bytes()?, "the state")?;
    let outputs = request.list()?.into_iter().map(|output| from_json(output, "a task's output"));
    let outputs: Vec<Vec<Run>> = outputs.collect::<Result<_>>()?;
    match round {
        Round::Mapping { is_root, is_map_only: true } => match outputs.concat().concat() {
            members if is_root => finish(*b"[]", &members, context),
            members => output(&[members]),
        },
        Round::Mapping { is_root, .. } => {
            let partitions = run::by_partition(outputs, settings.partitions).into_iter();
            match is_root {
                true => split(&settings, Round::Reducing, partitions.map(Task::Reduce)),
                false => split(&settings, Round::Combining, partitions.map(Task::Combine)),
            }
        }
        Round::Combining => output(&outputs.concat()),
        Round::Reducing => {
            let ranges = plan::ranges(&outputs.concat());
            split(&settings, Round::Printing, ranges.into_iter().map(Task::Print))
        }
        Round::Printing => finish(*b"{}", &outputs.concat().concat(), context),
    }
}

/// Puts brackets around printed members, of which the first has a comma too many.
fn finish([opening, closing]: [u8; 2], members: &Run, context: &mut Context) -> Result<Vec<u8>> {
    let mut first =
        members.first().map_or(Ok(vec![b',']), |first| context.read_blob(&first.blob))?;
    first.splice(..first.len().min(1), [opening]);
    if members.len() <= 1 && first.len() < SMALL_BYTES {
        first.push(closing);
        return Ok(Reply::Output(first).encode());
    }
    let (first, last) = (context.write_blob(&first)?, context.write_blob(&[closing])?);
    let rest = members.iter().skip(1).map(|piece| piece.blob);
    Ok(wire::pages([first].into_iter().chain(rest).chain([last])))
}

fn output(runs: &[Run]) -> Result<Vec<u8>> {
    Ok(Reply::Output(to_json(&runs, "the output")?).encode())
}

fn split(settings: &Settings, round: Round, tasks: impl Iterator<Item = Task>) -> Result<Vec<u8>> {
    let children = tasks.map(|task| {
        let is_leaf = !matches!(task, Task::Share(_));
        Ok(Child { input: to_json(&(settings, task), "a task")?, is_leaf })
    });
    let state = to_json(&(settings, round), "the state")?;
    Ok(Reply::Split { state, children: children.collect::<Result<_>>()? }.encode())
}
