//! Some boxes of a multiple integral, as one task: it halves the box whose error may be greatest.

use std::{
    cmp::Reverse,
    collections::{BTreeMap, BinaryHeap},
};

use serde::{Deserialize, Serialize};

use super::{Multiple, cell::Cell, patch::Patch, region::Region};
use crate::{
    Error,
    bounds::{Interval, greater},
    estimate::{Estimate, FINEST, LEAST_ERROR, Stop},
    kernel::Pace,
    limits::MAX_BOXES,
};

/// Cutting a box takes about as long as this many evaluations, and counts as that.
const CUT_EVALUATIONS: u64 = 512;

/// The part of the tolerance that a first round aims at. Its guess at the value may be too high.
const FIRST_SHARE: f64 = 1.0 / 4.0;

/// A box of one patch, as it is sent.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct Piece {
    pub(super) patch: usize,
    pub(super) sides: Vec<[f64; 2]>,
}

/// Some boxes, and how well to integrate them.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Batch {
    pub(super) integral: Multiple,
    /// None for the whole of every patch.
    pub(super) pieces: Option<Vec<Piece>>,
    /// An error that is small enough. With none, the tolerance and the boxes' own sizes tell.
    pub(super) allowance: Option<f64>,
    /// The most evaluations to use.
    pub(super) quota: u64,
}

/// The pieces of a [`Batch`], each with its estimate.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Outcome(pub(super) Vec<(Piece, Estimate)>);

/// The boxes that some pieces have been cut into.
pub(super) struct Mesh {
    patches: BTreeMap<usize, Patch>,
    /// Each box, with the number of its patch and the place of its piece.
    cells: Vec<(Cell, usize, usize)>,
    /// The boxes that may be cut: the worst first, and of equals the smallest, which leads straight
    /// to whatever cannot be bounded.
    open: BinaryHeap<(u64, Reverse<u64>, usize)>,
    /// The sum of the boxes' masses.
    mass: f64,
    /// How often a box of each piece was cut.
    cuts: Vec<u64>,
}

impl Batch {
    pub(crate) fn compute(&self, pace: &mut Pace<'_>) -> Result<Outcome, Error> {
        self.integral.check()?;
        let region = Region::new(&self.integral.sampled)?;
        let whole = |patch| Piece { patch, sides: vec![[0.0, 1.0]; region.dimensions()] };
        let pieces =
            self.pieces.clone().unwrap_or_else(|| (0..region.patches.len()).map(whole).collect());
        let mut mesh = Mesh::new(&region, &pieces)?;
        let (stop, mut share) = self.refine(&mut mesh, pace)?;
        while mesh.evaluations(share) > self.quota && share < f64::MAX {
            share *= 16.0;
        }
        let mut estimates = vec![Vec::new(); pieces.len()];
        for (cell, patch, piece) in &mesh.cells {
            let patch = mesh.patches.get_mut(patch).expect("a box's patch was made before it");
            pace.charge(patch.bounds.cost())?;
            estimates[*piece].push(cell.estimate(patch, share, pace)?);
        }
        let sums = estimates.iter().zip(&mesh.cuts).map(|(estimates, cuts)| {
            let sum = Estimate::sum(estimates);
            Estimate {
                evaluations: sum.evaluations + cuts * CUT_EVALUATIONS,
                stop: stop.max(sum.stop),
                ..sum
            }
        });
        Ok(Outcome(pieces.into_iter().zip(sums).collect()))
    }

