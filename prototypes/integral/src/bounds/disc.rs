//! Bounds a formula on a disc of the complex plane, which bounds the error of Gauss's rule.
//!
//! The disc is centred on the real line, so real arithmetic is enough: each function only has to
//! say how steep it can be within a distance of a real point.

use std::f64::consts::{FRAC_2_SQRT_PI, FRAC_PI_2, LOG2_E, LOG10_E, PI};

use super::{Interval, bessel, greater, special};
use crate::maths::Function::{self, *};

/// A disc's radius, in halves of the range that it is drawn around.
const REACH: f64 = 1.5;

/// The most that Gauss's rule of 32 points is out by, for each unit of width and of [`Disc::radius`].
///
/// It is (32/15) ρ^-62/(ρ² - 1), where the Bernstein ellipse of ρ = 2.618 fits the disc. See theorem
/// 19.3 of Trefethen's *Approximation Theory and Approximation Practice*.
pub(crate) const QUADRATURE_GAIN: f64 = 4.5e-27;

/// The same as [`QUADRATURE_GAIN`], for a rule of this many points.
pub(crate) fn quadrature_gain(points: usize) -> f64 {
    QUADRATURE_GAIN * libm::pow(2.618, 64.0 - 2.0 * points as f64)
}

/// On a real range, a value is the sum of a smooth part and a rough one.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Disc {
    pub(crate) centre: f64,
    /// The smooth part is analytic on the disc, and stays this close to the centre there.
    pub(crate) radius: f64,
    /// The most that the rough part amounts to, on the range.
    pub(crate) slack: f64,
}

impl Disc {
    pub(super) fn around(range: Interval) -> Self {
        Self { centre: range.middle(), radius: REACH * range.width() / 2.0, slack: 0.0 }
    }

    /// A value that is fixed along the range, though it is only known to lie in `values`.
    pub(super) fn fixed(values: Interval) -> Self {
        match values.is_bounded() {
            true => Self { centre: values.middle(), radius: values.width() / 2.0, slack: 0.0 },
            false => Self::flat(values),
        }
    }

    /// The most that Gauss's rule of this `gain` is out by, for each unit of width.
    pub(crate) fn error(self, gain: f64) -> f64 {
        self.radius * gain + 2.0 * self.slack
    }

    /// Takes all that varies for rough.
    pub(super) fn flat(values: Interval) -> Self {
        Self { centre: values.middle(), radius: 0.0, slack: values.width() / 2.0 }
    }

    /// The disc of a step whose real values lie in `own`. A step that is not analytic there, or
    /// grows too wildly, is flattened: that costs little if it is small or nearly constant.
    pub(super) fn apply(function: Function, inputs: [(Interval, Self); 3], own: Interval) -> Self {
        let [(range, a), (_, b), (other, c)] = inputs;
        let smooth = match (function, Interval::choice(function, inputs.map(|(range, _)| range))) {
            (_, Some(chosen)) => inputs[chosen].1,
            (Either, _)
                if other.is_regular() && c.error(QUADRATURE_GAIN) < b.error(QUADRATURE_GAIN) =>
            {
                c
            }
            (Either, _) => b,
            (Abs, _) if range.low >= 0.0 || range.high <= 0.0 => {
                if range.high > 0.0 {
                    a
                } else {
                    Self { centre: -a.centre, ..a }
                }
            }
            (Atan2, _) if own.width() > PI => return Self::flat(own),
            (Tan, _) => a.then(Sin, a).then(Divide, a.then(Cos, a)),
            (Pow, _) if b.reach() > 0.0 => b.then(Multiply, a.then(Ln, a)).then(Exp, a),
            _ => a.then(function, b),
        };
        let flat = Self::flat(own);
        let is_sound = smooth.centre.is_finite() && smooth.reach().is_finite();
        let is_worse = smooth.radius * QUADRATURE_GAIN + smooth.slack >= flat.slack;
        if is_sound && !is_worse { smooth } else { flat }
    }

