//! A sweep as a job: an ordinary program or a WASI module, run once for each row of a table.

mod environment;
mod fetch;
mod files;
mod filling;
mod folder;
mod imports;
mod output;
mod parts;
mod prepared;
mod program;
mod reader;
mod record;
mod survey;
mod uploaded;
mod version;

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use taskgrove_machine::program::ProgramRow;
use taskgrove_machine::text;

pub use self::fetch::{FetchedRow, unpack};
use self::files::{Named, NamedPaths};
pub use self::folder::{ChangePolicy, ResultFolder};
pub use self::output::{RowOutput, error_end};
pub(crate) use self::parts::retry;
pub use self::prepared::{PreparedSweep, SweepJob};
pub(crate) use self::prepared::{program_spec, sandboxed};
use self::program::BoundProgram;
pub use self::program::{Program, Variable, check_pattern};
pub use self::reader::{FoundRow, RowState, SweepPart, SweepReader, SweepRow, row_states};
pub use self::record::InUse;
pub use self::survey::Survey;
pub use self::uploaded::UploadedSweep;
pub use self::version::CodeVersion;
use crate::Table;
use crate::rows::{Grid, RowSource, patterns};

/// A program and its rows, each of which has been found to make a command.
pub struct Sweep {
    pub program: Program,
    pub grid: Grid,
    bound: BoundProgram,
    named: NamedPaths,
}

/// A row that is to run.
#[derive(Clone, Copy)]
pub struct PlannedRow {
    /// The row's place in its grid.
    pub place: usize,
    /// What the row and its folder are called.
    pub number: usize,
}

impl Sweep {
    /// The paths in `program` and in the values of `rows` lead from `folder`.
    pub fn new(program: Program, rows: &RowSource, folder: &Path) -> Result<Self> {
        let texts = program.texts(folder)?;
        let grid = rows.grid(Some((&texts, folder)))?;
        let bound = program.bind(texts.bind(&grid.columns())?)?;
        Self::bound(program, grid, bound, folder)
    }

    /// A program that runs once.
    pub fn single(program: Program, folder: &Path) -> Result<Self> {
        Self::again(program, Grid::new(Table::unit()), folder)
    }

    /// An earlier sweep, with its files as they are now.
    pub fn again(program: Program, grid: Grid, folder: &Path) -> Result<Self> {
        let bound = match grid.columns() {
            columns if columns.is_empty() => program.literal()?,
            columns => program.bind(program.texts(folder)?.bind(&columns)?)?,
        };
        Self::bound(program, grid, bound, folder)
    }

    fn bound(program: Program, grid: Grid, bound: BoundProgram, folder: &Path) -> Result<Self> {
        ensure!(
            program.module().is_none() || bound.has_fixed_program(),
            "all rows must run the same WASI module; sweep each module by itself"
        );
        let (outline, is_single) = (bound.outline(), grid.header().is_empty());
        // A lone run is to be as if it ran here, so it names folders, and whatever its shell script does.
        let script = imports::shell_script(&outline.command).filter(|_| is_single);
        let mut in_script = script.map(imports::shell_words).unwrap_or_default();
        for pattern in in_script.clone().iter().filter(|word| word.contains(['*', '?', '['])) {
            in_script.extend(patterns::find(pattern, folder)?);
        }
        let words = files::words(&outline.command).chain(in_script.iter().map(String::as_str));
        let paths = files::named(words.map(|word| (word, is_single)));
        let named = NamedPaths::new(folder, &outline, paths, &program.templates)?;
        let mut sweep = Self { program, grid, bound, named };
        for place in 0..sweep.grid.count() {
            let (run, paths) = sweep.run(place)?;
            sweep.named.add(&run, paths)?;
        }
        Ok(sweep)
    }

    /// Whether it has no columns, and so runs once.
    pub fn is_single(&self) -> bool {
        self.grid.header().is_empty()
    }

