//! Interval arithmetic, rounded outwards.

use std::f64::consts::{PI, TAU};

use super::{bessel, special};
use crate::maths::Function::{self, *};

/// Holds every value that is defined. Where none is, both ends are NaN.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Interval {
    pub(crate) low: f64,
    pub(crate) high: f64,
    /// Whether a step towards it may divide by zero, or take the logarithm of zero.
    pub(crate) has_pole: bool,
    /// Whether a step towards it may jump.
    pub(crate) has_jump: bool,
}

impl Interval {
    pub(super) const EMPTY: Self = Self::new(f64::NAN, f64::NAN);
    pub(super) const ALL: Self = Self::new(f64::NEG_INFINITY, f64::INFINITY);

    pub(crate) const fn new(low: f64, high: f64) -> Self {
        Self { low, high, has_pole: false, has_jump: false }
    }

    pub(crate) const fn point(x: f64) -> Self {
        Self::new(x, x)
    }

    /// The interval between two numbers, given in either order.
    pub(crate) fn between(a: f64, b: f64) -> Self {
        Self::new(lesser(a, b), greater(a, b))
    }

    /// The same interval, with this many more floats at each end.
    pub(crate) fn padded(self, floats: usize) -> Self {
        (0..floats).fold(self, |a, _| Self { low: a.low.next_down(), high: a.high.next_up(), ..a })
    }

    pub(crate) fn is_empty(self) -> bool {
        self.low.is_nan()
    }

    pub(crate) fn is_bounded(self) -> bool {
        self.width().is_finite()
    }

    pub(crate) fn contains(self, x: f64) -> bool {
        self.low <= x && x <= self.high
    }

    pub(crate) fn width(self) -> f64 {
        self.high - self.low
    }

    pub(crate) fn middle(self) -> f64 {
        if self.low == self.high { self.low } else { self.low / 2.0 + self.high / 2.0 }
    }

    /// The greatest absolute value.
    pub(crate) fn magnitude(self) -> f64 {
        greater(self.low.abs(), self.high.abs())
    }

    pub(crate) fn abs(self) -> Self {
        let least = if self.contains(0.0) { 0.0 } else { lesser(self.low.abs(), self.high.abs()) };
        Self { low: least, high: self.magnitude(), ..self }
    }

    /// Cuts it at 0 if it can, and between its powers of two if it spans many.
    pub(crate) fn halves(self) -> Option<[Self; 2]> {
        let (Self { low, high, .. }, Self { low: near, high: far, .. }) = (self, self.abs());
        let cut = if low < 0.0 && 0.0 < high {
            0.0
        } else if far > 8.0 * near {
            let near = if near == 0.0 { far / 256.0 } else { near };
            (near.sqrt() * far.sqrt()).copysign(self.middle())
        } else {
            self.middle()
        };
        (low < cut && cut < high).then(|| [Self::new(low, cut), Self::new(cut, high)])
    }

    /// A point inside it at which a formula is unlikely to do anything special: the golden section.
    pub(crate) fn off_centre(self) -> f64 {
        self.low + 0.381966 * self.width()
    }

    /// Which input `function` hands on throughout, if it is one that chooses and has chosen.
    pub(super) fn choice(function: Function, [a, b, _]: [Self; 3]) -> Option<usize> {
        match function {
            Min | Max if a.high <= b.low => Some(usize::from(function == Max)),
            Min | Max if b.high <= a.low => Some(usize::from(function == Min)),
            If if a.magnitude() == 0.0 => Some(2),
            If if a.low > 0.0 || a.high < 0.0 => Some(1),
            Either if a.low > 0.0 => Some(1),
            Either if a.high <= 0.0 || a.is_empty() || !b.is_regular() => Some(2),
            _ => None,
        }
    }

    pub(crate) fn apply(function: Function, inputs @ [a, b, c]: [Self; 3]) -> Self {
        let (own, sources) = match (function, Self::choice(function, inputs)) {
            (Either, Some(chosen)) => return inputs[chosen],
            (Either, None) => return if c.is_regular() { b.common(c) } else { b },
            (If, Some(chosen)) => (inputs[chosen], [a; 3]),
            (If, None) if !a.is_empty() => (Self { has_jump: true, ..b.hull(c) }, inputs),
            // 1 to any power is 1, and so is anything to the power of 0, even NaN.
            (Pow, _) if b.is_empty() && a.contains(1.0) || a.is_empty() && b.contains(0.0) => {
                (Self { has_pole: true, ..Self::point(1.0) }, inputs)
            }
            _ if a.is_empty() || b.is_empty() => return Self::EMPTY,
            _ if function.arity() == 1 => (a.unary(function), inputs),
            _ => (a.binary(function, b), inputs),
        };
        let own =
            if own.is_zero_by(function, a, b) { Self { low: 0.0, high: 0.0, ..own } } else { own };
        sources.into_iter().fold(own, |own, source| Self {
            has_pole: own.has_pole || source.has_pole,
            has_jump: own.has_jump || source.has_jump,
            ..own
        })
    }

