//! A result folder: the memory of the sweeps that have filled it, which tells the next what is left to run.

use std::collections::BTreeSet;
use std::fs::{self, File};
use std::io::BufWriter;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use taskgrove_client::ms_since_1970;
use taskgrove_machine::program::{FinishedRun, TABLE_FILE, TableRow, TableWriter};
use taskgrove_machine::{overwrite, text};
use taskgrove_protocol::JobId;

use super::fetch::input;
use super::filling::Filling;
use super::record::{self, Entry, LastRun, Matcher, Record, RunEntry};
use super::{CodeVersion, FetchedRow, PlannedRow, PreparedSweep};
use crate::rows::Grid;

/// Holds what has been replaced. It is hidden, so that `*/out.csv` finds only results that stand.
pub(super) const EARLIER: &str = ".earlier";

/// How many bytes of new rows' lines are held before they are written.
const PLANNED_BYTES: usize = 1 << 20;

pub struct ResultFolder {
    pub(super) path: PathBuf,
    pub(super) record: Record,
    pub(super) filling: Filling,
}

/// What becomes of the rows that are done, if the code has changed since.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub enum ChangePolicy {
    #[default]
    Ask,
    KeepDone,
    /// Every row runs again, whether or not the code has changed.
    Afresh,
}

impl ResultFolder {
    /// Opens a folder that is new or empty, or that a sweep has filled.
    pub fn open(path: &Path) -> Result<Self> {
        Self::check(path)?;
        fs::create_dir_all(path).with_context(|| format!("cannot write in {}", path.display()))?;
        let record =
            Record::open(path).with_context(|| format!("cannot use {}", path.display()))?;
        Ok(Self { path: path.into(), record, filling: Filling::default() })
    }

    /// Opens a folder only to be read, if a sweep has filled it.
    pub fn look_at(path: &Path) -> Result<Option<Self>> {
        Self::check(path)?;
        let Ok(file) = File::open(path.join(record::FILE_NAME)) else { return Ok(None) };
        let record =
            Record::read(file).with_context(|| format!("cannot use {}", path.display()))?;
        Ok(Some(Self { path: path.into(), record, filling: Filling::default() }))
    }

