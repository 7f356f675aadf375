//! A function of one variable, ready to be bounded and sampled.

use std::collections::BTreeSet;

use super::shift::shift;
use crate::{
    Error, Formula,
    bounds::{Bounds, Interval},
    kernel::{Graph, Id, Kernel, Pace, Value},
    maths::Function::{Add, Negate, Subtract},
};

pub(super) struct Integrand {
    graph: Graph,
    root: Id,
    pub(super) bounds: Bounds,
    pub(super) kernel: Kernel,
}

impl Integrand {
    /// The formula as a function of the offset from `origin`, or of x if there is none.
    pub(super) fn new(formula: &Formula, origin: Option<f64>) -> Self {
        let mut graph = Graph::default();
        let variable = graph.variable(0);
        let root = match origin {
            Some(origin) => shift(&mut graph, formula.expression(), origin, variable),
            None => graph.add(formula.expression(), &[variable]),
        };
        Self::compile(graph, root)
    }

    /// What `change` makes of the variable and the function's value.
    pub(super) fn changed(&self, change: impl FnOnce(&mut Graph, Id, Id) -> Id) -> Self {
        let mut graph = self.graph.clone();
        let variable = graph.variable(0);
        let root = change(&mut graph, variable, self.root);
        Self::compile(graph, root)
    }

    /// Holds the true value at `x`, and so shows how far rounding may take the computed one.
    pub(super) fn at(&mut self, x: f64) -> Interval {
        self.bounds.over(&[Interval::point(x)])
    }

    /// The computed value at `x`.
    pub(super) fn sample(&mut self, x: f64, pace: &mut Pace<'_>) -> Result<f64, Error> {
        self.kernel.points()[0] = x;
        Ok(self.kernel.values(1, pace)?[0])
    }

    /// Bounds of the function and, if it is a sum, of each of its terms.
    pub(super) fn whole_and_terms(&self) -> impl Iterator<Item = Bounds> {
        let mut ids = self.term_ids();
        ids.insert(self.root);
        ids.into_iter().map(|id| Bounds::new(&self.graph, id))
    }

    /// Bounds of each term of the function, which is its own only term if it is no sum.
    pub(super) fn terms(&self) -> impl Iterator<Item = Bounds> {
        self.term_ids().into_iter().map(|id| Bounds::new(&self.graph, id))
    }

    fn term_ids(&self) -> BTreeSet<Id> {
        let (mut sums, mut terms) = (BTreeSet::from([self.root]), BTreeSet::new());
        while let Some(id) = sums.pop_last() {
            match self.graph.value(id) {
                Value::Call(Add | Subtract | Negate, inputs) => sums.extend(inputs),
                _ => _ = terms.insert(id),
            }
        }
        terms
    }

    fn compile(graph: Graph, root: Id) -> Self {
        let (bounds, kernel) = (Bounds::new(&graph, root), Kernel::compile(&graph, root, 1));
        Self { graph, root, bounds, kernel }
    }
}
