//! Cuts the region of an integral along its formula's features, one variable after another.
//!
//! This is a cylindrical decomposition. The roots of the innermost variable are functions of the
//! others, and where two of them cross is a feature for those. Their order is judged at one point of
//! each outer stretch. A wrong order costs time and nothing else, since signed integrals from each
//! stop to the next add up to the whole in any order.

use std::collections::BTreeSet;

use super::{
    features::{self, bound},
    quadratic::Quadratics,
    root::Root,
};
use crate::{
    Cubature, Error, Formula,
    bounds::{Bounds, Interval, greater, lesser},
    expression::{Builder, Id, Node},
    limits::MAX_PATCHES,
    maths::Function::{self, *},
};

/// The most roots that are kept for one variable.
const MAX_ROOTS: usize = 24;

/// At how many points a feature of the outermost variable is looked at, if it cannot be solved.
const LOOKS: u32 = 64;

/// How far an infinite range is searched for its mass, which makes a factor of 1e38.
const OCTAVES: i32 = 128;

pub(super) struct Region {
    pub(super) builder: Builder,
    pub(super) formula: Id,
    /// Each variable's bounds, and the roots that may lie between them.
    axes: Vec<Axis>,
    /// For each patch, a stretch of each variable.
    pub(super) patches: Vec<Vec<Stretch>>,
}

struct Axis {
    bounds: [Id; 2],
    roots: Vec<Root>,
}

/// The part of a variable's range that a unit side stands for. Floats are densest at the 0 of that
/// side, which is therefore put at a stop or at infinity.
#[derive(Clone)]
pub(super) struct Stretch {
    pub(super) start: Stop,
    pub(super) shape: Shape,
    /// -1 if the integral runs against the direction that the shape counts as forward, and else 1.
    pub(super) sign: f64,
}

#[derive(Clone, Copy)]
pub(super) enum Shape {
    /// From the start, by this part of the distance up from the first node to the second.
    Finite { part: f64, ends: [Id; 2] },
    /// From the start to this signed distance past it.
    Near(f64),
    /// From infinity, in to this signed distance past the start.
    Far(f64),
}

/// A bound or a root, with every root that is the same.
#[derive(Clone)]
pub(super) struct Stop {
    pub(super) value: Id,
    pub(super) roots: Vec<Root>,
}

impl Region {
    pub(super) fn new(integral: &Cubature) -> Result<Self, Error> {
        let (names, mut builder) = (integral.names()?, Builder::default());
        let mut quadratics = Quadratics::default();
        let mut add = |names, text| {
            let formula = Formula::of(names, text)?;
            Ok::<_, Error>(builder.add(formula.expression(), |builder, function, inputs| {
                let choice = by_difference(builder, function, inputs, &mut quadratics);
                choice.unwrap_or_else(|| quadratics.call(builder, function, inputs))
            }))
        };
        let (formula, mut axes) = (add(&names, &integral.formula)?, Vec::new());
        for (place, axis) in integral.over.iter().enumerate() {
            let bounds = [add(&names[..place], &axis.from)?, add(&names[..place], &axis.to)?];
            axes.push(Axis { bounds, roots: Vec::new() });
        }
        let mut region = Self { builder, formula, axes, patches: Vec::new() };
        let has_features = region.find_roots();
        region.patches = region.cut(has_features).unwrap_or_else(|| {
            region.axes.iter_mut().for_each(|axis| axis.roots.clear());
            region.cut(true).expect("each variable has at most four stretches")
        });
        Ok(region)
    }

    pub(super) fn dimensions(&self) -> usize {
        self.axes.len()
    }

    /// Whether it is finite and the formula has a bound on it, so that the integral exists.
    pub(super) fn is_bounded(&self) -> bool {
        let ranges = self.ranges();
        let values = bound(&self.builder, &ranges)[self.formula];
        values.is_bounded() && ranges.into_iter().all(Interval::is_bounded)
    }

    /// For each node, how many of the variables it needs: 0 for a constant.
    pub(super) fn levels(&self) -> Vec<usize> {
        let mut levels: Vec<usize> = Vec::new();
        for node in self.builder.nodes() {
            levels.push(match *node {
                Node::Number(_) => 0,
                Node::Variable(place) => place + 1,
                Node::Call(_, [a, b, c]) => levels[a].max(levels[b]).max(levels[c]),
            });
        }
        levels
    }

