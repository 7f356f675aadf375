//! Makes a step that runs a program, once or for each row.

use std::path::Path;

use anyhow::{Context, Result, ensure};
use taskgrove_client::Client;
use taskgrove_protocol::BlobId;
use taskgrove_protocol::limits::TABLE_ROWS;
use taskgrove_rows::Rows;
use taskgrove_workflow::{Parameters, ProgramStep};

use super::file::{OneOrMore, StepDefinition};
use crate::FileSearch;
use crate::rows::RowSource;
use crate::sweep::{Program, Sweep, check_pattern};

/// What only a shell would act on.
const SHELL_MARKS: [char; 8] = ['|', '&', ';', '<', '>', '$', '*', '`'];

/// The step that waits for those `after`, and the blobs that it speaks of. Its paths lead from `folder`.
pub(super) async fn step(
    definition: &StepDefinition,
    after: Vec<usize>,
    (folder, search): (&Path, &FileSearch),
    client: &mut Client,
) -> Result<(ProgramStep, Vec<BlobId>)> {
    let sweep = sweep(definition, folder)?;
    ensure!(sweep.grid.count() <= TABLE_ROWS, "a step may have {TABLE_ROWS} rows");
    let table = sweep.grid.table(0..sweep.grid.count());
    let cells = table.records().map(|record| record.into_iter().map(|(_, cell)| cell).collect());
    let parameters = (!sweep.is_single())
        .then(|| Parameters { columns: table.columns(), rows: cells.collect() });
    let (planned, mut prepared) = (sweep.all_rows(), sweep.prepare(search, client).await?);
    prepared.settings.is_step = true;
    prepared.announce(client);
    let (rows, named) = prepared.rows(&planned, |_, _| false)?;
    Ok((ProgramStep { rows: Rows { table: None, ..rows }, parameters, after }, named))
}

pub(super) fn is_wasi(step: &StepDefinition) -> bool {
    command(step).is_ok_and(|command| Program { command, ..Program::default() }.module().is_some())
}

fn command(step: &StepDefinition) -> Result<Vec<String>> {
    match step.command.clone() {
        Some(OneOrMore::One(line)) => words(&line),
        words => Ok(words.map(Vec::from).unwrap_or_default()),
    }
}

pub(super) fn sweep(step: &StepDefinition, folder: &Path) -> Result<Sweep> {
    let command = command(step)?;
    ensure!(!command.is_empty(), "its command is empty");
    let program = Program {
        command,
        collect: step
            .collect
            .iter()
            .map(|pattern| check_pattern(pattern))
            .collect::<Result<_>>()?,
        no_collect: false,
        env: step.env.iter().map(|it| it.parse()).collect::<Result<_>>().context("env")?,
        data: step.data.clone(),
        templates: step.template.clone(),
    };
    let rows = RowSource {
        each: step.each.as_ref().map(|file| folder.join(file)),
        vary: step.vary.iter().map(|it| it.parse()).collect::<Result<_>>().context("vary")?,
        every_row: step.every_row,
        decimal_commas: step.decimal_commas,
        as_text: step.as_text.clone(),
        is_piped: false,
    };
    match rows.each.is_some() || !rows.vary.is_empty() {
        true => Sweep::new(program, &rows, folder),
        false => Sweep::single(program, folder),
    }
}

/// Cuts a line into words as a shell would, unless a shell would do more with it.
fn words(line: &str) -> Result<Vec<String>> {
    let words = shlex::split(line).context("a quote in its command is never closed")?;
    let mut quote = None;
    let mut is_bare = |c: char| {
        match quote {
            None if matches!(c, '"' | '\'') => quote = Some(c),
            Some(open) if open == c => quote = None,
            _ => {}
        }
        quote.is_none()
    };
    let mark = line.chars().find(|&c| is_bare(c) && SHELL_MARKS.contains(&c));
    ensure!(
        mark.is_none(),
        r#"no shell reads the {} in its command; to have one, write ["sh", "-c", "…"]"#,
        mark.unwrap_or_default()
    );
    Ok(words)
}
