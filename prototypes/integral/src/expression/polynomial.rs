//! Polynomials that are written out, such as `x^2 - 2*x + 1`, with precise coefficients.

use super::{Builder, Double, Id};
use crate::maths::Function::{self, *};

const MAX_DEGREE: usize = 12;

#[derive(Clone, Debug)]
pub(crate) struct Polynomial {
    /// The node whose powers it is a sum of. A constant has none.
    variable: Option<Id>,
    /// The lowest power first. The last is not 0, unless it is the only one.
    coefficients: Vec<Double>,
}

impl Polynomial {
    pub(crate) fn constant(value: Double) -> Self {
        Self { variable: None, coefficients: vec![value] }
    }

    pub(crate) fn variable(id: Id) -> Self {
        Self { variable: Some(id), coefficients: vec![0.0.into(), 1.0.into()] }
    }

    /// The result of a step, if that is written out too. A product of two sums is not.
    pub(crate) fn apply(function: Function, a: &Self, b: &Self) -> Option<Self> {
        match (function, &b.coefficients[..]) {
            (Negate, _) => a.times(&Self::constant((-1.0).into())),
            (Add, _) => a.plus(b),
            (Subtract, _) => a.plus(&Self::apply(Negate, b, b)?),
            (Multiply, _) if a.is_one_term() || b.is_one_term() => a.times(b),
            (Divide, &[divisor]) => a.times(&Self::constant(Double::from(1.0) / divisor)),
            (Pow, [Double { high: power @ 1.0..=12.0, low: 0.0, .. }])
                if a.is_one_term() && power.fract() == 0.0 =>
            {
                (1..*power as u32).try_fold(a.clone(), |product, _| product.times(a))
            }
            _ => None,
        }
    }

    pub(crate) fn degree(&self) -> usize {
        self.coefficients.len() - 1
    }

    pub(crate) fn times(&self, other: &Self) -> Option<Self> {
        let mut product = vec![Double::default(); self.degree() + other.degree() + 1];
        for (i, &a) in self.coefficients.iter().enumerate() {
            for (sum, &b) in product[i..].iter_mut().zip(&other.coefficients) {
                *sum = *sum + a * b;
            }
        }
        self.joined(other, product)
    }

    pub(crate) fn build(&self, builder: &mut Builder) -> Id {
        let zero = builder.number(0.0);
        let variable = self.variable.unwrap_or(zero);
        self.coefficients.iter().enumerate().fold(zero, |sum, (power, coefficient)| {
            let power = match power {
                0 => builder.number(1.0),
                1 => variable,
                _ => builder.with(Pow, variable, power as f64),
            };
            let term = builder.scaled(power, coefficient.high);
            builder.sum(term, sum)
        })
    }

    /// The same in powers of the distance from its roots, if they all lie close together. Its
    /// terms then cancel nowhere.
    pub(crate) fn centred(&self, builder: &mut Builder) -> Option<Id> {
        // `x^4 - 2*x^2 + 1` is a square in x².
        let is_step = |&step: &usize| self.powers().all(|power| power % step == 0);
        let step = (1..=self.degree()).rev().find(is_step)?;
        let mut shifted: Vec<_> = self.coefficients.iter().step_by(step).copied().collect();
        let &[_, .., second, lead] = &shifted[..] else { return None };
        let degree = shifted.len() - 1;
        let centre = -(second / lead / Double::from(degree as f64)).high;
        for done in 0..degree {
            for power in (done..degree).rev() {
                shifted[power] = shifted[power] + shifted[power + 1] * centre.into();
            }
        }
        let size = |(power, term): (usize, &Double)| {
            term.high / lead.high * libm::pow(centre.abs(), power as f64 - degree as f64)
        };
        let spread: f64 = shifted[..degree].iter().enumerate().map(size).map(f64::abs).sum();
        // Rounded numbers can give `x^2 - 0.2*x + 0.01` two roots that its author did not mean.
        let is_split_by_rounding = (-8.0 * f64::EPSILON..0.0).contains(&size((0, &shifted[0])));
        if !(..1e-3).contains(&spread) || is_split_by_rounding {
            return None;
        }
        let variable = self.variable?;
        let power = if step == 1 { variable } else { builder.with(Pow, variable, step as f64) };
        let distance = builder.with(Subtract, power, centre);
        Some(Self { variable: Some(distance), coefficients: shifted }.build(builder))
    }

    fn powers(&self) -> impl Iterator<Item = usize> {
        (0..=self.degree()).filter(|&power| !self.coefficients[power].is_zero())
    }

    fn is_one_term(&self) -> bool {
        self.powers().count() <= 1
    }

    fn plus(&self, other: &Self) -> Option<Self> {
        let at = |of: &Self, power| of.coefficients.get(power).copied().unwrap_or_default();
        let powers = 0..=self.degree().max(other.degree());
        self.joined(other, powers.map(|power| at(self, power) + at(other, power)).collect())
    }

    /// A polynomial in the variable that these two share.
    fn joined(&self, other: &Self, mut coefficients: Vec<Double>) -> Option<Self> {
        while coefficients.len() > 1 && coefficients.pop_if(|last| last.is_zero()).is_some() {}
        let is_roomy = |it: &Double| it.is_zero() || (1e-140..1e140).contains(&it.high.abs());
        let is_shared = self.variable.zip(other.variable).is_none_or(|(a, b)| a == b);
        (is_shared && coefficients.len() <= MAX_DEGREE + 1 && coefficients.iter().all(is_roomy))
            .then(|| Self { variable: self.variable.or(other.variable), coefficients })
    }
}
