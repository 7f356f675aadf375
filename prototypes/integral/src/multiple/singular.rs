//! Handles a box on which the formula has no bound, because it touches a pole or infinity.
//!
//! Patches put those where a side of the cube is 0. Such a box is cut down until it is tiny. What is
//! left in it is then estimated, from how the formula grows on the way to 0.

use crate::bounds::{Bounds, Interval, greater};

/// A side that starts at a pole is cut to this at least. Bounds cover all that is outside it.
const TINY: f64 = 1e-12;

/// The factor by which a side shrinks from one look at the formula to the next, and its logarithm.
const STRIDE: f64 = 1.0 / 256.0;
const LN_STRIDE: f64 = 8.0 * std::f64::consts::LN_2;

/// How many looks are taken, which makes a factor of 1e-58.
const LOOKS: usize = 24;

/// An estimate is multiplied by this, to allow for what lies between the looks.
const MARGIN: f64 = 4.0;

/// The sides that must leave 0 for the formula to have a bound, as a bit for each.
pub(super) fn sides_at_fault(bounds: &mut Bounds, sides: &[Interval]) -> u32 {
    let at_zero =
        (0..sides.len()).filter(|&at| sides[at].low == 0.0).fold(0, |all, at| all | 1 << at);
    let mut cures: Vec<u32> = Vec::new();
    for moved in subsets(at_zero) {
        let inner = with(sides, moved, |side| Interval::point(side.off_centre()));
        if cures.iter().all(|cure| moved & cure != *cure) && bounds.over(&inner).is_bounded() {
            cures.push(moved);
        }
    }
    cures.into_iter().fold(0, |all, cure| all | cure)
}

/// The side to cut next, of those `at_fault`, and where.
pub(super) fn cut(sides: &[Interval], at_fault: u32) -> Option<(usize, f64)> {
    let places = (0..sides.len()).filter(|place| at_fault & 1 << place != 0);
    let place = places.max_by(|&a, &b| sides[a].high.total_cmp(&sides[b].high))?;
    let high = sides[place].high;
    (high > 1e-250).then_some((place, if high > TINY { TINY } else { high * 1e-4 }))
}

/// Roughly the most that the integral of the formula's size over the box is. It is infinite if the
/// box is not yet tiny, or if the formula grows too fast.
pub(super) fn mass(bounds: &mut Bounds, sides: &[Interval], at_fault: u32) -> f64 {
    if at_fault == 0 || cut(sides, at_fault).is_some_and(|(place, _)| sides[place].high > TINY) {
        return f64::INFINITY;
    }
    let start = with(sides, at_fault, |side| Interval::point(side.off_centre()));
    let volume: f64 = sides.iter().map(|side| side.width()).product();
    let lengths = subsets(at_fault).map(|moved| along(bounds, &start, moved));
    // Each side may shrink by itself, so the stretches over which they hold mass multiply.
    let (height, length) =
        lengths.fold((0.0, 1.0), |(height, length), (own_height, own_length)| {
            (greater(height, own_height), greater(length, own_length))
        });
    let mass =
        MARGIN * volume * height * (0..at_fault.count_ones()).fold(1.0, |all, _| all * length);
    if mass.is_nan() { f64::INFINITY } else { mass }
}

/// Whether the formula is seen to grow so fast towards the sides `at_fault` that it has no integral,
/// or nearly none.
pub(super) fn outgrows(bounds: &mut Bounds, sides: &[Interval], at_fault: u32) -> bool {
    let point = with(sides, u32::MAX, |side| Interval::point(side.off_centre()));
    subsets(at_fault).any(|moved| {
        let [near, far] = [1e-30, 1e-45].map(|unit| {
            let start = with(&point, at_fault, |_| Interval::point(TINY));
            let size = bounds.over(&with(&start, moved, |_| Interval::point(unit))).abs();
            let scale = libm::pow(unit, moved.count_ones().into());
            Interval::new(size.low * scale, size.high * scale)
        });
        near.high > 0.0 && far.is_bounded() && far.low > 0.9999 * near.high
    })
}

/// As the `moved` sides shrink: the greatest size of the formula times their shrinking, and the
/// logarithmic length over which that size would give the integral.
fn along(bounds: &mut Bounds, start: &[Interval], moved: u32) -> (f64, f64) {
    let (mut sides, mut scale, mut sizes) = (start.to_vec(), 1.0, Vec::new());
    let mut has_vanished = false;
    while sizes.len() < LOOKS && !has_vanished {
        let values = bounds.over(&sides);
        // A step that leaves the floats ends what can be seen.
        if !values.is_bounded() {
            break;
        }
        sizes.push(values.magnitude() * scale);
        let has_left_floats = bounds.has_underflowed() || bounds.has_overflowed();
        has_vanished = values.magnitude() == 0.0 || values.contains(0.0) && has_left_floats;
        sides = with(&sides, moved, |side| Interval::point(side.low * STRIDE));
        scale *= (0..moved.count_ones()).fold(1.0, |all, _| all * STRIDE);
    }
    let height = sizes.iter().copied().fold(0.0, greater);
    let rest = match sizes[..] {
        _ if has_vanished => 0.0,
        [.., before, last] if last < (1.0 - 1e-6) * before => last * last / (before - last),
        _ => return (f64::INFINITY, 1.0),
    };
    (
        height,
        if height == 0.0 { 1.0 } else { LN_STRIDE * (sizes.iter().sum::<f64>() + rest) / height },
    )
}

/// The sets of sides within these, each after its own subsets.
fn subsets(sides: u32) -> impl Iterator<Item = u32> {
    (1..=sides).filter(move |subset| subset & !sides == 0)
}

fn with(sides: &[Interval], chosen: u32, change: impl Fn(Interval) -> Interval) -> Vec<Interval> {
    let side = |(place, &side)| if chosen & 1u32 << place == 0 { side } else { change(side) };
    sides.iter().enumerate().map(side).collect()
}
