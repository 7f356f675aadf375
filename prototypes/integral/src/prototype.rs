//! The integral as a prototype, which nodes run natively or as WebAssembly.

use serde::{Deserialize, Serialize};
use taskgrove_sdk::{Child, Context, Merged, Prototype, Result, Split};

use crate::{
    Adaptive, Answer, Complex, Cubature, Error, Findings, Integral, Multiple, Sum, Tolerance,
    adaptive::{Part, Rounds},
    answer::Next,
    complex,
    cubature::{Draw, Samples, Tally},
    kernel::Pace,
    limits::MAX_CHILDREN,
    multiple::{self, Batch, Outcome},
    tagged::deserialize_by_first_key,
};

/// The BLAKE3 hash of this crate's source and the SDK's. Builds that share it give the same bits.
pub const SOURCE_HASH: [u8; 32] = *include_bytes!(concat!(env!("OUT_DIR"), "/source_hash"));

/// Tells a node whether its native kernel may stand in for this module.
#[cfg(target_arch = "wasm32")]
#[allow(unsafe_code)]
#[used]
// SAFETY: on this target the name makes a custom section, which means nothing to the linker.
#[unsafe(link_section = "taskgrove.kernel")]
static RECORDED_HASH: [u8; 32] = SOURCE_HASH;

/// The fewest of many integrals that are worth a vertex of their own.
const LEAST_GROUP: usize = 16;

/// Turns a [`Problem`] into its [`Solution`].
pub struct IntegralPrototype;

/// A vertex of the task tree. All but a part, a batch and a draw can be a job.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Problem {
    /// One variable, to a tolerance.
    Adaptive(Adaptive),
    /// Two or three variables, to a tolerance.
    Multiple(Multiple),
    /// Several variables, by sampling.
    Cubature(Cubature),
    /// A complex formula, by any of the methods.
    Complex(Box<Complex<Self>>),
    /// Many integrals at once.
    Each(Vec<Self>),
    /// A piece of an adaptive integral.
    Part(Part),
    /// Some boxes of a multiple integral.
    Batch(Batch),
    /// Some of a cubature's points.
    Draw(Draw),
    /// One variable, by a fixed rule.
    #[serde(untagged)]
    Fixed(Integral),
}

deserialize_by_first_key!(Problem {
    "adaptive" => Adaptive,
    "cubature" => Cubature,
    "multiple" => Multiple,
    "complex" => Complex,
    "batch" => Batch,
    "each" => Each,
    "part" => Part,
    "draw" => Draw,
    _ => Fixed,
});

/// The output of a [`Problem`].
#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Solution {
    /// The answer of an adaptive integral or a cubature.
    Answer(Answer),
    /// The answers of many integrals, in their order.
    Answers(Vec<Answer>),
    /// What was found in one part of an adaptive integral.
    Findings(Findings),
    /// What was found in one batch of a multiple integral.
    Outcome(Outcome),
    /// What one draw of a cubature's points adds up to.
    Tally(Box<Tally>),
    /// The sum of a fixed rule.
    #[serde(untagged)]
    Sum(Sum),
}

deserialize_by_first_key!(Solution {
    "answer" => Answer,
    "answers" => Answers,
    "findings" => Findings,
    "outcome" => Outcome,
    "tally" => Tally,
    _ => Sum,
});

/// What a split keeps for its merge.
#[derive(Serialize, Deserialize)]
pub enum Pending {
    Fixed,
    Adaptive(Rounds),
    Cubature(Box<Samples>),
    Each,
    Part(Part),
    Multiple(Box<multiple::Rounds>),
    /// Boxes gave this answer, and missed, so the integral is being sampled.
    Sampled(Answer),
    Complex(Option<Tolerance>),
}

impl Problem {
    /// The error that is accepted, if it is one integral and not of a fixed number of points.
    fn tolerance(&self) -> Option<Tolerance> {
        match self {
            Self::Adaptive(integral) => Some(integral.tolerance),
            Self::Multiple(integral) => Some(integral.sampled.tolerance),
            Self::Cubature(integral) => integral.depth.is_none().then_some(integral.tolerance),
            _ => None,
        }
    }
}

impl Solution {
    /// The answers of a whole job: one, or one for each of many.
    pub fn answers(self) -> Vec<Answer> {
        match self {
            Self::Sum(sum) => vec![Answer { value: Some(sum.value), ..Answer::default() }],
            Self::Answer(answer) => vec![answer],
            Self::Answers(answers) => answers,
            Self::Findings(_) | Self::Outcome(_) | Self::Tally(_) => Vec::new(),
        }
    }
}

impl Prototype for IntegralPrototype {
    type Input = Problem;
    type Output = Solution;
    type State = Pending;

