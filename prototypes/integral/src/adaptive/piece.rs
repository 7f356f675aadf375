//! Cuts the range into pieces: equal subranges, and the ways to its poles and to infinity.

use std::rc::Rc;

use serde::{Deserialize, Serialize};

use super::{
    beats,
    horizon::Way,
    integrand::{Integrand, Origin},
    poles,
};
use crate::{
    Adaptive,
    bounds::{Interval, greater, lesser},
    integral::share,
    limits::MAX_CHILDREN,
    stable::Stable,
};

/// Poles are looked for up to here.
const FAR: f64 = 1e100;

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct Piece {
    /// What its shape is measured from.
    #[serde(flatten)]
    pub(super) origin: Origin,
    pub(super) shape: Shape,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(super) enum Shape {
    /// A finite range, to be cut into this many equal tasks.
    Span { from: f64, to: f64, tasks: u64 },
    /// The range from this point in to the origin.
    Inward(f64),
    /// The range from this point out to infinity.
    Outward(f64),
}

impl Piece {
    pub(super) fn span(origin: Origin, range: Interval) -> Self {
        Self { origin, shape: Shape::Span { from: range.low, to: range.high, tasks: 1 } }
    }

    pub(super) fn end(origin: Origin, Way { start, is_outward }: Way) -> Self {
        Self {
            origin,
            shape: if is_outward { Shape::Outward(start) } else { Shape::Inward(start) },
        }
    }

    pub(super) fn way(&self) -> Option<Way> {
        match self.shape {
            Shape::Span { .. } => None,
            Shape::Inward(start) => Some(Way { start, is_outward: false }),
            Shape::Outward(start) => Some(Way { start, is_outward: true }),
        }
    }

    /// What it covers, measured from its origin.
    pub(super) fn range(&self) -> Interval {
        match self.shape {
            Shape::Span { from, to, .. } => Interval::new(from, to),
            Shape::Inward(start) => Interval::between(0.0, start),
            Shape::Outward(start) => Interval::between(start, f64::INFINITY.copysign(start)),
        }
    }

    /// This offset if it is within the piece, and else where the piece starts.
    pub(super) fn clamped(&self, offset: f64) -> f64 {
        match self.way() {
            Some(way) if offset == 0.0 || !self.range().contains(offset) => way.start,
            _ => offset,
        }
    }

    pub(super) fn tasks(&self) -> u64 {
        if let Shape::Span { tasks, .. } = self.shape { tasks } else { 1 }
    }

    /// Shares a span's tasks among at most this many pieces.
    pub(super) fn share(self, most: u64) -> Vec<Self> {
        let Shape::Span { from, to, tasks } = self.shape else { return vec![self] };
        let count = tasks.min(most).max(1);
        let edge = |task| match task {
            _ if task == tasks => to,
            _ => lesser(from + (to - from) * (task as f64 / tasks as f64), to),
        };
        let piece = |piece| {
            let (start, end) = (share(tasks, piece, count), share(tasks, piece + 1, count));
            Self {
                shape: Shape::Span { from: edge(start), to: edge(end), tasks: end - start },
                ..self
            }
        };
        (0..count).map(piece).filter(|piece| piece.range().width() > 0.0).collect()
    }

    /// Cuts a span that was too much for one task, as that task would have begun to.
    pub(super) fn eighths(self) -> Vec<Self> {
        if self.way().is_some() || self.tasks() > 1 {
            return self.share(8);
        }
        let halve = |range: Interval| range.halves().map_or(vec![range], Vec::from);
        let ranges = halve(self.range()).into_iter().flat_map(halve).flat_map(halve);
        ranges.map(|range| Self::span(self.origin, range)).collect()
    }
}

/// The first pieces of an integral over `range`, from left to right.
pub(super) fn lay_out(formula: &Rc<Stable>, range: Interval, integral: &Adaptive) -> Vec<Piece> {
    let origins = origins(formula, range, &integral.breaks);
    let mut stops = [&[range.low], &origins[..], &[range.high]].concat();
    stops.retain(|stop| stop.is_finite());
    let (first, last) = (*stops.first().unwrap_or(&0.0), *stops.last().unwrap_or(&0.0));
    // A tail starts well clear of the last stop, on the far side of 0.
    let unit = || beats::unit(&mut Integrand::new(formula, Origin::NONE).bounds);
    let left = range.low.is_infinite().then(|| lesser(2.0 * first, -unit()));
    let right = range.high.is_infinite().then(|| greater(2.0 * last, unit()));
    let mut stops: Vec<_> = left.into_iter().chain(stops).chain(right).collect();
    stops.dedup();

    let tail = |start| Piece { origin: Origin::NONE, shape: Shape::Outward(start) };
    let width = right.unwrap_or(last) - left.unwrap_or(first);
    let mut pieces = Vec::from_iter(left.map(tail));
    // A principal value needs the same stretch on both sides of its pole.
    let is_folded = |at: usize| integral.principal_value && (1..stops.len() - 1).contains(&at);
    let clear = |at: usize, toward: usize| match is_folded(at) && origins.contains(&stops[at]) {
        true => {
            stops[at]
                + radius(stops[at - 1], stops[at], stops[at + 1])
                    .copysign(stops[toward] - stops[at])
        }
        false => clear_of(stops[at], stops[toward], &origins),
    };
    for (at, &[a, b]) in stops.array_windows().enumerate() {
        let fraction = (b - a) / width;
        let (from, to) = (clear(at, at + 1), clear(at + 1, at));
        let end = |point: f64, x: f64, is_folded| Piece {
            origin: Origin { point: Some(point), is_folded },
            shape: Shape::Inward(x - point),
        };
        let part = |whole: u64| ((whole as f64 * fraction).round() as u64).max(1);
        let span = Piece {
            origin: Origin::NONE,
            shape: Shape::Span { from, to, tasks: part(integral.tasks) },
        };
        pieces.extend((from != a).then(|| end(a, from, is_folded(at))));
        pieces.extend(span.share(part(MAX_CHILDREN)));
        pieces.extend((to != b && !is_folded(at + 1)).then(|| end(b, to, false)));
    }
    pieces.extend(right.map(tail));
    pieces
}

/// The poles and breaks, in order.
fn origins(formula: &Rc<Stable>, range: Interval, breaks: &[f64]) -> Vec<f64> {
    let searched = Interval::new(
        if range.low.is_finite() { range.low } else { lesser(-FAR, range.high) },
        if range.high.is_finite() { range.high } else { greater(FAR, range.low) },
    );
    let mut known = [&[range.low, range.high, 0.0], breaks].concat();
    known.retain(|&point| searched.contains(point));
    let mut origins =
        poles::find(&mut Integrand::new(formula, Origin::NONE).bounds, searched, &known);
    origins.extend(breaks.iter().filter(|&&point| searched.contains(point)));
    origins.iter_mut().for_each(|origin| *origin += 0.0); // -0 becomes 0.
    origins.sort_unstable_by(f64::total_cmp);
    origins.dedup();
    origins
}

/// Where offsets from `stop` give way to plain x, on the side of its `neighbour`. That is near
/// enough for the offset to be exact.
fn clear_of(stop: f64, neighbour: f64, origins: &[f64]) -> f64 {
    if !origins.contains(&stop) {
        return stop;
    }
    let most = if stop == 0.0 { 1.0 } else { stop.abs() / 2.0 };
    stop + lesser((neighbour - stop).abs() / 4.0, most).copysign(neighbour - stop)
}

/// How far offsets from `pole` reach on both its sides. Adding or subtracting it is exact.
fn radius(before: f64, pole: f64, after: f64) -> f64 {
    let nearest = lesser(pole - before, after - pole);
    (clear_of(pole, pole + nearest.copysign(pole), &[pole]) - pole).abs()
}