    /// Gives each axis its roots, the innermost first. Says whether the formula has any feature.
    fn find_roots(&mut self) -> bool {
        let ranges = self.ranges();
        let mut steps: Vec<_> = self.axes.iter().flat_map(|axis| axis.bounds).collect();
        steps.push(self.formula);
        let mut found = features::of_steps(&mut self.builder, &steps, &ranges);
        let has_features = !found.is_empty();
        for place in (0..self.axes.len()).rev().filter(|_| has_features) {
            let (levels, mut roots) = (self.levels(), Vec::new());
            for &feature in found.iter().filter(|&&feature| levels[feature] == place + 1) {
                let solved = Root::all(&mut self.builder, feature, |id| levels[id] > place);
                let is_unsolved = solved.is_empty() && place == 0;
                roots.extend(if is_unsolved { self.crossings(feature, &ranges) } else { solved });
            }
            let values = bound(&self.builder, &ranges);
            roots.retain(|root| {
                let (own, range) = (values[root.value()], ranges[place]);
                own.low <= range.high && range.low <= own.high
            });
            roots.truncate(MAX_ROOTS);
            let mut stops: Vec<_> = roots.iter().map(Root::value).collect();
            found.extend(features::of_steps(&mut self.builder, &stops, &ranges));
            stops.extend(self.axes[place].bounds);
            let pairs = stops.iter().flat_map(|&a| stops.iter().map(move |&b| (a, b)));
            let gaps = pairs.filter(|(a, b)| a != b).map(|(a, b)| self.builder.difference(a, b));
            let gaps: BTreeSet<_> = gaps.collect();
            found.extend(features::zeros(&self.builder, gaps, &ranges));
            self.axes[place].roots = roots;
        }
        has_features
    }

    /// What each variable lies in.
    fn ranges(&self) -> Vec<Interval> {
        let mut ranges = vec![Interval::point(0.0); self.axes.len()];
        for (place, axis) in self.axes.iter().enumerate() {
            let values = bound(&self.builder, &ranges);
            let [from, to] = axis.bounds.map(|id| values[id]);
            ranges[place] = Interval::new(lesser(from.low, to.low), greater(from.high, to.high));
        }
        ranges
    }

    /// For each variable, where the way to infinity starts: past the octave that has most mass.
    fn reaches(&self) -> Vec<f64> {
        let (ranges, formula) = (self.ranges(), self.builder.finish(self.formula));
        let mut bounds = Bounds::of_nodes(formula.nodes());
        let at = |place: usize, octave| {
            let Interval { low, high, .. } = ranges[place];
            let (distance, start) =
                (libm::scalbn(1.0, octave), if low.is_finite() { low } else { 0.0 });
            Interval::point(match high.is_finite() {
                true if low.is_finite() => inside(ranges[place], place),
                true => high - distance,
                false => start + distance,
            })
        };
        let mut point: Vec<_> = (0..ranges.len()).map(|place| at(place, 0)).collect();
        let reach = |place: usize| {
            let mut best = (0.0, 0);
            for octave in (0..=OCTAVES).filter(|_| !ranges[place].is_bounded()) {
                point[place] = at(place, octave);
                let mass = libm::scalbn(bounds.over(&point).abs().low, octave);
                best = if mass.is_finite() && mass > best.0 { (mass, octave) } else { best };
            }
            point[place] = at(place, best.1);
            libm::scalbn(1.0, if best.0 > 0.0 && best.1 < OCTAVES { best.1 + 3 } else { 0 })
        };
        (0..ranges.len()).map(reach).collect()
    }

    /// Where a feature of the outermost variable is seen to change sign. Each is given as the root
    /// of `x - c`, so the feature itself stays as it is.
    fn crossings(&mut self, feature: Id, ranges: &[Interval]) -> Vec<Root> {
        let mut bounds = Bounds::of_nodes(self.builder.finish(feature).nodes());
        let mut sign = |x| bounds.over(&[Interval::point(x)]).middle().signum();
        let look = |at| ranges[0].low + ranges[0].width() * (f64::from(at) / f64::from(LOOKS));
        let mut roots = Vec::new();
        for at in (0..LOOKS).filter(|_| ranges[0].is_bounded()) {
            let (mut range, first) = (Interval::new(look(at), look(at + 1)), sign(look(at)));
            if first * sign(range.high) < 0.0 {
                for _ in 0..64 {
                    let middle = range.middle();
                    *if sign(middle) == first { &mut range.low } else { &mut range.high } = middle;
                }
                let x = self.builder.variable(0);
                let offset = self.builder.with(Subtract, x, range.middle());
                let is_inner = range.low > look(0) + 1e-12 * ranges[0].width()
                    && range.high < look(LOOKS) - 1e-12 * ranges[0].width();
                roots.extend(
                    Root::all(&mut self.builder, offset, |id| id == x)
                        .into_iter()
                        .filter(|_| is_inner),
                );
            }
        }
        roots
    }

