//! Finds the oscillations that fading does not cancel: those that are still slow at the horizon,
//! such as the beat of `sin(x)*sin(1.0000001*x)`, and those that come to a stop past it.

use std::{
    collections::{BTreeMap, BTreeSet},
    f64::consts::TAU,
};

use super::{
    beyond::{octaves, sure_envelope},
    horizon::Way,
    integrand::Integrand,
};
use crate::{
    bounds::{Bounds, Interval, greater, lesser},
    kernel::Value,
    maths::{
        Bessel::{J, Y},
        Function::*,
    },
};

/// A wave that turns by this angle in the first octave of a way is fast enough for the fades after it.
const FAST: f64 = 4.0;

/// A wave that turns by more than this in the first octave of a way makes the fades dear.
const FOLLOWED: f64 = 256.0;

/// The harmonics that are counted, of a function of a wave that has them all.
const HARMONICS: u32 = 8;

/// The most waves that are told apart.
const MAX_WAVES: usize = 512;

/// A wave's phase, as whole multiples of the angles that steps of the formula take, by step.
type Wave = BTreeMap<usize, i32>;

/// The waves that a value is a sum of.
type Spectrum = BTreeSet<Wave>;

/// Where the way to infinity may start: at 1, or nearer to 0 if a wave is too fast to follow there.
pub(super) fn unit(bounds: &mut Bounds) -> f64 {
    let mut is_followed = |x: f64| fastest_turn(bounds, Interval::between(x, 2.0 * x)) < FOLLOWED;
    let mut units = (0..100).map(|step| libm::scalbn(1.0, -3 * step));
    units.find(|&x| is_followed(x) && is_followed(-x)).unwrap_or(1.0)
}

/// The greatest finite angle that a wave of the formula turns by over `range`.
pub(super) fn fastest_turn(bounds: &mut Bounds, range: Interval) -> f64 {
    bounds.over(&[range]);
    let turns = bounds.steps().iter().filter_map(|step| match *step {
        Value::Call(Sin | Cos, [angle, ..]) | Value::Call(Bessel(J | Y), [_, angle, _]) => {
            Some(bounds.last_values()[angle].width())
        }
        _ => None,
    });
    turns.filter(|turn| turn.is_finite()).fold(0.0, greater)
}

/// The most that such oscillations may put an extrapolation along `way` out by.
pub(super) fn unforeseen(integrand: &Integrand, way: Way) -> f64 {
    integrand.terms().map(|mut term| of_term(&mut term, way)).sum()
}

fn of_term(term: &mut Bounds, way: Way) -> f64 {
    let count = octaves(way);
    let shares = match spectrum(term, way) {
        None => vec![1.0; count],
        Some(waves) if waves.iter().all(Wave::is_empty) => return 0.0,
        Some(waves) => {
            let turns = turns(term, way, &waves);
            let mut shares = vec![0.0; count];
            for wave in waves.iter().filter(|wave| wave.values().next().is_some_and(|&n| n > 0)) {
                let doubts = doubts(wave, &turns, count);
                shares
                    .iter_mut()
                    .zip(doubts)
                    .for_each(|(share, doubt)| *share = greater(*share, doubt));
            }
            shares
        }
    };
    let (mut sum, mut last) = (0.0, 0.0);
    for (distance, share) in shares.into_iter().enumerate().filter(|&(_, share)| share > 0.0) {
        let Some(size) = sure_envelope(term, way, distance as f64) else { break };
        last = 2.0 * share * size;
        sum += last;
    }
    // Even a mass that shrinks by a thousandth in each octave leaves no more than this.
    sum + 1e3 * last
}

/// For each octave, the share of its mass that this wave puts in doubt. Empty if there is none.
fn doubts(wave: &Wave, turns: &BTreeMap<usize, Vec<Interval>>, count: usize) -> Vec<f64> {
    let turn = |octave: usize| {
        wave.iter().fold(Interval::point(0.0), |sum, (step, &multiple)| {
            let (turn, multiple) = (turns[step][octave], f64::from(multiple));
            let part = Interval::between(turn.low * multiple, turn.high * multiple);
            Interval::new(sum.low + part.low, sum.high + part.high)
        })
    };
    let turns: Vec<_> = (0..count).map(turn).take_while(|turn| turn.is_bounded()).collect();
    let Some(&first) = turns.first() else { return Vec::new() };
    if first.abs().low >= FAST {
        let has_slowed = |turn: &Interval| {
            if first.low > 0.0 { turn.high < FAST / 2.0 } else { turn.low > -FAST / 2.0 }
        };
        let Some(stop) = turns.iter().position(has_slowed) else { return Vec::new() };
        return (0..count).map(|octave| if octave + 1 < stop { 0.0 } else { 1.0 }).collect();
    }
    if turns.iter().all(|turn| turn.abs().low <= 4.0 * first.magnitude()) {
        return Vec::new();
    }
    let drift = |drift: &mut f64, octave: usize| {
        *drift = turns.get(octave).map_or(1.0, |turn| lesser(*drift + turn.magnitude(), 1.0));
        // The extrapolation follows a drift for as long as that is small.
        Some(*drift * drift.sqrt())
    };
    (0..count).scan(0.0, drift).collect()
}

