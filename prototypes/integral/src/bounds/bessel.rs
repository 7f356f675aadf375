//! Bounds the Bessel functions of a fixed order: their values on a range, and their slopes on a disc.

use libm::{exp, hypot, pow};

use super::{Interval, greater, lesser, special::of_two};
use crate::maths::{
    Bessel::{self, *},
    Function::{Add, Multiply},
    bessel::{accuracy, moduli},
};

pub(super) fn values(kind: Bessel, order: Interval, x: Interval) -> Interval {
    // An order such as 1/3 has been rounded, and stands for the result.
    if order.width() > 1e-14 * order.magnitude() {
        return Interval::ALL;
    }
    let order = order.middle();
    let right = of_positives(kind, order, x.within(0.0, f64::INFINITY).abs());
    match kind.parity(order) {
        Some(sign) if x.low < 0.0 => {
            let left = of_positives(kind, order, x.within(f64::NEG_INFINITY, 0.0).abs());
            right.hull(of_two(Multiply, left, Interval::point(sign)))
        }
        _ => right,
    }
}

/// The greatest slope within `reach` of `centre`, or no finite number if it is not analytic there.
pub(super) fn slope(kind: Bessel, order: f64, centre: f64, reach: f64) -> f64 {
    let is_entire = kind.parity(order).is_some();
    let (size, x) = (order.abs(), if is_entire { centre.abs() } else { centre });
    let (near, far) = (x - reach, x + reach);
    let slope = match kind {
        _ if near <= 0.0 => f64::INFINITY,
        // These two, the second over a power of x, are sums of decaying exponentials.
        ScaledK => kind.at(order, near) * (size + 0.5) / near,
        ScaledI => kind.at(order, near) * pow(far / near, size) * (2.0 * size + 0.5) / near,
        // By Bessel's equation and Grönwall's inequality.
        J | Y | I | K => {
            let [own, next] = [order, order + 1.0].map(|order| kind.at(order, x).abs());
            let rate = hypot(1.0, size / near);
            (next + (size / x + rate) * own) * exp((rate + 1.0 / near) * reach)
        }
    };
    // The power series of I has the sizes of the terms of J's.
    match is_entire && near < 1.0 + size {
        true => slope.min(I.at((size - 1.0).abs(), far)),
        false => slope,
    }
}

fn of_positives(kind: Bessel, order: f64, x: Interval) -> Interval {
    if x.is_empty() {
        return x;
    } else if order < 0.0 {
        let terms = kind.reflected(order).map(|(weight, kind)| {
            let weight = Interval::point(weight).padded(2);
            of_two(Multiply, weight, of_positives(kind, -order, x))
        });
        return terms.reduce(|a, b| of_two(Add, a, b)).unwrap_or(Interval::EMPTY);
    }
    // Up to here J and Y go one way, and have not crossed 0.
    let turn = match kind {
        J if order == 0.0 => 1.0,
        J => (order * (order + 2.0)).sqrt(),
        Y => order + 0.25,
        ScaledI if order > 0.0 => return hump(order, x),
        _ => f64::INFINITY,
    };
    let steady = ends(kind, order, x.within(0.0, turn)).blurred(accuracy(order));
    let swinging = x.within(turn.next_up(), f64::INFINITY);
    let values = if x.high > turn { steady.hull(waves(kind, order, swinging)) } else { steady };
    values.pole_if(x.low == 0.0 && matches!(kind, Y | K | ScaledK))
}

/// J or Y where it oscillates: within its modulus, and no further from its ends than it can bend.
fn waves(kind: Bessel, order: f64, x: Interval) -> Interval {
    let [height, next] = moduli(order, lesser(x.low, f64::MAX));
    let bend = height + 2.0 * next / x.low;
    let reached = match x.width() {
        width @ ..4.0 => ends(kind, order, x).widened(bend * width * width / 8.0),
        _ => Interval::ALL,
    };
    let values = Interval::between(greater(reached.low, -height), lesser(reached.high, height));
    values.widened(accuracy(order) * height)
}

/// Scaled I rises no faster than x^order, and falls no faster than 1/x.
fn hump(order: f64, x: Interval) -> Interval {
    let [first, last] = [x.low, x.high].map(|x| ScaledI.at(order, x));
    let values = match x.low / x.high {
        _ if x.high <= order => Interval::between(first, last),
        _ if x.low >= 1.0 + 2.0 * order * order => Interval::between(first, last),
        ratio if ratio > 0.0 => Interval::between(
            greater(first * ratio, last * pow(ratio, order)),
            lesser(last / ratio, 1.0),
        ),
        _ => Interval::new(0.0, 1.0),
    };
    values.blurred(accuracy(order))
}

fn ends(kind: Bessel, order: f64, x: Interval) -> Interval {
    let low = kind.at(order, x.low);
    Interval::between(low, if x.low == x.high { low } else { kind.at(order, x.high) })
}
