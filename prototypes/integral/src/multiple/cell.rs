//! One box of a patch: what bounds tell of it, where to cut it, and its integral.

use super::{
    patch::Patch,
    rule::{self, MAX_POINTS},
    singular,
};
use crate::{
    Error,
    bounds::{Bounds, Disc, Interval, greater, lesser, quadrature_gain},
    estimate::{Estimate, Stop, UNBOUNDED},
    kernel::Pace,
};

/// The logarithm of the factor by which one more point lessens a rule's error.
const GAIN_OF_A_POINT: f64 = 1.925;

/// In a box of less volume, a sample may be NaN by rounding alone, and bounds stand in for it.
const SLIVER: f64 = 1e-9;

pub(super) struct Cell {
    pub(super) sides: Vec<Interval>,
    values: Interval,
    /// The formula's bounds along each side, wherever the others are.
    discs: Vec<Disc>,
    /// If it has no bound: a bit for each side at whose 0 that is.
    at_fault: u32,
    /// The most that the largest rules may be out by, rounding aside.
    pub(super) error: f64,
}

impl Cell {
    pub(super) fn new(bounds: &mut Bounds, sides: Vec<Interval>) -> Self {
        let values = bounds.over(&sides);
        let mut cell = Self { sides, values, discs: Vec::new(), at_fault: 0, error: f64::INFINITY };
        if values.is_bounded() {
            cell.discs = (0..cell.sides.len()).map(|place| bounds.disc_along(place)).collect();
            cell.error =
                cell.height_of_error(&vec![cell.most_points(); cell.sides.len()]) * cell.volume();
        } else if !values.is_empty() {
            cell.at_fault = singular::sides_at_fault(bounds, &cell.sides);
            cell.error = singular::mass(bounds, &cell.sides, cell.at_fault);
        }
        cell
    }

    /// Whether the formula has no value anywhere in it.
    pub(super) fn is_undefined(&self) -> bool {
        self.values.is_empty()
    }

    /// Roughly the size of its integral, if its error leaves that any meaning.
    pub(super) fn mass(&self) -> f64 {
        let typical = self.discs.first().map_or(0.0, |disc| disc.centre.abs()) * self.volume();
        if self.error < typical { typical } else { 0.0 }
    }

    pub(super) fn volume(&self) -> f64 {
        self.sides.iter().map(|side| side.width()).product()
    }

    /// Cuts the side that is most to blame for the error, unless floats cannot.
    pub(super) fn halves(&self, bounds: &mut Bounds) -> Option<[Self; 2]> {
        let (place, cut) = match self.at_fault {
            0 => {
                let place = self.worst_side(bounds)?;
                (place, self.sides[place].halves()?[0].high)
            }
            at_fault => singular::cut(&self.sides, at_fault)?,
        };
        let Interval { low, high, .. } = self.sides[place];
        Some([Interval::new(low, cut), Interval::new(cut, high)].map(|half| {
            let mut sides = self.sides.clone();
            sides[place] = half;
            Self::new(bounds, sides)
        }))
    }

    /// The fewest points along each side that keep the error within `allowance`, or as near to it as
    /// they can. None are needed where the formula's range alone does that.
    pub(super) fn points(&self, allowance: f64) -> Option<Vec<usize>> {
        let height = greater(allowance, 2.0 * self.error) / self.volume();
        let fewest = |disc: &Disc| {
            let is_enough = |&points: &usize| {
                disc.radius * quadrature_gain(points) <= height / self.sides.len() as f64
            };
            let gains = libm::log(disc.radius * quadrature_gain(1) / height) / GAIN_OF_A_POINT;
            let first = (gains as usize).clamp(1, self.most_points());
            (first..self.most_points()).find(is_enough).unwrap_or(self.most_points()).max(2)
        };
        (self.values.is_bounded() && self.values.width() > height)
            .then(|| self.discs.iter().map(fewest).collect())
    }

