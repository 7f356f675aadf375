//! An integral as a job: its specification, its result, and the listing of its tasks.

use std::io::Write;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use taskgrove_integral::{Integral, Sum};
use taskgrove_protocol::api::JobDetails;
use taskgrove_protocol::limits::{LISTED_TASKS, TITLE_BYTES};
use taskgrove_protocol::{Row, Spec};

use crate::client::Client;
use crate::{builtin, text};

const COMMAND: &str = "integrate";

/// The integral in words.
pub fn describe(integral: &Integral) -> String {
    let (from, to) = (text::number(integral.from), text::number(integral.to));
    format!("{} from {from} to {to}", text::line(&integral.formula))
}

/// How it is computed, in words.
pub fn method(integral: &Integral) -> String {
    let tasks = text::count(integral.task_count(), "task");
    format!("{} rule, 2^{} points, {tasks}", integral.rule, integral.depth)
}

/// With `listed`, the job keeps what [`write_listing`] needs.
pub fn spec(integral: &Integral, listed: bool) -> Result<Spec> {
    integral.check()?;
    ensure!(
        !listed || integral.task_count() <= LISTED_TASKS,
        "at most {LISTED_TASKS} tasks can be listed in a file; ask for fewer --tasks"
    );
    let mut title = format!("integral of {}", describe(integral));
    title.truncate(title.floor_char_boundary(TITLE_BYTES));
    let spec =
        Spec::new(title, builtin::INTEGRAL.hash().into(), serde_json::to_vec(integral)?.into());
    Ok(Spec { command: COMMAND.to_owned(), history: listed, ..spec })
}

pub fn is_integral(spec: &Spec) -> bool {
    spec.command == COMMAND
}

/// The integral and its value, if `job` is one and is done.
pub fn result(job: &JobDetails) -> Option<(Integral, f64)> {
    if !is_integral(&job.spec) {
        return None;
    }
    let sum: Sum = serde_json::from_slice(&job.output.as_ref()?.bytes).ok()?;
    Some((serde_json::from_slice(&job.spec.input.bytes).ok()?, sum.value))
}

/// Lists every task's subrange, result and peer: as CSV in a `.csv` file, else with tabs under a
/// line that gives the total.
pub async fn write_listing(client: &mut Client, job: &JobDetails, path: &Path) -> Result<()> {
    let (integral, value) = result(job).context("the job has no result to list")?;
    ensure!(job.spec.history, "the job was started without --output, and so kept no list of tasks");
    let rows = client.history(job.summary.id).await?;
    let is_csv = path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("csv"));
    let mut listing = Vec::new();
    if !is_csv {
        writeln!(listing, "# {} = {}", describe(&integral), text::number(value))?;
    }
    write_rows(&mut listing, &rows, if is_csv { b',' } else { b'\t' })?;
    let shown = path.display();
    tokio::fs::write(path, listing).await.with_context(|| format!("cannot write {shown}"))?;
    let (found, tasks) = (rows.len() as u64, integral.task_count());
    ensure!(found == tasks, "{shown} lists {found} of {tasks} tasks; the others' history is lost");
    Ok(())
}

fn write_rows(out: impl Write, rows: &[(Row, String)], delimiter: u8) -> Result<()> {
    let mut table = csv::WriterBuilder::new().delimiter(delimiter).from_writer(out);
    table.write_record(["task", "from", "to", "result", "peer"])?;
    for (task, (row, peer)) in rows.iter().enumerate() {
        let sum: Sum =
            serde_json::from_slice(&row.output.as_ref().context("a task has no output")?.bytes)?;
        let [from, to, value] = [sum.from, sum.to, sum.value].map(text::number);
        table.write_record([task.to_string(), from, to, value, text::cell(peer)])?;
    }
    Ok(table.flush()?)
}
