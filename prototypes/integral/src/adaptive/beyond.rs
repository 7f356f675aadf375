//! Bounds the formula past a horizon, for whatever an extrapolation from there could not foresee.

use std::ops::{Range, RangeInclusive};

use super::{
    horizon::{DEPTH, Way},
    integrand::Integrand,
};
use crate::bounds::{Bounds, Interval, QUADRATURE_GAIN, greater, lesser};

/// How many looks are taken for a bend in the envelope.
const LOOKS: u32 = 64;

/// The octaves that are bounded at once, far past a horizon.
const STRETCH: usize = 8;

/// Between these, floats are far from overflow and from losing digits.
pub(super) const ROOMY: Range<f64> = 1e-300..1e300;

/// How a regular envelope's ratio may change from one octave to the next: it falls freely, as an
/// exponential's does, but hardly rises.
const REGULAR_CHANGE: RangeInclusive<f64> = 1e-6..=1.25;

/// Oscillation dies away if a lobe keeps less than this of its size over 16 octaves.
const LASTING: f64 = 0.7;

/// The distance past any peak or step, from `first` on. A low one stands out only in its own term.
pub(super) fn settling(integrand: &Integrand, way: Way, first: f64, negligible: f64) -> f64 {
    let of_term = |mut term| last_irregularity(&mut term, way, first, negligible);
    integrand.whole_and_terms().map(of_term).fold(0.0, greater)
}

fn last_irregularity(bounds: &mut Bounds, way: Way, first: f64, negligible: f64) -> f64 {
    let (mut settled, mut before, mut had_jump) = (0.0, [f64::NAN; 2], false);
    for distance in (0..DEPTH / 2).map(|octave| first + f64::from(octave)) {
        let size = envelope(bounds, way, distance);
        if noise(bounds, way, distance) > greater(size * 1e-3, negligible) {
            break;
        }
        // The envelope of a power shrinks by one ratio, and that of an exponential ever faster.
        let change = (size / before[1]) / (before[1] / before[0]);
        let has_jump = bounds.over(&[way.between(distance, distance + 1.0)]).has_jump;
        let is_irregular =
            had_jump && !has_jump || !change.is_nan() && !REGULAR_CHANGE.contains(&change);
        if is_irregular && greater(size, before[1]) > negligible {
            settled = distance;
        }
        (before, had_jump) = ([before[1], size], has_jump);
    }
    settled
}

/// The share of an extrapolated tail that lies where the envelope bends more than it does in the
/// first `reach` octaves, from which the tail was foreseen. Looks are `stride` octaves apart.
pub(super) fn unforeseen(bounds: &mut Bounds, way: Way, reach: f64, stride: f64) -> f64 {
    let (mut before, mut last_seen) = ([f64::NAN; 2], 0.0);
    let (mut known_bend, mut share) = (0.0, 0.0);
    for distance in (0..LOOKS).map(|look| f64::from(look) * stride) {
        let size = envelope(bounds, way, distance);
        let blur = 1e3 * noise(bounds, way, distance + 1.0) / size;
        let bend = lesser(((size / before[1]) / (before[1] / before[0]) - 1.0).abs(), 1.0);
        if distance <= reach {
            known_bend = if bend > known_bend { bend } else { known_bend };
            last_seen = size;
        } else if !ROOMY.contains(&way.at(distance + 1.0).abs()) {
            break;
        } else if bend > 4.0 * known_bend + 1e-9 && (bend > blur || size < ROOMY.start) {
            share += bend * lesser(before[1] / last_seen, 1.0);
        } else if blur > 1.0 {
            break;
        }
        before = [before[1], size];
    }
    if share < 1.0 { share } else { 1.0 }
}

/// The most that a term can hold where it rises along `way`, after it was `negligible` or lost in rounding.
pub(super) fn resurgence(integrand: &Integrand, way: Way, negligible: f64) -> f64 {
    let of_term = |mut term: Bounds| {
        let (mut was_hidden, mut mass) = (false, 0.0);
        for distance in (0..octaves(way).saturating_sub(STRETCH)).step_by(STRETCH) {
            let (start, end) = (distance as f64, (distance + STRETCH) as f64);
            let range = way.between(start, end);
            let size = term.over(&[range]).magnitude() * range.width();
            let is_sure = size.is_finite() && !term.has_underflowed() && !term.has_overflowed();
            let [near, far] = [start, end].map(|distance| noise(&mut term, way, distance));
            if size <= negligible || size <= 1e3 * near {
                was_hidden = true;
            } else if was_hidden && is_sure && size > 1e6 * greater(near, far) {
                mass += size;
            }
        }
        mass
    };
    integrand.terms().map(of_term).sum()
}

/// How many octaves of `way` floats can follow.
pub(super) fn octaves(way: Way) -> usize {
    let end = if way.is_outward { ROOMY.end } else { ROOMY.start };
    let span = libm::log2(end) - libm::log2(way.start.abs());
    (if way.is_outward { span } else { -span }) as usize
}

/// Whether a fast oscillation's lobes are as large far along `way` as they are further still.
pub(super) fn keeps_swinging(integrand: &Integrand, way: Way) -> bool {
    integrand.whole_and_terms().any(|mut term| {
        let [far, further] = [16.0, 32.0].map(|distance| lobe(&mut term, way, distance));
        far > 0.0 && further > LASTING * far
    })
}

/// Roughly the area of one swing at this distance, or 0 if there is no fast oscillation.
fn lobe(bounds: &mut Bounds, way: Way, distance: f64) -> f64 {
    let (x, octave) = (way.at(distance), way.between(distance, distance + 1.0));
    // Bounds over the whole octave are far too high where terms cancel.
    let points = (1..=16).map(|look| Interval::point(way.at(distance + f64::from(look) / 17.0)));
    let seen = points.map(|x| bounds.over(&[x]).magnitude()).fold(0.0, greater);
    let height = lesser(bounds.over(&[octave]).magnitude(), 16.0 * seen);
    let mut ranges =
        (0..50).map(|halvings| Interval::between(x, x + x / (1u64 << halvings) as f64));
    let is_smooth = |range: &Interval| {
        let (_, disc) = bounds.around(*range);
        disc.radius * QUADRATURE_GAIN + disc.slack < height * 1e-3
    };
    let width = ranges.find(is_smooth).map_or(0.0, Interval::width);
    if width < x.abs() / 1e3 { height * width } else { 0.0 }
}

/// The most that the octave from this distance can hold.
pub(super) fn envelope(bounds: &mut Bounds, way: Way, distance: f64) -> f64 {
    let parts = [0.0, 0.25, 0.5, 0.75].map(|part| {
        bounds.over(&[way.between(distance + part, distance + part + 0.25)]).magnitude()
    });
    parts.into_iter().fold(0.0, greater) * way.between(distance, distance + 1.0).width()
}

/// The [`envelope`], unless a step that leaves the range of floats makes it meaningless.
pub(super) fn sure_envelope(bounds: &mut Bounds, way: Way, distance: f64) -> Option<f64> {
    let size = envelope(bounds, way, distance);
    (!size.is_nan() && !bounds.has_underflowed() && !bounds.has_overflowed()).then_some(size)
}

/// What rounding may add to the mass of the octave from this distance.
fn noise(bounds: &mut Bounds, way: Way, distance: f64) -> f64 {
    let x = way.at(distance);
    bounds.over(&[Interval::point(x)]).width() * x.abs()
}
