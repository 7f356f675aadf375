//! Bounds the mass that may lie above every sample, by bounding the formula on ever smaller boxes.

use std::collections::BTreeMap;

use super::{
    cube::Cube,
    unseen::{Seen, Unseen},
};
use crate::{
    bounds::{Interval, lesser},
    limits::{MAX_PEAK_SEARCH, MAX_SEARCH_STEPS},
};

/// A part of the cube in which the bounds reach above the samples.
struct Cell {
    sides: Vec<Interval>,
    volume: f64,
    /// By how much the bounds reach above the samples.
    excess: f64,
}

/// The most that the bounds leave room for, wherever the volume that the samples missed may lie.
pub(super) fn room(cube: &Cube, seen: &Seen) -> Unseen {
    let mut bounds = cube.bounds(cube.root);
    let (variables, steps) = (bounds.variables(), bounds.steps().len());
    let mut cell = |sides: Vec<Interval>| {
        let excess = bounds.over(&sides).magnitude() - seen.highest;
        let volume = sides.iter().map(|side| side.width()).product();
        (excess > 0.0).then_some(Cell { sides, volume, excess })
    };
    // By the most that each may hide, and then by age.
    let mut cells = BTreeMap::from_iter(cell(cube.sides()).map(|whole| ((0, 0), whole)));
    for turn in 1..=MAX_PEAK_SEARCH.min(MAX_SEARCH_STEPS / (2 * steps)) {
        if turn.is_power_of_two() && fill(cells.values(), seen.gap()).room <= seen.enough {
            break;
        }
        let Some(worst) = cells.last_entry() else { break };
        let Some(halves) = halves(&worst.get().sides, &variables) else { break };
        worst.remove();
        for (age, half) in (2 * turn..).zip(halves.into_iter().filter_map(&mut cell)) {
            cells.insert(((half.excess * lesser(half.volume, seen.gap())).to_bits(), age), half);
        }
    }
    fill(cells.values(), seen.gap())
}

/// The mass in this volume of the highest cells.
fn fill<'a>(cells: impl Iterator<Item = &'a Cell>, mut volume: f64) -> Unseen {
    let mut cells: Vec<_> = cells.collect();
    cells.sort_by(|a, b| b.excess.total_cmp(&a.excess));
    let place = cells.first().map(|cell| cell.sides.iter().map(|side| side.middle()).collect());
    let mut room = 0.0;
    for cell in cells {
        room += cell.excess * lesser(cell.volume, volume);
        volume -= cell.volume;
        if volume <= 0.0 {
            break;
        }
    }
    Unseen { room, estimate: 0.0, place: place.unwrap_or_default() }
}

/// Cuts a box across the first of its widest sides among `variables`, if floats allow.
pub(super) fn halves(sides: &[Interval], variables: &[usize]) -> Option<[Vec<Interval>; 2]> {
    let &widest = variables.iter().min_by_key(|&&side| !sides[side].width().to_bits())?;
    let middle = sides[widest].middle();
    let (mut below, mut above) = (sides.to_vec(), sides.to_vec());
    (below[widest].high, above[widest].low) = (middle, middle);
    (sides[widest].low < middle && middle < sides[widest].high).then_some([below, above])
}
