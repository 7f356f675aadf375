//! The file in which a result folder remembers what has run: one line of JSON for each event.
//!
//! Lines are only ever added, so a crash can spoil no more than the last, which is then dropped.

use std::collections::HashMap;
use std::fs::{File, TryLockError};
use std::io::{BufRead, BufReader, Seek, SeekFrom, Write};
use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};
use taskgrove_machine::platform;
use taskgrove_machine::program::FinishedRun;
use taskgrove_protocol::JobId;
use taskgrove_protocol::limits::FOLDER_ROWS;

use super::CodeVersion;

pub(super) const FILE_NAME: &str = "record.jsonl";

const FORMAT: u32 = 1;

/// A row's values by their columns' names.
pub(super) type Input = Map<String, Value>;

/// Users keep these, so a variant or a field is only ever added.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(super) enum Entry {
    /// The first line.
    Format(u32),
    /// The code of the jobs that follow. The rows that are done are taken to be its results too.
    Code(CodeVersion),
    /// The number of the row that has these values.
    Row {
        row: usize,
        input: Input,
        /// Stands for the files that the row has of its own.
        #[serde(default, skip_serializing_if = "is_zero")]
        files: u64,
    },
    /// The files that a row has of its own are now others, so it has no run.
    Files { row: usize, files: u64 },
    /// The table is to have columns for the values in runs' last lines.
    Columns,
    /// A job is about to be submitted.
    Job { id: String, date: String },
    /// A row has ended, and its files are in its folder.
    Run(Box<RunEntry>),
    /// All that this job has computed is here.
    End(String),
}

#[derive(Serialize, Deserialize)]
pub(super) struct RunEntry {
    pub row: usize,
    pub job: String,
    pub input: Input,
    pub result: FinishedRun,
    /// Whether some of its files or output could not be fetched or written.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub undelivered: bool,
}

pub(super) struct Record {
    file: BufReader<File>,
    /// The length of the lines that are in the file.
    length: u64,
    /// Lines that are to follow them once the files that they speak of are safe.
    unwritten: Vec<u8>,
    pub code: Option<CodeVersion>,
    /// The names of the rows' columns.
    pub columns: Vec<String>,
    /// See [`Entry::Columns`].
    pub has_values: bool,
    /// The jobs, oldest first.
    pub jobs: Vec<JobEntry>,
    /// The first row that has each [`key`].
    firsts: HashMap<u128, usize>,
    /// The last row that is equal to each first one, where that is another.
    last_equal: HashMap<usize, usize>,
    /// Each row by its number, less 1.
    rows: Vec<RowEntry>,
}

pub(super) struct JobEntry {
    pub id: JobId,
    /// Whether it may have results that are not here.
    pub is_open: bool,
    /// Whether it runs the latest code.
    pub is_current: bool,
}

#[derive(Clone, Default)]
struct RowEntry {
    /// The number of the next row that has the same values.
    next_equal: Option<u32>,
    last_run: Option<LastRun>,
    files: u64,
}

#[derive(Clone, Copy)]
pub(super) struct LastRun {
    /// Where its line begins.
    offset: u64,
    /// The place of its job in [`Record::jobs`].
    pub job: u32,
    pub has_succeeded: bool,
    pub has_folder: bool,
    pub is_undelivered: bool,
}

/// Gives rows their numbers. Equal rows are told apart by the order in which they are asked about.
#[derive(Default)]
pub(super) struct Matcher(HashMap<usize, usize>);

/// Another command has the record open.
#[derive(Debug, thiserror::Error)]
#[error("another command is filling it; wait for that, or name another folder")]
pub struct InUse;

impl Record {
    /// Opens the record in `folder`, or makes one. No other command can until this is dropped.
    pub fn open(folder: &Path) -> Result<Self> {
        let file =
            File::options().read(true).append(true).create(true).open(folder.join(FILE_NAME))?;
        // Some network file systems have no locks.
        if let Err(TryLockError::WouldBlock) = file.try_lock() {
            bail!(InUse);
        }
        let mut record = Self::read(file)?;
        record.file.get_ref().set_len(record.length)?;
        if record.length == 0 {
            record.add(&Entry::Format(FORMAT))?;
            record.write()?;
        }
        Ok(record)
    }

    pub fn read(file: File) -> Result<Self> {
        let (unwritten, code, columns, has_values, jobs, firsts, last_equal, rows) =
            Default::default();
        let mut record = Self {
            file: BufReader::new(file),
            length: 0,
            unwritten,
            code,
            columns,
            has_values,
            jobs,
            firsts,
            last_equal,
            rows,
        };
        let mut line = Vec::new();
        for number in 1.. {
            line.clear();
            record.file.read_until(b'\n', &mut line)?;
            if !line.ends_with(b"\n") {
                ensure!(number > 1 || line.is_empty(), "its {FILE_NAME} is not a sweep's");
                break;
            }
            let entry = serde_json::from_slice(&line).map_err(anyhow::Error::from);
            let applied = entry.and_then(|entry| record.apply(&entry, record.length));
            applied.with_context(|| format!("cannot read line {number} of its {FILE_NAME}"))?;
            record.length += line.len() as u64;
        }
        Ok(record)
    }

    /// Takes an entry in. It is in the file after the next [`Self::write`].
    pub fn add(&mut self, entry: &Entry) -> Result<()> {
        self.apply(entry, self.length + self.unwritten.len() as u64)?;
        serde_json::to_writer(&mut self.unwritten, entry)?;
        self.unwritten.push(b'\n');
        Ok(())
    }

