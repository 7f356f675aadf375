//! Integrates a function of one variable to a tolerance, or says why it cannot.
//!
//! The range is cut at the formula's poles and into equal pieces. Each task integrates one piece as
//! well as its quota of evaluations allows, and each merge sends the doubtful pieces out again.

mod asymptote;
mod beats;
mod beyond;
mod end;
mod gauss;
mod horizon;
mod integrand;
mod limit;
mod part;
mod piece;
mod poles;
mod reason;
mod rounds;
mod shift;
mod slow;
mod span;
mod waves;

use std::rc::Rc;

use integrand::{Integrand, Origin};
pub use part::{Coverage, Findings, Part};
pub use rounds::Rounds;
use serde::{Deserialize, Serialize};

use crate::{
    Error, Formula, Tolerance,
    bounds::{Interval, is_short},
    constant,
    integral::default_tasks,
    limits::MAX_POLES,
    stable::Stable,
};

/// An integral over one variable, to a tolerance.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Adaptive {
    /// The function of `x`, in any form that [`Formula`] reads.
    pub formula: String,
    /// Where it starts: a constant formula, such as `0`, `pi/2` or `-inf`.
    pub from: String,
    /// Where it ends, on either side of `from`.
    pub to: String,
    /// Points at which the formula is known to be singular or sharp.
    #[serde(default)]
    pub breaks: Vec<f64>,
    /// Whether to take Cauchy's principal value at the poles between the bounds.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub principal_value: bool,
    /// When it is done.
    #[serde(default = "Adaptive::default_tolerance")]
    pub tolerance: Tolerance,
    /// How many equal subranges it starts from.
    #[serde(default = "default_tasks")]
    pub tasks: u64,
}

impl Adaptive {
    /// Ten digits, in about a second of one thread at most.
    pub fn default_tolerance() -> Tolerance {
        Tolerance { relative: 1e-10, absolute: 0.0, evaluations: 1 << 24 }
    }

    /// Finds every mistake that can be found without sampling the formula, and gives the bounds.
    pub fn check(&self) -> Result<[f64; 2], Error> {
        self.formula.parse::<Formula>()?.real()?.check_orders()?;
        self.tolerance.check()?;
        let bounds = [constant(&self.from)?, constant(&self.to)?];
        let range = Interval::between(bounds[0], bounds[1]);
        let mut finite = bounds.iter().chain(&self.breaks).filter(|point| point.is_finite());
        if finite.any(|point| point.abs() > 1e307) {
            Err(Error::RangeTooWide)
        } else if let Some(&point) = self.breaks.iter().find(|&&point| !range.contains(point)) {
            Err(Error::BreakOutside(point))
        } else if self.breaks.len() > MAX_POLES {
            Err(Error::TooManyBreaks)
        } else if self.tasks == 0 {
            Err(Error::NoTasks)
        } else {
            Ok(bounds)
        }
    }

    /// The first round.
    pub(crate) fn divide(self) -> Result<(Vec<Part>, Rounds), Error> {
        let [from, to] = self.check()?;
        let (formula, range) = (part::parsed(&self.formula)?, Interval::between(from, to));
        let pieces = match from == to {
            true => Vec::new(),
            false => piece::lay_out(&formula, range, &self),
        };
        let slip = if from == to { 0.0 } else { slip(&formula, from) + slip(&formula, to) };
        let mut rounds = Rounds::new(self.formula, self.tolerance, to < from, slip);
        rounds.is_huge = is_huge(&formula, range);
        Ok((rounds.parts(pieces, 0.0), rounds))
    }
}

/// Whether some octave of `range` is seen to have a mass so near the top of the floats that bounds
/// on it would overflow.
fn is_huge(formula: &Rc<Stable>, range: Interval) -> bool {
    let mut integrand = Integrand::new(formula, Origin::NONE);
    let octaves = (-4..64).map(|octave| libm::scalbn(1.0, octave)).flat_map(|x| [x, -x]);
    let mut points =
        octaves.chain([range.low, range.off_centre(), range.high]).filter(|&x| range.contains(x));
    points.any(|x| x.is_finite() && integrand.at(x).abs().low * x.abs() > 1e250)
}

/// What the integral may have changed by when a bound such as 0.1 was rounded. A pole moves with it.
fn slip(formula: &Rc<Stable>, bound: f64) -> f64 {
    if is_short(bound) {
        return 0.0;
    }
    let values = Integrand::new(formula, Origin::NONE)
        .bounds
        .over(&[Interval::point(bound).padded(poles::BLUR)]);
    let is_plain = values.is_bounded() && !values.has_pole;
    if is_plain { values.abs().low * f64::EPSILON * bound.abs() } else { 0.0 }
}