    /// What the row at `place` runs, without its files, and the paths that it names.
    fn run(&self, place: usize) -> Result<(ProgramRow, Vec<Named>)> {
        let table = self.grid.row(place);
        let record = table.record();
        let run = self.bound.row(&record).with_context(|| self.grid.describe_row(place))?;
        let words = files::words(&run.command);
        let values = record.iter().enumerate().filter(|&(column, _)| self.bound.is_given(column));
        let values = values.map(|(_, (name, value))| (value.as_str(), self.grid.has_paths(name)));
        let paths = files::named(words.map(|word| (word, false)).chain(values));
        Ok((run, paths))
    }

    /// Every row, numbered by its place.
    pub fn all_rows(&self) -> Vec<PlannedRow> {
        (0..self.grid.count()).map(|place| PlannedRow { place, number: place + 1 }).collect()
    }

    /// What the row at `place` runs, as a shell would take it. Inherited variables are left out.
    pub fn command_line(&self, place: usize) -> Result<String> {
        let (ProgramRow { command, env, .. }, _) = self.run(place)?;
        let typed = env.iter().zip(&self.program.env).filter(|(_, it)| !it.is_inherited);
        let env = typed.map(|((name, value), _)| Ok(format!("{name}={} ", shell_line([value])?)));
        Ok(env.collect::<Result<String>>()? + &shell_line(&command)?)
    }

    /// The local files and folders that its commands name or import.
    pub fn sent_paths(&self) -> Vec<PathBuf> {
        self.named.sent().cloned().collect()
    }

    /// The files and folders of this machine that it is made from, besides its table.
    pub fn sources(&self) -> Vec<PathBuf> {
        let (named, Program { data, templates, .. }) = (&self.named, &self.program);
        let paths = named.sent().chain(&named.absolute).chain(data).chain(templates);
        paths
            .map(PathBuf::as_path)
            .chain(self.program.module())
            .map(|path| named.folder.join(path))
            .collect()
    }

    /// What is allowed in its command, but is more often a mistake.
    pub fn warnings(&self) -> Vec<String> {
        let (command, columns) = (&self.program.command, self.grid.columns());
        let (program, is_known) = (
            &command[0],
            files::on_path(&command[0]).is_some()
                || command[0].contains('/')
                || self.program.module().is_some(),
        );
        let operator = command
            .iter()
            .find(|word| [">", ">>", "<", "|", "&&", "2>&1"].contains(&word.as_str()));
        let is_same =
            self.grid.count() > 1 && (0..columns.len()).all(|column| !self.bound.is_given(column));
        let warnings = [
            (!is_known && program.contains(' ')).then(|| "the whole command is one word; leave its quotes out, or put `sh -c` before it".to_owned()),
            (!is_known && self.named.folder.join(program).is_file()).then(|| format!("{program} is looked for on the nodes' path; for the one here, write ./{program}")),
            self.named.absolute.first().filter(|_| self.program.module().is_some()).map(|it| {
                format!("a WASI program cannot read {}; copy it here, and give a relative path", it.display())
            }),
            operator.map(|it| format!("no shell reads the {it}; to have one, write sh -c '…'")),
            is_same.then(|| format!("every row runs the same command, since no placeholder names {}", text::some(columns.iter()))),
        ];
        warnings.into_iter().flatten().collect()
    }
}

/// The `words`, with quotes where a shell needs them.
pub fn shell_line<'a>(words: impl IntoIterator<Item = &'a String>) -> Result<String> {
    let is_plain = |word: &str| {
        !word.is_empty() && word.chars().all(|c| c.is_alphanumeric() || "-_./=,:+@%".contains(c))
    };
    let quote =
        |word: &'a String| if is_plain(word) { Ok(word.into()) } else { shlex::try_quote(word) };
    Ok(words.into_iter().map(quote).collect::<Result<Vec<_>, _>>()?.join(" "))
}
