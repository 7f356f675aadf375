//! Products of Gauss's rules, with a number of points of its own for each side of a box.

use std::{f64::consts::PI, sync::OnceLock};

use crate::{
    Error,
    bounds::Interval,
    expression::Double,
    kernel::{Kernel, Pace},
    maths::BLOCK,
    sum::Total,
};

/// The most points of a rule.
pub(super) const MAX_POINTS: usize = 32;

/// The mean of a function over a box, and that of its size, by rules of this many `points`.
pub(super) fn means(
    kernel: &mut Kernel,
    sides: &[Interval],
    points: &[usize],
    pace: &mut Pace<'_>,
) -> Result<[f64; 2], Error> {
    let (inner, outer) = (sides.len() - 1, &points[..sides.len() - 1]);
    let (row, rows) = (gauss(points[inner]), outer.iter().product::<usize>());
    let (mut sum, mut size, mut weights) = (Total::default(), 0.0, [0.0; BLOCK]);
    let rows_at_once = rows.min(BLOCK / row.len());
    for (unit, &(position, _)) in kernel.variable(inner).iter_mut().zip(row.iter().cycle()) {
        *unit = sides[inner].low + position * sides[inner].width();
    }
    for first in (0..rows).step_by(rows_at_once) {
        let count = rows_at_once.min(rows - first);
        for (at, weight) in weights[..count].iter_mut().enumerate() {
            let mut index = first + at;
            *weight = 1.0;
            for (place, &points) in outer.iter().enumerate() {
                let (position, share) = gauss(points)[index % points];
                let unit = sides[place].low + position * sides[place].width();
                kernel.variable(place)[at * row.len()..][..row.len()].fill(unit);
                (*weight, index) = (*weight * share, index / points);
            }
        }
        let values = kernel.values(count * row.len(), pace)?;
        for (values, weight) in values.chunks(row.len()).zip(weights) {
            let terms = values.iter().zip(row).map(|(value, (_, share))| value * share);
            let (own, sizes) =
                terms.fold((0.0, 0.0), |(sum, size), term| (sum + term, size + term.abs()));
            sum += own * weight;
            size += sizes * weight;
        }
    }
    Ok([sum.value(), size])
}

/// The (position, weight) of each point of a rule from 0 to 1.
fn gauss(points: usize) -> &'static [(f64, f64)] {
    static RULES: [OnceLock<Vec<(f64, f64)>>; MAX_POINTS] = [const { OnceLock::new() }; MAX_POINTS];
    RULES[points - 1].get_or_init(|| (0..points).map(|point| node(points, point)).collect())
}

/// A root of Legendre's polynomial by Newton's method, in twice the precision, and its weight.
fn node(points: usize, point: usize) -> (f64, f64) {
    let (n, one) = (points as f64, Double::from(1.0));
    let mut x = Double::from(-libm::cos(PI * (point as f64 + 0.75) / (n + 0.5)));
    let mut slope = one;
    for _ in 0..5 {
        let (before, value) = (1..points).map(|k| k as f64).fold((one, x), |(before, value), k| {
            (value, (x * value * (2.0 * k + 1.0).into() - before * k.into()) / (k + 1.0).into())
        });
        slope = (before - x * value) * n.into() / (one - x * x);
        x = x - value / slope;
    }
    ((one + x).high / 2.0, (one / ((one - x * x) * slope * slope)).high)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_rule_is_exact_for_polynomials_of_its_degree() {
        for points in 1..=MAX_POINTS {
            for power in 0..2 * points as i32 {
                let terms = gauss(points).iter().map(|(x, weight)| weight * x.powi(power));
                let error = Total::of(terms) * f64::from(power + 1) - 1.0;
                assert!(error.abs() < f64::from(power + 2) * f64::EPSILON, "{points}, {power}");
            }
        }
    }
}
