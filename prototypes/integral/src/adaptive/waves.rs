//! Multiplies out a formula's waves, so that each frequency can be followed to its own horizon.
//!
//! `sin(x)*sin(1.0000001*x)` has a beat that is ten million waves long. As a difference of two
//! cosines, it is one fast wave and one slow one, and each is easy.

use std::{f64::consts::FRAC_2_PI, rc::Rc};

use super::{beyond::octaves, horizon::Way, integrand::Integrand};
use crate::{
    bounds::Interval,
    expression::{Builder, Id, Linear, Node},
    maths::{
        Bessel::{self, J, Y},
        Function::{self, *},
        bessel::{half_turns, hankel_step},
    },
    stable::Stable,
};

/// The most waves in a step. One with more is left whole.
const MAX_WAVES: usize = 64;

/// Hankel's expansion has all its digits from this far beyond the square of the order.
const HANKEL_START: f64 = 50.0;

/// `cosine·cos(angle) + sine·sin(angle)`. The first coefficient of the angle is positive.
#[derive(Clone)]
struct Wave {
    angle: Linear,
    cosine: Id,
    sine: Id,
}

/// The part of a formula that has one frequency.
pub(super) struct Band {
    pub(super) integrand: Integrand,
    /// The octaves along the way before it has turned by a radian.
    pub(super) onset: f64,
}

/// Functions that add up to the `integrand` along `way`. A principal value has none.
pub(super) fn bands(integrand: &Integrand, way: Way) -> Vec<Band> {
    if integrand.origin.is_folded {
        return Vec::new();
    }
    let mut builder = Builder::default();
    let root = builder.add(&integrand.formula.expression, Builder::call);
    let mut expander = Expander { zero: builder.number(0.0), builder, integrand, way };
    let mut waves = vec![Vec::new(); root + 1];
    for id in expander.builder.needed(root) {
        let expanded = match expander.builder.nodes()[id] {
            Node::Call(Either, [.., far]) => Some(waves[far].clone()),
            Node::Call(If, [condition, _, no]) if expander.values(condition).magnitude() == 0.0 => {
                Some(waves[no].clone())
            }
            Node::Call(function, ids @ [a, b, _]) => {
                expander.call(function, ids, &waves[a], &waves[b])
            }
            _ => None,
        };
        waves[id] =
            expanded.filter(|all| all.len() <= MAX_WAVES).unwrap_or(vec![expander.steady(id)]);
    }
    waves[root].iter().map(|wave| expander.band(wave)).collect()
}

struct Expander<'a> {
    builder: Builder,
    zero: Id,
    integrand: &'a Integrand,
    way: Way,
}

