//! Estimates the mass above every sample where the formula has no bound: near poles, and towards infinity.
//!
//! Boxes are halved for as long as the bounds of one step of the formula make them suspect, and are
//! sampled once when they no longer do. A pole along a line makes too many, so a random few stand for all.

use super::{
    cube::Cube,
    peaks::halves,
    points::{random, unit},
    unseen::{Seen, Unseen},
};
use crate::{
    bounds::{Bounds, Interval, greater, lesser},
    kernel::Id,
};

/// How many times each side is halved.
pub(super) const HALVINGS: usize = 46;

/// The halvings over which a pole's mass must fall to a half, for the rest of it to be told.
const TREND: usize = 6;

/// What makes a box suspect.
#[derive(Clone, Copy)]
pub(super) enum Clue {
    /// The step may be far above every sample, and above its own least value in the box.
    Height,
    /// The step may have a pole.
    Pole,
    /// The step may go most of the way from the values that samples gave it to its `bounds`.
    Range { sampled: Interval, bounds: Interval },
}

/// A box that is still suspect.
struct Suspect {
    sides: Vec<Interval>,
    /// The volume of all the boxes that this one stands for.
    volume: f64,
}

/// Follows a clue in one step, with about this many boxes at a time.
pub(super) fn follow(cube: &Cube, seen: &Seen, (step, clue): (Id, Clue), most: usize) -> Unseen {
    let mut guide = cube.bounds(step);
    let variables = guide.variables();
    let mut sampler = Sampler::new(cube, seen);
    let mut suspects = vec![Suspect { sides: cube.sides(), volume: 1.0 }];
    let (mut masses, mut is_reached) = ([0.0; HALVINGS], false);
    for cut in 0..HALVINGS * variables.len() {
        let points = (most / suspects.len().max(1)).clamp(1, 16);
        for Suspect { sides, volume } in std::mem::take(&mut suspects) {
            for sides in halves(&sides, &variables).into_iter().flatten() {
                let values = match clue {
                    Clue::Range { .. } => guide.over(&sides),
                    _ => guide.over(&within(&sides, &cube.interior)),
                };
                is_reached |= clue.is_reached(values);
                let half = Suspect { sides, volume: volume / 2.0 };
                match clue.is_suspect(values, seen.highest) {
                    true => suspects.push(half),
                    false => masses[cut / variables.len()] += sampler.settle(&half, points),
                }
            }
        }
        suspects = sampler.thinned(suspects, most);
    }
    let last_two = |halvings: usize| {
        [2, 1].map(|back| masses[HALVINGS - back * halvings..][..halvings].iter().sum::<f64>())
    };
    let ([before, last], [just_before, very_last]) = (last_two(TREND), last_two(TREND / 2));
    // A weak pole stands out from the rest of the function only at the very end.
    let is_lasting = last > before / 2.0 || very_last > 0.8 * just_before;
    let is_out_of_reach = matches!(clue, Clue::Range { .. }) && !is_reached;
    match suspects.first() {
        Some(suspect) if is_out_of_reach || is_lasting => Unseen {
            room: 0.0,
            estimate: f64::INFINITY,
            place: suspect.sides.iter().map(|side| side.middle()).collect(),
        },
        _ => Unseen { room: 0.0, estimate: sampler.excess + last, place: sampler.heaviest.1 },
    }
}

impl Clue {
    fn is_suspect(self, values: Interval, highest: f64) -> bool {
        match self {
            Self::Height => values.magnitude() > 2.0 * greater(highest, values.abs().low),
            Self::Pole => values.has_pole,
            Self::Range { sampled, bounds } => {
                let near = grown(sampled, bounds.width() / 4.0);
                (values.low < near.low || values.high > near.high) && !self.is_reached(values)
            }
        }
    }

    /// Whether all of these values are new to the samples.
    fn is_reached(self, values: Interval) -> bool {
        let Self::Range { sampled, bounds } = self else { return false };
        let near = grown(sampled, bounds.width() / 8.0);
        values.high < near.low || values.low > near.high
    }
}

fn grown(range: Interval, margin: f64) -> Interval {
    Interval::new(range.low - margin, range.high + margin)
}

fn within(sides: &[Interval], limits: &[Interval]) -> Vec<Interval> {
    let common = |(a, b): (&Interval, &Interval)| {
        Interval::new(greater(a.low, b.low), lesser(a.high, b.high))
    };
    sides.iter().zip(limits).map(common).collect()
}

/// Makes a search's random choices, which are the same every time.
struct Sampler {
    bounds: Bounds,
    highest: f64,
    draws: u64,
    /// The mass above `highest` in the boxes that are settled.
    excess: f64,
    /// The most of that which one point showed, and the point.
    heaviest: (f64, Vec<f64>),
}

impl Sampler {
    fn new(cube: &Cube, seen: &Seen) -> Self {
        let bounds = cube.bounds(cube.root);
        Self { bounds, highest: seen.highest, draws: 0, excess: 0.0, heaviest: (0.0, Vec::new()) }
    }

    /// Counts a box's excess, and gives its whole mass, going by this many points.
    fn settle(&mut self, suspect: &Suspect, points: usize) -> f64 {
        let (volume, mut mass) = (suspect.volume / points as f64, 0.0);
        for _ in 0..points {
            let point: Vec<_> =
                suspect.sides.iter().map(|side| side.low + self.draw() * side.width()).collect();
            let size = self.size(point.iter().copied());
            let excess = greater(size - self.highest, 0.0) * volume;
            (mass, self.excess) = (mass + size * volume, self.excess + excess);
            if excess > self.heaviest.0 {
                self.heaviest = (excess, point);
            }
        }
        mass
    }

    /// Keeps about this many, half for their volume and half for their mass. The highest are always
    /// kept, so that a pole at one point is not lost among the boxes along a line.
    fn thinned(&mut self, suspects: Vec<Suspect>, most: usize) -> Vec<Suspect> {
        if suspects.len() <= most {
            return suspects;
        }
        let sized =
            |suspect: Suspect| (self.size(suspect.sides.iter().map(|side| side.middle())), suspect);
        let mut sized: Vec<_> = suspects.into_iter().map(sized).collect();
        sized.sort_by(|a, b| b.0.total_cmp(&a.0));
        let volume: f64 = sized.iter().map(|(_, suspect)| suspect.volume).sum();
        let mass: f64 = sized.iter().map(|(size, suspect)| size * suspect.volume).sum();
        let keep = |(rank, (size, suspect)): (usize, (f64, Suspect))| {
            let of_mass = if mass.is_normal() { size / mass } else { 1.0 / volume };
            let chance = most as f64 / 2.0 * suspect.volume * (1.0 / volume + of_mass);
            let chance = if rank < most / 16 { 1.0 } else { lesser(chance, 1.0) };
            (self.draw() < chance).then(|| Suspect { volume: suspect.volume / chance, ..suspect })
        };
        sized.into_iter().enumerate().filter_map(keep).collect()
    }

    /// The least that the function's size can be at a point, so that rounding is not taken for mass.
    fn size(&mut self, point: impl Iterator<Item = f64>) -> f64 {
        let size = self.bounds.over(&Vec::from_iter(point.map(Interval::point))).abs().low;
        if size.is_nan() { 0.0 } else { size }
    }

    /// A random number from 0 to 1.
    fn draw(&mut self) -> f64 {
        self.draws += 1;
        unit(random(0, self.draws))
    }
}
