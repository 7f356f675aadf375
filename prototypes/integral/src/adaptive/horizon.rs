//! Scouts the way to a pole or to infinity, for how far it can be integrated outright.

use super::{
    beats::fastest_turn,
    beyond::{ROOMY, envelope, settling},
    integrand::Integrand,
    span::Panel,
};
use crate::{
    bounds::{Interval, greater},
    estimate::{FINEST, LEAST_ERROR},
};

/// The octaves that are looked at, which make a factor of 1e99.
pub(super) const DEPTH: u32 = 328;

/// The octaves that are looked at one by one. Past them every sixteenth is, and all
/// sixteen where haze sets in.
const NEAR: u32 = 40;

/// The octaves that are enough to extrapolate from, if rounding alone ends the way.
const DEEP: f64 = 24.0;

/// The octaves before a hazy horizon that an extrapolation fades over, and two to compare them
/// with.
const LOOK_BACK: f64 = 8.0;

/// An octave that needs more panels than this oscillates too fast to follow further.
const PANELS_AN_OCTAVE: f64 = 64.0;

/// A look is of no use if its error is above this part of the largest mass so far.
const CLARITY: f64 = 1e-13;

/// A way from a point, either in towards 0 or out towards infinity.
#[derive(Clone, Copy)]
pub(super) struct Way {
    pub(super) start: f64,
    pub(super) is_outward: bool,
}

impl Way {
    pub(super) fn at(self, octaves: f64) -> f64 {
        self.start * libm::exp2(if self.is_outward { octaves } else { -octaves })
    }

    /// The rest of it, after these octaves.
    pub(super) fn after(self, octaves: f64) -> Self {
        Self { start: self.at(octaves), ..self }
    }

    pub(super) fn between(self, from_octaves: f64, to_octaves: f64) -> Interval {
        Interval::between(self.at(from_octaves), self.at(to_octaves))
    }
}

/// What lies along a way. Distances are in octaves.
pub(super) enum Horizon {
    /// All that is past this distance adds up to less than this error.
    Negligible { distance: f64, error: f64 },
    /// The formula is smooth and accurate up to this distance, where floats or the search give out.
    Clear { distance: f64, is_restless: bool },
    /// Rounding or oscillation sets in at this distance. It is regular from `settled` on.
    Hazy { distance: f64, settled: f64 },
    /// The formula has no value at this point.
    Undefined(f64),
    /// The formula grows until a step of it overflows at this point, and may shrink again.
    Overflows(f64),
}

/// The horizon, and the largest mass of an octave before it.
pub(super) fn scout(integrand: &mut Integrand, way: Way, allowance: f64) -> (Horizon, f64) {
    let mut looks = Vec::new(); // The distance and mass of each.
    let mut clear = 0.0; // The last distance at which all was clear.
    let (mut scale, mut was_hazy, mut overflow) = (0.0, false, None);
    let (mut next, mut near) = (0, NEAR);
    while next <= DEPTH {
        let distance = f64::from(next);
        next += if next < near { 1 } else { 16 };
        let range = way.between(distance, distance + 1.0 / PANELS_AN_OCTAVE);
        let (x, values) = (range.middle(), integrand.at(range.middle()));
        let [mass, noise] = [values.magnitude(), values.width()].map(|height| height * x.abs());
        let is_sound = mass < 1e280 && ROOMY.contains(&x.abs());
        if values.is_empty() || looks.is_empty() && !values.is_bounded() {
            return (Horizon::Undefined(x), scale);
        } else if !is_sound {
            overflow = may_turn_back(integrand, way.at(distance + 8.0), scale).then_some(x);
            break;
        }
        // What outgrows all before it is followed for as long as it has a few digits.
        let noise = if mass > 2.0 * scale && noise < mass * 1e-6 { 0.0 } else { noise };
        let largest = greater(scale, mass - noise);
        let enough = greater(largest * CLARITY, greater(allowance * 1e-3, LEAST_ERROR));
        let is_hazy =
            greater(noise, Panel::new(integrand, range).error * PANELS_AN_OCTAVE) > enough;
        if is_hazy && distance > f64::from(near) {
            (next, near) = (distance as u32 - 15, distance as u32 + 1);
            continue;
        }
        scale = largest;
        looks.push((distance, greater(mass - noise, 0.0)));
        // One hazy look may have fallen on a narrow peak.
        if is_hazy && was_hazy {
            let last = way.between(clear, clear + 0.25);
            let has_waves = fastest_turn(&mut integrand.bounds, last) >= 1.0
                && envelope(&mut integrand.bounds, way, clear) > enough;
            if clear >= DEEP && !has_waves && Panel::new(integrand, last).error <= enough {
                break;
            }
            let first = greater(clear - LOOK_BACK, 0.0);
            let settled = settling(integrand, way, first, greater(scale * FINEST, allowance));
            return (Horizon::Hazy { distance: clear, settled }, scale);
        }
        if !is_hazy {
            clear = distance;
        }
        was_hazy = is_hazy;
    }
    let was_restless = !looks.is_empty() && is_restless(&looks, scale);
    looks.retain(|&(distance, _)| distance <= clear);
    // A step may overflow within the very last octave.
    if let [.., (before, _), _] = looks[..]
        && !envelope(&mut integrand.bounds, way, clear).is_finite()
    {
        clear = before;
        looks.pop();
    }
    let mass = looks.last().map_or(f64::INFINITY, |&(_, mass)| mass);
    // Even a mass that shrinks by a thousandth in each octave leaves no more than this.
    let error = 1e3 * greater(mass, envelope(&mut integrand.bounds, way, clear));
    if error <= greater(scale * FINEST, LEAST_ERROR) {
        return (Horizon::Negligible { distance: clear, error }, scale);
    }
    match (was_restless || is_restless(&looks, scale), overflow) {
        (true, Some(x)) => (Horizon::Overflows(x), scale),
        (is_restless, _) => (Horizon::Clear { distance: clear, is_restless }, scale),
    }
}

/// Whether overflow hides the size of the function at `x`, as it does that of `x^150*exp(-x)`.
fn may_turn_back(integrand: &mut Integrand, x: f64, scale: f64) -> bool {
    let values = integrand.at(x);
    !values.is_bounded() && !values.has_pole && values.abs().low * x.abs() < scale * FINEST
}

/// Whether the last quarter of the looks has a mass near the largest, and one that rises.
fn is_restless(looks: &[(f64, f64)], scale: f64) -> bool {
    let late = &looks[(looks.len() * 3 / 4).saturating_sub(1)..];
    late.iter().any(|&(_, mass)| mass > scale / 2.0)
        && late.array_windows().any(|[(_, before), (_, after)]| after > before)
}
