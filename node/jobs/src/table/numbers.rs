//! Tells what the commas in a table's numbers mean, and refuses numbers that are spelled for people.

use anyhow::{Result, bail, ensure};

use super::{Row, Table};

/// Marks that part thousands, and never decimals.
const GROUP_MARKS: [char; 6] = [' ', '\u{a0}', '\u{202f}', '\u{2009}', '\'', '’'];

/// How the errors of spreadsheets' formulas begin.
const FORMULA_ERRORS: [&str; 7] =
    ["#DIV/0!", "#N/A", "#NAME?", "#NULL!", "#NUM!", "#REF!", "#VALUE!"];

/// What programs and people write where they have no value.
const MISSING: [&str; 10] =
    ["nan", "-nan", "na", "n/a", "<na>", "null", "none", "missing", "-", "?"];

/// Refuses a cell that is empty, or stands for no value, where a number is needed.
pub fn check_filled(cell: &str) -> Result<()> {
    ensure!(!cell.is_empty(), "the cell is empty, and a number is needed");
    let is_missing = MISSING.iter().any(|word| word.eq_ignore_ascii_case(cell));
    ensure!(
        !is_missing && !FORMULA_ERRORS.contains(&cell),
        "the cell is {cell}, and a number is needed"
    );
    Ok(())
}

impl Table {
    /// Settles whether `column` has decimal commas, which it has anyway if `is_decimal`. A column
    /// that is refused stays as it is written.
    pub fn read_numbers(&mut self, column: usize, is_decimal: bool) -> Result<()> {
        let (name, cells) = (&self.header[column], || self.cells(column));
        let as_text = format!("--as-text {}", shlex::try_quote(name)?);
        let refuse = |row: &Row, doubt: &str| {
            let (line, cell) = (row.line, &row.cells[column]);
            bail!(
                "line {line}, column {name}: {cell:?} {doubt}, or {as_text} to pass it on as it is"
            )
        };
        let has_number = cells().any(|(_, cell)| is_number(cell));
        for (row, cell) in cells() {
            if FORMULA_ERRORS.contains(&cell) {
                return refuse(row, "is a spreadsheet's error; give a value");
            } else if is_spelled_for_people(cell, has_number)
                || is_grouped(cell, '.') && (is_decimal || self.has_comma_numbers)
            {
                return refuse(row, "is not a plain number; give one, such as -1234.5");
            } else if self.delimiter == b',' && is_thousands(cell) && !is_decimal {
                return refuse(row, "seems to have its thousands marked; give a plain number");
            }
        }
        let Some((first, _)) = cells().find(|(_, cell)| is_comma_number(cell)) else {
            return Ok(());
        };
        match self.commas(column) {
            Commas::Text if !is_decimal => return Ok(()),
            Commas::Doubtful if !is_decimal => {
                let decimal = first.cells[column].replace(',', ".");
                let doubt =
                    format!("may be a decimal or a list; give --decimal-commas for {decimal}");
                return refuse(first, &doubt);
            }
            _ => self.decimal_columns.get_or_insert_default().push(column),
        }
        Ok(())
    }

    /// What the file itself shows a column's commas to be.
    fn commas(&self, column: usize) -> Commas {
        let with_commas = || self.cells(column).filter(|(_, cell)| cell.contains(','));
        let has_list = with_commas().any(|(_, cell)| !is_number(cell));
        let has_fraction = with_commas().any(|(_, cell)| is_plainly_decimal(cell));
        let are_quoted = with_commas().all(|(row, _)| row.quoted.get(column) != Some(&false));
        // Semicolons go with decimal commas, and a lone column does not show its delimiter.
        let may_be_decimal = self.delimiter == b';' || self.header.len() == 1 && !are_quoted;
        match (may_be_decimal, has_fraction, has_list) {
            (true, true, false) => Commas::Decimal,
            (true, true, true) | (false, true, false) => Commas::Doubtful,
            (true, false, false) if !are_quoted || self.quotes_every_cell => Commas::Doubtful,
            _ => Commas::Text,
        }
    }

