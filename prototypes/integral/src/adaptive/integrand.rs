//! A function of one variable, ready to be bounded and sampled.

use std::{collections::BTreeSet, rc::Rc};

use serde::{Deserialize, Serialize};

use super::shift::shift;
use crate::{
    Error,
    bounds::{Bounds, Interval},
    kernel::{Graph, Id, Kernel, Pace, Value},
    maths::Function::{Add, Negate, Subtract},
    stable::Stable,
};

/// What the variable of an [`Integrand`] is.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct Origin {
    /// The pole or break that it is the offset from. With none, it is x itself.
    #[serde(rename = "origin")]
    pub(super) point: Option<f64>,
    /// Whether the values on both sides of the point are added, which gives a principal value.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub(super) is_folded: bool,
}

impl Origin {
    pub(super) const NONE: Self = Self { point: None, is_folded: false };

    pub(super) fn folded(self) -> Self {
        Self { is_folded: true, ..self }
    }

    /// The x that an offset stands for.
    pub(super) fn plus(self, offset: f64) -> f64 {
        self.point.unwrap_or(0.0) + offset
    }
}

pub(super) struct Integrand {
    /// What it was made from, before any change.
    pub(super) formula: Rc<Stable>,
    pub(super) origin: Origin,
    graph: Graph,
    root: Id,
    pub(super) bounds: Bounds,
    pub(super) kernel: Kernel,
}

impl Integrand {
    pub(super) fn new(formula: &Rc<Stable>, origin: Origin) -> Self {
        let mut graph = Graph::default();
        let variable = graph.variable(0);
        let at = |graph: &mut Graph, offset| match origin.point {
            Some(point) => shift(graph, &formula.expression, point, offset),
            None => graph.add(&formula.expression, &[offset]),
        };
        let mut root = at(&mut graph, variable);
        if origin.is_folded {
            let opposite = graph.unary(Negate, variable);
            let mirrored = at(&mut graph, opposite);
            root = graph.binary(Add, root, mirrored);
        }
        Self::compile(formula.clone(), origin, graph, root)
    }

    /// What `change` makes of the variable and the function's value.
    pub(super) fn changed(&self, change: impl FnOnce(&mut Graph, Id, Id) -> Id) -> Self {
        let mut graph = self.graph.clone();
        let variable = graph.variable(0);
        let root = change(&mut graph, variable, self.root);
        Self::compile(self.formula.clone(), self.origin, graph, root)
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

    fn compile(formula: Rc<Stable>, origin: Origin, graph: Graph, root: Id) -> Self {
        let (bounds, kernel) = (Bounds::new(&graph, root), Kernel::compile(&graph, root, 1));
        Self { formula, origin, graph, root, bounds, kernel }
    }
}
