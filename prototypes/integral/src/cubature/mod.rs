//! Integrates over several variables by sampling, in rounds, until the error is small.

mod cube;
mod draw;
mod peaks;
mod points;
mod rounding;
mod search;
mod unseen;

use cube::Cube;
use draw::SERIES;
pub use draw::{Draw, Tally};
pub use points::Sampling;
use rounding::Rounding;
use serde::{Deserialize, Serialize};
use unseen::{Seen, Unseen};

use crate::{
    Answer, Error, Tolerance,
    answer::Next,
    bounds::greater,
    integral::default_tasks,
    is_free_name,
    limits::{MAX_DEPTH, MAX_ROUND_TASKS, MAX_VARIABLES},
    sum::Total,
};

/// The points of each series in the first round.
const FIRST_POINTS: u64 = 1 << 12;

/// The fewest of them that are worth a task.
const TASK_POINTS: u64 = 1 << 8;

/// The standard errors in a stated error. With 32 series, chance passes that once in 2,700 times.
const COVERAGE: f64 = 4.0;

/// An integral over a region of up to 16 dimensions.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Cubature {
    /// The function of the variables.
    pub formula: String,
    /// The variables, the outermost first.
    pub over: Vec<Axis>,
    /// How points are chosen.
    #[serde(default)]
    pub sampling: Sampling,
    /// The seed from which the points are drawn.
    #[serde(default)]
    pub seed: u64,
    /// When it is done.
    #[serde(default = "Cubature::default_tolerance")]
    pub tolerance: Tolerance,
    /// If given, it takes 2^depth points, or 32 at least, and has no tolerance.
    #[serde(default)]
    pub depth: Option<u8>,
    /// The most tasks of one round, up to 512.
    #[serde(default = "default_tasks")]
    pub tasks: u64,
}

/// A variable and its bounds, which are formulas of the variables before it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Axis {
    /// The variable's name, which must pass [`is_free_name`].
    pub name: String,
    /// Where it starts.
    pub from: String,
    /// Where it ends.
    pub to: String,
}

/// What is known between two rounds.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Samples {
    integral: Cubature,
    /// The number of points of each series, once the round is in.
    points: u64,
    tally: Tally,
}

impl Cubature {
    /// Four digits, in a few seconds of one thread at most.
    pub fn default_tolerance() -> Tolerance {
        Tolerance { relative: 1e-4, absolute: 0.0, evaluations: 1 << 28 }
    }

    /// Finds every mistake that can be found without sampling the formula.
    pub fn check(&self) -> Result<(), Error> {
        Cube::new(self)?;
        match self.depth {
            Some(depth) if depth > MAX_DEPTH => Err(Error::TooDeep(depth)),
            _ if self.tasks == 0 => Err(Error::NoTasks),
            _ => self.tolerance.check(),
        }
    }

    /// The first round.
    pub(crate) fn divide(self) -> Result<(Vec<Draw>, Samples), Error> {
        self.check()?;
        let points = if self.depth.is_some() { u64::MAX } else { FIRST_POINTS };
        let none = Samples { integral: self, points: 0, tally: Tally::default() };
        Ok(none.draw_up_to(points))
    }

    pub(crate) fn names(&self) -> Result<Vec<&str>, Error> {
        let names: Vec<_> = self.over.iter().map(|axis| axis.name.as_str()).collect();
        if !(1..=MAX_VARIABLES).contains(&names.len()) {
            return Err(Error::VariableCount(names.len()));
        }
        let is_taken =
            |&(at, name): &(usize, &&str)| !is_free_name(name) || names[..at].contains(name);
        match names.iter().enumerate().find(is_taken) {
            Some((_, name)) => Err(Error::VariableName((*name).to_owned())),
            None => Ok(names),
        }
    }

    /// The points that a series may have. Only a power of two is evenly spread.
    fn most_points(&self) -> u64 {
        let depth = self.depth.map_or(self.tolerance.evaluations.max(1).ilog2(), u32::from);
        (1u64 << depth.min(MAX_DEPTH.into())).div_ceil(SERIES as u64)
    }
}

