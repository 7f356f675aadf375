//! An integral as a job: its specification, and its result in words.

mod listing;
mod method;
pub mod plot;
pub mod table;
mod template;

use anyhow::{Result, ensure};
use taskgrove_integral::{Answer, Problem, Sampling, Solution};
use taskgrove_protocol::api::JobDetails;
use taskgrove_protocol::limits::{LISTED_TASKS, TITLE_BYTES};
use taskgrove_protocol::{Payload, Spec};

pub use self::listing::Listing;
pub use self::method::{Method, MethodArgs};
pub use self::template::{Batch, Typed};
use crate::{builtin, text};

const COMMAND: &str = "integrate";

/// The integral in words.
pub fn describe(problem: &Problem) -> String {
    let place = match problem {
        Problem::Fixed(integral) => {
            format!("from {} to {}", text::number(integral.from), text::number(integral.to))
        }
        Problem::Adaptive(integral) => format!("from {} to {}", integral.from, integral.to),
        Problem::Cubature(integral) => {
            let axes = integral.over.iter().map(|a| format!("{}={}..{}", a.name, a.from, a.to));
            format!("over {}", axes.collect::<Vec<_>>().join(", "))
        }
        Problem::Each(many) => return text::count(many.len() as u64, "row"),
        Problem::Part(_) | Problem::Draw(_) => String::new(),
    };
    text::line(&format!("{} {place}", formula(problem).unwrap_or_default()))
}

/// The function, if it is one integral.
pub fn formula(problem: &Problem) -> Option<&str> {
    match problem {
        Problem::Fixed(integral) => Some(&integral.formula),
        Problem::Adaptive(integral) => Some(&integral.formula),
        Problem::Cubature(integral) => Some(&integral.formula),
        _ => None,
    }
}

/// How it is computed, in words.
pub fn method(problem: &Problem) -> String {
    match problem {
        Problem::Fixed(integral) => {
            let tasks = text::count(integral.task_count(), "task");
            format!("{} rule, 2^{} points, {tasks}", integral.rule, integral.depth)
        }
        Problem::Adaptive(integral) => format!("adaptive, to {}", integral.tolerance),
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
        Problem::Part(_) | Problem::Draw(_) => String::new(),
    }
}

/// With `listed`, the job keeps what a [`Listing`] needs.
pub fn spec(problem: &Problem, listed: bool) -> Result<Spec> {
    let tasks = match problem {
        Problem::Fixed(integral) => integral.check().map(|()| integral.task_count())?,
        Problem::Adaptive(integral) => integral.check().map(|_| integral.tasks)?,
        _ if listed => anyhow::bail!("only one variable's subranges can be listed or plotted"),
        _ => 0,
    };
    ensure!(
        !listed || tasks <= LISTED_TASKS,
        "at most {LISTED_TASKS} tasks can be listed in a file; ask for fewer --tasks"
    );
    Ok(Spec { history: listed, ..spec_of(problem, serde_json::to_vec(problem)?.into()) })
}

/// For an `input` that holds the problem, or the blob that does.
pub fn spec_of(problem: &Problem, input: Payload) -> Spec {
    let mut title = format!("integral of {}", describe(problem));
    title.truncate(title.floor_char_boundary(TITLE_BYTES));
    Spec { command: COMMAND.to_owned(), ..Spec::new(title, builtin::INTEGRAL.hash().into(), input) }
}

pub fn is_integral(spec: &Spec) -> bool {
    spec.command == COMMAND
}

/// The problem and its answer, if `job` is one integral and is done.
pub fn result(job: &JobDetails) -> Option<(Problem, Answer)> {
    if !is_integral(&job.spec) {
        return None;
    }
    let problem = serde_json::from_slice(&job.spec.input.bytes).ok()?;
    let solution: Solution = serde_json::from_slice(&job.output.as_ref()?.bytes).ok()?;
    formula(&problem)?;
    Some((problem, solution.answers().pop()?))
}

/// The value, to the digits that its error supports. It is empty if there is none.
pub fn value(answer: &Answer) -> String {
    let Some(value) = answer.value else { return String::new() };
    let decimals = match (answer.error, answer.converged) {
        (None, None) => 17.0,
        (None, Some(_)) => 0.0,
        (Some(error), _) => value.abs().log10().floor() - error.log10().ceil(),
    };
    rounded(value, decimals as usize)
}

/// The error, to two digits. It is empty if there is none.
pub fn error(answer: &Answer) -> String {
    match answer.error {
        None => String::new(),
        Some(0.0) => "0".to_owned(),
        Some(error) => format!("{error:.1e}"),
    }
}

/// With this many digits after the first.
fn rounded(value: f64, decimals: usize) -> String {
    let rounded = format!("{value:.*e}", decimals.min(17));
    text::number(rounded.parse().unwrap_or(value))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[track_caller]
    fn check(number: f64, error: Option<f64>, expected: &str) {
        let answer =
            Answer { value: Some(number), error, converged: Some(true), ..Answer::default() };
        assert_eq!(value(&answer), expected);
    }

    #[test]
    fn a_value_has_the_digits_that_its_error_supports() {
        check(1.23456789, Some(4e-5), "1.2346");
        check(-1234.56789, Some(0.02), "-1234.6");
        check(1.23456789e-20, Some(9e-24), "1.235e-20");
        check(8.999999999999998, Some(3e-15), "9");
        check(1.23456789, Some(70.0), "1");
        check(6.54e30, None, "7e30");
        check(0.0, Some(1e-16), "0");
    }
}
