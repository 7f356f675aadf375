//! Runs a [`Call::Fused`] as the very calls that the master would have made one by one.

use std::time::Duration;

use taskgrove_protocol::limits::MERGE_BYTES;
use taskgrove_protocol::{Call, CallKind, Edge, Limits, Outcome, Path, Report, Task, abi};

use crate::time::FUSED_LIMIT;

/// Makes a task's call, or each call of a fused one, with `run`.
///
/// A fused task is given up if it is slower than expected, or if the master would want to hear of
/// one of its calls: one that logs, fails or splits again.
pub fn run_calls<E>(
    task: &Task,
    mut run: impl FnMut(&Task) -> Result<Report, E>,
) -> Result<Report, E> {
    let Call::Fused { split, seed } = &task.call else { return run(task) };
    let limits = Limits { time: task.limits.time.min(FUSED_LIMIT), ..task.limits };
    let mut next = Task { limits, ..task.clone() };
    let mut took = Duration::ZERO;
    let mut output_of = |path: Path, kind, call| {
        next.salt = seed.map_or(0, |seed| abi::salt(seed, &path, kind));
        (next.path, next.call) = (path, call);
        let report = run(&next)?;
        took += report.took;
        let is_plain = report.log.is_empty() && report.outcome.check().is_ok();
        Ok(match report.outcome {
            Outcome::Output(output) if is_plain && took <= FUSED_LIMIT => Some(output),
            _ => None,
        })
    };

    let (mut outputs, mut bytes) = (Vec::with_capacity(split.children.len()), 0);
    for (index, child) in (0..).zip(&split.children) {
        let path = task.path.child(Edge { round: 0, index });
        let output = output_of(path, CallKind::Compute, Call::Compute(child.input.clone()))?;
        bytes += output.as_ref().map_or(0, |output| output.size());
        let Some(output) = output.filter(|_| bytes <= MERGE_BYTES) else { break };
        outputs.push(output);
    }
    let merged = match outputs.len() == split.children.len() {
        true => {
            let merge = Call::Merge { state: split.state.clone(), outputs };
            output_of(task.path.clone(), CallKind::Merge(0), merge)?
        }
        false => None,
    };
    let given_up = || Outcome::Exhausted("the tasks are not fit to be fused".to_owned());
    Ok(Report::new(task.attempt, merged.map_or_else(given_up, Outcome::Output), took))
}
