//! An integral as a job: its specification, and its result in words.

mod digits;
mod listing;
mod method;
pub mod plot;
mod report;
mod template;

use anyhow::{Result, ensure};
use taskgrove_integral::{Answer, Axis, Formula, Multiple, Problem, Sampling, Solution};
use taskgrove_machine::{Blobs, builtin, text};
use taskgrove_protocol::api::JobDetails;
use taskgrove_protocol::limits::{LISTED_TASKS, TITLE_BYTES};
use taskgrove_protocol::{JobKind, Spec};

pub use self::digits::{error, value};
pub use self::listing::SubrangeListing;
pub use self::method::{EVALUATIONS, Method, MethodOptions};
pub use self::report::{IntegralReport, Verdict};
pub use self::template::{IntegralTable, IntegralText};
use crate::input;

/// The integral in words.
pub fn describe(problem: &Problem) -> String {
    match (problem, formula(problem)) {
        (Problem::Each(many), _) => text::count(many.len() as u64, "row"),
        (_, formula) => text::line(&format!("{} {}", formula.unwrap_or_default(), region(problem))),
    }
}

/// Which meaning the formula takes of a name that has more than one in common use.
pub fn convention(problem: &Problem) -> Option<&'static str> {
    let read = |formula, over: &[Axis]| {
        Formula::of(&over.iter().map(|axis| axis.name.as_str()).collect::<Vec<_>>(), formula)
    };
    let formula = match problem {
        Problem::Each(many) => return convention(many.first()?),
        Problem::Complex(complex) => return convention(&complex.parts[0]),
        Problem::Cubature(integral) | Problem::Multiple(Multiple { sampled: integral, .. }) => {
            read(&integral.formula, &integral.over)
        }
        _ => formula(problem)?.parse(),
    };
    formula.ok()?.convention()
}

fn region(problem: &Problem) -> String {
    match problem {
        Problem::Fixed(integral) => {
            format!("from {} to {}", text::number(integral.from), text::number(integral.to))
        }
        Problem::Adaptive(integral) => format!("from {} to {}", integral.from, integral.to),
        Problem::Cubature(integral) | Problem::Multiple(Multiple { sampled: integral, .. }) => {
            let axes = integral.over.iter().map(|a| format!("{}={}..{}", a.name, a.from, a.to));
            format!("over {}", axes.collect::<Vec<_>>().join(", "))
        }
        Problem::Complex(complex) => region(&complex.parts[0]),
        _ => String::new(),
    }
}

/// The function that `problem` integrates, if it is one integral.
pub fn formula(problem: &Problem) -> Option<&str> {
    match problem {
        Problem::Fixed(integral) => Some(&integral.formula),
        Problem::Adaptive(integral) => Some(&integral.formula),
        Problem::Cubature(integral) => Some(&integral.formula),
        Problem::Multiple(integral) => Some(&integral.sampled.formula),
        Problem::Complex(complex) => Some(&complex.formula),
        _ => None,
    }
}

/// How an integral is computed, in words.
pub fn method(problem: &Problem) -> String {
    match problem {
        Problem::Fixed(integral) => {
            let tasks = text::count(integral.task_count(), "task");
            format!("{} rule, 2^{} points, {tasks}", integral.rule, integral.depth)
        }
        Problem::Adaptive(integral) => {
            let kind = if integral.principal_value { "principal value, " } else { "" };
            format!("{kind}adaptive, to {}", integral.tolerance)
        }
        Problem::Multiple(Multiple { tolerance, sampled }) => match sampled.tolerance {
            accepted if accepted.relative == tolerance.relative => {
                format!("adaptive, to {tolerance}")
            }
            accepted => format!("adaptive, to {tolerance} if it can, and to {accepted} at least"),
        },
        Problem::Complex(complex) => method(&complex.parts[0]),
        Problem::Cubature(integral) => {
            let points = match integral.sampling {
                Sampling::Sobol => "Sobol points",
                Sampling::MonteCarlo => "random points",
            };
            match integral.depth {
                Some(depth) => format!("2^{depth} {points}, seed {}", integral.seed),
                None => format!("{points}, seed {}, to {}", integral.seed, integral.tolerance),
            }
        }
        Problem::Each(many) => many.first().map(method).unwrap_or_default(),
        Problem::Part(_) | Problem::Batch(_) | Problem::Draw(_) => String::new(),
    }
}

/// Refuses a problem that cannot be computed, or that is to be `listed` and cannot be.
pub fn check(problem: &Problem, listed: bool) -> Result<()> {
    let tasks = match problem {
        Problem::Fixed(integral) => integral.check().map(|()| integral.task_count())?,
        Problem::Adaptive(integral) => integral.check().map(|_| integral.tasks)?,
        Problem::Complex(_) if listed => {
            anyhow::bail!("only a real formula can be listed or plotted; take real(…) or imag(…)")
        }
        _ if listed => anyhow::bail!("only one variable's subranges can be listed or plotted"),
        _ => 0,
    };
    ensure!(
        !listed || tasks <= LISTED_TASKS,
        "at most {LISTED_TASKS} tasks can be listed in a file; ask for fewer --tasks"
    );
    Ok(())
}

/// With `listed`, the job keeps what a [`SubrangeListing`] needs. A table's integrals may go in `blobs`.
pub fn spec(problem: &Problem, listed: bool, blobs: &Blobs) -> Result<Spec> {
    check(problem, listed)?;
    let json = serde_json::to_vec(problem)?;
    let input = match problem {
        Problem::Each(_) => input::pack(json.into(), Vec::new(), blobs)?,
        _ => json.into(),
    };
    let mut title = format!("integral of {}", describe(problem));
    title.truncate(title.floor_char_boundary(TITLE_BYTES));
    let spec = Spec::new(title, builtin::INTEGRAL.hash().into(), input);
    Ok(Spec { kind: JobKind::Integrate, history: listed, ..spec })
}

/// The problem and its answer, if `job` is one integral and is done.
pub fn result(job: &JobDetails) -> Option<(Problem, Answer)> {
    if job.spec.kind != JobKind::Integrate {
        return None;
    }
    solved_from(&job.spec.input.bytes, &job.output.as_ref()?.bytes)
}

/// The problem and its answer, if these are the input and the output of one integral.
pub fn solved_from(input: &[u8], output: &[u8]) -> Option<(Problem, Answer)> {
    let problem = serde_json::from_slice(input).ok()?;
    let solution: Solution = serde_json::from_slice(output).ok()?;
    formula(&problem)?;
    Some((problem, solution.answers().pop()?))
}
