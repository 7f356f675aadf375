//! Bounds a formula over a whole range, which shows what lies between any samples.

mod bessel;
mod constants;
mod disc;
mod interval;
mod special;
#[cfg(test)]
pub(crate) mod tests;

pub(crate) use constants::{Constants, is_short};
pub(crate) use disc::{Disc, QUADRATURE_GAIN, quadrature_gain};
pub(crate) use interval::{Interval, greater, lesser};

use crate::{
    expression::Node,
    kernel::{Graph, Id, Value},
    maths::{
        Function::{Add, Bessel, Either, Subtract},
        cost,
    },
};

/// The values that a formula needs, each after its inputs, and the memory to bound them in.
pub(crate) struct Bounds {
    steps: Vec<Value>,
    /// For each step, a bit for each variable that it depends on.
    dependences: Vec<u32>,
    intervals: Vec<Interval>,
    discs: Vec<Disc>,
}

impl Bounds {
    pub(crate) fn new(graph: &Graph, root: Id) -> Self {
        let (mut steps, mut places) = (Vec::new(), Vec::new());
        for (id, readers) in graph.reader_counts(root).into_iter().enumerate() {
            places.push(steps.len());
            match graph.value(id) {
                _ if readers == 0 => {}
                Value::Call(function, ids) => {
                    steps.push(Value::Call(function, ids.map(|id| places[id])));
                }
                value => steps.push(value),
            }
        }
        Self::of_steps(steps)
    }

    /// Bounds with a step for each of these nodes, and no constant folded.
    pub(crate) fn of_nodes(nodes: &[Node]) -> Self {
        let step = |node: &Node| match *node {
            Node::Number(value) => Value::Constant { bits: value.to_bits() },
            Node::Variable(place) => Value::Variable(place),
            Node::Call(function, inputs) => Value::Call(function, inputs),
        };
        Self::of_steps(nodes.iter().map(step).collect())
    }

    fn of_steps(steps: Vec<Value>) -> Self {
        let mut dependences: Vec<u32> = Vec::new();
        for step in &steps {
            dependences.push(match *step {
                Value::Variable(place) => 1 << place,
                Value::Constant { .. } => 0,
                Value::Call(_, ids) => ids.iter().fold(0, |all, &id| all | dependences[id]),
            });
        }
        Self { steps, dependences, intervals: Vec::new(), discs: Vec::new() }
    }

    /// A call names its inputs by their places here. The last step is the whole formula.
    pub(crate) fn steps(&self) -> &[Value] {
        &self.steps
    }

    /// The places of the variables that it depends on.
    pub(crate) fn variables(&self) -> Vec<usize> {
        let place =
            |step: &Value| if let Value::Variable(place) = *step { Some(place) } else { None };
        self.steps.iter().filter_map(place).collect()
    }

    /// What each of the steps lay in when the formula was last bounded.
    pub(crate) fn last_values(&self) -> &[Interval] {
        &self.intervals
    }

    /// Whether a sum was too near 0 to have a known sign when the formula was last bounded.
    pub(crate) fn has_cancelled(&self) -> bool {
        self.last_used().any(|(step, values)| {
            matches!(step, Value::Call(Add | Subtract, _))
                && values.contains(0.0)
                && values.width() > 0.0
        })
    }

    /// Whether a step was too large for a float when the formula was last bounded.
    pub(crate) fn has_overflowed(&self) -> bool {
        self.last_used().any(|(_, values)| values.magnitude().is_infinite() && !values.has_pole)
    }

    /// Whether a step was too small to keep its digits when the formula was last bounded.
    pub(crate) fn has_underflowed(&self) -> bool {
        self.last_used().any(|(_, values)| values.magnitude().is_subnormal())
    }

    /// The steps that the last bound came from, which leaves out the unused form of an [`Either`].
    fn last_used(&self) -> impl Iterator<Item = (Value, Interval)> {
        let mut is_used = vec![false; self.steps.len()];
        is_used[self.steps.len() - 1] = true;
        (0..self.steps.len()).rev().filter_map(move |place| {
            match self.steps[place] {
                _ if !is_used[place] => return None,
                Value::Call(Either, ids) => {
                    let chosen = Interval::choice(Either, ids.map(|id| self.intervals[id]));
                    is_used[ids[chosen.unwrap_or(2)]] = true;
                }
                Value::Call(_, ids) => ids.into_iter().for_each(|id| is_used[id] = true),
                _ => {}
            }
            Some((self.steps[place], self.intervals[place]))
        })
    }

    /// The rough [`cost`] of bounding it once.
    pub(crate) fn cost(&self) -> usize {
        let of_step = |step: &Value| match step {
            Value::Call(Bessel(_), _) => 4 * cost::SERIES,
            _ => cost::REPAIR,
        };
        self.steps.iter().map(of_step).sum()
    }

    /// What the formula's values lie in, while its variables lie in these intervals.
    pub(crate) fn over(&mut self, variables: &[Interval]) -> Interval {
        self.intervals.clear();
        for step in &self.steps {
            self.intervals.push(match *step {
                Value::Variable(place) => variables[place],
                Value::Constant { bits } => Interval::point(f64::from_bits(bits)),
                Value::Call(function, [a, b, _]) if a == b && function.arity() == 2 => {
                    self.intervals[a].with_itself(function)
                }
                Value::Call(function, ids) => {
                    Interval::apply(function, ids.map(|id| self.intervals[id]))
                }
            });
        }
        self.intervals[self.steps.len() - 1]
    }

    /// Bounds a function of one variable on the real `range`, and on the complex disc around it.
    pub(crate) fn around(&mut self, range: Interval) -> (Interval, Disc) {
        (self.over(&[range]), self.disc_along(0))
    }

    /// Bounds the formula on the complex disc around the range that one variable had in the last
    /// call of [`Self::over`], wherever the others lie in theirs.
    pub(crate) fn disc_along(&mut self, variable: usize) -> Disc {
        self.discs.clear();
        for (place, &own) in self.intervals.iter().enumerate() {
            self.discs.push(match self.steps[place] {
                _ if self.dependences[place] & 1 << variable == 0 => Disc::fixed(own),
                Value::Call(function, ids) => {
                    let inputs = ids.map(|id| (self.intervals[id], self.discs[id]));
                    Disc::apply(function, inputs, own)
                }
                _ => Disc::around(own),
            });
        }
        self.discs[self.steps.len() - 1]
    }
}
