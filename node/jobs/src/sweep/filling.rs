//! Fills a result folder with a job's rows as they end.

use std::collections::{BTreeSet, HashMap};
use std::fs;
use std::time::{Duration, Instant};

use anyhow::Result;
use taskgrove_client::Client;
use taskgrove_machine::overwrite;
use taskgrove_machine::program::bundle::{Unpacker, Wanted};
use taskgrove_machine::program::{FinishedRun, ProgramResult, ProgramRow};
use taskgrove_protocol::JobId;
use taskgrove_protocol::api::JobDetails;

use super::record::{Entry, Input, LastRun, Matcher, RunEntry};
use super::{CodeVersion, ResultFolder, SweepPart, SweepReader, unpack};

/// While a job runs, looking for its rows and writing the table each take one part in this many of the time.
const DUTY: u32 = 10;

/// How many bytes of runs' lines are held before they are written.
const UNSAVED_BYTES: usize = 16 << 20;

/// Where a row's files are written, until they are all there.
const INCOMING: &str = ".incoming";

/// How far the rows of one job have been taken in.
#[derive(Default)]
pub(super) struct Filling {
    job: Option<JobId>,
    /// The finished tasks that the job had when it was last looked at.
    tasks: u64,
    /// The finished subtrees of each part, when its rows were last taken.
    seen: HashMap<usize, Vec<Vec<u32>>>,
    /// The places of the patterns of `--collect` that no row has matched, once any has been seen.
    unmatched: Option<BTreeSet<usize>>,
    /// Whether the record lacks lines that speak of new files.
    has_new_files: bool,
    is_table_stale: bool,
    looks: Pacer,
    tables: Pacer,
}

/// Spaces out a chore by what it costs.
#[derive(Default)]
struct Pacer(Option<Instant>);

impl Pacer {
    fn is_due(&self) -> bool {
        self.0.is_none_or(|due| due <= Instant::now())
    }

    fn on_done(&mut self, took: Duration) {
        self.0 = Some(Instant::now() + took * (DUTY - 1));
    }
}

impl ResultFolder {
    /// Makes an unused folder that of a `job` which ran this `code` for another folder, or for none.
    pub async fn adopt(
        &mut self,
        job: &JobDetails,
        code: &CodeVersion,
        client: &mut Client,
    ) -> Result<()> {
        let rows = rows_of(job, code, client).await?;
        self.record.add(&Entry::Code(code.clone()))?;
        for (row, input, files) in rows {
            self.record.add(&Entry::Row { row, input: serde_json::from_str(&input)?, files })?;
        }
        self.on_submitting(job.summary.id)
    }

    /// Makes a `job` that was started since the folder's last one, such as a retry from the dashboard,
    /// one of its own, if it ran the folder's `code` on rows that the folder has.
    pub async fn admit(
        &mut self,
        job: &JobDetails,
        code: &CodeVersion,
        client: &mut Client,
    ) -> Result<()> {
        let is_new = self.record.place_of(job.summary.id).is_none();
        let last = self.record.jobs.last().filter(|_| is_new && self.changes(code).is_empty());
        let Some(last) = last else { return Ok(()) };
        let is_later = |last: JobDetails| last.summary.submitted_ms <= job.summary.submitted_ms;
        if !client.show(last.id).await.is_ok_and(is_later) {
            return Ok(());
        }
        let mut matcher = Matcher::default();
        for (row, input, files) in rows_of(job, code, client).await? {
            let input = serde_json::from_str(&input)?;
            let mut equal_rows = std::iter::from_fn(|| matcher.next(&self.record, &input));
            if !equal_rows.any(|it| it == row) || self.record.files(row) != files {
                return Ok(());
            }
        }
        self.on_submitting(job.summary.id)
    }

    /// Takes in the rows of a running job that have ended since the last call, unless that was too lately.
    pub async fn on_progress(&mut self, job: &JobDetails, client: &mut Client) -> Result<()> {
        self.turn_to(job.summary.id);
        if job.summary.tasks() != self.filling.tasks && self.filling.looks.is_due() {
            let began = Instant::now();
            let reader = SweepReader::new(job, client).await?;
            let looking =
                began.elapsed() + self.take_rows(job, &reader, Wanted::Collected, client).await?;
            self.filling.looks.on_done(looking);
            self.filling.tasks = job.summary.tasks();
        }
        if self.filling.is_table_stale && self.filling.tables.is_due() {
            let began = Instant::now();
            self.write_table()?;
            self.filling.tables.on_done(began.elapsed());
            self.filling.is_table_stale = false;
        }
        Ok(())
    }

    /// Takes in all that is left of a job that has ended, as `reader` has it. Returns the patterns of
    /// `--collect` that match in none of its rows, whose other files are then taken too.
    pub async fn on_end(
        &mut self,
        job: &JobDetails,
        reader: &SweepReader,
        client: &mut Client,
    ) -> Result<Vec<String>> {
        let id = job.summary.id;
        self.turn_to(id);
        self.take_rows(job, reader, Wanted::Collected, client).await?;
        let (places, mut unmatched) =
            (self.filling.unmatched.clone().unwrap_or_default(), Vec::new());
        // The few rows that a later job runs again may rightly match nothing.
        if !places.is_empty() && self.contributing_jobs() == [id] {
            let patterns = reader.read(0, client).await?.settings()?.collect;
            unmatched.extend(places.into_iter().filter_map(|place| patterns.get(place).cloned()));
        }
        if self.filling.unmatched.as_ref().is_some_and(|places| !places.is_empty()) {
            self.filling.seen.clear();
            self.take_rows(job, reader, Wanted::Spare, client).await?;
        }
        if reader.lost().is_none() && self.open_jobs().contains(&id) {
            self.record.add(&Entry::End(id.to_string()))?;
        }
        self.save().await.and_then(|()| self.write_table()).map(|()| unmatched)
    }

