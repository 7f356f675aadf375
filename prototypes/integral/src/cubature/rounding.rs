//! Estimates what rounding takes from the samples. Their spread does not show it where all lose alike.

use super::{
    cube::Cube,
    points::{random, unit},
};
use crate::{
    answer::{CANCELS, LOST_DIGITS, TOO_SMALL},
    bounds::{Constants, Interval, greater},
};

/// How many points it is measured at.
const POINTS: u64 = 64;

pub(super) struct Rounding {
    pub(super) error: f64,
    /// Whether it is mostly that of constants which have lost their digits.
    pub(super) is_of_constants: bool,
}

impl Rounding {
    /// The rounding in an integral of this `value`.
    pub(super) fn of(cube: &Cube, value: f64) -> Self {
        let coordinate = |point, side| Interval::point(unit(random(point, side as u64)));
        let point = |point| (0..cube.dimensions()).map(|side| coordinate(point, side)).collect();
        let points: Vec<Vec<_>> = (0..POINTS).map(point).collect();
        let mut bounds = cube.bounds(cube.root);
        let (width, _) = sums(points.iter().map(|point| bounds.over(point)));
        let of_samples =
            if width == 0.0 { 0.0 } else { greater(width / POINTS as f64, f64::from_bits(1)) };
        let lossy = Constants::of(cube.formula.expression()).lossy;
        let loss = lossy.map_or(0.0, |mut lossy| {
            let (width, size) = sums(points.iter().map(|point| lossy.over(&cube.values(point))));
            if width == 0.0 { 0.0 } else { greater(width / size * value.abs(), f64::from_bits(1)) }
        });
        Self { error: of_samples + loss, is_of_constants: loss > of_samples }
    }

    /// Why it is too much, for samples up to this size.
    pub(super) fn reason(&self, highest: f64) -> &'static str {
        match self.is_of_constants {
            true => LOST_DIGITS,
            false if highest < 1e-290 => TOO_SMALL,
            false => CANCELS,
        }
    }
}

/// The sums of the widths and of the sizes of the values that are bounded.
fn sums(values: impl Iterator<Item = Interval>) -> (f64, f64) {
    let bounded = values.filter(|values| values.is_bounded());
    bounded.fold((0.0, 0.0), |(width, size), values| {
        (width + values.width(), size + values.magnitude())
    })
}
