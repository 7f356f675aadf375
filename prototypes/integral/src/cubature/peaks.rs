//! Looks for a peak that every sample missed, by bounding the formula on ever smaller boxes.

use std::collections::BTreeMap;

use crate::{
    bounds::{Bounds, Interval},
    limits::MAX_PEAK_SEARCH,
};

/// The search keeps this far inside, since an infinite range has no bound at its end.
const RIM: f64 = 1e-9;

/// A point of the unit cube at which the function is far above `highest`, the greatest size that
/// samples saw, in a box that may hold more than `goal` above that.
pub(super) fn missed(
    bounds: &mut Bounds,
    variables: usize,
    highest: f64,
    goal: f64,
) -> Option<Vec<f64>> {
    // By the most that each may hold above the samples, and then by age.
    let mut boxes = BTreeMap::from([((0, 0), vec![Interval::new(RIM, 1.0 - RIM); variables])]);
    for turn in 1..=MAX_PEAK_SEARCH {
        let (_, sides) = boxes.pop_last()?;
        let middle: Vec<_> = sides.iter().map(|side| Interval::point(side.middle())).collect();
        // At a pole it is the samples' spread that tells.
        if bounds.over(&middle).abs().low > 4.0 * highest && bounds.over(&sides).is_bounded() {
            let volume: f64 = sides.iter().map(|side| side.width()).product();
            if (bounds.over(&sides).abs().low - highest) * volume > goal {
                return Some(middle.iter().map(|x| x.low).collect());
            }
        }
        for (age, half) in (2 * turn..).zip(halves(sides)) {
            let volume: f64 = half.iter().map(|side| side.width()).product();
            let excess = (bounds.over(&half).magnitude() - highest) * volume;
            if excess > goal {
                boxes.insert((excess.to_bits(), age), half);
            }
        }
    }
    None
}

/// Cuts a box across the first of its widest sides.
fn halves(sides: Vec<Interval>) -> [Vec<Interval>; 2] {
    let widest = (0..sides.len()).min_by_key(|&side| !sides[side].width().to_bits()).unwrap_or(0);
    let middle = sides[widest].middle();
    let (mut below, mut above) = (sides.clone(), sides);
    (below[widest].high, above[widest].low) = (middle, middle);
    [below, above]
}