    fn turn_to(&mut self, job: JobId) {
        if self.filling.job != Some(job) {
            let has_new_files = self.filling.has_new_files;
            self.filling = Filling { job: Some(job), has_new_files, ..Filling::default() };
        }
    }

    /// Returns the time that went into finding and recording the rows, as opposed to fetching them.
    async fn take_rows(
        &mut self,
        job: &JobDetails,
        reader: &SweepReader,
        wanted: Wanted,
        client: &mut Client,
    ) -> Result<Duration> {
        let mut looking = Duration::ZERO;
        for place in 0..reader.parts() {
            let finished: Vec<_> = reader.0.finished(place).map(|(path, _)| path.clone()).collect();
            if self.filling.seen.get(&place) == Some(&finished)
                || finished.is_empty() && job.is_running()
            {
                continue;
            }
            let began = Instant::now();
            let part = reader.read(place, client).await?;
            part.locate(client).await?;
            looking += began.elapsed();
            if self.take_part(job, part, wanted, client).await? {
                self.filling.seen.insert(place, finished);
            }
            let began = Instant::now();
            self.save().await?;
            looking += began.elapsed();
        }
        Ok(looking)
    }

    /// Returns whether each of the part's finished rows has come whole.
    async fn take_part(
        &mut self,
        job: &JobDetails,
        part: SweepPart,
        wanted: Wanted,
        client: &mut Client,
    ) -> Result<bool> {
        let (id, mut is_whole) = (job.summary.id, true);
        let Some(place) = self.record.place_of(id).map(|place| place as u32) else {
            return Ok(true);
        };
        for row in part.rows {
            let Some(result) = row.result else { continue };
            let unmatched = self
                .filling
                .unmatched
                .get_or_insert_with(|| result.unmatched.iter().copied().collect());
            unmatched.retain(|place| result.unmatched.contains(place));
            let last = self.run(row.number);
            let is_due = last.is_none_or(
                |LastRun { job: earlier, has_succeeded, is_undelivered, .. }| match earlier == place
                {
                    true => wanted == Wanted::Spare || is_undelivered && !job.is_running(),
                    false => earlier < place && !has_succeeded,
                },
            );
            if is_due {
                let is_same_run = last.is_some_and(|run| run.job == place);
                let run = self.fetch(row.number, result, (wanted, is_same_run), client).await?;
                self.add_run(id, row.number, row.input, run)?;
            }
            if self.record.unwritten_bytes() > UNSAVED_BYTES {
                self.save().await?;
            }
            is_whole &= !self.record.last_run(row.number).is_some_and(|run| run.is_undelivered);
        }
        Ok(is_whole)
    }

    /// Puts a run's files and output in its row's folder. Another run's are moved out of the way.
    async fn fetch(
        &mut self,
        number: usize,
        result: ProgramResult,
        (wanted, is_same_run): (Wanted, bool),
        client: &mut Client,
    ) -> Result<FinishedRun> {
        let folder = self.row_folder(number);
        let incoming = if is_same_run {
            folder.clone()
        } else {
            self.path.join(INCOMING).join(number.to_string())
        };
        if !is_same_run && incoming.exists() {
            fs::remove_dir_all(&incoming)?;
        }
        let unpacked = unpack(&result, Unpacker::new(incoming.clone()), wanted, client).await?;
        let run = FinishedRun::new(result, unpacked, |text| !text.is_empty());
        if !is_same_run && overwrite::is_taken(&folder) {
            fs::rename(&folder, self.free_earlier(&number.to_string())?)?;
        }
        if !is_same_run && incoming.exists() {
            fs::rename(incoming, folder)?;
        }
        Ok(run)
    }

    fn add_run(&mut self, job: JobId, row: usize, input: Input, result: FinishedRun) -> Result<()> {
        self.filling.has_new_files |= result.has_folder();
        self.filling.is_table_stale = true;
        let (job, undelivered) = (job.to_string(), result.is_undelivered);
        self.record.add(&Entry::Run(RunEntry { row, job, input, result, undelivered }.into()))?;
        Ok(())
    }

    async fn save(&mut self) -> Result<()> {
        fs::remove_dir(self.path.join(INCOMING)).ok();
        match self.filling.has_new_files {
            true => self.record.write_after_files().await?,
            false => self.record.write()?,
        }
        self.filling.has_new_files = false;
        Ok(())
    }
}

/// Each row's number, its values as JSON, and the hash of its own files, by number.
async fn rows_of(
    job: &JobDetails,
    code: &CodeVersion,
    client: &mut Client,
) -> Result<Vec<(usize, String, u64)>> {
    let (reader, mut rows) = (SweepReader::new(job, client).await?, Vec::new());
    for place in 0..reader.parts() {
        let part = reader.read(place, client).await?;
        for (row, given) in part.rows.iter().zip(&part.given.rows) {
            let files =
                code.row_hash(&serde_json::from_str::<ProgramRow>(given.input.get())?.files);
            rows.push((row.number, serde_json::to_string(&row.input)?, files));
        }
    }
    rows.sort_unstable();
    Ok(rows)
}