    /// Cuts boxes until that is enough or cannot go on. Says which, and what error each box may have.
    fn refine(&self, mesh: &mut Mesh, pace: &mut Pace<'_>) -> Result<(Stop, f64), Error> {
        let mut next_count = 2 * mesh.cells.len();
        loop {
            let allowance =
                self.allowance.unwrap_or(FIRST_SHARE * self.integral.tolerance.goal(mesh.mass));
            let count = mesh.cells.len();
            let share = greater(allowance, greater(mesh.mass * FINEST, LEAST_ERROR)) / count as f64;
            let Some(worst) = mesh.worst() else { return Ok((Stop::Stuck, share)) };
            if worst.is_undefined() {
                return Ok((Stop::NotANumber, f64::MAX));
            } else if worst.error <= share {
                return Ok((Stop::Satisfied, share));
            }
            // Counting what the boxes would cost takes a while, so it is done now and then.
            let cuts = mesh.cuts.iter().sum::<u64>() * CUT_EVALUATIONS;
            let is_dear = count >= next_count && mesh.evaluations(worst.error) > self.quota;
            if is_dear || cuts > self.quota / 2 || count >= MAX_BOXES {
                return Ok((Stop::Spent, greater(share, worst.error.min(mesh.mass) / 16.0)));
            } else if count >= next_count {
                next_count = count + count / 2;
            }
            if !mesh.cut_worst(pace)? {
                return Ok((Stop::Stuck, f64::MAX));
            }
        }
    }
}

impl Mesh {
    pub(super) fn new(region: &Region, pieces: &[Piece]) -> Result<Self, Error> {
        let (patches, cuts) = (BTreeMap::new(), vec![0; pieces.len()]);
        let mut mesh =
            Self { patches, cells: Vec::new(), open: BinaryHeap::new(), mass: 0.0, cuts };
        for (place, Piece { patch, sides }) in pieces.iter().enumerate() {
            let stretches = region.patches.get(*patch).filter(|it| it.len() == sides.len());
            let stretches = stretches.ok_or(Error::Misplaced)?;
            let bounds = &mut mesh
                .patches
                .entry(*patch)
                .or_insert_with(|| Patch::new(region, stretches))
                .bounds;
            let sides = sides.iter().map(|&[low, high]| Interval::new(low, high)).collect();
            mesh.cells.push((Cell::new(bounds, sides), *patch, place));
            mesh.list(place);
        }
        Ok(mesh)
    }

    /// Its boxes, to be sent.
    pub(super) fn pieces(&self) -> impl Iterator<Item = Piece> {
        self.cells.iter().map(|(cell, patch, _)| Piece {
            patch: *patch,
            sides: cell.sides.iter().map(|side| [side.low, side.high]).collect(),
        })
    }

    /// Halves the worst box. False if floats cannot, and nothing bounds its error.
    pub(super) fn cut_worst(&mut self, pace: &mut Pace<'_>) -> Result<bool, Error> {
        let Some((.., at)) = self.open.pop() else { return Ok(false) };
        let (cell, patch, piece) = &self.cells[at];
        let (patch, piece) = (*patch, *piece);
        let bounds =
            &mut self.patches.get_mut(&patch).expect("it was made before its boxes").bounds;
        pace.charge(16 * bounds.cost())?;
        self.cuts[piece] += 1;
        let Some([first, second]) = cell.halves(bounds) else { return Ok(cell.error.is_finite()) };
        self.mass = greater(self.mass - cell.mass(), 0.0);
        self.cells[at].0 = first;
        self.cells.push((second, patch, piece));
        self.list(at);
        self.list(self.cells.len() - 1);
        Ok(true)
    }

    fn list(&mut self, at: usize) {
        let (cell, ..) = &self.cells[at];
        self.mass += cell.mass();
        self.open.push((cell.error.abs().to_bits(), Reverse(cell.volume().to_bits()), at));
    }

    fn worst(&self) -> Option<&Cell> {
        self.open.peek().map(|&(.., at)| &self.cells[at].0)
    }

    /// What the cuts so far count as, and the samples that keep each box within this error.
    fn evaluations(&self, allowance: f64) -> u64 {
        let points = self.cells.iter().filter_map(|(cell, ..)| cell.points(allowance));
        let samples: usize = points.map(|points| points.iter().product::<usize>()).sum();
        samples as u64 + self.cuts.iter().sum::<u64>() * CUT_EVALUATIONS
    }
}