impl Expander<'_> {
    /// The waves of a step whose inputs have the waves `a` and `b`, unless it is best left whole.
    fn call(
        &mut self,
        function: Function,
        [first, second, _]: [Id; 3],
        a: &[Wave],
        b: &[Wave],
    ) -> Option<Vec<Wave>> {
        let is_steady = |waves: &[Wave]| waves.iter().all(|wave| wave.angle.is_zero());
        match function {
            Sin | Cos if !self.values(first).is_bounded() => {
                let one = self.builder.number(1.0);
                let parts = if function == Cos { [one, self.zero] } else { [self.zero, one] };
                Some(vec![self.turning(first, parts)])
            }
            Bessel(kind @ (J | Y)) => {
                Some(vec![self.hankel(kind, self.builder.value(first)?, second)?])
            }
            _ if is_steady(a) && is_steady(b) => None,
            Add => Some(self.collected([a, b].concat())),
            Subtract => {
                let negated = self.each(b, Builder::negative);
                Some(self.collected([a, &negated].concat()))
            }
            Negate => Some(self.each(a, Builder::negative)),
            Multiply => Some(self.product(a, b)),
            Divide if is_steady(b) => {
                Some(self.each(a, |builder, id| builder.quotient(id, second)))
            }
            Pow => {
                let power = self
                    .builder
                    .value(second)
                    .filter(|it| it.fract() == 0.0 && (1.0..=8.0).contains(it))?;
                (1..power as u32).try_fold(a.to_vec(), |so_far, _| {
                    (so_far.len() <= MAX_WAVES).then(|| self.product(&so_far, a))
                })
            }
            _ => None,
        }
    }

    fn steady(&self, id: Id) -> Wave {
        Wave { angle: Linear::default(), cosine: id, sine: self.zero }
    }

    /// A wave of this angle, whose constant part goes into the two amplitudes.
    fn turning(&mut self, angle: Id, amplitudes: [Id; 2]) -> Wave {
        let mut angle = Linear::of(&mut self.builder, angle, |_, _, _| true);
        let mut shift = Linear::constant(std::mem::take(&mut angle.constant));
        let is_constant = |id: &Id, _: &mut _| self.builder.value(*id).is_some();
        shift.terms = angle.terms.extract_if(.., is_constant).collect();
        if shift.is_zero() {
            return self.wave(angle, amplitudes);
        }
        let shift = shift.build(&mut self.builder);
        let turn = [Cos, Sin].map(|function| self.builder.unary(function, shift));
        let [_, amplitudes] = self.rotations(amplitudes, turn);
        self.wave(angle, amplitudes)
    }

    /// J or Y by Hankel's expansion, DLMF 10.17.3, if the argument is large enough all along the way.
    fn hankel(&mut self, kind: Bessel, order: f64, x: Id) -> Option<Wave> {
        let least =
            Some(self.values(x).low).filter(|&least| least > HANKEL_START + order * order)?;
        let mut coefficients = vec![1f64];
        while let Some(&last) = coefficients.last()
            && last.abs() > 1e-18 * libm::pow(least, coefficients.len() as f64 - 1.0)
        {
            coefficients.push(last * hankel_step(order, coefficients.len() as u32));
        }
        // The series is in powers of i/x. Y is the real part of -i times what J is the real part of.
        let phase = half_turns(-order / 2.0 - if kind == J { 0.25 } else { 0.75 });
        let root = self.builder.unary(Sqrt, x);
        let amplitudes = [0.0, 0.5].map(|part| {
            let series =
                coefficients.iter().enumerate().rev().fold(self.zero, |sum, (k, coefficient)| {
                    let weight = (phase * half_turns(k as f64 / 2.0 + part)).re * FRAC_2_PI.sqrt();
                    let higher = self.builder.quotient(sum, x);
                    self.builder.offset(higher, weight * coefficient)
                });
            self.builder.quotient(series, root)
        });
        Some(self.turning(x, amplitudes))
    }

    fn product(&mut self, a: &[Wave], b: &[Wave]) -> Vec<Wave> {
        let mut waves = Vec::new();
        for (a, b) in a.iter().flat_map(|a| b.iter().map(move |b| (a, b))) {
            let halves = [a.cosine, a.sine].map(|part| self.builder.scaled(part, 0.5));
            let [sum, difference] = self.rotations(halves, [b.cosine, b.sine]);
            waves.push(self.wave(beat(&a.angle, &b.angle), sum));
            waves.push(self.wave(beat(&a.angle, &b.angle.times(-1.0)), difference));
        }
        self.collected(waves)
    }

    /// The first pair times the second and times its conjugate, as complex numbers.
    fn rotations(&mut self, [a, b]: [Id; 2], [c, d]: [Id; 2]) -> [[Id; 2]; 2] {
        let builder = &mut self.builder;
        let [ac, bd, bc, ad] = [(a, c), (b, d), (b, c), (a, d)].map(|(p, q)| builder.product(p, q));
        [
            [builder.difference(ac, bd), builder.sum(bc, ad)],
            [builder.sum(ac, bd), builder.difference(bc, ad)],
        ]
    }

    fn wave(&mut self, angle: Linear, [cosine, sine]: [Id; 2]) -> Wave {
        match angle.terms.first_key_value() {
            None => self.steady(cosine),
            Some((_, first)) if first.high > 0.0 => Wave { angle, cosine, sine },
            Some(_) => Wave { angle: angle.times(-1.0), cosine, sine: self.builder.negative(sine) },
        }
    }

    fn each(&mut self, waves: &[Wave], change: impl Fn(&mut Builder, Id) -> Id) -> Vec<Wave> {
        let changed = |wave: &Wave| {
            let [cosine, sine] = [wave.cosine, wave.sine].map(|id| change(&mut self.builder, id));
            Wave { angle: wave.angle.clone(), cosine, sine }
        };
        waves.iter().map(changed).collect()
    }

    /// Adds up the waves of each frequency.
    fn collected(&mut self, waves: Vec<Wave>) -> Vec<Wave> {
        let mut sums: Vec<Wave> = Vec::new();
        for wave in waves.into_iter().filter(|wave| [wave.cosine, wave.sine] != [self.zero; 2]) {
            let opposite = wave.angle.times(-1.0);
            match sums.iter_mut().find(|sum| beat(&sum.angle, &opposite).is_zero()) {
                Some(sum) => {
                    sum.cosine = self.builder.sum(sum.cosine, wave.cosine);
                    sum.sine = self.builder.sum(sum.sine, wave.sine);
                }
                None => sums.push(wave),
            }
        }
        sums
    }

    fn band(&mut self, wave: &Wave) -> Band {
        let angle = wave.angle.build(&mut self.builder);
        let [cosine, sine] = [(Cos, wave.cosine), (Sin, wave.sine)].map(|(function, amplitude)| {
            let value = self.builder.unary(function, angle);
            self.builder.product(amplitude, value)
        });
        let (whole, mut angle) = (self.builder.sum(cosine, sine), self.compiled(angle));
        let mut at = |octave: usize| angle.at(self.way.at(octave as f64)).middle();
        let start = at(0);
        let onset = (1..octaves(self.way)).position(|octave| (at(octave) - start).abs() > 1.0);
        Band { integrand: self.compiled(whole), onset: onset.unwrap_or(0) as f64 }
    }

    /// What a step lies in along the whole way.
    fn values(&self, id: Id) -> Interval {
        self.compiled(id).bounds.over(&[self.way.between(0.0, f64::INFINITY)])
    }

    fn compiled(&self, id: Id) -> Integrand {
        let formula = Stable { expression: self.builder.finish(id), ..*self.integrand.formula };
        Integrand::new(&Rc::new(formula), self.integrand.origin)
    }
}

/// The sum of two angles. Frequencies that differ by rounding alone, as 0.1 + 0.2 and 0.3 do, are
/// meant to be equal.
fn beat(a: &Linear, b: &Linear) -> Linear {
    let mut sum = a.plus(b);
    sum.terms.retain(|id, left| {
        a.terms.get(id).is_none_or(|own| left.high.abs() > 2.0 * f64::EPSILON * own.high.abs())
    });
    sum
}
