//! The cells of a table of integrals: the numbers that it gives, and the answers that it gets.

use anyhow::{Result, bail};
use taskgrove_integral::{Answer, constant};

use crate::rows::RowResults;
use crate::table::{has_groups, is_number};

/// The table as CSV, with each row's value and error added.
pub fn with_answers(rows: &RowResults<Answer>, has_decimal_commas: bool) -> Result<String> {
    let mark = if has_decimal_commas { "," } else { "." };
    let cells = |answer: &Answer| {
        // A spreadsheet would add up the value of a divergent row with the rest.
        let is_void = answer.converged == Some(false) && answer.error.is_none();
        let value = if is_void { String::new() } else { super::value(answer) };
        [value, super::error(answer)].map(|number| number.replace('.', mark)).into()
    };
    rows.csv(&["value", "error"], cells)
}

/// The value of a cell: a number, or a constant formula such as `pi/2`.
pub fn number(cell: &str, has_decimal_commas: bool) -> Result<f64> {
    let is_date = |mark| cell.split(mark).filter(|part| part.parse::<u32>().is_ok()).count() > 2;
    if cell.is_empty() {
        bail!("the cell is empty");
    } else if ['-', '/', '.'].into_iter().any(is_date) || has_groups(cell) {
        bail!("{cell:?} looks like a date, or has its thousands marked; write a plain number");
    } else if cell.strip_prefix('(').and_then(|rest| rest.strip_suffix(')')).is_some_and(is_number)
    {
        bail!(
            "{cell:?} is negative in accounts and positive in formulas; write it without brackets"
        );
    } else if has_decimal_commas && cell.contains('.') {
        bail!("{cell:?} has a point, where other cells have decimal commas; use one kind");
    }
    match (constant(cell), has_decimal_commas.then(|| constant(&cell.replace(',', ".")))) {
        (Ok(written), Some(Ok(decimal))) if written != decimal => bail!(
            "the comma in {cell:?} may be a decimal or part arguments; put a space after it for \
             arguments, or use decimal points in the table"
        ),
        (_, Some(Ok(decimal))) => Ok(decimal),
        (written, _) => Ok(written?),
    }
}
