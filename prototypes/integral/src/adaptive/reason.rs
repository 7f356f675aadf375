//! Says why an adaptive integral missed, and where.

use std::rc::Rc;

use super::{asymptote, integrand::Integrand, piece::Piece};
use crate::{
    Tolerance,
    answer::{CANCELS, OPPOSITE_SIGNS, TOO_SMALL, place},
    estimate::{Estimate, LEAST_ERROR, Stop, UNBOUNDED},
    stable::Stable,
};

/// A value whose bounds at one point are further apart than this part of it has lost too many digits.
const NOISY: f64 = 1e-9;

/// What is wrong with the sum as a whole, if anything is.
pub(super) fn of_total(total: &Estimate, tolerance: &Tolerance) -> Option<String> {
    let reason = if total.stop.is_fatal() {
        return None;
    } else if total.mass == UNBOUNDED {
        "the integral is too large for floats"
    } else if total.doubt() < 1e8 * LEAST_ERROR && total.mass < 1e20 * LEAST_ERROR {
        TOO_SMALL
    } else if tolerance.relative < 1e-14 && total.doubt() <= 1e-14 * total.value.abs() {
        "floats have too few digits for this tolerance"
    } else {
        return None;
    };
    Some(reason.to_owned())
}

/// What is wrong with the piece that is most to blame, whose origin the range may lie around.
pub(super) fn of_piece(
    formula: &Rc<Stable>,
    piece: &Piece,
    estimate: &Estimate,
    is_around_origin: bool,
) -> String {
    let offset = piece.clamped(estimate.place);
    let x = place(piece.origin.plus(offset));
    let near = match (piece.way(), piece.origin.point) {
        (Some(_), Some(origin)) => format!("near x = {}", place(origin)),
        (Some(way), None) => format!("as x goes to {}", f64::INFINITY.copysign(way.start)),
        (None, _) => format!("near x = {x}"),
    };
    let mut integrand = Integrand::new(formula, piece.origin);
    let values = integrand.at(offset);
    let is_noisy = values.width() > NOISY * values.magnitude() || values.has_pole;
    match estimate.stop {
        Stop::NotANumber | Stop::Infinite
            if values.has_pole && integrand.bounds.has_cancelled() =>
        {
            format!("{CANCELS} near x = {x}")
        }
        Stop::NotANumber => format!("the formula is not a number at x = {x}"),
        Stop::Infinite => format!("the formula is infinite at x = {x}"),
        Stop::Overflows => format!("a step of the formula overflows at x = {x}"),
        Stop::Diverges if is_around_origin && has_principal_value(formula, piece) => {
            format!("the integral diverges: it grows without bound {near}, {OPPOSITE_SIGNS}")
        }
        Stop::Diverges if piece.origin.point.is_some() => {
            format!("the integral diverges: it grows without bound {near}")
        }
        Stop::Diverges => format!("the integral diverges: it does not settle {near}"),
        _ if is_noisy && integrand.bounds.has_overflowed() => {
            format!("a step of the formula is too large for floats near x = {x}")
        }
        _ if is_noisy && integrand.bounds.has_underflowed() => {
            format!("a step of the formula is too small for floats near x = {x}")
        }
        _ if estimate.rounding + estimate.bias >= estimate.error => CANCELS.into(),
        _ if values.width() > 1e-3 * values.magnitude() && !values.has_jump => {
            format!("{CANCELS} near x = {x}")
        }
        Stop::Stuck | Stop::Unsettled if piece.way().is_some() && estimate.error == UNBOUNDED => {
            format!("no limit was found {near}")
        }
        Stop::Stuck | Stop::Satisfied if piece.way().is_some() => {
            format!("the integral settles too slowly {near}")
        }
        Stop::Stuck if estimate.error == UNBOUNDED => format!("the formula has no bound {near}"),
        Stop::Stuck => format!("the formula changes faster than floats can follow {near}"),
        _ => format!("the evaluations ran out, with most of the error {near}"),
    }
}

/// Whether the parts that diverge on the two sides of this piece's pole cancel.
fn has_principal_value(formula: &Rc<Stable>, piece: &Piece) -> bool {
    let way = piece.way().filter(|way| !way.is_outward);
    way.is_some_and(|way| {
        !asymptote::diverges(&Integrand::new(formula, piece.origin.folded()), way)
    })
}