    pub fn unwritten_bytes(&self) -> usize {
        self.unwritten.len()
    }

    pub fn write(&mut self) -> Result<()> {
        let mut file = self.file.get_ref();
        file.write_all(&self.unwritten)
            .or_else(|error| file.set_len(self.length).and(Err(error)))?;
        self.length += std::mem::take(&mut self.unwritten).len() as u64;
        Ok(())
    }

    /// Like [`Self::write`], but no power cut can leave a line without the files that it speaks of.
    pub async fn write_after_files(&mut self) -> Result<()> {
        let file = self.file.get_ref().try_clone()?;
        tokio::task::spawn_blocking(move || platform::sync_disk(&file)).await??;
        self.write()
    }

    fn apply(&mut self, entry: &Entry, offset: u64) -> Result<()> {
        match entry {
            Entry::Format(format) => {
                ensure!(*format <= FORMAT, "it is of format {format}, and needs a newer Taskgrove")
            }
            Entry::Code(code) => {
                if self.code.replace(code.clone()).is_some_and(|old| !old.changes(code).is_empty())
                {
                    self.outdate_jobs();
                }
            }
            Entry::Row { row, input, files } => self.add_row(*row, input, *files)?,
            Entry::Files { row, files } => {
                let row = self.rows.get_mut(row.wrapping_sub(1)).context("its row is unknown")?;
                (row.files, row.last_run) = (*files, None);
                self.outdate_jobs();
            }
            Entry::Columns => self.has_values = true,
            Entry::Job { id, .. } => {
                self.jobs.push(JobEntry { id: job_id(id)?, is_open: true, is_current: true })
            }
            Entry::Run(run) => {
                let job = self.place_of(job_id(&run.job)?).context("its job is unknown")? as u32;
                let row =
                    self.rows.get_mut(run.row.wrapping_sub(1)).context("its row is unknown")?;
                let (has_succeeded, has_folder) = (run.result.exit == 0, run.result.has_folder());
                row.last_run = Some(LastRun {
                    offset,
                    job,
                    has_succeeded,
                    has_folder,
                    is_undelivered: run.undelivered,
                });
            }
            Entry::End(id) => {
                let job = self.place_of(job_id(id)?).context("its job is unknown")?;
                self.jobs[job].is_open = false;
            }
        }
        Ok(())
    }

    fn outdate_jobs(&mut self) {
        self.jobs.iter_mut().for_each(|job| (job.is_open, job.is_current) = (false, false));
    }

    fn add_row(&mut self, number: usize, input: &Input, files: u64) -> Result<()> {
        ensure!(
            (self.rows.len() + 1..=FOLDER_ROWS).contains(&number),
            "rows are numbered in rising order, up to {FOLDER_ROWS}"
        );
        if self.rows.is_empty() {
            self.columns = input.keys().cloned().collect();
        }
        self.rows.resize(number, RowEntry::default());
        self.rows[number - 1].files = files;
        let first = *self.firsts.entry(key(input)).or_insert(number);
        if first != number {
            let equal = self.last_equal.insert(first, number).unwrap_or(first);
            self.rows[equal - 1].next_equal = Some(number as u32);
        }
        Ok(())
    }

    pub fn place_of(&self, job: JobId) -> Option<usize> {
        self.jobs.iter().rposition(|it| it.id == job)
    }

    /// The highest number that a row has.
    pub fn last_number(&self) -> usize {
        self.rows.len()
    }

    /// What stands for the files that the row of this `number` has of its own.
    pub fn files(&self, number: usize) -> u64 {
        self.rows[number - 1].files
    }

    pub fn last_run(&self, number: usize) -> Option<LastRun> {
        self.rows.get(number.checked_sub(1)?)?.last_run
    }

    /// The line of a run, which must have been written.
    pub fn read_run(&mut self, run: LastRun) -> Result<RunEntry> {
        let mut line = Vec::new();
        self.file.seek(SeekFrom::Start(run.offset))?;
        self.file.read_until(b'\n', &mut line)?;
        let Entry::Run(run) = serde_json::from_slice(&line)? else {
            bail!("{FILE_NAME} has been changed meanwhile")
        };
        Ok(*run)
    }
}

impl Matcher {
    /// The number of the next row that has these values, if the `record` has one more.
    pub fn next(&mut self, record: &Record, input: &Input) -> Option<usize> {
        let first = *record.firsts.get(&key(input))?;
        let number = match self.0.get(&first) {
            Some(&last) => record.rows[last - 1].next_equal? as usize,
            None => first,
        };
        self.0.insert(first, number);
        Some(number)
    }
}

/// Stands for a row's values, in whatever order its columns are.
fn key(input: &Input) -> u128 {
    let mut pairs = Vec::from_iter(input);
    pairs.sort_by_key(|(name, _)| *name);
    let hash = blake3::hash(&serde_json::to_vec(&pairs).expect("JSON values can be written"));
    u128::from_le_bytes(*hash.as_bytes().first_chunk().expect("a hash has 32 bytes"))
}

fn is_zero(number: &u64) -> bool {
    *number == 0
}

fn job_id(digits: &str) -> Result<JobId> {
    Ok(JobId(u64::from_str_radix(digits, 16)?))
}
