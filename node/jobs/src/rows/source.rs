//! Makes the table of a job from a file and from `--vary`.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use taskgrove_machine::{files, text};
use taskgrove_protocol::limits::{SWEEP_ROWS, TABLE_BYTES, TABLE_ROWS};

use super::template::find_column;
use super::{Grid, TypedTexts, Vary, patterns};
use crate::table::{Header, Table, is_number};

/// The name of the column of a list that has no heading.
const LIST_COLUMN: &str = "value";

/// What the flags of these names give.
#[derive(Default)]
pub struct RowSource {
    pub each: Option<PathBuf>,
    pub vary: Vec<Vary>,
    pub every_row: bool,
    pub decimal_commas: bool,
    pub as_text: Vec<String>,
    /// Whether no flag gave any rows, so that `each` is standard input, which need have no heading.
    pub is_piped: bool,
}

/// The texts that a sweep's rows fill in, and the folder that its paths lead from.
type Sweep<'a> = (&'a TypedTexts, &'a Path);

impl RowSource {
    /// The table whose rows are the inputs of a prototype.
    pub fn table(&self) -> Result<Table> {
        self.grid(None).map(|grid| grid.table(0..grid.count()))
    }

    /// The rows of a sweep whose table, if it has one, is this `text`, and whose files have these `paths`.
    pub fn table_of_text(&self, text: Option<&str>, paths: &[String]) -> Result<Table> {
        let accept = |header: &[String]| check_header(header, &[], str::to_owned);
        let table = text.map(|text| self.read(text, (Header::ByPlace, accept), None));
        let mut grid =
            Grid::new(table.transpose().context("the table")?.unwrap_or_else(Table::unit));
        for vary in &self.vary {
            let vary = vary.with_paths(|pattern| Ok(patterns::among(pattern, paths)))?;
            grid.vary(&vary, true, TABLE_ROWS)?;
        }
        Ok(grid.table(0..grid.count()))
    }

    /// The rows of a `sweep`, or else the inputs of a prototype.
    pub(crate) fn grid(&self, sweep: Option<Sweep>) -> Result<Grid> {
        let varied: Vec<_> = self.vary.iter().map(|vary| vary.name.clone()).collect();
        let mut needed: Vec<_> = sweep.iter().flat_map(|(texts, _)| texts.needed()).collect();
        needed.retain(|name| find_column(name, &varied).is_none());
        let as_it_is = |name: &str| {
            let place = sweep.map_or("", |(texts, _)| texts.place_of(name));
            format!("to pass {{{name}}} in {place} on as it is, write {{{{{name}}}}}")
        };
        let table = match (&self.each, needed.first()) {
            (Some(path), _) => {
                let text = files::read_text(path, TABLE_BYTES as u64)?;
                let advice =
                    "give the rows, as --each FILE.csv or --vary NAME=VALUES, or pipe them in";
                ensure!(!self.is_piped || !text.trim().is_empty(), advice);
                let read = |names: &[&str]| {
                    let header = if names.is_empty() { Header::ByPlace } else { Header::ByNames };
                    let accept = |header: &[String]| check_header(header, names, as_it_is);
                    self.read(&text, (header, accept), sweep).with_context(|| files::shown(path))
                };
                let mut likely: Vec<_> =
                    sweep.iter().flat_map(|(texts, _)| texts.likely()).collect();
                likely.retain(|name| find_column(name, &varied).is_none());
                if needed.is_empty() {
                    read(&likely).or_else(|_| read(&[]))?
                } else {
                    read(&needed)?
                }
            }
            (None, Some(name)) => bail!("no --vary gives {name}; {}", as_it_is(name)),
            (None, None) => Table::unit(),
        };
        let mut grid = Grid::new(table);
        for vary in &self.vary {
            match sweep {
                Some((_, folder)) => {
                    let vary = vary.with_paths(|pattern| patterns::find(pattern, folder))?;
                    grid.vary(&vary, true, SWEEP_ROWS)?
                }
                None => grid.vary(vary, self.as_text.contains(&vary.name), TABLE_ROWS)?,
            }
        }
        if let Some(name) = self.as_text.iter().find(|name| !grid.header().contains(name)) {
            bail!(
                "--as-text: there is no column {name}, only {}",
                text::some(grid.header().iter())
            );
        }
        Ok(grid)
    }

    pub(crate) fn varies(&self, name: &str) -> bool {
        self.vary.iter().any(|vary| vary.name == name)
    }

    fn read(
        &self,
        text: &str,
        (header, accept): (Header, impl Fn(&[String]) -> Result<()>),
        sweep: Option<Sweep>,
    ) -> Result<Table> {
        if let Some((texts, folder)) = sweep
            && texts.name_only_lone_column()
            && self.vary.is_empty()
            && header == Header::ByPlace
            && let Some(list) = self.list(text, folder)?
        {
            return Ok(list);
        }
        let (mut table, ()) = Table::read_text(text, self.every_row, header, accept)?;
        let varied = self.vary.iter().map(|vary| vary.name.clone());
        let columns: Vec<_> = table.columns().into_iter().chain(varied).collect();
        let mut used = sweep.map(|(texts, _)| texts.used(&columns)).unwrap_or_default().into_iter();
        for column in 0..table.header.len() {
            let name = &table.header[column];
            let is_used = !name.is_empty() && used.next().unwrap_or(true);
            if !self.as_text.contains(name) {
                let read = table.read_numbers(column, self.decimal_commas);
                read.or_else(|doubt| if is_used { Err(doubt) } else { Ok(()) })?;
            }
        }
        Ok(table)
    }

    /// The lines of `text` as the values of `{}`, unless the first is a heading.
    fn list(&self, text: &str, folder: &Path) -> Result<Option<Table>> {
        let lines = text.split(['\n', '\r']).filter(|line| !line.trim().is_empty());
        let lines: Vec<_> = lines.take(TABLE_ROWS + 1).collect();
        let is_value = |line: &&str| is_number(line.trim()) || folder.join(line).exists();
        let [first, rest @ ..] = &lines[..] else { return Ok(None) };
        let extension = self.each.as_deref().and_then(Path::extension).unwrap_or_default();
        let is_table = ["csv", "tsv"].iter().any(|it| extension.eq_ignore_ascii_case(it));
        let is_heading = is_table && first.chars().all(char::is_alphabetic);
        if !self.is_piped && (is_heading || !is_value(first)) {
            ensure!(
                is_table || rest.iter().all(is_value),
                "its first line may be a heading or a value. If it is a heading, write {{{}}} for {{}}; \
                 if not, pipe the lines in and leave --each out",
                text::excerpt(first.trim(), 40)
            );
            return Ok(None);
        }
        ensure!(lines.len() <= TABLE_ROWS, "it has more than {TABLE_ROWS} lines; cut it in parts");
        Ok(Some(Table::new(
            vec![LIST_COLUMN.into()],
            lines.into_iter().map(|line| vec![line.into()]),
        )))
    }
}

fn check_header(
    header: &[String],
    needed: &[&str],
    as_it_is: impl Fn(&str) -> String,
) -> Result<()> {
    if let Some(name) = needed.iter().find(|name| find_column(name, header).is_none()) {
        bail!("it has no column {name}, only {}; {}", text::some(header.iter()), as_it_is(name));
    }
    let mut names: Vec<_> = header.iter().filter(|name| !name.is_empty()).collect();
    names.sort();
    match names.windows(2).find(|pair| pair[0] == pair[1]) {
        Some(pair) => bail!("two of its columns are called {:?}", pair[0]),
        None => Ok(()),
    }
}