    /// All the patches, unless they are too many. With `is_halved`, each stop starts a stretch.
    fn cut(&mut self, is_halved: bool) -> Option<Vec<Vec<Stretch>>> {
        // Each patch so far, with a point in it.
        let mut patches = vec![(Vec::new(), vec![Interval::point(0.0); self.axes.len()])];
        self.builder.number(0.0);
        for (place, reach) in self.reaches().into_iter().enumerate() {
            let mut longer = Vec::new();
            for (stretches, mut point) in patches {
                let values = bound(&self.builder, &point);
                let (stops, sign) = self.stops(place, &values);
                for [low, high] in stops.array_windows() {
                    let range =
                        Interval::new(values[low.value].middle(), values[high.value].middle());
                    point[place] = Interval::point(inside(range, place));
                    for stretch in between([low, high], range, reach, is_halved) {
                        let stretch = Stretch { sign, ..stretch };
                        longer.push(([&stretches[..], &[stretch]].concat(), point.clone()));
                    }
                }
            }
            patches = Some(longer).filter(|patches| patches.len() <= MAX_PATCHES)?;
        }
        Some(patches.into_iter().map(|(stretches, _)| stretches).collect())
    }

    /// A variable's stops from the lowest up, where the nodes have these values, and the sign of
    /// the integral in that direction.
    fn stops(&mut self, place: usize, values: &[Interval]) -> (Vec<Stop>, f64) {
        let zero = self.builder.number(0.0);
        let (axis, at) = (&self.axes[place], |id: Id| values[id].middle());
        let [from, to] = axis.bounds;
        let (ends, sign) = if at(from) > at(to) { ([to, from], -1.0) } else { ([from, to], 1.0) };
        let mut stops = Vec::from(ends.map(|value| Stop { value, roots: Vec::new() }));
        let mut missed = Vec::new();
        for root in &axis.roots {
            if let Some(unreached) = root.unreached(&self.builder, values) {
                missed.extend(Some(unreached).filter(|it| it.value() != zero));
                continue;
            }
            let value = root.value();
            let is_apart = |stop: &Stop| at(stop.value) != at(value);
            if let Some(same) = stops.iter_mut().find(|stop| self.are_equal(stop.value, value)) {
                same.roots.push(root.clone());
            } else if at(ends[0]) < at(value)
                && at(value) < at(ends[1])
                && stops.iter().all(is_apart)
            {
                let before = stops.partition_point(|stop| at(stop.value) < at(value));
                stops.insert(before, Stop { value, roots: vec![root.clone()] });
            }
        }
        match stops.iter().map(|stop| self.builder.value(stop.value)).collect::<Vec<_>>()[..] {
            [Some(f64::NEG_INFINITY), Some(f64::INFINITY)] => {
                stops.insert(1, Stop { value: zero, roots: Vec::new() })
            }
            _ if from == to => stops.clear(),
            _ => {}
        }
        // A feature that has no root here is still written in terms of how far it is from one.
        stops.iter_mut().for_each(|stop| stop.roots.extend(missed.iter().cloned()));
        (stops, sign)
    }

    fn are_equal(&self, a: Id, b: Id) -> bool {
        let precise = self.builder.precise(a).zip(self.builder.precise(b));
        a == b || precise.is_some_and(|(a, b)| (a - b).is_zero())
    }
}

/// Adds a call that makes a choice, as one made by the sign of a difference. That can be a feature.
fn by_difference(
    builder: &mut Builder,
    function: Function,
    [a, b, _]: [Id; 3],
    quadratics: &mut Quadratics,
) -> Option<Id> {
    let is_finite = |id| builder.value(id).is_none_or(f64::is_finite);
    if !(function.is_comparison() || matches!(function, Min | Max))
        || !is_finite(a)
        || !is_finite(b)
    {
        return None;
    }
    let difference =
        if builder.is_zero(b) { a } else { quadratics.call(builder, Subtract, [a, b, a]) };
    if function.is_comparison() {
        return Some(builder.with(function, difference, 0.0));
    }
    let is_first = builder.with(if function == Min { Less } else { Greater }, difference, 0.0);
    Some(builder.call(If, [is_first, a, b]))
}

/// The stretches from one stop up to the next, which lie at the ends of `range`.
fn between([low, high]: [&Stop; 2], range: Interval, reach: f64, is_halved: bool) -> Vec<Stretch> {
    let finite = |part| Shape::Finite { part, ends: [low.value, high.value] };
    let stretches = match (range.low.is_infinite(), range.high.is_infinite()) {
        (true, _) => vec![(high, Shape::Near(-reach)), (high, Shape::Far(-reach))],
        (_, true) => vec![(low, Shape::Near(reach)), (low, Shape::Far(reach))],
        _ if is_halved => vec![(low, finite(0.5)), (high, finite(-0.5))],
        _ => vec![(low, finite(1.0))],
    };
    let stretch = |(start, shape): (&Stop, _)| Stretch { start: start.clone(), shape, sign: 1.0 };
    stretches.into_iter().map(stretch).collect()
}

/// A point of a range at which nothing special is likely, even beside the other variables' points.
fn inside(range: Interval, place: usize) -> f64 {
    let part = [0.381966, 0.732051, 0.141593][place];
    match (range.low.is_infinite(), range.high.is_infinite()) {
        (true, _) => range.high - part * greater(range.high.abs(), 1.0),
        (_, true) => range.low + part * greater(range.low.abs(), 1.0),
        _ => range.low + part * range.width(),
    }
}
