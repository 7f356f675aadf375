//! Integrates all the way to a pole or to infinity: outright up to a horizon, and past it by
//! extrapolation.
//!
//! Past the horizon the function is faded out smoothly, ever further along. Fading cancels any
//! oscillation, of whatever frequency. What it cuts off otherwise is a sum of powers of the
//! distance, and such a sequence has a limit that can be found from a few terms.

use std::f64::consts::LN_2;

use super::{
    asymptote, beats,
    beyond::{keeps_swinging, resurgence, unforeseen},
    horizon::{Horizon, Way, scout},
    integrand::Integrand,
    limit::{TERMS, limit},
    slow::Slow,
    span::{self, Effort},
    waves::{self, Band},
};
use crate::{
    Error,
    bounds::{Interval, greater, lesser},
    estimate::{Estimate, FINEST, Stop, UNBOUNDED},
    kernel::Pace,
    maths::{BLOCK, Function},
};

/// The octaves from the middle of a fade to where it is within 1e-17 of 0 or 1.
const FADE: f64 = 1.0;

/// The least octaves from one fade to the next.
const STRIDE: f64 = 0.5;

/// How many times a hazy horizon is moved on by an octave, in search of a better estimate.
const ADVANCES: u32 = 40;

/// Ample for extrapolating a function that does not oscillate, which is never done twice.
const CLEAR_QUOTA: u64 = 1 << 18;

/// About how many times scouting bounds the formula.
const SCOUTING_BOUNDS: usize = 500;

/// The octaves up to the horizon, and the estimate of all that is past it.
pub(super) fn integrate(
    integrand: &mut Integrand,
    way: Way,
    effort: Effort,
    pace: &mut Pace<'_>,
) -> Result<(f64, Estimate), Error> {
    pace.charge(SCOUTING_BOUNDS * integrand.bounds.cost())?;
    if asymptote::diverges(integrand, way) {
        return Ok((0.0, Estimate::void(Stop::Diverges, 0.0)));
    }
    let (horizon, scale) = scout(integrand, way, effort.allowance);
    let effort = Effort { allowance: greater(effort.allowance, scale * FINEST), ..effort };
    let (distance, estimate) = match horizon {
        Horizon::Undefined(x) => {
            let value = integrand.sample(x, pace)?;
            (0.0, Estimate::undefined(x, value, integrand.at(x)))
        }
        Horizon::Overflows(x) => (0.0, Estimate::void(Stop::Overflows, x)),
        Horizon::Negligible { distance, error } => {
            let slow = Slow::of(integrand, way.after(distance)).mass();
            (distance, Estimate { error, ..Estimate::default() }.widened(2.0 * slow))
        }
        Horizon::Clear { distance, is_restless: true }
            if !Slow::of(integrand, way.after(distance)).can_be_subtracted() =>
        {
            (distance, Estimate::void(Stop::Stuck, 0.0))
        }
        Horizon::Clear { distance, .. } if distance < reach(STRIDE) => {
            (distance, Estimate::void(Stop::Stuck, 0.0))
        }
        Horizon::Clear { distance, .. } => {
            let stride = greater(distance / 32.0, STRIDE);
            let distance = distance - reach(stride);
            let effort = Effort { quota: CLEAR_QUOTA, ..effort };
            (distance, extrapolate(integrand, way.after(distance), stride, effort, pace)?)
        }
        Horizon::Hazy { distance, settled } => {
            let first = greater(distance - reach(STRIDE), settled);
            let start = way.after(first.min(distance));
            let has_beats = beats::unforeseen(integrand, start) > effort.allowance;
            let whole =
                (!has_beats).then(|| advance(integrand, way, first, effort, pace)).transpose()?;
            let spent = whole.map_or(0, |(_, estimate)| estimate.evaluations);
            let has_no_limit = |(_, it): (f64, Estimate)| {
                let is_too_far = settled > distance && it.stop == Stop::Spent;
                it.error == UNBOUNDED
                    && (is_too_far || matches!(it.stop, Stop::Stuck | Stop::Unsettled))
            };
            // Bessel functions are waves only from some way along.
            let starts = [distance - 4.0, distance].map(|start| greater(start, 0.0));
            for start in starts.into_iter().filter(|_| whole.is_none_or(has_no_limit)) {
                if let bands @ [_, _, ..] = &mut waves::bands(integrand, way.after(start))[..] {
                    let sum = by_bands(bands, way.after(start), effort, pace)?;
                    return Ok((start, Estimate { evaluations: spent + sum.evaluations, ..sum }));
                }
            }
            whole.map_or_else(|| advance(integrand, way, first, effort, pace), Ok)?
        }
    };
    let negligible = greater(effort.allowance, estimate.error);
    Ok((distance, estimate.widened(resurgence(integrand, way.after(distance), negligible))))
}

