//! Finds rows that are no runs: units under the header, totals, comments, notes, and the header over again.

use anyhow::{Result, bail};
use taskgrove_machine::text;

use super::numbers::value;
use super::{Row, Table};

/// What spreadsheets call a row of totals, in some languages.
const TOTALS: &str = "total totals subtotal totale totaal totalt summe gesamt gesamtergebnis \
                      insgesamt summa razem celkem итого всего 合计 总计 合計 총계 합계";

/// Names of other summaries, which are just as often the names of methods to try.
const STATISTICS: &str = "sum somme suma mean average avg median mittelwert moyenne";

/// Words that stand for a value in a column of numbers.
const SETTINGS: &str = "auto default none null nil na n/a nan true false on off all max unlimited";

impl Table {
    /// Refuses the first row that looks like something other than parameters.
    pub fn check_rows(&self) -> Result<()> {
        let found = [
            (self.repeated_header(), "the header over again"),
            (self.summary(), "a total"),
            (self.comment(), "a comment"),
            (self.note(), "a note, or the header of another table"),
            (self.units(), "units or a second header"),
        ];
        for (row, what) in found {
            let Some(Row { line, cells, .. }) = row else { continue };
            let cells = text::excerpt(&cells.join(", "), 60);
            bail!(
                "line {line} looks like {what} ({cells}); delete it, or give --every-row to run it"
            );
        }
        Ok(())
    }

    fn repeated_header(&self) -> Option<&Row> {
        self.rows.iter().find(|row| self.header.len() > 1 && row.cells == self.header)
    }

    /// A row that begins with `#` where no other does. Colours and the like all do.
    fn comment(&self) -> Option<&Row> {
        let is_marked = |row: &&Row| row.cells[0].starts_with('#');
        let is_numeric = self.rows.iter().any(|row| value(&row.cells[0]).is_some());
        self.rows.iter().filter(is_marked).find(|row| is_numeric || row.cells[0].starts_with("# "))
    }

    /// A row with no number, below rows that have nothing else in two columns or more.
    fn note(&self) -> Option<&Row> {
        let is_numeric = |row: &&Row| row.cells.iter().all(|cell| value(cell).is_some());
        let above = self.rows.iter().take_while(is_numeric).count();
        let row = self.rows.get(above).filter(|_| above > 0 && self.header.len() > 1)?;
        let mut cells =
            (0..self.header.len()).flat_map(|at| values(std::slice::from_ref(row), at)).peekable();
        (cells.peek().is_some() && cells.all(is_word)).then_some(row)
    }

    /// The first row, if it has more words than numbers above columns of numbers.
    fn units(&self) -> Option<&Row> {
        let (first, rest) = self.rows.split_first()?;
        let is_numeric = |&column: &usize| {
            let cells = || values(rest, column);
            let words = cells().take_while(|cell| value(cell).is_none()).count();
            cells().count() > 2 * words && cells().skip(words).all(|cell| value(cell).is_some())
        };
        let columns = (0..self.header.len()).filter(is_numeric);
        let above = columns.flat_map(|column| values(std::slice::from_ref(first), column));
        let (numbers, words): (Vec<_>, Vec<_>) = above.partition(|cell| !is_word(cell));
        (words.len() > numbers.len()).then_some(first)
    }

    /// A row that its label or its numbers show to sum up those above it.
    fn summary(&self) -> Option<&Row> {
        let mut above = vec![Column::default(); self.header.len()];
        for (place, row) in self.rows.iter().enumerate() {
            if place > 0 && is_summary(row, &above, place + 1 == self.rows.len()) {
                return Some(row);
            }
            above.iter_mut().zip(&row.cells).for_each(|(column, cell)| column.add(cell));
        }
        None
    }
}

/// What a column holds, down to some row.
#[derive(Clone, Default)]
struct Column {
    numbers: usize,
    words: usize,
    blanks: usize,
    sum: f64,
    first: f64,
    varies: bool,
}

impl Column {
    fn add(&mut self, cell: &str) {
        match value(cell) {
            Some(number) => {
                self.first = if self.numbers == 0 { number } else { self.first };
                self.varies |= number != self.first;
                self.sum += number;
                self.numbers += 1;
            }
            None if cell.is_empty() => self.blanks += 1,
            None => self.words += 1,
        }
    }

    fn has_sum(&self, cell: &str) -> bool {
        self.numbers > 1 && self.sum != 0.0 && shows(cell, self.sum)
    }

    fn has_mean(&self, cell: &str) -> bool {
        self.varies && shows(cell, self.sum / self.numbers as f64)
    }
}

fn is_summary(row: &Row, above: &[Column], is_last: bool) -> bool {
    let cells = || row.cells.iter().zip(above);
    let has_sum = cells().any(|(cell, column)| column.has_sum(cell));
    let Some((label, column)) = cells().find(|(cell, _)| !cell.is_empty() && value(cell).is_none())
    else {
        let lacks_name = row.cells[0].is_empty() && above[0].blanks == 0;
        return is_last && lacks_name && has_sum;
    };

    let is_total = label.split_whitespace().count() <= 2
        && label.split([' ', ':']).any(|word| is_among(word, TOTALS));
    let stands_among_numbers = column.words == 0 && column.numbers > 0;
    let has_number = row.cells.iter().any(|cell| value(cell).is_some());
    if is_total {
        has_sum || stands_among_numbers || is_last && has_number
    } else {
        let has_mean = || cells().any(|(cell, column)| column.has_mean(cell));
        let label = label.trim_end_matches(':');
        is_among(label, STATISTICS) && (has_sum || stands_among_numbers || has_mean())
            || is_among(label, "all overall") && has_sum
    }
}

/// Whether `cell` is `number`, to as many decimals as it has.
fn shows(cell: &str, number: f64) -> bool {
    let decimals = cell.rsplit_once(['.', ',']).map_or(0, |(_, decimals)| decimals.len().min(9));
    value(cell).is_some_and(|shown| (shown - number).abs() <= 0.5 / 10f64.powi(decimals as i32))
}

/// The cells of a column, less those that are empty or hold one of the [`SETTINGS`].
fn values(rows: &[Row], column: usize) -> impl Iterator<Item = &str> {
    let cells = rows.iter().map(move |row| row.cells[column].as_str());
    cells.filter(|cell| !cell.is_empty() && (value(cell).is_some() || !is_among(cell, SETTINGS)))
}

/// Whether it is neither a number nor a constant formula, such as `pi/2`.
fn is_word(cell: &str) -> bool {
    value(cell).is_none() && taskgrove_integral::constant(cell).is_err()
}

fn is_among(word: &str, words: &str) -> bool {
    let word = word.to_lowercase();
    words.split(' ').any(|known| known == word)
}
