//! Finds the limit of a sequence from a few terms, by Wynn's epsilon and rho algorithms.

use crate::bounds::greater;

/// Enough to remove three geometric parts, and then to compare three estimates.
pub(super) const TERMS: usize = 9;

/// The limit and its error, or nothing if the steps do not shrink. Each term is out by `noise`.
pub(super) fn limit(terms: [f64; TERMS], noise: f64) -> Option<(f64, f64)> {
    let steps: Vec<_> = terms.array_windows().map(|[a, b]| b - a).collect();
    let (early, late) = (largest(&steps[..3]), largest(&steps[steps.len() - 3..]));
    let last = terms[TERMS - 1];
    if late <= 4.0 * noise && early <= 8.0 * noise {
        return Some((last, 4.0 * late));
    }
    let ratios = steps[3..].array_windows().map(|[a, b]| b / a);
    let ratio = if ratios.clone().all(|ratio| ratio > 0.0 && ratio < 1.0 - 1e-7) {
        ratios.fold(0.0, greater)
    } else if late < early / 4.0 {
        0.5
    } else {
        return None;
    };
    // The estimates would go on drifting for as long as the steps take to die away.
    let judge = |column: &[f64]| {
        let [a, b, c] = *column.last_chunk()?;
        Some((c, 2.0 * ((b - a).abs() + (c - b).abs()) / (1.0 - ratio)))
    };
    let offsets = terms.map(|term| term - last);
    let tables = [table(offsets, |_| 1.0), table(offsets, |column| column as f64)];
    let columns = tables.iter().flat_map(|table| sound_columns(table, noise));
    let estimates = columns.filter_map(|column| judge(column));
    let (offset, error) =
        estimates.reduce(|best, next| if next.1 < best.1 { next } else { best })?;
    Some((last + offset, error))
}

/// The even columns of Wynn's table, which hold estimates. A `numerator` of 1 is exact for sums of
/// geometric sequences, and one that counts the columns for rational ones.
fn table(terms: [f64; TERMS], numerator: fn(usize) -> f64) -> Vec<Vec<f64>> {
    let mut columns = vec![vec![0.0; TERMS], terms.to_vec()];
    for column in 1..TERMS - 2 {
        let (before, last) = (&columns[column - 1], &columns[column]);
        let next = last.array_windows().zip(&before[1..]);
        columns.push(next.map(|([a, b], before)| before + numerator(column) / (b - a)).collect());
    }
    columns.into_iter().skip(1).step_by(2).collect()
}

/// Wynn's table would sum a part that grows, such as a slow beat's, as readily as one that shrinks.
/// So it ends at the first column that grows, and is of no use if the terms themselves do.
fn sound_columns(table: &[Vec<f64>], noise: f64) -> &[Vec<f64>] {
    let is_growing = |column: &Vec<f64>| {
        let Some([a, b, c]) = column.last_chunk() else { return false };
        (c - b) / (b - a) > 1.0 && (c - b).abs() > 4.0 * noise
    };
    match table.iter().position(is_growing) {
        Some(0) => &[],
        Some(first) => &table[..=first],
        None => table,
    }
}

fn largest(steps: &[f64]) -> f64 {
    steps.iter().map(|step| step.abs()).fold(0.0, greater)
}
