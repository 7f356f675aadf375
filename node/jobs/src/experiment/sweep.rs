//! A sweep as an experiment: what is published of it, and which of its rows come out otherwise when it runs again.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use anyhow::{Context, Result, ensure};
use serde::{Deserialize, Serialize};
use serde_json::value::{RawValue, to_raw_value};
use serde_json::{Map, Value};
use taskgrove_client::Client;
use taskgrove_machine::program::bundle::{Unpacker, Wanted};
use taskgrove_machine::program::values::Values;
use taskgrove_machine::program::{
    FinishedRun, ProgramResult, ProgramRow, ProgramSettings, TableRow, TableWriter,
};
use taskgrove_machine::{overwrite, text};
use taskgrove_protocol::Payload;
use taskgrove_protocol::api::JobDetails;
use taskgrove_protocol::limits::{DATA_CHUNKS, TABLE_ROWS};
use taskgrove_rows::{Json, Rows};
use taskgrove_sdk::File;

use crate::memo::{Memo, RememberedSweep};
use crate::sweep::{self, Program, SweepReader, SweepRow};
use crate::{FileSearch, Table, data, input, rows};

/// The input of a published sweep. It is also the input of the job that runs it again.
#[derive(Serialize, Deserialize)]
pub struct SweepInput {
    /// The program as it was typed. Its paths are the names that files have in a run's folder, and its
    /// inherited variables have no values.
    pub program: Program,
    #[serde(rename = "each")]
    pub rows: Rows,
}

/// The result of a published sweep.
#[derive(Serialize, Deserialize)]
pub struct SweepResult {
    pub rows: Vec<PublishedRow>,
    /// What the runs have left, each under its row's number.
    pub files: Vec<File>,
}

#[derive(Serialize, Deserialize)]
pub struct PublishedRow {
    pub row: usize,
    pub input: Map<String, Value>,
    pub result: FinishedRun,
    /// The hash of each file in the row's folder.
    pub hashes: BTreeMap<String, String>,
}

/// A row with all that it takes to run it.
struct SourceRow {
    common: Json,
    run: ProgramRow,
    input: Map<String, Value>,
    result: ProgramResult,
}

/// The input and the result of a sweep, with the rows that earlier jobs had put in its result folder.
pub(super) async fn documents(job: &JobDetails, client: &mut Client) -> Result<[Payload; 2]> {
    let memo = Memo::of(job, client).await?;
    let remembered = memo.as_ref().and_then(Memo::sweep);
    let remembered =
        remembered.context("that sweep's command is not known; run it again, and publish that")?;
    let mut rows = BTreeMap::new();
    for &id in &remembered.earlier_jobs {
        let gone = || {
            format!(
                "some of its rows are from job {id}, which this cluster does not have; run it with --afresh"
            )
        };
        add_rows(&client.show(id).await.ok().with_context(gone)?, &mut rows, client).await?;
    }
    add_rows(job, &mut rows, client).await?;
    let mut program = remembered.program.clone();
    for variable in program.env.iter_mut().filter(|it| it.is_inherited) {
        variable.value.clear();
        client.notify(format!("The value of {} is left out", variable.name));
    }
    let settings: ProgramSettings =
        serde_json::from_str(rows.values().next_back().context("it has no rows")?.common.get())?;
    program.templates = settings.templates.iter().map(|it| it.file.name.clone().into()).collect();
    let sent = settings.data.iter().map(|file| &file.name).chain(&settings.folders);
    let tops = sent.filter(|_| !program.data.is_empty()).filter_map(|name| name.split('/').next());
    program.data = BTreeSet::from_iter(tops).into_iter().map(Into::into).collect();

    let input = SweepInput { program, rows: runnable(&remembered.grid.columns(), &rows)? };
    let files = input.files()?;
    let (named, replaced) =
        (data::blobs(&files), changes_since_earlier_jobs(remembered, client).await?);
    if !replaced.is_empty() {
        client.notify(format!(
            "Some rows ran with an earlier {}, and are published with that",
            text::some(replaced.iter())
        ));
    }
    let input = input::pack(serde_json::to_vec(&input)?.into(), named, client.blobs())?;
    Ok([input, result(rows, client).await?])
}

async fn changes_since_earlier_jobs(
    last: &RememberedSweep,
    client: &mut Client,
) -> Result<BTreeSet<String>> {
    let mut changes = BTreeSet::new();
    for &id in &last.earlier_jobs {
        let memo = Memo::of(&client.show(id).await?, client).await?;
        changes
            .extend(memo.iter().filter_map(Memo::sweep).flat_map(|it| it.code.changes(&last.code)));
    }
    Ok(changes)
}