    fn then(self, function: Function, b: Self) -> Self {
        let b = if function.arity() == 1 { Self::flat(Interval::point(0.0)) } else { b };
        let [by_a, by_b] = self.swings(function, b);
        let share = |swing: f64, part: f64, of: Self| {
            if part == 0.0 { 0.0 } else { swing * (part / of.reach()) }
        };
        Self {
            centre: function.at(self.centre, b.centre, 0.0),
            radius: share(by_a, self.radius, self) + share(by_b, b.radius, b),
            slack: share(by_a, self.slack, self) + share(by_b, b.slack, b),
        }
    }

    /// The greatest slope of `function` in each input, times that input's reach, or ∞ unless it is
    /// analytic. Near a pole the slope alone would overflow.
    fn swings(self, function: Function, b: Self) -> [f64; 2] {
        let (reach, far) = (self.reach(), self.farthest());
        let exponent = match function {
            Add | Subtract => return [reach, b.reach()],
            Multiply => return [b.farthest() * reach, far * b.reach()],
            Divide => return [reach / b.nearest(), far / b.nearest() * (b.reach() / b.nearest())],
            Atan2 => {
                let least = greater(libm::hypot(self.centre, b.centre) - reach - b.reach(), 0.0);
                return [b.farthest() / least * (reach / least), far / least * (b.reach() / least)];
            }
            Beta => {
                let [by_a, by_b] = special::beta_slopes(self.centre - reach, b.centre - b.reach());
                return [by_a * reach, by_b * b.reach()];
            }
            Bessel(kind) => {
                let slope = bessel::slope(kind, self.centre, b.centre, b.reach());
                return [f64::INFINITY, slope * b.reach()];
            }
            Pow | FixedPower => b.centre,
            WholePower(exponent) => exponent.into(),
            Cbrt => 1.0 / 3.0,
            _ if function.arity() == 1 => return [self.slope(function) * reach, 0.0],
            _ => return [f64::INFINITY; 2],
        };
        let is_analytic = self.nearest() > 0.0 || exponent >= 1.0 && exponent.fract() == 0.0;
        let base = if exponent >= 1.0 { far } else { self.nearest() };
        let swing = exponent.abs() * Pow.at(base, exponent, 0.0) * (reach / base);
        [if is_analytic { swing } else { f64::INFINITY }, f64::INFINITY]
    }

    fn slope(self, function: Function) -> f64 {
        let at = |function: Function, x| function.at(x, x, x);
        let inverse_square = |x: f64| 1.0 / (greater(x, 0.0) * greater(x, 0.0));
        let (centre, reach, near, far) =
            (self.centre, self.reach(), self.nearest(), self.farthest());
        let wave = |slope: f64| slope.abs() * at(Cosh, reach) + at(Sinh, reach);
        match function {
            Negate => 1.0,
            Sqrt => 0.5 / near.sqrt(),
            Cube => 3.0 * far * far,
            Fourth => 4.0 * far * far * far,
            Sin => wave(at(Cos, centre)),
            Cos => wave(at(Sin, centre)),
            Asin | Acos => 1.0 / greater((1.0 - far) * (1.0 + far), 0.0).sqrt(),
            Atan => inverse_square(libm::hypot(1.0, centre) - reach),
            Sinh => at(Cosh, far),
            Cosh => at(Sinh, far),
            // The size of cosh(x + iy) is at least that of sinh(x), and of cos(y).
            Tanh if reach < FRAC_PI_2 => inverse_square(greater(at(Sinh, near), at(Cos, reach))),
            Tanh => inverse_square(at(Sinh, near)),
            Exp | ExpMinusOne => at(Exp, centre + reach),
            Ln => 1.0 / near,
            Log2 => LOG2_E / near,
            Log10 => LOG10_E / near,
            LnOnePlus => 1.0 / greater(1.0 + centre - reach, 0.0),
            Erf => FRAC_2_SQRT_PI * at(Exp, reach * reach - near * near),
            Special(function) => special::slope(function, centre, reach),
            _ => f64::INFINITY,
        }
    }

    /// It is raised a little, since the edge of a disc that spans 1 to 1e22 is lost in rounding.
    fn reach(self) -> f64 {
        (self.radius + self.slack) * (1.0 + 1e-9)
    }

    /// How close to zero it comes.
    fn nearest(self) -> f64 {
        greater(self.centre.abs() - self.reach(), 0.0)
    }

    fn farthest(self) -> f64 {
        self.centre.abs() + self.reach()
    }
}
