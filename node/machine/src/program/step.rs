//! Writes what a step of a workflow has left, for a later step or for the user.

use std::fs;
use std::io::BufWriter;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use taskgrove_workflow::{FinishedStep, Parameters, StepKind};

use super::bundle::Unpacker;
use super::{FinishedRun, ProgramResult, TABLE_FILE, TableRow, TableWriter};
use crate::overwrite;

/// Writes a step into `folder`, where it replaces whatever has the same name: a prototype's result
/// as `NAME.json`, a program's files as they were named, and a sweep as `NAME/table.csv` and
/// `NAME/ROW/`. `unpack` reads a run's bundle.
///
/// What a lone program printed is `NAME.stdout` and `NAME.stderr`.
pub async fn write_step(
    FinishedStep { name, kind, result }: &FinishedStep,
    folder: &Path,
    mut unpack: impl AsyncFnMut(&ProgramResult, Unpacker) -> Result<(Unpacker, Result<()>)>,
) -> Result<()> {
    let mut finish = async |result: ProgramResult, folder: &Path| {
        let unpacked = unpack(&result, Unpacker::new(folder.into()).replacing(|_| true)).await?;
        let run = FinishedRun::new(result, unpacked, FinishedRun::has_escapes);
        ensure!(!run.is_undelivered, "{}", run.stderr.lines().last().unwrap_or_default());
        Ok(run)
    };
    let runs = || serde_json::from_str::<Vec<ProgramResult>>(result.get());
    match kind {
        StepKind::Prototype => {
            fs::write(folder.join(format!("{name}.json")), format!("{result}\n"))?
        }
        StepKind::Program => {
            let run = finish(runs()?.pop().context("it has no run")?, folder).await?;
            let saved =
                [(run.stdout, run.stdout_file, "stdout"), (run.stderr, run.stderr_file, "stderr")];
            for (text, file, extension) in saved {
                let path = folder.join(format!("{name}.{extension}"));
                match file {
                    Some(file) => fs::rename(folder.join(file), path)?,
                    None if text.is_empty() => {}
                    None => fs::write(path, text)?,
                }
            }
        }
        StepKind::Sweep(Parameters { columns, rows }) => {
            if folder.join(name).is_file() {
                overwrite::set_aside(&[folder.join(name)])?;
            }
            fs::create_dir_all(folder.join(name))?;
            let table = BufWriter::new(fs::File::create(folder.join(name).join(TABLE_FILE))?);
            let mut writer = TableWriter::new(table, columns, b',', true)?;
            for result in runs()? {
                let row = result
                    .number
                    .and_then(|number| Some((number, rows.get(number.checked_sub(1)?)?)));
                let (number, cells) = row.context("a run is none of its rows")?;
                let shown = Path::new(name).join(number.to_string());
                let run = finish(result, &folder.join(&shown)).await?;
                let values = run.values(&folder.join(&shown));
                writer.add(&TableRow {
                    number,
                    cells,
                    run: &run,
                    values: values.as_ref(),
                    folder: &shown,
                })?;
            }
            writer.finish()?;
        }
    }
    Ok(())
}