/// A later job's run of a row replaces an earlier one's. Inherited variables are left out.
async fn add_rows(
    job: &JobDetails,
    rows: &mut BTreeMap<usize, SourceRow>,
    client: &mut Client,
) -> Result<()> {
    let (reader, memo) = (SweepReader::new(job, client).await?, Memo::of(job, client).await?);
    let inherited = memo
        .iter()
        .filter_map(Memo::sweep)
        .flat_map(|it| &it.program.env)
        .filter(|it| it.is_inherited);
    let inherited: Vec<_> = inherited.map(|it| &it.name).collect();
    ensure!(reader.lost().is_none(), "no online node has some results of job {}", job.summary.id);
    for place in 0..reader.parts() {
        let part = reader.read(place, client).await?;
        for (SweepRow { number, input, result }, given) in
            part.rows.into_iter().zip(part.given.rows)
        {
            let (common, mut run): (_, ProgramRow) =
                (part.given.common.clone(), serde_json::from_str(given.input.get())?);
            run.env.retain(|(name, _)| !inherited.contains(&name));
            rows.extend(result.map(|result| (number, SourceRow { common, run, input, result })));
        }
        ensure!(
            rows.len() <= TABLE_ROWS,
            "a sweep of more than {TABLE_ROWS} rows cannot be published"
        );
    }
    Ok(())
}

/// Each row keeps the files that it ran with, even if a later job had others.
fn runnable(columns: &[String], rows: &BTreeMap<usize, SourceRow>) -> Result<Rows> {
    let commons: BTreeSet<_> = rows.values().map(|row| row.common.get()).collect();
    let shared = commons.first().filter(|_| commons.len() == 1);
    let input = |row: &SourceRow| match shared {
        Some(_) => Ok(to_raw_value(&row.run)?),
        None => {
            let joined = taskgrove_rows::join(row.common.get(), &serde_json::to_string(&row.run)?);
            Ok(RawValue::from_string(joined.map_err(anyhow::Error::msg)?)?)
        }
    };
    let mut table = Table::new(columns.into(), rows.values().map(|row| cells(columns, &row.input)));
    table.rows.iter_mut().zip(rows.keys()).for_each(|(row, &number)| row.number = Some(number));
    let common = RawValue::from_string(shared.map_or("{}", |it| it).to_owned())?;
    rows::new(&table, common, rows.values().map(input).collect::<Result<_>>()?)
}

/// Bundles are unpacked, since they hold the names of nodes, and files that `--collect` left out.
async fn result(source: BTreeMap<usize, SourceRow>, client: &mut Client) -> Result<Payload> {
    let (folder, mut search, mut rows) = (tempfile::tempdir()?, FileSearch::default(), Vec::new());
    for (number, SourceRow { input, result, .. }) in source {
        let row = PublishedRow::fetch((number, input), result, folder.path(), client).await?;
        for name in row.hashes.keys().map(|name| Path::new(&number.to_string()).join(name)) {
            let path = folder.path().join(&name);
            search.take(&name, &path, path.metadata()?)?;
        }
        rows.push(row);
    }
    let files = search.cut(client.blobs())?;
    let named = data::blobs(&files);
    ensure!(named.len() <= DATA_CHUNKS, data::too_many_chunks());
    named.iter().try_for_each(|&blob| client.blobs().copy_in(blob))?;
    input::pack(serde_json::to_vec(&SweepResult { rows, files })?.into(), named, client.blobs())
}

fn cells(columns: &[String], input: &Map<String, Value>) -> Vec<String> {
    let cell = |name| input.get(name).and_then(Value::as_str).unwrap_or_default().to_owned();
    columns.iter().map(cell).collect()
}

impl SweepInput {
    /// All the files that its runs are sent. Of two with one name, the later row's comes first.
    pub fn files(&self) -> Result<Vec<File>> {
        let mut files = Vec::new();
        let texts =
            self.rows.rows.iter().map(|row| row.input.get()).chain([self.rows.common.get()]);
        for text in texts {
            files.extend(
                serde_json::from_str::<ProgramRow>(text).into_iter().flat_map(|it| it.files),
            );
            if let Ok(settings) = serde_json::from_str::<ProgramSettings>(text) {
                files.extend(settings.files().cloned());
            }
        }
        let mut seen = BTreeSet::new();
        files.reverse();
        files.retain(|file| seen.insert(serde_json::to_string(file).unwrap_or_default()));
        Ok(files)
    }

