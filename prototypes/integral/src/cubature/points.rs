//! Spreads points over the unit cube: Sobol's sequence, scrambled, or plain random ones.

use std::ops::Range;

use serde::{Deserialize, Serialize};

use crate::limits::MAX_VARIABLES;

/// The bits of a coordinate, and of a point's number.
const BITS: usize = 52;

/// For each variable but the first, a primitive polynomial and the first direction numbers. They are
/// from Joe and Kuo, *Constructing Sobol sequences with better two-dimensional projections* (2008).
const DIRECTIONS: [(u64, &[u64]); MAX_VARIABLES - 1] = [
    (0b11, &[1]),
    (0b111, &[1, 3]),
    (0b1011, &[1, 3, 1]),
    (0b1101, &[1, 1, 1]),
    (0b10011, &[1, 1, 3, 3]),
    (0b11001, &[1, 3, 5, 13]),
    (0b100101, &[1, 1, 5, 5, 17]),
    (0b101001, &[1, 1, 5, 5, 5]),
    (0b101111, &[1, 1, 7, 11, 19]),
    (0b110111, &[1, 1, 5, 1, 1]),
    (0b111011, &[1, 1, 1, 3, 11]),
    (0b111101, &[1, 3, 5, 5, 31]),
    (0b1000011, &[1, 3, 3, 9, 7, 49]),
    (0b1011011, &[1, 1, 1, 15, 21, 21]),
    (0b1100001, &[1, 3, 1, 13, 27, 49]),
];

/// How points are chosen.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Sampling {
    /// Evenly spread, so that a smooth function's error falls about as 1/N.
    #[default]
    Sobol,
    /// Independent, so that it falls as 1/√N.
    MonteCarlo,
}

/// One coordinate of one series of points.
pub(super) struct Coordinate {
    key: u64,
    /// The direction numbers of the sequence. Random points have none.
    directions: Option<Vec<u64>>,
}

impl Coordinate {
    /// Ready for the points below `end`. Each seed, series and variable has its own randomness.
    pub(super) fn new(
        sampling: Sampling,
        seed: u64,
        series: usize,
        variable: usize,
        end: u64,
    ) -> Self {
        let key = random(random(seed, 0), (series * MAX_VARIABLES + variable) as u64);
        let count = (u64::BITS - end.leading_zeros()) as usize;
        let scrambled =
            || directions(variable, count).into_iter().map(|d| scramble(d, key)).collect();
        Self { key, directions: (sampling == Sampling::Sobol).then(scrambled) }
    }

    /// Fills `out` with its values at these points, which lie strictly between 0 and 1.
    pub(super) fn fill(&self, points: Range<u64>, out: &mut [f64]) {
        let Some(directions) = &self.directions else {
            return out.iter_mut().zip(points).for_each(|(x, n)| *x = unit(random(self.key, n)));
        };
        // In the order of Gray's code, each point differs from the last by one direction.
        let code = points.start ^ points.start >> 1;
        let set = directions.iter().enumerate().filter(|(bit, _)| code >> bit & 1 == 1);
        let mut bits = set.fold(self.key, |bits, (_, direction)| bits ^ direction);
        for (x, point) in out.iter_mut().zip(points) {
            *x = unit(bits);
            bits ^= directions[point.trailing_ones() as usize];
        }
    }
}

/// The first direction numbers of a variable, as binary fractions.
fn directions(variable: usize, count: usize) -> Vec<u64> {
    let Some((polynomial, first)) = variable.checked_sub(1).map(|row| DIRECTIONS[row]) else {
        return (0..count).map(|bit| 1 << (63 - bit)).collect();
    };
    let degree = first.len();
    let mut all: Vec<_> = first.iter().zip(0..).map(|(number, bit)| number << (63 - bit)).collect();
    for bit in degree..count {
        let terms = (1..=degree).filter(|back| polynomial >> (degree - back) & 1 == 1);
        all.push(terms.fold(all[bit - degree] >> degree, |sum, back| sum ^ all[bit - back]));
    }
    all
}

/// Matoušek's linear scrambling: each bit also flips a random choice of those below it.
fn scramble(direction: u64, key: u64) -> u64 {
    let set = (0..64).filter(|bit| direction >> (63 - bit) & 1 == 1);
    set.fold(0, |sum, bit| sum ^ (random(key, bit) | 1 << 63) >> bit)
}

/// The middle of the cell that the leading bits name.
pub(super) fn unit(bits: u64) -> f64 {
    f64::from_bits(1f64.to_bits() | bits >> (64 - BITS)) - (1.0 - f64::EPSILON / 2.0)
}

/// Number `index` of the SplitMix64 stream that starts at `key`.
pub(super) fn random(key: u64, index: u64) -> u64 {
    let state = key.wrapping_add(index.wrapping_add(1).wrapping_mul(0x9e37_79b9_7f4a_7c15));
    let mixed = (state ^ state >> 30).wrapping_mul(0xbf58_476d_1ce4_e5b9);
    let mixed = (mixed ^ mixed >> 27).wrapping_mul(0x94d0_49bb_1331_11eb);
    mixed ^ mixed >> 31
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_unscrambled_point_is_scipys() {
        let at_1000 = |variable| {
            let plain = Coordinate { key: 0, directions: Some(directions(variable, 10)) };
            let mut x = [0.0; 9];
            plain.fill(992..1001, &mut x);
            (x[8] * 1024.0) as u32
        };
        let scipy = [225, 99, 531, 693, 287, 929, 47, 921, 513, 71, 87, 261, 165, 393, 147, 379];
        assert_eq!(std::array::from_fn(at_1000), scipy);
    }

    #[test]
    fn scrambling_leaves_one_point_in_each_cell() {
        for variable in 0..MAX_VARIABLES {
            let mut points = [0.0; 256];
            Coordinate::new(Sampling::Sobol, 7, 3, variable, 512).fill(256..512, &mut points);
            let mut cells = points.map(|x| (x * 256.0) as usize);
            cells.sort_unstable();
            assert_eq!(cells, std::array::from_fn(|cell| cell));
        }
    }
}
