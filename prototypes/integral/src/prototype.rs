//! The integral as a prototype, which nodes run natively or as WebAssembly.

use serde::{Deserialize, Serialize};
use taskgrove_sdk::{Child, Context, Merged, Prototype, Result, Split};

use crate::{
    Adaptive, Answer, Cubature, Error, Findings, Integral, Sum,
    adaptive::{Part, Rounds},
    answer::Next,
    cubature::{Draw, Samples, Tally},
    kernel::Pace,
    limits::MAX_CHILDREN,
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

/// A vertex of the task tree. All but a part and a draw can be a job.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Problem {
    /// One variable, to a tolerance.
    Adaptive(Adaptive),
    /// Several variables, by sampling.
    Cubature(Cubature),
    /// Many integrals at once.
    Each(Vec<Self>),
    /// A piece of an adaptive integral.
    Part(Part),
    /// Some of a cubature's points.
    Draw(Draw),
    /// One variable, by a fixed rule.
    #[serde(untagged)]
    Fixed(Integral),
}

deserialize_by_first_key!(Problem {
    "adaptive" => Adaptive,
    "cubature" => Cubature,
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
}

impl Solution {
    /// The answers of a whole job: one, or one for each of many.
    pub fn answers(self) -> Vec<Answer> {
        match self {
            Self::Sum(sum) => vec![Answer { value: Some(sum.value), ..Answer::default() }],
            Self::Answer(answer) => vec![answer],
            Self::Answers(answers) => answers,
            Self::Findings(_) | Self::Tally(_) => Vec::new(),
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
            Problem::Each(many) if many.len() as u64 > MAX_CHILDREN => {
                let size = many.len().div_ceil(MAX_CHILDREN as usize).max(LEAST_GROUP);
                let groups = many.chunks(size).map(Vec::from).collect();
                Some(split(groups, Problem::Each, Pending::Each))
            }
            Problem::Each(few) => Some(split(few, |problem| problem, Pending::Each)),
            Problem::Part(part) if !part.is_leaf() => {
                Some(split(part.divide(), Problem::Part, Pending::Part(part)))
            }
            Problem::Part(_) | Problem::Draw(_) => None,
        })
    }

    fn compute(problem: Problem, context: &mut Context) -> Result<Solution> {
        let proceed = &mut |fraction| context.progress(fraction).is_ok();
        Ok(match problem {
            Problem::Fixed(integral) => Solution::Sum(integral.compute(proceed)?),
            Problem::Part(part) => Solution::Findings(part.compute(&mut Pace::new(proceed))?),
            Problem::Draw(draw) => Solution::Tally(draw.compute(&mut Pace::new(proceed))?.into()),
            _ => return Err(Error::Misplaced.into()),
        })
    }

    fn merge(outputs: Vec<Solution>, pending: Pending, _: &mut Context) -> Result<Merged<Self>> {
        let (mut sums, mut answers, mut findings, mut tallies) = (vec![], vec![], vec![], vec![]);
        for output in outputs {
            match (output, &pending) {
                (output, Pending::Each) => answers.extend(output.answers()),
                (Solution::Sum(sum), Pending::Fixed) => sums.push(sum),
                (Solution::Findings(found), Pending::Adaptive(_) | Pending::Part(_)) => {
                    findings.push(found)
                }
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
            other => matches!(other, Problem::Draw(_)),
        };
        Child { input, is_leaf }
    };
    Split { children: tasks.into_iter().map(problem).map(child).collect(), state }
}

taskgrove_sdk::export!(IntegralPrototype);
