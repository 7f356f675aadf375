//! The recursion inside one task.
//!
//! Calls, loops and bounds checks all cost more in the sandbox than natively. So a minor is only a
//! list of column numbers in one word, and the last four rows are expanded in straight-line code.

use std::array;

use crate::{MAX_SIZE, Matrix};

/// Rows of a fixed length, from the bottom up, so that a minor of size n has the first n.
type Rows = [[f64; MAX_SIZE]; MAX_SIZE];

/// Column numbers of four bits each, the first in the lowest.
#[derive(Clone, Copy)]
struct Columns(u64);

impl Columns {
    const ALL: Self = Self(0xfedc_ba98_7654_3210);

    fn get(self, place: usize) -> usize {
        (self.0 >> (4 * place)) as usize % MAX_SIZE
    }

    fn without(self, place: usize) -> Self {
        let before = (1 << (4 * place)) - 1;
        Self(self.0 & before | (self.0 >> 4) & !before)
    }
}

/// The determinant of a square matrix within the size limit. That of an empty one is 1.
pub(crate) fn determinant(matrix: &Matrix) -> f64 {
    let mut rows = [[0.0; MAX_SIZE]; MAX_SIZE];
    for (row, entries) in rows.iter_mut().zip(matrix.iter().rev()) {
        row[..entries.len()].copy_from_slice(entries);
    }
    expand(&rows, matrix.len(), Columns::ALL)
}

fn expand(rows: &Rows, size: usize, columns: Columns) -> f64 {
    match size {
        0 => 1.0,
        5 => along_row(&rows[4], 5, columns, |columns| expand_four(rows, columns)),
        _ => along_row(&rows[size - 1], size, columns, |columns| expand(rows, size - 1, columns)),
    }
}

#[inline(always)]
fn along_row(
    row: &[f64; MAX_SIZE],
    size: usize,
    columns: Columns,
    minor: impl Fn(Columns) -> f64,
) -> f64 {
    // Going backwards and subtracting gives the alternating signs.
    let term = |place| row[columns.get(place)] * minor(columns.without(place));
    (0..size).rev().fold(0.0, |rest, place| term(place) - rest)
}

#[inline(always)]
fn expand_four(rows: &Rows, columns: Columns) -> f64 {
    let row = |row: usize| -> [f64; 4] { array::from_fn(|place| rows[row][columns.get(place)]) };
    let (a, b, c, d) = (row(3), row(2), row(1), row(0));
    let two = |i: usize, j: usize| c[i] * d[j] - c[j] * d[i];
    let three =
        |i: usize, j: usize, k: usize| b[i] * two(j, k) - b[j] * two(i, k) + b[k] * two(i, j);
    a[0] * three(1, 2, 3) - a[1] * three(0, 2, 3) + a[2] * three(0, 1, 3) - a[3] * three(0, 1, 2)
}
