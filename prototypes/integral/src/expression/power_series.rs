//! The first terms of a function's series at 0, with precise coefficients.

use super::Double;
use crate::maths::Function::{self, *};

/// How many terms a series starts with. Those that cancel are lost.
const TERMS: usize = 20;

/// `t^order·(c₀ + c₁t + …)`, where c₀ is not 0. Nothing is known past the last coefficient.
#[derive(Clone, Debug)]
pub(crate) struct PowerSeries {
    pub(crate) order: i32,
    pub(crate) coefficients: Vec<Double>,
}

impl PowerSeries {
    /// `factor·t^order`.
    pub(crate) fn term(factor: Double, order: i32) -> Option<Self> {
        let rest = std::iter::repeat_n(Double::default(), TERMS - 1);
        Self::new(order, [factor].into_iter().chain(rest).collect())
    }

    /// The series of a step, if arithmetic alone gives it.
    pub(crate) fn apply(function: Function, a: &Self, b: &Self) -> Option<Self> {
        let constant = |value: f64| Self::term(value.into(), 0);
        let of = |function| Self::apply(function, a, a);
        match function {
            Negate => a.times(&constant(-1.0)?),
            Add => a.plus(b),
            Subtract => a.plus(&Self::apply(Negate, b, b)?),
            Multiply => a.times(b),
            Divide => a.times(&b.power(-1.0)?),
            Sqrt => a.power(0.5),
            Pow => a.power(b.constant()?),
            Tan => Self::apply(Divide, &of(Sin)?, &of(Cos)?),
            Tanh => Self::apply(Divide, &of(Sinh)?, &of(Cosh)?),
            Ln => Self::apply(LnOnePlus, &a.plus(&constant(-1.0)?)?, b),
            Exp => of(ExpMinusOne)?.plus(&constant(1.0)?),
            _ => a.composed(&maclaurin(function)?),
        }
    }

    /// Drops the leading zeros. None if that leaves few terms, or if one is near the ends of the floats.
    fn new(order: i32, mut coefficients: Vec<Double>) -> Option<Self> {
        let zeros = coefficients.iter().position(|it| !it.is_zero())?;
        coefficients.drain(..zeros);
        let is_roomy = |it: &Double| it.is_zero() || (1e-140..1e140).contains(&it.high.abs());
        (coefficients.len() > TERMS / 2 && coefficients.iter().all(is_roomy) && order.abs() < 1000)
            .then(|| Self { order: order + zeros as i32, coefficients })
    }

    fn constant(&self) -> Option<f64> {
        let is_constant = self.order == 0 && self.coefficients[1..].iter().all(|it| it.is_zero());
        (is_constant && self.coefficients[0].low == 0.0).then(|| self.coefficients[0].high)
    }

    /// The coefficient of this power of t, if it is known.
    fn at(&self, power: i32) -> Option<Double> {
        match usize::try_from(power - self.order) {
            Ok(place) => self.coefficients.get(place).copied(),
            Err(_) => Some(Double::default()),
        }
    }

    fn plus(&self, other: &Self) -> Option<Self> {
        let order = self.order.min(other.order);
        Self::new(
            order,
            (order..).map_while(|power| Some(self.at(power)? + other.at(power)?)).collect(),
        )
    }

    fn times(&self, other: &Self) -> Option<Self> {
        let (a, b) = (&self.coefficients, &other.coefficients);
        let term = |n: usize| (0..=n).fold(Double::default(), |sum, k| sum + a[k] * b[n - k]);
        Self::new(self.order + other.order, (0..a.len().min(b.len())).map(term).collect())
    }

    /// A whole power, or the square root of a series that starts with a constant, by Miller's recurrence.
    fn power(&self, exponent: f64) -> Option<Self> {
        let a = &self.coefficients;
        let mut powers =
            vec![a[0].power(exponent).filter(|_| exponent.fract() == 0.0 || self.order == 0)?];
        for n in 1..a.len() {
            let term =
                |k: usize| a[k] * powers[n - k] * ((exponent + 1.0) * k as f64 - n as f64).into();
            let sum = (1..=n).fold(Double::default(), |sum, k| sum + term(k));
            powers.push(sum / a[0] / (n as f64).into());
        }
        (!powers[0].is_zero()).then(|| Self::new(self.order * exponent as i32, powers))?
    }

    /// The function with these Maclaurin coefficients, of a series that vanishes at 0.
    fn composed(&self, outer: &[Double]) -> Option<Self> {
        let mut power = Self::term(1.0.into(), 0).filter(|_| self.order > 0)?;
        let mut sum = Self::term(outer[0], 0);
        for &coefficient in &outer[1..] {
            power = power.times(self)?;
            sum = match (sum, Self::term(coefficient, 0)) {
                (sum, None) => sum,
                (None, Some(factor)) => power.times(&factor),
                (Some(sum), _) if sum.at(power.order).is_none() => return Some(sum),
                (Some(sum), Some(factor)) => Some(sum.plus(&power.times(&factor)?)?),
            };
        }
        sum
    }
}

/// The first coefficients of a function at 0.
fn maclaurin(function: Function) -> Option<Vec<Double>> {
    // The first power, and the ratio of the coefficient of power n + step to that of power n.
    type Ratio = fn(f64) -> [f64; 2];
    let (first, step, ratio): (usize, usize, Ratio) = match function {
        ExpMinusOne => (1, 1, |n| [1.0, n + 1.0]),
        LnOnePlus => (1, 1, |n| [-n, n + 1.0]),
        Sin | Cos => (usize::from(function == Sin), 2, |n| [-1.0, (n + 1.0) * (n + 2.0)]),
        Sinh | Cosh => (usize::from(function == Sinh), 2, |n| [1.0, (n + 1.0) * (n + 2.0)]),
        Atan => (1, 2, |n| [-n, n + 2.0]),
        Asin => (1, 2, |n| [n * n, (n + 1.0) * (n + 2.0)]),
        _ => return None,
    };
    let (mut coefficients, mut next) = (vec![Double::default(); TERMS + 2], Double::from(1.0));
    for power in (first..coefficients.len()).step_by(step) {
        let [above, below] = ratio(power as f64);
        (coefficients[power], next) = (next, next * above.into() / below.into());
    }
    Some(coefficients)
}
