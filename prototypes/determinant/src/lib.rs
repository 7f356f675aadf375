//! Finds a determinant by cofactor expansion along the first row, as a tree of tasks.
//!
//! The work grows as n!, on purpose: it is a load of known shape, with an answer that is easy to
//! check. With whole entries the result is exact, so long as every partial sum is below 2^53.

mod expansion;

use taskgrove_sdk::{Context, Error, Merged, Prototype, Result, Split};

/// The most rows that one task takes.
const LEAF_SIZE: usize = 11;

/// The most rows of any matrix. That many make 524,160 tasks.
const MAX_SIZE: usize = 16;

/// The rows of a square matrix.
pub type Matrix = Vec<Vec<f64>>;

/// Turns a square matrix into its determinant.
pub struct Determinant;

impl Prototype for Determinant {
    type Input = Matrix;
    type Output = f64;
    /// What each minor's determinant is multiplied by: the first row, with alternating signs.
    type State = Vec<f64>;

    fn divide(matrix: Matrix, _: &mut Context) -> Result<Option<Split<Self>>> {
        let size = checked_size(&matrix)?;
        if size <= LEAF_SIZE {
            return Ok(None);
        }
        let minors = (0..size).map(|column| minor(&matrix, column));
        let split = if size - 1 == LEAF_SIZE { Split::leaves } else { Split::new };
        Ok(Some(split(minors, factors(&matrix))))
    }

    fn compute(matrix: Matrix, context: &mut Context) -> Result<f64> {
        let size = checked_size(&matrix)?;
        let mut minors = Vec::with_capacity(size);
        for column in 0..size {
            minors.push(expansion::determinant(&minor(&matrix, column)));
            context.progress((column + 1) as f64 / size as f64)?;
        }
        combine(&factors(&matrix), &minors)
    }

    fn merge(minors: Vec<f64>, factors: Vec<f64>, _: &mut Context) -> Result<Merged<Self>> {
        combine(&factors, &minors).map(Merged::Done)
    }
}

taskgrove_sdk::export!(Determinant);

fn checked_size(matrix: &Matrix) -> Result<usize> {
    let size = matrix.len();
    let ragged = matrix.iter().zip(1..).find(|(row, _)| row.len() != size);
    if size == 0 {
        Err(Error::new("the matrix is empty; give its rows, as in [[1,2],[3,4]]"))
    } else if let Some((row, number)) = ragged {
        Err(Error::new(format_args!(
            "the matrix is not square: its height is {size}, but row {number} has length {}",
            row.len()
        )))
    } else if size > MAX_SIZE {
        Err(Error::new(format_args!(
            "a {size}x{size} matrix is too large for cofactor expansion; \
             the limit is {MAX_SIZE}x{MAX_SIZE}"
        )))
    } else {
        Ok(size)
    }
}

/// The matrix without its first row and this column.
fn minor(matrix: &Matrix, column: usize) -> Matrix {
    matrix[1..].iter().map(|row| [&row[..column], &row[column + 1..]].concat()).collect()
}

fn factors(matrix: &Matrix) -> Vec<f64> {
    matrix[0].iter().zip([1.0, -1.0].iter().cycle()).map(|(entry, sign)| entry * sign).collect()
}

fn combine(factors: &[f64], minors: &[f64]) -> Result<f64> {
    // Starting from +0 keeps a singular matrix from giving -0.
    match factors.iter().zip(minors).fold(0.0, |sum, (factor, minor)| sum + factor * minor) {
        sum if sum.is_finite() => Ok(sum),
        _ => Err(Error::new("the determinant overflows, passing 1.8e308; scale the matrix down")),
    }
}
