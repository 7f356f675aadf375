//! Turns an integral over any region into one over the unit cube.

use super::Cubature;
use crate::{
    Error, Formula,
    answer::place,
    bounds::{Bounds, Interval},
    kernel::{Graph, Id},
    maths::Function::*,
};

/// The nearest that a sample comes to a face of the cube.
const RIM: f64 = f64::EPSILON / 2.0;

pub(super) struct Cube {
    pub(super) graph: Graph,
    /// The formula, times the volume that a unit of the cube stands for.
    pub(super) root: Id,
    /// The formula by itself, of the variables.
    pub(super) formula: Formula,
    /// Each variable's name and value.
    variables: Vec<(String, Id)>,
    /// The cube's sides, short of any end that stands for infinity.
    pub(super) interior: Vec<Interval>,
}

impl Cube {
    pub(super) fn new(integral: &Cubature) -> Result<Self, Error> {
        let names = integral.names()?;
        let (mut graph, mut values, mut scales) = (Graph::default(), Vec::new(), Vec::new());
        let mut interior = Vec::new();
        for (place, axis) in integral.over.iter().enumerate() {
            let mut bound = |text| {
                Ok::<_, Error>(
                    graph.add(Formula::of(&names[..place], text)?.real()?.expression(), &values),
                )
            };
            let (from, to) = (bound(&axis.from)?, bound(&axis.to)?);
            let rim = |id| if graph.number(id).is_some_and(f64::is_infinite) { RIM } else { 0.0 };
            interior.push(Interval::new(rim(from), 1.0 - rim(to)));
            let unit = graph.variable(place);
            let (value, scale) = stretch(&mut graph, unit, from, to);
            values.push(value);
            scales.push(scale);
        }
        let formula = Formula::of(&names, &integral.formula)?.real()?;
        formula.check_orders()?;
        let value = graph.add(formula.expression(), &values);
        let volume = scales.into_iter().reduce(|a, b| graph.binary(Multiply, a, b));
        let root = volume.map_or(value, |volume| graph.binary(Multiply, value, volume));
        Ok(Self {
            graph,
            root,
            formula,
            interior,
            variables: names.into_iter().map(String::from).zip(values).collect(),
        })
    }

    pub(super) fn dimensions(&self) -> usize {
        self.variables.len()
    }

    /// The whole cube.
    pub(super) fn sides(&self) -> Vec<Interval> {
        vec![Interval::new(0.0, 1.0); self.dimensions()]
    }

    pub(super) fn bounds(&self, step: Id) -> Bounds {
        Bounds::new(&self.graph, step)
    }

    /// The variables' values at a point of the cube.
    pub(super) fn values(&self, point: &[Interval]) -> Vec<Interval> {
        let value = |&(_, id): &(String, Id)| Interval::point(self.bounds(id).over(point).middle());
        self.variables.iter().map(value).collect()
    }

    /// The place that a point of the cube stands for, in words.
    pub(super) fn describe(&self, point: &[f64]) -> String {
        let point: Vec<_> = point.iter().copied().map(Interval::point).collect();
        let coordinates = self.variables.iter().zip(self.values(&point));
        let words = coordinates.map(|((name, _), value)| format!("{name} = {}", place(value.low)));
        words.collect::<Vec<_>>().join(", ")
    }
}

/// A variable that goes from one bound to the other as `unit` goes from 0 to 1, and its slope.
fn stretch(graph: &mut Graph, unit: Id, from: Id, to: Id) -> (Id, Id) {
    let infinity = |id| graph.number(id).filter(|bound| bound.is_infinite()).map(f64::signum);
    let (before, after) = (infinity(from), infinity(to));
    let negated = graph.unary(Negate, unit);
    let rest = graph.with(Add, negated, 1.0);
    match (before, after) {
        (None, None) => {
            let width = graph.binary(Subtract, to, from);
            let offset = graph.binary(Multiply, unit, width);
            (graph.binary(Add, offset, from), width)
        }
        (None, Some(side)) => ray(graph, from, side, [unit, rest], side),
        (Some(side), None) => ray(graph, to, side, [rest, unit], -side),
        (Some(before), Some(after)) => {
            let (zero, sign) = (graph.constant(0.0), (after - before) / 2.0);
            let (start, first) = ray(graph, zero, before, [rest, unit], sign);
            let (value, second) = ray(graph, start, after, [unit, rest], sign);
            (value, graph.binary(Add, first, second))
        }
    }
}

/// `start + side·gone/left`, and its slope with this sign. The two parts add up to 1.
fn ray(graph: &mut Graph, start: Id, side: f64, [gone, left]: [Id; 2], sign: f64) -> (Id, Id) {
    let distance = graph.binary(Divide, gone, left);
    let offset = graph.with(Multiply, distance, side);
    let (sign, square) = (graph.constant(sign), graph.binary(Multiply, left, left));
    (graph.binary(Add, offset, start), graph.binary(Divide, sign, square))
}
