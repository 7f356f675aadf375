//! Bounds a formula over a whole range, which shows what lies between any samples.

mod constants;
mod disc;
mod interval;
#[cfg(test)]
pub(crate) mod tests;

pub(crate) use constants::{Constants, is_short};
pub(crate) use disc::{Disc, QUADRATURE_GAIN};
pub(crate) use interval::{Interval, greater, lesser};

use crate::{
    kernel::{Graph, Id, Value},
    maths::{
        Function::{Add, Subtract},
        cost,
    },
};

/// The values that a formula needs, each after its inputs, and the memory to bound them in.
pub(crate) struct Bounds {
    steps: Vec<Value>,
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

    fn of_steps(steps: Vec<Value>) -> Self {
        Self { steps, intervals: Vec::new(), discs: Vec::new() }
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
        self.steps.iter().zip(&self.intervals).any(|(step, values)| {
            matches!(step, Value::Call(Add | Subtract, _))
                && values.contains(0.0)
                && values.width() > 0.0
        })
    }

    /// Whether a step was too large for a float when the formula was last bounded.
    pub(crate) fn has_overflowed(&self) -> bool {
        self.intervals.iter().any(|values| values.magnitude().is_infinite() && !values.has_pole)
    }

    /// Whether a step was too small to keep its digits when the formula was last bounded.
    pub(crate) fn has_underflowed(&self) -> bool {
        self.intervals.iter().any(|values| values.magnitude().is_subnormal())
    }

    /// The rough [`cost`] of bounding it once.
    pub(crate) fn cost(&self) -> usize {
        self.steps.len() * cost::REPAIR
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
        let values = self.over(&[range]);
        self.discs.clear();
        for (step, &own) in self.steps.iter().zip(&self.intervals) {
            self.discs.push(match *step {
                Value::Variable(_) => Disc::around(range),
                Value::Constant { .. } => Disc::flat(own),
                Value::Call(function, ids) => {
                    let inputs = ids.map(|id| (self.intervals[id], self.discs[id]));
                    Disc::apply(function, inputs, own)
                }
            });
        }
        (values, self.discs[self.steps.len() - 1])
    }
}