    /// Whether it is defined and has no pole.
    pub(super) fn is_regular(self) -> bool {
        !self.is_empty() && !self.has_pole
    }

    /// What two bounds of one value leave. Rounded constants may set them slightly apart.
    fn common(self, other: Self) -> Self {
        let common = Self::between(greater(self.low, other.low), lesser(self.high, other.high));
        Self { has_jump: self.has_jump && other.has_jump, ..common }
    }

    /// Whether this result is exactly 0 because an input is. Any other 0 may be an underflow.
    fn is_zero_by(self, function: Function, a: Self, b: Self) -> bool {
        self.magnitude() < f64::MIN_POSITIVE
            && match function {
                Multiply => a.magnitude() == 0.0 || b.magnitude() == 0.0,
                Divide | Pow | FixedPower => a.magnitude() == 0.0,
                Bessel(_) => b.magnitude() == 0.0,
                _ => function.arity() == 1 && a.magnitude() == 0.0,
            }
    }

    /// A square is never negative, though a product of two intervals may be.
    pub(super) fn with_itself(self, function: Function) -> Self {
        Self::apply(function, [if function == Multiply { self.abs() } else { self }; 3])
    }

    fn unary(self, function: Function) -> Self {
        let ends = |Self { low, high, .. }| {
            Self::between(function.at(low, low, low), function.at(high, high, high))
        };
        let within = |low, high| {
            let domain = self.within(low, high);
            if domain.is_empty() { domain } else { ends(domain).rounded(2) }
        };
        match function {
            Negate => ends(self),
            Abs => self.abs(),
            Sign | Floor | Ceil => ends(self).stepped(),
            Sqrt => within(0.0, f64::INFINITY),
            Asin | Acos => within(-1.0, 1.0),
            Ln | Log2 | Log10 => within(0.0, f64::INFINITY).pole_if(self.contains(0.0)),
            LnOnePlus => within(-1.0, f64::INFINITY).pole_if(self.contains(-1.0)),
            Special(function) => special::values(function, self),
            Cosh | Fourth => ends(self.abs()).rounded(2),
            WholePower(exponent) => self.power(Self::point(exponent.into())),
            Sin | Cos if self.width() >= TAU || !self.is_bounded() => Self::new(-1.0, 1.0),
            Sin => self.wave(ends(self), 0.25),
            Cos => self.wave(ends(self), 0.0),
            Tan if self.width() >= PI || self.unary(Cos).contains(0.0) => Self::ALL.pole_if(true),
            _ => ends(self).rounded(2),
        }
    }

    fn binary(self, function: Function, b: Self) -> Self {
        match function {
            Add => Self::sum(self.low + b.low, self.high + b.high),
            Subtract => Self::sum(self.low - b.high, self.high - b.low),
            Multiply => self.corners(b, |a, b| a * b).rounded(1),
            Divide => self.quotient(b),
            Pow | FixedPower => self.power(b),
            Atan2 if b.low <= 0.0 && self.contains(0.0) => Self::new(-PI, PI).rounded(1).stepped(),
            Atan2 => self.corners(b, libm::atan2).rounded(2),
            Beta => special::beta_values(self, b),
            Bessel(kind) => bessel::values(kind, self, b),
            Min => Self::new(lesser(self.low, b.low), lesser(self.high, b.high)),
            Max => Self::new(greater(self.low, b.low), greater(self.high, b.high)),
            Equal | NotEqual if self.hull(b).width() > 0.0 => {
                let may_meet = self.low <= b.high && b.low <= self.high;
                let apart = Self::point(f64::from(u8::from(function == NotEqual)));
                if may_meet { Self::new(0.0, 1.0).stepped() } else { apart }
            }
            _ => self.corners(b, |a, b| function.at(a, b, a)).stepped(),
        }
    }

    /// Opposite infinities may add up to anything. A sum that comes to 0 is exact.
    fn sum(low: f64, high: f64) -> Self {
        if low.is_nan() || high.is_nan() {
            return Self::ALL;
        }
        let rounded = Self::new(low, high).rounded(1);
        Self::new(
            if low == 0.0 { low } else { rounded.low },
            if high == 0.0 { high } else { rounded.high },
        )
    }

