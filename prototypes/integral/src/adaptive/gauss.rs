//! Gauss's rule of 32 points on one panel, true to points that floats cannot hit.

use std::array;

use crate::{bounds::Interval, sum::Total};

pub(super) const POINTS: usize = 32;

/// The (position, weight) of the points in the first half of a panel from 0 to 1, from mpmath.
const HALF: [(f64, f64); POINTS / 2] = [
    (0.0013680690752592183, 0.003509305004735048),
    (0.007194244227365833, 0.008137197365452835),
    (0.017618872206246784, 0.01269603265463103),
    (0.03254696203113015, 0.017136931456510716),
    (0.05183942211697394, 0.02141794901111334),
    (0.07531619313371501, 0.025499029631188087),
    (0.1027581020160288, 0.029342046739267772),
    (0.13390894062985517, 0.032911111388180925),
    (0.1684778665348924, 0.03617289705442425),
    (0.20614212137961885, 0.039096947893535156),
    (0.2465500455338853, 0.041655962113473374),
    (0.2893243619346823, 0.043826046502201906),
    (0.33406569885893617, 0.045586939347881945),
    (0.38035631887393145, 0.04692219954040228),
    (0.42776401920860174, 0.04781936003963743),
    (0.4758461671561308, 0.0482700442573639),
];

const fn position(point: usize) -> f64 {
    if point < POINTS / 2 { HALF[point].0 } else { 1.0 - HALF[POINTS - 1 - point].0 }
}

const fn weight(point: usize) -> f64 {
    HALF[if point < POINTS / 2 { point } else { POINTS - 1 - point }].1
}

/// Row j holds what sample j adds to the slope at each point, of the polynomial through them all.
static SLOPES: [[f64; POINTS]; POINTS] = {
    const fn product_of_distances(point: usize) -> f64 {
        let (mut product, mut other) = (1.0, 0);
        while other < POINTS {
            product *= if other == point { 1.0 } else { position(point) - position(other) };
            other += 1;
        }
        product
    }
    let (mut slopes, mut cell) = ([[0.0; POINTS]; POINTS], 0);
    while cell < POINTS * POINTS {
        let (i, j) = (cell / POINTS, cell % POINTS);
        if i != j {
            let ratio = product_of_distances(i) / product_of_distances(j);
            slopes[j][i] = ratio / (position(i) - position(j));
            slopes[i][i] -= slopes[j][i];
        }
        cell += 1;
    }
    slopes
};

/// Where to sample.
pub(super) fn points(panel: Interval) -> [f64; POINTS] {
    array::from_fn(|point| panel.low + position(point) * panel.width())
}

/// The integrals of a function and of its absolute value, from its `values` at the [`points`].
///
/// A narrow panel far from 0 has its points rounded by a telling part of its width. Each value is
/// moved back along its slope, which leaves only the square of that part.
pub(super) fn integrate(panel: Interval, values: &[f64]) -> (f64, f64) {
    let (width, points) = (panel.width(), points(panel));
    let areas: [f64; POINTS] = array::from_fn(|point| values[point] * width);
    let mut slopes = [0.0; POINTS];
    for (area, row) in areas.iter().zip(&SLOPES) {
        slopes.iter_mut().zip(row).for_each(|(slope, share)| *slope += area * share);
    }
    let (mut sum, mut correction, mut mass) = (Total::default(), 0.0, 0.0);
    for point in 0..POINTS {
        let stray = ((points[point] - panel.low) - position(point) * width) / width;
        sum += weight(point) * areas[point];
        correction += weight(point) * stray * slopes[point];
        mass += weight(point) * areas[point].abs();
    }
    (sum.value() - correction, mass)
}

/// What is left of the rounding of a panel's points, as a part of what it was.
pub(super) fn stray_share(panel: Interval) -> f64 {
    // The steepest that a polynomial of this degree can be, against its size.
    (POINTS * POINTS) as f64 * f64::EPSILON * panel.magnitude() / panel.width()
}