    /// Refuses a folder in which something could be overwritten.
    pub fn check(path: &Path) -> Result<()> {
        let is_foreign =
            |entry: std::io::Result<fs::DirEntry>| entry.is_ok_and(|it| it.file_name() != EARLIER);
        let is_used = path.read_dir().map_or(path.exists(), |mut all| all.any(is_foreign));
        ensure!(
            !is_used || path.join(record::FILE_NAME).is_file(),
            "{} is there already, and no sweep has filled it; name a new or empty folder",
            path.display()
        );
        Ok(())
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    /// The jobs that may have results which are not here.
    pub fn open_jobs(&self) -> Vec<JobId> {
        self.record.jobs.iter().filter(|job| job.is_open).map(|job| job.id).collect()
    }

    /// The jobs whose results are here, oldest first.
    pub fn contributing_jobs(&self) -> Vec<JobId> {
        let places: BTreeSet<_> = self.runs().map(|(_, run)| run.job).collect();
        places.into_iter().map(|place| self.record.jobs[place as usize].id).collect()
    }

    /// Whether the results of `job` belong here.
    pub fn takes(&self, job: JobId) -> bool {
        self.record.place_of(job).is_some_and(|place| self.record.jobs[place].is_current)
    }

    pub fn is_unused(&self) -> bool {
        self.record.code.is_none()
    }

    /// What differs between `code` and the code of the results that are here.
    pub fn changes(&self, code: &CodeVersion) -> Vec<String> {
        self.record.code.as_ref().map(|old| old.changes(code)).unwrap_or_default()
    }

    /// Gives the table columns for the values in runs' last lines, from now on.
    pub fn show_values(&mut self) -> Result<()> {
        if self.record.has_values { Ok(()) } else { self.record.add(&Entry::Columns) }
    }

    pub fn has_values(&self) -> bool {
        self.record.has_values
    }

    /// Makes the folder that of a sweep. Returns the rows that are to run: those that it lacks, those
    /// whose own files have changed, and those that have failed, unless in the job that was `awaited`.
    pub fn plan(
        &mut self,
        prepared: &PreparedSweep,
        policy: ChangePolicy,
        awaited: Option<JobId>,
        notice: impl Fn(String),
    ) -> Result<Vec<PlannedRow>> {
        let (code, grid) = (&prepared.code, &prepared.sweep.grid);
        let done = self.runs().filter(|(_, run)| run.has_succeeded).count() as u64;
        let has_other_columns = self.record.last_number() > 0
            && BTreeSet::from_iter(&self.record.columns) != BTreeSet::from_iter(&grid.columns());
        if policy == ChangePolicy::Afresh || has_other_columns && done == 0 {
            self.clear()?
                .into_iter()
                .for_each(|to| notice(format!("Moved the earlier results to {}", to.display())));
        } else if has_other_columns {
            let (shown, columns) = (self.path.display(), text::some(self.record.columns.iter()));
            bail!(
                "the rows in {shown} have other parameters ({columns}); give --afresh to start over, or name another folder"
            );
        } else if policy == ChangePolicy::Ask && done > 0 {
            self.check_unchanged(prepared, done)?;
        }
        if self.record.code.as_ref() != Some(code) {
            self.record.add(&Entry::Code(code.clone()))?;
        }
        let (mut matcher, mut planned) = (Matcher::default(), Vec::new());
        let awaited = awaited.and_then(|job| self.record.place_of(job));
        for place in 0..grid.count() {
            let files = code.row_hash(&prepared.own_files(place)?);
            let number = self.number(&mut matcher, input(grid.row(place).record()), files)?;
            let stands = |run: LastRun| run.has_succeeded || Some(run.job as usize) == awaited;
            planned.extend(
                (!self.run(number).is_some_and(stands)).then_some(PlannedRow { place, number }),
            );
        }
        self.record.write().map(|()| planned)
    }

    /// Refuses a sweep whose code or rows' files are not those of the rows that are `done`.
    fn check_unchanged(&self, prepared: &PreparedSweep, done: u64) -> Result<()> {
        let (code, grid, shown) = (&prepared.code, &prepared.sweep.grid, self.path.display());
        let changes = self.changes(code);
        ensure!(
            changes.is_empty(),
            ChangePolicy::question(&changes, &format!("{} in {shown}", text::count(done, "row")))
        );
        let (mut matcher, mut changed) = (Matcher::default(), Vec::new());
        for place in 0..grid.count() {
            let number = matcher.next(&self.record, &input(grid.row(place).record()));
            let Some(number) =
                number.filter(|&it| self.run(it).is_some_and(|run| run.has_succeeded))
            else {
                continue;
            };
            let files = prepared.own_files(place)?;
            if self.record.files(number) != code.row_hash(&files) {
                changed.push(format!(
                    "{number} ({})",
                    text::some(files.iter().map(|file| &file.name))
                ));
            }
        }
        ensure!(
            changed.is_empty(),
            "the files of row {} have changed since it ran; give --keep-done to run only that again and keep the \
             other rows in {shown}, or --afresh to run them all",
            text::some(changed.iter())
        );
        Ok(())
    }

    /// The number of the row that has these values, and now these `files`. A new one gets the next.
    fn number(&mut self, matcher: &mut Matcher, input: record::Input, files: u64) -> Result<usize> {
        if self.record.unwritten_bytes() > PLANNED_BYTES {
            self.record.write()?;
        }
        let Some(row) = matcher.next(&self.record, &input) else {
            self.record.add(&Entry::Row {
                row: self.record.last_number() + 1,
                input: input.clone(),
                files,
            })?;
            return Ok(matcher.next(&self.record, &input).expect("the row has just been added"));
        };
        if self.record.files(row) != files {
            self.record.add(&Entry::Files { row, files })?;
        }
        Ok(row)
    }

    /// For each row of `grid`, whether it has succeeded, if it has finished.
    pub fn outcomes(&self, grid: &Grid) -> impl Iterator<Item = Option<bool>> {
        let mut matcher = Matcher::default();
        (0..grid.count()).map(move |place| {
            let number = matcher.next(&self.record, &input(grid.row(place).record()))?;
            Some(self.run(number)?.has_succeeded)
        })
    }

    /// Notes a job before it is submitted, so that no crash can leave one that the folder does not know.
    pub fn on_submitting(&mut self, job: JobId) -> Result<()> {
        let date = text::timestamp(ms_since_1970()).to_string();
        self.record.add(&Entry::Job { id: job.to_string(), date })?;
        self.record.write()
    }

    /// Moves all that sweeps have put here into [`EARLIER`], and leaves the user's own files. Returns where to.
    fn clear(&mut self) -> Result<Option<PathBuf>> {
        if self.is_unused() {
            return Ok(None);
        }
        let aside = self.free_earlier("sweep")?;
        fs::create_dir(&aside)?;
        let rows = (1..=self.record.last_number()).map(|number| number.to_string());
        for name in rows.chain([TABLE_FILE, record::FILE_NAME].map(String::from)) {
            if overwrite::is_taken(&self.path.join(&name)) {
                fs::rename(self.path.join(&name), aside.join(&name))?;
            }
        }
        let had_values = self.has_values();
        (self.record, self.filling) = (Record::open(&self.path)?, Filling::default());
        had_values.then(|| self.show_values()).transpose()?;
        Ok(Some(aside))
    }

    /// A name in [`EARLIER`] that nothing has yet.
    pub(super) fn free_earlier(&self, name: &str) -> Result<PathBuf> {
        fs::create_dir_all(self.path.join(EARLIER))?;
        let mut names =
            (1..).map(|number| overwrite::numbered(&self.path.join(EARLIER).join(name), number));
        Ok(names.find(|path| !overwrite::is_taken(path)).expect("numbers do not run out"))
    }

    pub fn row_folder(&self, number: usize) -> PathBuf {
        self.path.join(number.to_string())
    }

    /// A row's last run, unless its folder has been removed.
    pub(super) fn run(&self, number: usize) -> Option<LastRun> {
        self.record
            .last_run(number)
            .filter(|run| !run.has_folder || self.row_folder(number).exists())
    }

    fn runs(&self) -> impl Iterator<Item = (usize, LastRun)> {
        (1..=self.record.last_number()).filter_map(|number| Some((number, self.run(number)?)))
    }

    /// Each row of `grid` in turn, or none in place of one that has not finished.
    pub fn rows<'a>(
        &'a mut self,
        grid: &'a Grid,
    ) -> impl Iterator<Item = Result<Option<FetchedRow>>> + 'a {
        let mut matcher = Matcher::default();
        (0..grid.count()).map(move |place| {
            let mut table = grid.row(place);
            let input = input(table.record());
            let Some(run) = matcher.next(&self.record, &input).and_then(|it| self.run(it)) else {
                return Ok(None);
            };
            let RunEntry { row: number, result, undelivered, .. } = self.record.read_run(run)?;
            let run = FinishedRun { is_undelivered: undelivered, ..result };
            Ok(Some(FetchedRow { number, cells: table.rows.remove(0).cells, input, run }))
        })
    }

    /// Writes the table of all the rows that have finished, in any sweep.
    pub fn write_table(&mut self) -> Result<()> {
        let (path, columns) = (self.path.join(TABLE_FILE), self.record.columns.clone());
        let written = overwrite::replace(&path, 0o666, |file| {
            let mut writer =
                TableWriter::new(BufWriter::new(file), &columns, b',', self.has_values())?;
            for number in 1..=self.record.last_number() {
                let Some(run) = self.run(number) else { continue };
                let (RunEntry { input, result: run, .. }, folder) =
                    (self.record.read_run(run)?, self.row_folder(number));
                let cell = |name| {
                    input.get(name).and_then(|it| it.as_str()).unwrap_or_default().to_owned()
                };
                let cells = Vec::from_iter(columns.iter().map(cell));
                let values = self.has_values().then(|| run.values(&folder)).flatten();
                writer.add(&TableRow {
                    number,
                    cells: &cells,
                    run: &run,
                    values: values.as_ref(),
                    folder: &folder,
                })?;
            }
            writer.finish()
        });
        written.with_context(|| format!("cannot write {}", path.display()))
    }
}

impl ChangePolicy {
    /// What the user is asked when these `changes` have been made since some `rows` ran.
    pub fn question(changes: &[String], rows: &str) -> String {
        let verb = if changes.len() == 1 { "has" } else { "have" };
        format!(
            "{} {verb} changed since {rows} ran; give --keep-done to keep the rows that are done \
             and run the rest, or --afresh to run them all",
            text::some(changes.iter())
        )
    }
}