    /// The words of `taskgrove sweep` that run it, after its rows.
    pub fn flags(&self) -> Result<String> {
        let Program { command, collect, no_collect, env, data, templates } = &self.program;
        let env = env.iter().map(|it| {
            if it.is_inherited { it.name.clone() } else { format!("{}={}", it.name, it.value) }
        });
        let paths = |paths: &[std::path::PathBuf]| {
            Vec::from_iter(paths.iter().map(|it| it.display().to_string()))
        };
        let flags = [
            ("data", paths(data)),
            ("template", paths(templates)),
            ("env", env.collect()),
            ("collect", collect.clone()),
        ];
        let flags = flags
            .into_iter()
            .flat_map(|(flag, values)| values.into_iter().map(move |it| format!("--{flag}={it}")));
        let mut words: Vec<_> =
            flags.chain(no_collect.then(|| "--no-collect".to_owned())).collect();
        words.push("--".to_owned());
        sweep::shell_line(words.iter().chain(command))
    }
}

impl SweepResult {
    /// Its table, as CSV. The rows' folders are taken to be in `folder`.
    pub fn table(&self, folder: &Path) -> Result<String> {
        let columns =
            Vec::from_iter(self.rows.first().into_iter().flat_map(|row| row.input.keys().cloned()));
        let mut table = Vec::new();
        let mut writer = TableWriter::new(&mut table, &columns, b',', true)?;
        for PublishedRow { row, input, result: run, .. } in &self.rows {
            let (cells, folder) = (&cells(&columns, input), &folder.join(row.to_string()));
            let values = Values::of(&run.stdout);
            writer.add(&TableRow { number: *row, cells, run, values: values.as_ref(), folder })?;
        }
        writer.finish()?;
        Ok(String::from_utf8(table)?)
    }

    /// Puts the rows of the `job` that ran it again into `folder`, with the `stdout` of any that prints
    /// otherwise. Returns the number of each that differs, and how.
    pub async fn differences(
        &self,
        job: &JobDetails,
        folder: &Path,
        client: &mut Client,
    ) -> Result<Vec<(usize, String)>> {
        let part = SweepReader::new(job, client).await?.read(0, client).await?;
        ensure!(
            part.rows.len() == self.rows.len(),
            "its result does not have the rows of its table"
        );
        part.locate(client).await?;
        let mut differences = Vec::new();
        for (SweepRow { number, input, result }, published) in part.rows.into_iter().zip(&self.rows)
        {
            ensure!(
                (number, &input) == (published.row, &published.input),
                "its result does not have the rows of its table"
            );
            let result = result.context("a row's result is lost")?;
            let again = PublishedRow::fetch((number, input), result, folder, client).await?;
            if again.result.stdout != published.result.stdout && again.result.stdout_file.is_none()
            {
                std::fs::create_dir_all(folder.join(number.to_string()))?;
                overwrite::save(
                    &folder.join(format!("{number}/stdout")),
                    0o666,
                    again.result.stdout.as_bytes(),
                )?;
            }
            differences.extend(published.difference(&again).map(|how| (number, how)));
        }
        Ok(differences)
    }
}

impl PublishedRow {
    /// Writes a row's files into its own folder in `folder`.
    async fn fetch(
        (row, input): (usize, Map<String, Value>),
        result: ProgramResult,
        folder: &Path,
        client: &mut Client,
    ) -> Result<Self> {
        let folder = folder.join(row.to_string());
        let unpacked =
            sweep::unpack(&result, Unpacker::new(folder.clone()), Wanted::Collected, client)
                .await?;
        let result =
            FinishedRun { peer: String::new(), ..FinishedRun::new(result, unpacked, |_| false) };
        ensure!(!result.is_undelivered, "row {row} did not come back whole: {}", result.stderr);
        let names = result.files.iter().chain(&result.stdout_file).chain(&result.stderr_file);
        let files = names.filter(|name| folder.join(name).is_file());
        let hashes =
            files.map(|name| Ok((name.clone(), overwrite::hash(&folder.join(name))?.to_string())));
        Ok(Self { hashes: hashes.collect::<Result<_>>()?, row, input, result })
    }

    /// The error output is not compared, since it is where times and paths are printed.
    fn difference(&self, again: &Self) -> Option<String> {
        let (was, is) = (&self.result, &again.result);
        let exit = (was.exit != is.exit).then(|| format!("exit {} and not {}", is.exit, was.exit));
        let stdout = (was.stdout != is.stdout).then(|| "stdout".to_owned());
        let names: BTreeSet<_> = self.hashes.keys().chain(again.hashes.keys()).collect();
        let is_stderr =
            |name: &String| [was, is].iter().any(|run| run.stderr_file.as_ref() == Some(name));
        let files = names
            .into_iter()
            .filter(|name| !is_stderr(name) && self.hashes.get(*name) != again.hashes.get(*name));
        let all: Vec<_> = exit.into_iter().chain(stdout).chain(files.cloned()).collect();
        (!all.is_empty()).then(|| text::some(all.iter()))
    }
}