/// The integral along all of `way`, as the sum of those of its bands.
fn by_bands(
    bands: &mut [Band],
    way: Way,
    effort: Effort,
    pace: &mut Pace<'_>,
) -> Result<Estimate, Error> {
    let effort = Effort { allowance: effort.allowance / bands.len() as f64, ..effort };
    let mut estimates = Vec::new();
    for Band { integrand, onset } in bands {
        let (distance, beyond) = integrate(integrand, way.after(*onset), effort, pace)?;
        // Bands may diverge where their sum does not.
        estimates.push(if beyond.stop.is_fatal() {
            Estimate::void(Stop::Stuck, 0.0)
        } else {
            beyond
        });
        if *onset + distance > 0.0 {
            let range = Interval::between(way.start, way.after(*onset).at(distance));
            estimates.push(span::integrate(integrand, range, effort, pace)?);
        }
    }
    Ok(Estimate::sum(&estimates))
}

/// The octaves that an extrapolation looks at.
fn reach(stride: f64) -> f64 {
    2.0 * FADE + (TERMS - 1) as f64 * stride
}

/// Further on, powers and oscillations are cleaner, but cost more and may be lost in rounding.
fn advance(
    integrand: &mut Integrand,
    way: Way,
    first: f64,
    effort: Effort,
    pace: &mut Pace<'_>,
) -> Result<(f64, Estimate), Error> {
    let mut best = (first, Estimate::void(Stop::Spent, 0.0));
    let (mut evaluations, mut is_spent) = (0, false);
    for distance in (0..ADVANCES).map(|octave| first + f64::from(octave)) {
        let effort = Effort { quota: effort.quota.saturating_sub(evaluations), ..effort };
        let next = extrapolate(integrand, way.after(distance), STRIDE, effort, pace)?;
        evaluations += next.evaluations;
        is_spent = next.stop == Stop::Spent;
        if is_spent || next.stop.is_fatal() && distance > first {
            break;
        }
        if next.doubt() <= best.1.doubt() {
            best = (distance, next);
        }
        let enough = greater(effort.allowance, 4.0 * next.rounding);
        if best.1.error <= enough || next.rounding > next.mass * 1e-3 {
            break;
        }
    }
    let stop = match best.1.stop {
        Stop::Stuck if is_spent && best.1.error == UNBOUNDED => Stop::Unsettled,
        Stop::Satisfied | Stop::Stuck if is_spent => Stop::Spent,
        Stop::Stuck if best.1.error <= effort.allowance => Stop::Satisfied,
        stop => stop,
    };
    Ok((best.0, Estimate { evaluations, stop, ..best.1 }))
}