    fn quotient(self, b: Self) -> Self {
        let divisor = match (b.low, b.high) {
            // What jumps to 0 may stay there, with either sign.
            (0.0, high) if !b.has_jump => Self::new(0.0, high.abs()),
            (low, 0.0) if !b.has_jump => Self::new(low, -0.0),
            _ if b.contains(0.0) => return Self::ALL.pole_if(true),
            _ => b,
        };
        let quotient = self.corners(divisor, |a, b| a / b).rounded(1);
        let quotient = if b.magnitude() == 0.0 { Self::ALL } else { quotient };
        quotient.pole_if(b.contains(0.0))
    }

    fn power(self, exponent: Self) -> Self {
        let of = |base: Self| base.corners(exponent, |a, b| Pow.at(a, b, a)).rounded(2);
        let has_pole = self.contains(0.0) && exponent.low < 0.0;
        let is_fixed = exponent.low == exponent.high;
        let power = if self.low >= 0.0 || is_fixed && exponent.low % 2.0 == 0.0 {
            of(self.abs())
        } else if is_fixed && exponent.low.fract() == 0.0 {
            if has_pole { Self::ALL } else { of(self) }
        } else if exponent.low.ceil() <= exponent.high {
            let most = of(self.abs()).high;
            Self::new(-most, most)
        } else if self.high >= 0.0 {
            of(Self::new(0.0, self.high.abs()))
        } else {
            Self::EMPTY
        };
        power.pole_if(has_pole)
    }

    /// Adds the crests and troughs between the `ends` of a wave whose crest is at this part of a turn.
    fn wave(self, ends: Self, crest: f64) -> Self {
        let passes =
            |phase: f64| (self.low / TAU - phase).floor() < (self.high / TAU - phase).floor();
        let Self { low, high, .. } = ends.rounded(2).within(-1.0, 1.0);
        Self::new(
            if passes(crest + 0.5) { -1.0 } else { low },
            if passes(crest) { 1.0 } else { high },
        )
    }

    /// For a function that is monotonic in each input. 0 × ∞, 0/0 and ∞/∞ count as 0, since the
    /// neighbouring corners already give the other extreme.
    fn corners(self, b: Self, function: impl Fn(f64, f64) -> f64) -> Self {
        let at = |a, b| Some(function(a, b)).filter(|value| !value.is_nan()).unwrap_or(0.0);
        let edge = |b| Self::between(at(self.low, b), at(self.high, b));
        if b.low == b.high { edge(b.low) } else { edge(b.low).hull(edge(b.high)) }
    }

    pub(super) fn hull(self, other: Self) -> Self {
        match (self.is_empty(), other.is_empty()) {
            (true, _) => other,
            (_, true) => self,
            _ => Self::new(lesser(self.low, other.low), greater(self.high, other.high)),
        }
    }

    pub(super) fn within(self, low: f64, high: f64) -> Self {
        let common = Self::new(greater(self.low, low), lesser(self.high, high));
        if common.low <= common.high { common } else { Self::EMPTY }
    }

    /// Allows for an error of this many units in the last place, which never changes a sign.
    fn rounded(self, units: usize) -> Self {
        let Self { low, high, .. } = self.padded(units);
        Self::new(
            if self.low.is_sign_positive() { greater(low, 0.0) } else { low },
            if self.high.is_sign_negative() { lesser(high, -0.0) } else { high },
        )
    }

    /// Allows for an error of this part of each end.
    pub(super) fn blurred(self, part: f64) -> Self {
        let moved = |end: f64, way: f64| end * (1.0 + way * part.copysign(end));
        Self::new(moved(self.low, -1.0), moved(self.high, 1.0)).rounded(1)
    }

    /// Allows for an error of this size.
    pub(super) fn widened(self, error: f64) -> Self {
        Self { low: self.low - error, high: self.high + error, ..self }
    }

    pub(super) fn pole_if(self, has_pole: bool) -> Self {
        Self { has_pole, ..self }
    }

    fn stepped(self) -> Self {
        Self { has_jump: self.low < self.high, ..self }
    }
}

/// Unlike `f64::min`, it keeps NaN, and puts -0 below 0 on every CPU.
pub(crate) fn lesser(a: f64, b: f64) -> f64 {
    if a < b || a.is_nan() || a == b && a.is_sign_negative() { a } else { b }
}

/// The mirror of [`lesser`].
pub(crate) fn greater(a: f64, b: f64) -> f64 {
    if a > b || a.is_nan() || a == b && a.is_sign_positive() { a } else { b }
}