impl Samples {
    pub(crate) fn merge(mut self, mut tallies: Vec<Tally>) -> Result<Next<Draw, Self>, Error> {
        tallies.insert(0, self.tally);
        self.tally = Tally::sum(&tallies);
        let evaluations = self.points.saturating_mul(SERIES as u64);
        if let reason @ Some(_) = self.tally.flaw {
            let converged = Some(false);
            return Ok(Next::Done(Answer { converged, reason, evaluations, ..Answer::default() }));
        }
        let cube = Cube::new(&self.integral)?;
        let whole = cube.bounds(cube.root).over(&cube.sides());
        let ((value, spread), highest) = (self.mean(whole.has_jump), self.tally.highest());
        let has_tolerance = self.integral.depth.is_none();
        let goal = greater(self.integral.tolerance.goal(value), 16.0 * f64::EPSILON * highest);
        let (chance, rounding) = (COVERAGE * spread, Rounding::of(&cube, value));
        let is_hopeless = has_tolerance && rounding.error > greater(COVERAGE * goal, chance);
        let is_last = is_hopeless || self.points >= self.integral.most_points();
        let unseen = match chance <= goal || is_last {
            true => {
                let enough = if has_tolerance { goal / 4.0 } else { chance };
                Unseen::of(&cube, &Seen { highest, count: evaluations, enough })
            }
            false => Unseen::default(),
        };
        let is_blank = highest == 0.0 && (whole.magnitude() != 0.0 || rounding.is_of_constants);
        let error = if is_blank { f64::INFINITY } else { chance + rounding.error + unseen.mass() };
        // When the evaluations end, it is enough that the standard error is within the tolerance.
        let is_met = error <= goal || is_last && error <= COVERAGE * goal && unseen.room <= goal;
        if !is_met && !is_last {
            let growth = if error < 16.0 * goal { greater(error / goal, 2.0) } else { 16.0 };
            let points = self.points * (growth as u64).next_power_of_two();
            let (draws, samples) = self.draw_up_to(points);
            return Ok(Next::Split(draws, samples));
        }
        let reason = if is_met || !has_tolerance && error.is_finite() {
            None
        } else if is_hopeless && (!is_blank || whole.magnitude() < f64::MIN_POSITIVE) {
            Some(rounding.reason(highest).to_owned())
        } else if is_blank {
            Some("every sample was 0, though the formula may not be".to_owned())
        } else if unseen.mass() > chance && !unseen.place.is_empty() {
            let what = if whole.has_pole { "much of a pole or a peak" } else { "a peak" };
            Some(format!(
                "the samples may have missed {what} near {}",
                cube.describe(&unseen.place)
            ))
        } else if value.abs() < error {
            Some("the evaluations ran out, and the value may be 0".to_owned())
        } else {
            Some("the evaluations ran out".to_owned())
        };
        let known = |number| error.is_finite().then_some(number);
        Ok(Next::Done(Answer {
            value: known(value),
            error: known(error),
            standard_error: known(spread),
            converged: (has_tolerance || reason.is_some()).then_some(reason.is_none()),
            reason,
            evaluations,
            imaginary: None,
        }))
    }

    /// The mean of the series, and its standard error.
    fn mean(&self, has_jump: bool) -> (f64, f64) {
        let (count, highest) = (SERIES as f64, self.tally.highest());
        let means = self.tally.sums.map(|sum| sum / self.points as f64);
        let value = Total::of(means) / count;
        let spread = means.iter().fold(0.0, |sum, mean| libm::hypot(sum, mean - value));
        // All series may put equally many points on each side of a jump, and be out by the same.
        let least = if has_jump { 1.0 / (count * self.points as f64) } else { f64::EPSILON };
        (value, greater(spread / (count * (count - 1.0)).sqrt(), least * highest))
    }

    fn draw_up_to(self, points: u64) -> (Vec<Draw>, Self) {
        let (start, end) = (self.points, points.min(self.integral.most_points()));
        let tasks = self.integral.tasks.clamp(1, MAX_ROUND_TASKS as u64);
        let size = (end - start).div_ceil(tasks).next_multiple_of(TASK_POINTS);
        let draw = |task| {
            let first = start + task * size;
            Draw { integral: self.integral.clone(), points: first..end.min(first + size) }
        };
        ((0..(end - start).div_ceil(size)).map(draw).collect(), Self { points: end, ..self })
    }
}