/// The integral along all of `way`, from fades that are `stride` octaves apart.
fn extrapolate(
    integrand: &mut Integrand,
    way: Way,
    stride: f64,
    effort: Effort,
    pace: &mut Pace<'_>,
) -> Result<Estimate, Error> {
    let slow = Some(Slow::of(integrand, way)).filter(Slow::can_be_subtracted);
    let mut rest = slow.as_ref().map(|slow| slow.subtracted_from(integrand));
    let slow_height = slow.as_ref().map_or(0.0, Slow::height);
    let (mut values, mut last, mut evaluations) = ([0.0; TERMS], Estimate::default(), 0);
    for (term, value) in values.iter_mut().enumerate() {
        let middle = FADE + term as f64 * stride;
        let quota = effort.quota.saturating_sub(evaluations);
        // Extrapolating magnifies the terms' errors.
        let effort =
            Effort { allowance: greater(effort.allowance * 1e-4, slow_height * FINEST), quota };
        let range = way.between(0.0, middle + FADE);
        let faded = &mut faded(rest.as_ref().unwrap_or(integrand), way.after(middle));
        last = span::integrate(faded, range, effort, pace)?;
        evaluations += last.evaluations;
        if last.stop >= Stop::Spent {
            return Ok(Estimate { evaluations, ..Estimate::void(last.stop, last.place) });
        }
        *value = last.value;
    }
    // The slow terms' factors are rounded, so a trace of them is left in every octave.
    last.bias += 16.0 * f64::EPSILON * slow_height * reach(stride);
    let limit =
        match dies_away(rest.as_mut().unwrap_or(integrand), way, reach(stride), &last, pace)? {
            true => limit(values, last.doubt()),
            false => None,
        };
    let estimate = Estimate { evaluations, stop: Stop::Stuck, ..last };
    let Some((value, error)) = limit else { return Ok(estimate.widened(UNBOUNDED)) };
    let foreseen = (value - last.value).abs();
    // Over a long reach, only what settles as slowly as a logarithm leaves much doubt, and understates it.
    let is_creeping = stride > STRIDE && error > greater(foreseen / 20.0, 1e3 * last.doubt());
    let error = if is_creeping { 30.0 * error } else { error };
    let share = unforeseen(&mut integrand.bounds, way, reach(stride), greater(stride, 1.0));
    let error = error + share * foreseen + beats::unforeseen(integrand, way);
    let Some(slow) = slow else {
        // A slow term may be too low to show in the fades, and yet hold much.
        let slow = Slow::of(integrand, way.after(reach(stride))).mass();
        let slow = if slow <= 4.0 * foreseen { 0.0 } else { 2.0 * slow };
        return Ok(Estimate { value, ..estimate }.widened(error + slow));
    };
    // Where all is smooth, a bend further on puts the slow terms in doubt too.
    let bent = if stride > STRIDE { share * slow_height * reach(stride) } else { 0.0 };
    let rest = Estimate { value, ..estimate }.widened(error + bent);
    Ok(Estimate { stop: Stop::Stuck, ..Estimate::sum(&[rest, slow.integral(integrand, pace)?]) })
}

/// The function times a factor that falls from 1 to 0 along `way`, and is ½ at its start.
fn faded(integrand: &Integrand, way: Way) -> Integrand {
    let steepness = 6.0 / (FADE * LN_2);
    integrand.changed(|graph, x, value| {
        let ratio = graph.with(Function::Divide, x, way.start);
        let logarithm = graph.unary(Function::Ln, ratio);
        let steepness = if way.is_outward { -steepness } else { steepness };
        let argument = graph.with(Function::Multiply, logarithm, steepness);
        let step = graph.unary(Function::Erf, argument);
        let raised = graph.with(Function::Add, step, 1.0);
        let factor = graph.with(Function::Multiply, raised, 0.5);
        graph.binary(Function::Multiply, value, factor)
    })
}

/// Whether any oscillation of the running integral shrinks. Fading alone would give `sin(x)` a value.
fn dies_away(
    integrand: &mut Integrand,
    way: Way,
    reach: f64,
    whole: &Estimate,
    pace: &mut Pace<'_>,
) -> Result<bool, Error> {
    let blocks = whole.evaluations.div_ceil(BLOCK as u64);
    let (near, _) = swing(integrand, way.between(0.0, STRIDE), blocks, pace)?;
    let (far, net) = swing(integrand, way.between(reach - STRIDE, reach), blocks, pace)?;
    let (is_one_way, is_smaller) = (far <= 1.01 * net, far <= 0.9 * near);
    let is_lost_in_error = far <= 100.0 * whole.doubt();
    Ok((is_one_way || is_smaller || is_lost_in_error) && !keeps_swinging(integrand, way))
}

/// How far apart the running integral's extremes are in `range`, and how far its ends.
fn swing(
    integrand: &mut Integrand,
    range: Interval,
    blocks: u64,
    pace: &mut Pace<'_>,
) -> Result<(f64, f64), Error> {
    let step = range.width() / (blocks * BLOCK as u64) as f64;
    let (mut sum, mut low, mut high) = (0.0, 0.0, 0.0);
    for block in 0..blocks {
        for (x, point) in integrand.kernel.points().iter_mut().zip(block * BLOCK as u64..) {
            *x = range.low + (point as f64 + 0.5) * step;
        }
        for value in integrand.kernel.values(BLOCK, pace)? {
            sum += value * step;
            (low, high) = (lesser(low, sum), greater(high, sum));
        }
    }
    Ok((high - low, sum.abs()))
}
