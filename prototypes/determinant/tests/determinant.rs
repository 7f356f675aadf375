//! Checks cofactor expansion against exact elimination.

use taskgrove_determinant::{Determinant, Matrix};
use taskgrove_sdk::Local;

/// Entries from -3 to 3, which keep every partial sum of a 13x13 matrix exact.
fn matrix(size: usize, mut state: u64) -> Matrix {
    let mut entry = || {
        state = state.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1);
        ((state >> 33) % 7) as f64 - 3.0
    };
    (0..size).map(|_| (0..size).map(|_| entry()).collect()).collect()
}

/// Bareiss's elimination, whose every division is exact in integers.
fn eliminate(matrix: &Matrix) -> f64 {
    let whole = |row: &Vec<f64>| row.iter().map(|&entry| entry as i128).collect();
    let mut rows: Vec<Vec<i128>> = matrix.iter().map(whole).collect();
    let (mut sign, mut previous) = (1, 1);
    while !rows.is_empty() {
        let Some(place) = rows.iter().position(|row| row[0] != 0) else { return 0.0 };
        let pivot = rows.remove(place);
        sign *= (-1i128).pow(place as u32);
        for row in &mut rows {
            let entry =
                |column: usize| (row[column] * pivot[0] - row[0] * pivot[column]) / previous;
            *row = (1..row.len()).map(entry).collect();
        }
        previous = pivot[0];
    }
    (sign * previous) as f64
}

#[test]
fn small_matrices_match_elimination() {
    for (size, seed) in (1..=9).flat_map(|size| (0..10).map(move |seed| (size, seed))) {
        let matrix = matrix(size, seed);
        assert_eq!(Local::default().run::<Determinant>(matrix.clone()), Ok(eliminate(&matrix)));
    }
}

#[test]
fn thirteen_rows_make_156_tasks() {
    let (matrix, mut local) = (matrix(13, 1), Local::default());
    assert_eq!(local.run::<Determinant>(matrix.clone()), Ok(eliminate(&matrix)));
    assert_eq!(local.tasks, 156);
}

#[test]
fn bad_matrices_are_explained() {
    for (matrix, words) in [
        (vec![], "empty"),
        (vec![vec![]], "row 1 has length 0"),
        (vec![vec![1.0, 2.0], vec![3.0]], "height is 2, but row 2 has length 1"),
        (matrix(17, 1), "the limit is 16x16"),
        (vec![vec![1e200, 0.0], vec![0.0, 1e200]], "overflows"),
    ] {
        let error = Local::default().run::<Determinant>(matrix).unwrap_err().to_string();
        assert!(error.contains(words), "{error}");
    }
}
