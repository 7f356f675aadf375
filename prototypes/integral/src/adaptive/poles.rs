//! Finds the points at which a formula divides by zero, or takes the logarithm of zero.

use crate::{
    bounds::{Bounds, Interval},
    limits::{MAX_POLE_SEARCH, MAX_POLES},
};

/// A pole this many floats from a point may be at that very point, but for rounding.
pub(super) const BLUR: usize = 4;

/// The poles in `range`, in order. One that rounding cannot tell from a `known` point is put there.
///
/// Those past the limits are left out, and then keep their surroundings from converging.
pub(super) fn find(bounds: &mut Bounds, range: Interval, known: &[f64]) -> Vec<f64> {
    let mut poles = Vec::new();
    for cluster in clusters(bounds, range.padded(BLUR / 2)) {
        let near = cluster.padded(BLUR / 2);
        let is_covered = known.iter().any(|&point| near.contains(point));
        // Underflow makes all that follows look like a pole.
        if !is_covered && cluster.width() <= cluster.magnitude() / 1e3 {
            poles.push(cluster.middle());
        }
    }
    let is_pole = |&&point: &&f64| bounds.over(&[Interval::point(point).padded(BLUR)]).has_pole;
    poles.extend(known.iter().filter(is_pole));
    poles.retain(|&pole| range.contains(pole));
    poles
}

/// The runs of floats at which a pole cannot be ruled out.
fn clusters(bounds: &mut Bounds, range: Interval) -> Vec<Interval> {
    let (mut clusters, mut pending) = (Vec::<Interval>::new(), vec![range]);
    for _ in 0..MAX_POLE_SEARCH {
        let Some(cell) = pending.pop().filter(|_| clusters.len() < MAX_POLES) else { break };
        if !bounds.over(&[cell]).has_pole {
            continue;
        }
        match (cell.halves().filter(|_| !is_solid(bounds, cell)), clusters.last_mut()) {
            (Some([left, right]), _) => pending.extend([right, left]),
            (None, Some(last)) if last.padded(BLUR).high >= cell.low => last.high = cell.high,
            (None, _) => clusters.push(cell),
        }
    }
    clusters
}

/// Whether there is a pole wherever one looks, as `1 - cos(x)` is 0 at every float within 1e-8.
fn is_solid(bounds: &mut Bounds, cell: Interval) -> bool {
    let inner = [cell.off_centre(), cell.low + 0.732051 * cell.width()];
    let mut points = [cell.low, cell.high].into_iter().chain(inner);
    points.all(|x| bounds.over(&[Interval::point(x)]).has_pole)
}