    pub(super) fn estimate(
        &self,
        patch: &mut Patch,
        allowance: f64,
        pace: &mut Pace<'_>,
    ) -> Result<Estimate, Error> {
        let (Interval { low, high, .. }, volume) = (self.values, self.volume());
        if !self.values.is_bounded() {
            let stop = match self.error.is_infinite() {
                _ if self.is_undefined() => Stop::NotANumber,
                true if singular::outgrows(&mut patch.bounds, &self.sides, self.at_fault) => {
                    Stop::Diverges
                }
                _ => Stop::Satisfied,
            };
            return Ok(Estimate { stop, ..Estimate::default() }.widened(self.error));
        }
        let point: Vec<_> = self.sides.iter().map(|side| side.off_centre()).collect();
        let near = patch.near(&point);
        if near.is_empty() {
            return Ok(Estimate::void(Stop::NotANumber, 0.0));
        }
        let by_range = ([low / 2.0 + high / 2.0, self.values.abs().low], (high - low) / 2.0);
        let (points, mut evaluations) = (self.points(allowance), 0);
        let ([mean, size], error) = match points {
            Some(points) => {
                evaluations = points.iter().product::<usize>() as u64;
                let [mean, size] = rule::means(&mut patch.kernel, &self.sides, &points, pace)?;
                let sampled =
                    ([lesser(greater(mean, low), high), size], self.height_of_error(&points));
                if size.is_nan() && volume > SLIVER {
                    return Ok(Estimate::void(Stop::NotANumber, 0.0));
                }
                if size.is_finite() { sampled } else { by_range }
            }
            None => by_range,
        };
        let noise = match (evaluations, &patch.lossy) {
            (0, None) => 0.0,
            _ => near.width() / 2.0,
        };
        let noise = if patch.lossy.is_none() { noise.min(high - low) } else { noise } * volume;
        // Values that hardly differ are all rounded alike, and so are constants.
        let is_alike = (high - low) * volume < 64.0 * noise || patch.lossy.is_some();
        let (rounding, bias) = if is_alike { (0.0, noise) } else { (noise, 0.0) };
        let (mass, underflow) =
            (size * volume, if low == 0.0 && high == 0.0 { 0.0 } else { f64::from_bits(4) });
        Ok(Estimate {
            value: mean * volume,
            error: error * volume,
            rounding: rounding + 2.0 * f64::EPSILON * mass,
            bias: lesser(bias + underflow + patch.bias * (mean * volume).abs(), UNBOUNDED),
            mass,
            evaluations,
            stop: Stop::Satisfied,
            place: 0.0,
        })
    }

    /// In three variables, two boxes with small rules cost less than one with large rules.
    fn most_points(&self) -> usize {
        if self.sides.len() < 3 { MAX_POINTS } else { 22 }
    }

    /// The error of rules with these points, for each unit of volume.
    fn height_of_error(&self, points: &[usize]) -> f64 {
        let of_side = |(disc, &points): (&Disc, _)| disc.error(quadrature_gain(points));
        let as_smooth: f64 = self.discs.iter().zip(points).map(of_side).sum();
        as_smooth.min(self.values.width())
    }

    /// The side along which the formula is hardest, judged on a line through the box. If it is easy
    /// on each such line, the side whose width does most to loosen the bounds.
    fn worst_side(&self, bounds: &mut Bounds) -> Option<usize> {
        let gain = quadrature_gain(self.most_points());
        let mut error_with = |is_fixed: &dyn Fn(usize) -> bool| {
            let side = |(place, side): (usize, &Interval)| match is_fixed(place) {
                true => Interval::point(side.off_centre()),
                false => *side,
            };
            let values = bounds.over(&self.sides.iter().enumerate().map(side).collect::<Vec<_>>());
            let free = (0..self.sides.len()).filter(|&place| !is_fixed(place));
            let error = free.map(|place| bounds.disc_along(place).error(gain)).sum::<f64>();
            if values.is_bounded() { error.min(values.width()) } else { f64::INFINITY }
        };
        let places = (0..self.sides.len()).filter(|&place| self.sides[place].halves().is_some());
        // Of sides that are alike, the one that spans most of its distance from 0 is cut.
        let spread = |place: usize| {
            let side = self.sides[place];
            if side.low == 0.0 { side.high.sqrt() } else { side.width() / side.low }
        };
        let greatest = |a: &(f64, usize), b: &(f64, usize)| {
            a.0.total_cmp(&b.0).then(spread(a.1).total_cmp(&spread(b.1)))
        };
        let lines = places.clone().map(|place| (error_with(&|other| other != place), place));
        let (error, place) = lines.max_by(greatest)?;
        if error * self.volume() >= 1e-3 * self.error {
            return Some(place);
        }
        let without = places.map(|place| (-error_with(&|other| other == place), place));
        Some(without.max_by(greatest)?.1)
    }
}