/// How far the angle of each step that the waves name turns in each octave.
fn turns(term: &mut Bounds, way: Way, waves: &Spectrum) -> BTreeMap<usize, Vec<Interval>> {
    let mut angles: BTreeMap<_, _> =
        waves.iter().flat_map(Wave::keys).map(|&step| (step, Vec::new())).collect();
    for distance in 0..=octaves(way) {
        term.over(&[Interval::point(way.at(distance as f64))]);
        for (&step, angles) in &mut angles {
            let Value::Call(function, inputs) = term.steps()[step] else { continue };
            let input = inputs[function.arity() - 1];
            let unit = if matches!(function, Floor | Ceil) { TAU } else { 1.0 };
            // Frequencies that differ by rounding alone, as 0.1 + 0.2 and 0.3 do, are meant to be equal.
            let angle = term.last_values()[input].padded(2);
            angles.push(Interval::new(angle.low * unit, angle.high * unit));
        }
    }
    let turn = |[a, b]: &[Interval; 2]| Interval::new(b.low - a.high, b.high - a.low);
    angles
        .into_iter()
        .map(|(step, angles)| (step, angles.array_windows().map(turn).collect()))
        .collect()
}

/// The waves of a term, unless they are too many. An angle that stays bounded makes none.
fn spectrum(term: &mut Bounds, way: Way) -> Option<Spectrum> {
    term.over(&[way.between(0.0, f64::INFINITY)]);
    let mut spectra: Vec<Spectrum> = Vec::new();
    for (step, value) in term.steps().iter().enumerate() {
        let Value::Call(function, ids) = *value else {
            spectra.push(steady());
            continue;
        };
        let [a, b, _] = ids.map(|id| &spectra[id]);
        let is_turning = !term.last_values()[ids[function.arity() - 1]].is_bounded();
        let own = || Spectrum::from([1, -1].map(|multiple| Wave::from([(step, multiple)])));
        spectra.push(match function {
            Negate => a.clone(),
            Add | Subtract => a | b,
            Multiply => product(a, b)?,
            Divide => product(a, &harmonics(b, HARMONICS))?,
            WholePower(exponent @ 0..) => harmonics(a, exponent as u32),
            Sin | Cos if is_turning => product(&own(), &harmonics(a, HARMONICS))?,
            Bessel(J | Y) if is_turning => product(&own(), &harmonics(b, HARMONICS))?,
            Either => spectra[ids[2]].clone(),
            If if term.last_values()[ids[0]].magnitude() == 0.0 => spectra[ids[2]].clone(),
            Tan | Floor | Ceil if is_turning => harmonics(&(&own() | a), HARMONICS),
            _ => ids[..function.arity()].iter().try_fold(steady(), |all, &id| {
                product(&all, &harmonics(&spectra[id], HARMONICS))
            })?,
        });
    }
    spectra.pop()
}

fn steady() -> Spectrum {
    Spectrum::from([Wave::new()])
}

/// The waves of a value's powers up to this one, or of as many of them as fit.
fn harmonics(waves: &Spectrum, power: u32) -> Spectrum {
    let factor = waves | &steady();
    let powers = std::iter::successors(Some(factor.clone()), |power| product(power, &factor));
    powers.take(power as usize).last().unwrap_or_else(steady)
}

fn product(a: &Spectrum, b: &Spectrum) -> Option<Spectrum> {
    let sum = |a: &Wave, b: &Wave| {
        let mut sum = a.clone();
        b.iter().for_each(|(&step, multiple)| {
            sum.entry(step)
                .and_modify(|own| *own = own.saturating_add(*multiple))
                .or_insert(*multiple);
        });
        sum.retain(|_, multiple| *multiple != 0);
        sum
    };
    let mut waves = Spectrum::new();
    for a in a {
        waves.extend(b.iter().map(|b| sum(a, b)));
        if waves.len() > MAX_WAVES {
            return None;
        }
    }
    Some(waves)
}