    fn divide(problem: Problem, _: &mut Context) -> Result<Option<Split<Self>>> {
        Ok(match problem {
            Problem::Fixed(integral) => {
                // A mistake in the formula fails the root, rather than every task.
                if integral.part.is_none() {
                    integral.check()?;
                }
                integral.divide()?.map(|parts| split(parts, Problem::Fixed, Pending::Fixed))
            }
            Problem::Adaptive(integral) => {
                let (parts, rounds) = integral.divide()?;
                Some(split(parts, Problem::Part, Pending::Adaptive(rounds)))
            }
            Problem::Cubature(integral) => {
                let (draws, samples) = integral.divide()?;
                Some(split(draws, Problem::Draw, Pending::Cubature(samples.into())))
            }
            Problem::Multiple(integral) => {
                let (batch, rounds) = integral.divide()?;
                Some(split(vec![batch], Problem::Batch, Pending::Multiple(rounds.into())))
            }
            Problem::Complex(complex) => {
                let pending = Pending::Complex(complex.parts[0].tolerance());
                Some(split(complex.parts.into(), |part| part, pending))
            }
            Problem::Each(many) if many.len() as u64 > MAX_CHILDREN => {
                let size = many.len().div_ceil(MAX_CHILDREN as usize).max(LEAST_GROUP);
                let groups = many.chunks(size).map(Vec::from).collect();
                Some(split(groups, Problem::Each, Pending::Each))
            }
            Problem::Each(few) => Some(split(few, |problem| problem, Pending::Each)),
            Problem::Part(part) if !part.is_leaf() => {
                Some(split(part.divide(), Problem::Part, Pending::Part(part)))
            }
            Problem::Part(_) | Problem::Batch(_) | Problem::Draw(_) => None,
        })
    }

    fn compute(problem: Problem, context: &mut Context) -> Result<Solution> {
        let proceed = &mut |fraction| context.progress(fraction).is_ok();
        Ok(match problem {
            Problem::Fixed(integral) => Solution::Sum(integral.compute(proceed)?),
            Problem::Part(part) => Solution::Findings(part.compute(&mut Pace::new(proceed))?),
            Problem::Batch(batch) => Solution::Outcome(batch.compute(&mut Pace::new(proceed))?),
            Problem::Draw(draw) => Solution::Tally(draw.compute(&mut Pace::new(proceed))?.into()),
            _ => return Err(Error::Misplaced.into()),
        })
    }

    fn merge(outputs: Vec<Solution>, pending: Pending, _: &mut Context) -> Result<Merged<Self>> {
        let (mut sums, mut answers, mut findings, mut tallies) = (vec![], vec![], vec![], vec![]);
        let mut outcomes = Vec::new();
        for output in outputs {
            match (output, &pending) {
                (output, Pending::Each | Pending::Complex(_) | Pending::Sampled(_)) => {
                    answers.extend(output.answers())
                }
                (Solution::Sum(sum), Pending::Fixed) => sums.push(sum),
                (Solution::Findings(found), Pending::Adaptive(_) | Pending::Part(_)) => {
                    findings.push(found)
                }
                (Solution::Outcome(outcome), Pending::Multiple(_)) => outcomes.push(outcome),
                (Solution::Tally(tally), Pending::Cubature(_)) => tallies.push(*tally),
                _ => return Err(Error::Misplaced.into()),
            }
        }
        Ok(match pending {
            Pending::Fixed => Merged::Done(Solution::Sum(Sum::merge(&sums)?)),
            Pending::Each => Merged::Done(Solution::Answers(answers)),
            Pending::Part(part) => Merged::Done(Solution::Findings(part.merge(findings))),
            Pending::Adaptive(rounds) => {
                merged(rounds.merge(findings)?, Problem::Part, Pending::Adaptive)
            }
            Pending::Multiple(rounds) => {
                let sampled = rounds.sampled().clone();
                match rounds.merge(outcomes)? {
                    Next::Done(miss) if miss.converged == Some(false) => Merged::Split(split(
                        vec![sampled],
                        Problem::Cubature,
                        Pending::Sampled(miss),
                    )),
                    next => merged(next, Problem::Batch, |next| Pending::Multiple(next.into())),
                }
            }
            Pending::Sampled(miss) => {
                let sampled = answers.pop().ok_or(Error::Misplaced)?;
                Merged::Done(Solution::Answer(multiple::better(miss, sampled)))
            }
            Pending::Complex(tolerance) => {
                Merged::Done(Solution::Answer(complex::merge(answers, tolerance)?))
            }
            Pending::Cubature(samples) => merged(samples.merge(tallies)?, Problem::Draw, |next| {
                Pending::Cubature(next.into())
            }),
        })
    }
}

fn merged<Task, State>(
    next: Next<Task, State>,
    problem: fn(Task) -> Problem,
    pending: fn(State) -> Pending,
) -> Merged<IntegralPrototype> {
    match next {
        Next::Done(answer) => Merged::Done(Solution::Answer(answer)),
        Next::Split(tasks, state) => Merged::Split(split(tasks, problem, pending(state))),
    }
}

fn split<Task>(
    tasks: Vec<Task>,
    problem: fn(Task) -> Problem,
    state: Pending,
) -> Split<IntegralPrototype> {
    let child = |input: Problem| {
        let is_leaf = match &input {
            Problem::Fixed(integral) => integral.is_leaf(),
            Problem::Part(part) => part.is_leaf(),
            other => matches!(other, Problem::Batch(_) | Problem::Draw(_)),
        };
        Child { input, is_leaf }
    };
    Split { children: tasks.into_iter().map(problem).map(child).collect(), state }
}

taskgrove_sdk::export!(IntegralPrototype);
