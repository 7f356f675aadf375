//! Integrates over a finite range, by halving the panel whose error may be greatest.
//!
//! Errors are bounded from the formula and not guessed from samples, so nothing can hide between
//! them. The samples are taken once, when the panels are settled.

use std::{cmp::Ordering, collections::BinaryHeap};

use super::{
    gauss::{self, POINTS},
    integrand::Integrand,
};
use crate::{
    Error,
    bounds::{Interval, QUADRATURE_GAIN, greater, lesser},
    estimate::{Estimate, FINEST, LEAST_ERROR, Stop, UNBOUNDED},
    kernel::Pace,
    limits::MAX_SPAN_EVALUATIONS,
    maths::BLOCK,
};

/// What a panel's sum may lose to underflow: the least float for each of its terms.
const UNDERFLOW: f64 = f64::from_bits(POINTS as u64);

/// When to stop.
#[derive(Clone, Copy)]
pub(super) struct Effort {
    /// An error that is small enough.
    pub(super) allowance: f64,
    /// The most evaluations to use. Bounding a panel counts as sampling it.
    pub(super) quota: u64,
}

/// A range for one use of Gauss's rule, with what its bounds tell before any sample is taken.
pub(super) struct Panel {
    range: Interval,
    values: Interval,
    /// The most that Gauss's rule may be out by, rounding aside.
    pub(super) error: f64,
    /// Roughly its integral's size, if its error leaves that any meaning.
    mass: f64,
}

impl Panel {
    pub(super) fn new(integrand: &mut Integrand, range: Interval) -> Self {
        let (values, disc) = integrand.bounds.around(range);
        let as_smooth = disc.error(QUADRATURE_GAIN);
        let is_wide = gauss::stray_share(range) < 1.0;
        let height = if is_wide && as_smooth < values.width() { as_smooth } else { values.width() };
        let error = if height.is_nan() { f64::INFINITY } else { height * range.width() };
        let mass = if height < disc.centre.abs() { disc.centre.abs() * range.width() } else { 0.0 };
        Self { range, values, error, mass }
    }

    /// Samples that are not finite say nothing, and the bounds stand in for them.
    fn estimate(&self, integrand: &mut Integrand, samples: &[f64]) -> Estimate {
        let Self { range, values, error, .. } = *self;
        let (value, mass) = gauss::integrate(range, samples);
        let [low, high] = [values.low, values.high].map(|height| height * range.width());
        let place = range.middle();
        if !value.is_finite() || !mass.is_finite() {
            let value = Some(low / 2.0 + high / 2.0).filter(|middle| middle.is_finite());
            let (error, value) = value.map_or((UNBOUNDED, 0.0), |value| (high - low, value));
            let is_too_large = values.is_bounded() && error == UNBOUNDED;
            let mass = if is_too_large { UNBOUNDED } else { value.abs() };
            return Estimate { value, error, mass, place, ..Estimate::default() };
        }
        let noise = lesser(self.noise(integrand) * range.width(), high - low);
        let value = lesser(greater(value, low), high);
        // Values that hardly differ are all rounded alike.
        let (rounding, bias) = if high - low < 64.0 * noise { (0.0, noise) } else { (noise, 0.0) };
        // The places of the points within the panel are rounded too, which tells where it is steep.
        let highest = samples.iter().map(|sample| sample.abs()).fold(0.0, greater);
        let rounding =
            rounding + f64::EPSILON * mass + f64::EPSILON / 4.0 * highest * range.width();
        let bias = bias + if values.magnitude() == 0.0 { 0.0 } else { UNDERFLOW };
        Estimate { value, error, rounding, bias, mass, place, ..Estimate::default() }
    }

