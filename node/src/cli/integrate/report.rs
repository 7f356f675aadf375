//! Prints a finished integral, writes its files, and gives its exit code.

use std::path::Path;

use anyhow::{Result, anyhow};
use serde_json::{Map, Value, json};
use taskgrove_client::Client;
use taskgrove_integral::{Answer, Problem, Solution};
use taskgrove_jobs::integration::{self, IntegralTable, SubrangeListing, plot};
use taskgrove_jobs::table::Table;
use taskgrove_jobs::view;
use taskgrove_machine::text;
use taskgrove_protocol::api::JobDetails;

use crate::cli::output::notice;
use crate::cli::{Exit, Printer, disk, result};

/// Of the rows that did not converge.
const SHOWN_ROWS: usize = 10;

/// What the command that started the job knows besides.
#[derive(Default)]
pub struct Extras<'a> {
    pub output: Option<&'a Path>,
    pub plot: Option<&'a Path>,
    pub batch: Option<IntegralTable>,
}

pub struct Report {
    pub text: String,
    pub json: Value,
    /// How the command ends, and on success any remark for standard error.
    verdict: Result<Option<String>, Exit>,
    is_table: bool,
}

pub async fn deliver(
    client: &mut Client,
    job: &JobDetails,
    extras: Extras<'_>,
    out: Printer,
) -> Result<(), Exit> {
    let Report { text, json, verdict, is_table } = Report::of(client, job, extras.batch).await?;
    match extras.output.filter(|_| is_table) {
        Some(file) => {
            disk::write(file, &text)?;
            out.print("", &json)?;
        }
        None => out.print(&text, &json)?,
    }
    let listed = extras.output.filter(|_| !is_table);
    if listed.or(extras.plot).is_some() && !matches!(verdict, Err(Exit::Failed(_))) {
        let listing = SubrangeListing::of(client, job).await?;
        if let Some(file) = listed {
            listing.write(file).await?;
        }
        if let Some(file) = extras.plot {
            disk::write(file, &plot::draw(&listing)?)?;
        }
    }
    if let Some(remark) = verdict? {
        notice(remark);
    }
    Ok(())
}

impl Report {
    pub async fn of(
        client: &mut Client,
        job: &JobDetails,
        batch: Option<IntegralTable>,
    ) -> Result<Self> {
        let mut report = match integration::result(job) {
            Some((problem, answer)) => Self::one(&problem, &answer),
            None => {
                let output = client.read(result::output(job)?).await?;
                Self::many(&serde_json::from_slice::<Solution>(&output)?.answers(), batch)?
            }
        };
        let summary = &job.summary;
        let seconds = summary.elapsed.map(|took| took.as_secs_f64());
        let effort = json!({
            "tasks": summary.tasks(), "unconfirmed": summary.unconfirmed, "seconds": seconds,
            "peers": view::shares(summary),
        });
        report.json = joined([json!({ "job": summary.id.to_string() }), report.json, effort]);
        Ok(report)
    }

    fn one(problem: &Problem, answer: &Answer) -> Self {
        let is_standard =
            matches!(problem, Problem::Cubature(_)) && answer.standard_error.is_none();
        let kind = if is_standard { "Standard error" } else { "Error" };
        let error = answer.error.map(|_| format!("{kind} {}", integration::error(answer)));
        let verdict = match &answer.reason {
            None => Ok(error),
            Some(reason) if is_undefined(reason) => {
                Err(anyhow!("{reason}{}", advice(reason)).into())
            }
            Some(reason) => {
                let error = error.map_or(String::new(), |error| format!("{error}\n"));
                Err(Exit::Inexact(format!("{error}not converged: {reason}{}", advice(reason))))
            }
        };
        let json = joined([
            json!({ "formula": integration::formula(problem) }),
            json!(view::Answer::from(answer)),
        ]);
        Self { text: integration::value(answer), json, verdict, is_table: false }
    }

    fn many(answers: &[Answer], batch: Option<IntegralTable>) -> Result<Self> {
        let (noun, formula) =
            batch.as_ref().map_or(("row", None), |b| ("line", Some(b.formula.clone())));
        let (table, has_decimal_commas) = match batch {
            Some(batch) => (batch.table, batch.has_decimal_commas),
            None => (Table::numbered(answers.len()), false),
        };
        let rows = || table.rows.iter().zip(answers);
        let json_rows = rows().map(|(row, answer)| {
            let cells = row.cells.iter().map(|cell| Value::from(cell.as_str()));
            let input: Map<_, _> = table.header.iter().cloned().zip(cells).collect();
            joined([json!({ "input": input }), json!(view::Answer::from(answer))])
        });
        let troubles = rows().filter_map(|(row, answer)| {
            Some(format!("\n    {noun} {}: {}", row.line, answer.reason.as_ref()?))
        });
        let verdict = match troubles.clone().count() {
            0 => Ok(None),
            count => Err(Exit::Inexact(format!(
                "not converged: {count} of {}{}",
                text::count(answers.len() as u64, "row"),
                troubles.take(SHOWN_ROWS).collect::<String>()
            ))),
        };
        let converged = answers.iter().filter_map(|answer| answer.converged).min();
        let json = json!({ "formula": formula, "rows": Value::from_iter(json_rows), "converged": converged });
        Ok(Self {
            text: integration::table::with_answers(&table, answers, has_decimal_commas)?,
            json,
            verdict,
            is_table: true,
        })
    }
}

fn joined<const N: usize>(objects: [Value; N]) -> Value {
    let fields = objects.into_iter().filter_map(|object| match object {
        Value::Object(fields) => Some(fields),
        _ => None,
    });
    Value::Object(fields.flatten().collect())
}

/// Whether the reason is that the formula has no value somewhere, which fails the command.
fn is_undefined(reason: &str) -> bool {
    reason.starts_with("the formula is ") || reason.contains("overflows at")
}

/// The next step that a reason calls for.
fn advice(reason: &str) -> &'static str {
    const JOIN: &str =
        "; join its large and small factors in one exp, as in exp(150*ln(x) - x), or scale it";
    const ADVICE: [(&str, &str); 13] = [
        ("the formula is", "; change the bounds, or leave such points out with if(…)"),
        ("a step of the formula", JOIN),
        ("too large for floats", JOIN),
        (
            "too small for floats",
            "; write it as one exp and add a constant to the exponent, or give --abs-tol",
        ),
        ("constant part", "; write that part as one number, or with expm1 or log1p"),
        ("too few digits for", "; raise --tol"),
        ("may be 0", "; give --abs-tol"),
        ("ran out", "; raise --max-evaluations or --tol"),
        (
            "cancel",
            "; give --abs-tol, or write exp(u) - 1, ln(1 + u) and 1 - cos(u) as expm1(u), log1p(u) and 2*sin(u/2)^2",
        ),
        ("no bound", "; if that is a pole, give it in --breaks"),
        ("faster than floats", "; give that point in --breaks"),
        ("may have missed", "; change variables to widen it, or raise --max-evaluations"),
        ("every sample", "; narrow the bounds to where it is not small"),
    ];
    ADVICE.iter().find(|(words, _)| reason.contains(words)).map_or("", |(_, advice)| advice)
}
