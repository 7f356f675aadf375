//! Writes the lines of a table, so that no spreadsheet runs a cell.

use std::collections::HashSet;

use anyhow::Result;

use crate::text;

/// One line, with its end.
pub fn line(cells: impl IntoIterator<Item = impl AsRef<str>>, delimiter: u8) -> Result<String> {
    let mut writer = csv::WriterBuilder::new().delimiter(delimiter).from_writer(Vec::new());
    writer.write_record(cells.into_iter().map(|cell| text::cell(cell.as_ref())))?;
    Ok(String::from_utf8(writer.into_inner()?)?)
}

/// Names for the columns that are `added` to a `header`. One that is taken gets a number, as in `exit_2`.
pub fn free_names<'a>(header: &[String], added: impl IntoIterator<Item = &'a str>) -> Vec<String> {
    let mut taken: HashSet<_> = header.iter().cloned().collect();
    let free = |column: &str| {
        let (mut name, mut number) = (column.to_owned(), 1);
        while !taken.insert(name.clone()) {
            number += 1;
            name = format!("{column}_{number}");
        }
        name
    };
    added.into_iter().map(free).collect()
}
