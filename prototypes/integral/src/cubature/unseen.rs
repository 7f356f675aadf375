//! Tells how much mass may lie where no sample came: in a thin ridge or peak, near a pole, or far out.
//!
//! The series' spread does not show it, since all of them miss it alike.

use super::{
    Sampling,
    cube::Cube,
    draw::SERIES,
    peaks,
    points::Coordinate,
    search::{self, Clue, HALVINGS},
};
use crate::{
    bounds::{Interval, greater, lesser},
    kernel::{Id, Kernel, Pace, Value},
    limits::MAX_SEARCH_STEPS,
    maths::BLOCK,
};

/// A region that should hold this many samples holds none once in 3,000 times.
const MISSED_SAMPLES: f64 = 8.0;

/// What a search finds is rough, and counts this many times.
const MARGIN: f64 = 1.5;

/// The most that the unseen foot of a pole is taken to hold, against its top.
const FOOT: f64 = 16.0;

/// The most points at which one step is sampled, to see what values it takes.
const MAX_PROBE: u64 = 1 << 18;

/// The most steps that are followed by themselves.
const MAX_CLUES: usize = 32;

/// What the samples amount to.
pub(super) struct Seen {
    /// The greatest size of any.
    pub(super) highest: f64,
    pub(super) count: u64,
    /// A mass that is too small to be worth bounding more closely.
    pub(super) enough: f64,
}

#[derive(Default)]
pub(super) struct Unseen {
    /// The mass above the highest sample that the formula's bounds leave room for.
    pub(super) room: f64,
    /// The mass that is thought to lie elsewhere. It is infinite if it cannot be told.
    pub(super) estimate: f64,
    /// A point of the cube where much of it is, or nothing.
    pub(super) place: Vec<f64>,
}

impl Seen {
    /// The greatest volume that all samples may have missed.
    pub(super) fn gap(&self) -> f64 {
        MISSED_SAMPLES / self.count as f64
    }
}

impl Unseen {
    pub(super) fn of(cube: &Cube, seen: &Seen) -> Self {
        let clues = clues(cube, seen);
        // What a step hides may also be lower than the highest sample.
        let is_hiding = clues.iter().any(|(_, clue)| matches!(clue, Clue::Range { .. }));
        let low = if is_hiding { seen.highest * seen.gap() } else { 0.0 };
        let high = match cube.bounds(cube.root).over(&cube.sides()).has_pole {
            true => Self::searched(cube, seen, clues),
            false => peaks::room(cube, seen),
        };
        Self { estimate: high.estimate + low, ..high }
    }

    pub(super) fn mass(&self) -> f64 {
        self.room + self.estimate
    }

    fn searched(cube: &Cube, seen: &Seen, clues: Vec<(Id, Clue)>) -> Self {
        let steps = cube.bounds(cube.root).steps().len();
        let work_a_box = 4 * steps * HALVINGS * cube.dimensions() * (clues.len() + 1);
        let boxes = (MAX_SEARCH_STEPS / work_a_box).clamp(8, 256);
        let follow = |clue| search::follow(cube, seen, clue, boxes);
        let found: Vec<_> = clues.into_iter().map(follow).collect();
        let (of_steps, of_whole) =
            (found.iter().map(Self::mass).sum(), follow((cube.root, Clue::Height)));
        let top = MARGIN * greater(of_steps, of_whole.estimate);
        // The foot of a pole, below the highest sample, lies where about one sample would have come.
        let estimate = top + lesser(FOOT * top, seen.highest / seen.count as f64);
        let most =
            found.into_iter().fold(of_whole, |a, b| if b.estimate > a.estimate { b } else { a });
        Self { estimate, ..most }
    }
}

/// The steps that bring in a pole, and those that samples took over little of their range.
fn clues(cube: &Cube, seen: &Seen) -> Vec<(Id, Clue)> {
    let counts = cube.graph.reader_counts(cube.root);
    let ids: Vec<_> = (0..=cube.root).filter(|&id| counts[id] > 0).collect();
    let mut bounds = cube.bounds(cube.root);
    let [inside, whole] = [&cube.interior, &cube.sides()].map(|sides| {
        bounds.over(sides);
        bounds.last_values().to_vec()
    });
    let clue = |(step, value): (usize, &Value)| {
        let Value::Call(_, inputs) = value else { return None };
        if inside[step].has_pole && inputs.iter().all(|&input| !inside[input].has_pole) {
            return Some((ids[step], Clue::Pole));
        }
        let bounds = whole[step];
        let varies = bounds.width() > 1e-12 * bounds.magnitude() && bounds.width().is_normal();
        let sampled = varies.then(|| too_narrow(cube, ids[step], seen, bounds.width() / 4.0))??;
        Some((ids[step], Clue::Range { sampled, bounds }))
    };
    bounds.steps().iter().enumerate().rev().filter_map(clue).take(MAX_CLUES).collect()
}

/// The values that a step takes in one series, if they span less than this width.
fn too_narrow(cube: &Cube, step: Id, seen: &Seen, width: f64) -> Option<Interval> {
    let points = (seen.count / SERIES as u64).clamp(1, MAX_PROBE).next_multiple_of(BLOCK as u64);
    let new = |variable| Coordinate::new(Sampling::Sobol, 0, 0, variable, points);
    let coordinates: Vec<_> = (0..cube.dimensions()).map(new).collect();
    let mut kernel = Kernel::compile(&cube.graph, step, cube.dimensions());
    let mut range = Interval::new(f64::INFINITY, f64::NEG_INFINITY);
    for start in (0..points).step_by(BLOCK) {
        for (variable, coordinate) in coordinates.iter().enumerate() {
            coordinate.fill(start..start + BLOCK as u64, kernel.variable(variable));
        }
        for &value in kernel.values(BLOCK, &mut Pace::new(&mut |_| true)).ok()? {
            range.low = if value < range.low { value } else { range.low };
            range.high = if value > range.high { value } else { range.high };
        }
        if range.width() >= width {
            return None;
        }
    }
    range.is_bounded().then_some(range)
}