    /// How far a typical sample is out. The middle is too often a zero or a crest to be typical.
    fn noise(&self, integrand: &mut Integrand) -> f64 {
        let x = Interval::point(self.range.off_centre());
        let mut half_width = |x| {
            let width = integrand.bounds.over(&[x]).width();
            if width.is_nan() { f64::INFINITY } else { width / 2.0 }
        };
        match gauss::stray_share(self.range) {
            ..1e-6 => half_width(x),
            share => half_width(x) + lesser(share, 1.0) * half_width(x.padded(1)),
        }
    }

    /// The worst first, and of equals the narrowest, which leads straight to a pole.
    fn rank(&self) -> [u64; 2] {
        [self.error.abs().to_bits(), !self.range.width().to_bits()]
    }
}

pub(super) fn integrate(
    integrand: &mut Integrand,
    range: Interval,
    effort: Effort,
    pace: &mut Pace<'_>,
) -> Result<Estimate, Error> {
    let mut open = BinaryHeap::from([Panel::new(integrand, range)]);
    let (mut stuck, mut evaluations) = (Vec::new(), POINTS as u64);
    let mut allowance = greater(effort.allowance, LEAST_ERROR);
    let quota = effort.quota.min(MAX_SPAN_EVALUATIONS);
    let stop = loop {
        let Some(worst) = open.pop() else { break Stop::Stuck };
        allowance = greater(allowance, worst.mass * FINEST);
        if let Some(void) = undefined(integrand, &worst, pace)? {
            return Ok(Estimate { evaluations, ..void });
        }
        let is_enough = worst.error * (open.len() + 1) as f64 <= allowance;
        match worst.range.halves() {
            Some(halves) if !is_enough && evaluations < quota => {
                pace.charge(4 * integrand.bounds.cost())?;
                evaluations += 2 * POINTS as u64;
                for panel in halves.map(|half| Panel::new(integrand, half)) {
                    allowance = greater(allowance, panel.mass * FINEST);
                    open.push(panel);
                }
            }
            None if !is_enough && worst.error.is_finite() => stuck.push(worst),
            halves => {
                open.push(worst);
                break match halves {
                    _ if is_enough && stuck.is_empty() => Stop::Satisfied,
                    Some(_) if !is_enough => Stop::Spent,
                    _ => Stop::Stuck,
                };
            }
        }
    };
    stuck.extend(open.into_sorted_vec());
    Ok(Estimate { evaluations, stop, ..sample(integrand, &stuck, pace)? })
}

/// Says so if the formula has no finite value in the middle of a panel that has no pole.
fn undefined(
    integrand: &mut Integrand,
    panel: &Panel,
    pace: &mut Pace<'_>,
) -> Result<Option<Estimate>, Error> {
    if panel.values.is_bounded() || panel.values.has_pole {
        return Ok(None);
    }
    let x = panel.range.middle();
    let value = integrand.sample(x, pace)?;
    Ok((!value.is_finite()).then(|| Estimate::undefined(x, value, integrand.at(x))))
}

fn sample(
    integrand: &mut Integrand,
    panels: &[Panel],
    pace: &mut Pace<'_>,
) -> Result<Estimate, Error> {
    let mut estimates = Vec::new();
    for panels in panels.chunks(BLOCK / POINTS) {
        for (points, panel) in integrand.kernel.points().chunks_mut(POINTS).zip(panels) {
            points.copy_from_slice(&gauss::points(panel.range));
        }
        pace.charge(panels.len() * integrand.bounds.cost())?;
        let values = integrand.kernel.values(panels.len() * POINTS, pace)?.to_vec();
        let samples = panels.iter().zip(values.chunks(POINTS));
        estimates.extend(samples.map(|(panel, samples)| panel.estimate(integrand, samples)));
    }
    Ok(Estimate::sum(&estimates))
}

impl Ord for Panel {
    fn cmp(&self, other: &Self) -> Ordering {
        self.rank().cmp(&other.rank()).then(other.range.low.total_cmp(&self.range.low))
    }
}

impl PartialOrd for Panel {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl PartialEq for Panel {
    fn eq(&self, other: &Self) -> bool {
        self.cmp(other).is_eq()
    }
}

impl Eq for Panel {}
