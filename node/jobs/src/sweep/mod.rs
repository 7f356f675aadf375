//! A sweep as a job: an ordinary program, run once for each row of a table.

mod fetch;
mod files;
mod parts;

use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use glob::Pattern;
use serde_json::value::to_raw_value;
use taskgrove_client::Client;
use taskgrove_machine::files::stays_inside;
use taskgrove_machine::program::{ProgramRow, ProgramSettings};
use taskgrove_machine::{Blobs, builtin, text};
use taskgrove_protocol::limits::{PART_BYTES, PART_ROWS, TABLE_ROWS};
use taskgrove_protocol::{Body, JobKind, Limits, Payload, Spec};

pub use self::fetch::{FinishedRun, UnpackOptions};
use self::files::{NamedPaths, OwnFiles};
use self::parts::PartWriter;
pub(crate) use self::parts::retry;
use crate::rows::{self, CommandTemplate, Grid, RowSource};
use crate::{FileSearch, data, usual_limits};

pub struct Sweep {
    title: String,
    pub grid: Grid,
    command: Vec<String>,
    settings: ProgramSettings,
    /// The files, folders and datasets that are put in each run's folder.
    data: Vec<PathBuf>,
    named: NamedPaths,
}

impl Sweep {
    /// In `command`, and in the patterns of `settings`, `{column}` stands for a row's value.
    pub fn new(
        command: &[String],
        rows: &RowSource,
        settings: ProgramSettings,
        data: Vec<PathBuf>,
    ) -> Result<Self> {
        let grid =
            rows.grid(Some(&CommandTemplate::new(&[command, &settings.collect].concat())))?;
        let (title, named) = (text::excerpt(&command.join(" "), 60), NamedPaths::default());
        let mut sweep = Self { title, grid, command: command.into(), settings, data, named };
        for place in 0..sweep.grid.count() {
            sweep.named.add(&sweep.run(place)?);
        }
        Ok(sweep)
    }

    /// What the row at `place` runs, without its files.
    fn run(&self, place: usize) -> Result<ProgramRow> {
        let [arguments, collect] =
            [&self.command, &self.settings.collect].map(|it| CommandTemplate::new(it));
        let table = self.grid.table(place..place + 1);
        let record = table.records().next().expect("the table has one row");
        let filled = fill_patterns(&collect, &record)?;
        let patterns = if filled == self.settings.collect { Vec::new() } else { filled };
        Ok(ProgramRow { command: arguments.fill(&record), files: Vec::new(), patterns })
    }

    pub(crate) fn sources(&self) -> Vec<PathBuf> {
        self.data.iter().chain(self.named.files.keys()).cloned().collect()
    }

    pub(crate) async fn spec(mut self, search: &FileSearch, client: &mut Client) -> Result<Spec> {
        if !self.data.is_empty() {
            self.settings.data = data::gather(&self.data, search.clone(), client).await?;
        }
        let folders = self.named.unsent_folders(self.settings.data.iter().map(|file| &*file.name));
        if !folders.is_empty() {
            let folders = text::some(folders.iter());
            client.notify(format!("Not sending {folders}: a folder goes only if --data names it"));
        }
        let count = self.grid.count();
        let (own, sent) =
            self.named.attach(&mut self.settings, count, search.clone(), client.blobs())?;
        if !sent.is_empty() {
            client.notify(format!("Sending {}", text::some(sent.iter())));
        }
        if !client.is_remote() {
            // Each run would otherwise read the user's own files, which may be edited meanwhile.
            let named = data::blobs(own.all().chain(&self.settings.data));
            named.iter().try_for_each(|&blob| client.blobs().copy_in(blob))?;
        }
        let (input, is_in_parts) = self.input(&own, client.blobs())?;
        let title = format!("{} for {}", self.title, text::count(count as u64, "row"));
        Ok(Spec {
            kind: JobKind::Sweep,
            leaf_body: Some(Body::Program),
            limits: Limits { time: Duration::MAX, ..usual_limits(true) },
            nodes_only: true,
            is_in_parts,
            ..Spec::new(title, builtin::ROWS.hash().into(), input)
        })
    }

    /// The job's input, and whether that is in parts.
    fn input(&self, own: &OwnFiles, blobs: &Blobs) -> Result<(Payload, bool)> {
        let (count, common) = (self.grid.count(), to_raw_value(&self.settings)?);
        let common_blobs = data::blobs(&self.settings.data);
        // Each part names all the common blobs, so with very many there can be only one.
        let may_cut = PartWriter::can_hold(count.div_ceil(PART_ROWS), common_blobs.len());
        let (mut writer, mut first) = (PartWriter::default(), 0);
        ensure!(may_cut || count <= TABLE_ROWS, parts::TOO_LARGE);
        while first < count {
            let (mut inputs, mut named, mut bytes) = (Vec::new(), common_blobs.clone(), 0);
            while first + inputs.len() < count
                && !(may_cut && (inputs.len() == PART_ROWS || bytes >= PART_BYTES))
            {
                let run = self.run(first + inputs.len())?;
                let run = ProgramRow { files: own.of(&run), ..run };
                named.extend(data::blobs(&run.files));
                inputs.push(to_raw_value(&run)?);
                bytes += inputs.last().map_or(0, |input| input.get().len());
            }
            let places = first..first + inputs.len();
            first = places.end;
            let rows = rows::new(&self.grid.table(places.clone()), common.clone(), inputs)?;
            if places.len() == count {
                return Ok((rows::pack(rows, named, blobs)?, false));
            }
            writer.add(rows, named, blobs)?;
        }
        Ok((writer.finish(blobs)?, true))
    }
}

/// A pattern of `--collect` as nodes take it, unless it could never match.
pub fn check_pattern(text: &str) -> Result<String> {
    let parts: Vec<_> = text.split('/').filter(|part| !matches!(*part, "" | ".")).collect();
    let pattern = parts.join("/");
    ensure!(
        !text.starts_with('/') && stays_inside(&pattern),
        "only what is inside a run's folder can be collected; '*' is all of it"
    );
    Ok(Pattern::new(&pattern)?.to_string())
}

/// One row's patterns. A value stands for itself, even if it holds a `*`.
fn fill_patterns(template: &CommandTemplate, record: &[(&str, String)]) -> Result<Vec<String>> {
    let record: Vec<_> = record.iter().map(|(name, cell)| (*name, Pattern::escape(cell))).collect();
    let check =
        |text: String| check_pattern(&text).with_context(|| format!("--collect gives {text:?}"));
    template.fill(&record).into_iter().map(check).collect()
}