    /// Whether these columns, which hold only numbers, write one and a half as 1,5.
    pub fn has_decimal_commas(&self, columns: &[usize]) -> bool {
        let shows =
            |cell: &str| cell.contains(',') || self.has_comma_numbers && is_grouped(cell, '.');
        self.delimiter == b';'
            && columns.iter().any(|&column| self.cells(column).any(|(_, cell)| shows(cell)))
    }

    fn cells(&self, column: usize) -> impl Iterator<Item = (&Row, &str)> {
        self.rows.iter().map(move |row| (row, row.cells[column].as_str()))
    }
}

enum Commas {
    Decimal,
    Text,
    Doubtful,
}

/// The number in a cell, whether it has a decimal point or a decimal comma.
pub(super) fn value(cell: &str) -> Option<f64> {
    cell.replace(',', ".").parse().ok().filter(|number: &f64| number.is_finite())
}

pub fn is_number(cell: &str) -> bool {
    value(cell).is_some()
}

pub(super) fn is_comma_number(cell: &str) -> bool {
    cell.contains(',') && is_number(cell)
}

/// Whether nobody would write a list so: `0,25`, `1,05` or `1,5e-3`. `0,1` is a common list of GPUs.
fn is_plainly_decimal(cell: &str) -> bool {
    let Some((whole, fraction)) = cell.split_once(',').filter(|_| is_number(cell)) else {
        return false;
    };
    let is_padded = fraction.len() > 1 && fraction.starts_with('0') && !is_grouped(cell, ',');
    matches!(whole, "0" | "-0") && cell != "0,1" || is_padded || fraction.contains(['e', 'E'])
}

/// Whether it is a whole number with its thousands parted by `mark`, as in `12.500`. Four groups may
/// be an IP address.
fn is_grouped(cell: &str, mark: char) -> bool {
    let groups: Vec<_> = cell.strip_prefix('-').unwrap_or(cell).split(mark).collect();
    let are_digits = groups.iter().all(|group| group.bytes().all(|byte| byte.is_ascii_digit()));
    matches!(&groups[..], [first, rest @ ..]
        if are_digits && (1..=3).contains(&first.len()) && !first.starts_with('0')
            && !rest.is_empty() && rest.iter().all(|group| group.len() == 3)
            && (mark, groups.len()) != ('.', 4))
}

/// True for `15,000`, and false for `64,128`, which may be a list.
fn is_thousands(cell: &str) -> bool {
    is_grouped(cell, ',') && cell.contains(",0")
}

/// Whether it is a number in a form that programs do not read, as `1,200.5`, `−3` or `１２`. The
/// accountants' `(3)` and `3-` count only `among_numbers`.
fn is_spelled_for_people(cell: &str, among_numbers: bool) -> bool {
    let narrow = |c: char| match c {
        '−' | '–' => '-',
        '！'..='～' => char::from_u32(u32::from(c) - 0xfee0).unwrap_or(c),
        _ => c,
    };
    let is_typeset = !cell.is_ascii() && is_number(&String::from_iter(cell.chars().map(narrow)));
    let negative = cell.strip_prefix('(').and_then(|rest| rest.strip_suffix(')'));
    let negative = negative.filter(|inner| !inner.contains(',')).or(cell.strip_suffix('-'));
    is_typeset || has_groups(cell) || among_numbers && negative.is_some_and(is_number)
}

/// Whether it has its thousands marked in a way that no list or decimal is written.
pub fn has_groups(cell: &str) -> bool {
    let split = cell.rsplit_once(['.', ',']).filter(|(_, fraction)| is_number(fraction));
    let whole = split.map_or(cell, |(whole, _)| whole);
    let by_other = |mark| is_grouped(whole, mark) && !cell[whole.len()..].starts_with(mark);
    // With plain spaces, `64 128` may be a list.
    let by_spaces = |&mark: &char| {
        is_grouped(whole, mark) && (mark != ' ' || whole.contains(" 0") || split.is_some())
    };
    by_other(',') || by_other('.') || GROUP_MARKS.iter().any(by_spaces)
}
