//! One patch of a region, as a function on the unit cube.

use super::region::{Region, Shape, Stretch};
use crate::{
    bounds::{Bounds, Constants, Interval},
    expression::{Builder, Id, Node},
    kernel::{Graph, Kernel},
    maths::Function::{Divide, Pow},
    stable::Stable,
};

/// The formula, times the volume that a unit of the cube stands for.
pub(super) struct Patch {
    pub(super) bounds: Bounds,
    pub(super) kernel: Kernel,
    /// The part of a value that the rounding of constants may amount to.
    pub(super) bias: f64,
    /// If a constant has lost its digits: bounds that allow for it.
    pub(super) lossy: Option<Bounds>,
}

impl Patch {
    pub(super) fn new(region: &Region, stretches: &[Stretch]) -> Self {
        let (builder, root) = substitute(region, stretches);
        let Stable { expression, bias, .. } = Stable::of(&builder.finish(root));
        let mut graph = Graph::default();
        let variables: Vec<_> = (0..stretches.len()).map(|place| graph.variable(place)).collect();
        let root = graph.add(&expression, &variables);
        let Constants { rounding, lossy, .. } = Constants::of(&expression);
        Self {
            bounds: Bounds::new(&graph, root),
            kernel: Kernel::compile(&graph, root, variables.len()),
            bias: bias + rounding,
            lossy,
        }
    }

    /// Holds the true value at a point, and at the floats next to it.
    pub(super) fn near(&mut self, point: &[f64]) -> Interval {
        let point: Vec<_> = point.iter().map(|&unit| Interval::point(unit).padded(1)).collect();
        self.lossy.as_mut().unwrap_or(&mut self.bounds).over(&point)
    }
}

/// Writes the formula in the cube's variables, the outermost first.
fn substitute(region: &Region, stretches: &[Stretch]) -> (Builder, Id) {
    let (source, levels) = (&region.builder, region.levels());
    let (mut builder, mut moved) = (Builder::default(), vec![0; levels.len()]);
    let mut volume = builder.number(1.0);
    for level in 0..=stretches.len() {
        let stretch = level.checked_sub(1).map(|place| {
            let (offset, slope) = offset(&mut builder, &stretches[place], place, &moved);
            volume = builder.product(volume, slope);
            (&stretches[place].start, offset)
        });
        for id in (0..levels.len()).filter(|&id| levels[id] == level) {
            let root =
                stretch.and_then(|(start, _)| start.roots.iter().find(|it| it.feature() == id));
            moved[id] = match (source.nodes()[id], stretch, root) {
                (Node::Number(value), ..) => builder.number(value),
                (Node::Call(..), Some((_, offset)), Some(root)) => {
                    root.feature_at(offset, source, &mut builder, |id| moved[id])
                }
                (Node::Call(function, inputs), ..) => {
                    builder.call(function, inputs.map(|id| moved[id]))
                }
                (Node::Variable(_), stretch, _) => {
                    let (start, offset) = stretch.expect("a variable's level is above 0");
                    builder.sum(offset, moved[start.value])
                }
            };
        }
    }
    let root = builder.product(moved[region.formula], volume);
    (builder, root)
}

/// How far a variable is from the start of its stretch, and the signed length that a unit stands for.
fn offset(builder: &mut Builder, stretch: &Stretch, place: usize, moved: &[Id]) -> (Id, Id) {
    let unit = builder.variable(place);
    match stretch.shape {
        Shape::Finite { part, ends: [low, high] } => {
            let length = builder.difference(moved[high], moved[low]);
            let step = builder.scaled(length, part);
            (builder.product(unit, step), builder.scaled(length, part.abs() * stretch.sign))
        }
        Shape::Near(reach) => {
            (builder.scaled(unit, reach), builder.number(stretch.sign * reach.abs()))
        }
        Shape::Far(reach) => {
            let (square, length) = (builder.with(Pow, unit, 2.0), stretch.sign * reach.abs());
            (builder.after(reach, Divide, unit), builder.after(length, Divide, square))
        }
    }
}
