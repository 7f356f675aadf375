//! An integral's answer, or those of a table's finished rows, as text and as JSON.

use anyhow::{Result, anyhow};
use serde_json::{Map, Value, json};
use taskgrove_client::Client;
use taskgrove_integral::{Answer, IntegralPrototype, Problem, Solution};
use taskgrove_machine::text;
use taskgrove_protocol::api::JobDetails;
use taskgrove_sdk::{Local, Prototype};

use super::{IntegralTable, digits};
use crate::rows::{self, RowResults, Subtrees};
use crate::{Table, view};

/// How many of the rows that did not converge are named.
const SHOWN_ROWS: usize = 10;

pub struct IntegralReport {
    pub text: String,
    pub json: Value,
    pub verdict: Verdict,
    pub is_table: bool,
}

/// Whether an answer can be relied on, and what the user is told of that.
pub enum Verdict {
    Sound(Option<String>),
    /// It missed its tolerance, or diverges.
    Inexact(String),
    /// The formula has no value somewhere.
    Undefined(String),
}

impl IntegralReport {
    /// None if nothing has finished. Without the table that the job was `made_from`, rows are numbered.
    pub async fn of(
        job: &JobDetails,
        made_from: Option<&IntegralTable>,
        client: &mut Client,
    ) -> Result<Option<Self>> {
        let mut report = match super::result(job) {
            Some((problem, answer)) => Self::one(&problem, &answer),
            None => {
                let answers = answers(job, client).await?;
                let table =
                    made_from.map_or_else(|| Table::numbered(answers.len()), |it| it.table.clone());
                let Some(rows) = RowResults::new(table, answers, client) else { return Ok(None) };
                Self::many(&rows, made_from)?
            }
        };
        let summary = &job.summary;
        let seconds = summary.elapsed.map(|took| took.as_secs_f64());
        let effort = json!({
            "tasks": summary.tasks(), "unconfirmed": summary.unconfirmed, "seconds": seconds,
            "peers": view::shares(summary),
        });
        report.json = joined([json!({ "job": summary.id.to_string() }), report.json, effort]);
        Ok(Some(report))
    }

    fn one(problem: &Problem, answer: &Answer) -> Self {
        let is_standard =
            matches!(problem, Problem::Cubature(_)) && answer.standard_error.is_none();
        let kind = if is_standard { "Standard error" } else { "Error" };
        let error = answer.error.map(|_| format!("{kind} {}", super::error(answer)));
        let verdict = match &answer.reason {
            None => Verdict::Sound(error),
            Some(why) if is_undefined(why) => Verdict::Undefined(format!("{why}{}", advice(why))),
            Some(why) => {
                let error = error.map_or(String::new(), |error| format!("{error}\n"));
                Verdict::Inexact(format!("{error}not converged: {why}{}", advice(why)))
            }
        };
        let formula = json!({ "formula": super::formula(problem) });
        let json = joined([formula, json!(view::Answer::from(answer))]);
        Self { text: super::value(answer), json, verdict, is_table: false }
    }

    fn many(done: &RowResults<Answer>, made_from: Option<&IntegralTable>) -> Result<Self> {
        let rows = done.table.rows.iter().zip(&done.results);
        let rows = rows.filter_map(|(row, answer)| Some((row, answer.as_ref()?)));
        let json_rows = rows.clone().map(|(row, answer)| {
            let cells = row.cells.iter().map(|cell| Value::from(cell.as_str()));
            let input: Map<_, _> = done.table.header.iter().cloned().zip(cells).collect();
            joined([json!({ "input": input }), json!(view::Answer::from(answer))])
        });
        let noun = if made_from.is_some() { "line" } else { "row" };
        let troubles = rows.clone().filter_map(|(row, answer)| {
            Some(format!("\n    {noun} {}: {}", row.line, answer.reason.as_ref()?))
        });
        let verdict = match troubles.clone().count() {
            0 => Verdict::Sound(None),
            count => Verdict::Inexact(format!(
                "not converged: {count} of {}{}",
                text::count(rows.clone().count() as u64, "row"),
                troubles.take(SHOWN_ROWS).collect::<String>()
            )),
        };
        let converged = rows.filter_map(|(_, answer)| answer.converged).min();
        let formula = made_from.map(|it| &it.formula);
        let json = json!({ "formula": formula, "rows": Value::from_iter(json_rows), "converged": converged });
        let mark = if made_from.is_some_and(|it| it.has_decimal_commas) { "," } else { "." };
        let is_complex = done.results.iter().flatten().any(|answer| answer.imaginary.is_some());
        let columns: &[_] =
            if is_complex { &["value", "imaginary", "error"] } else { &["value", "error"] };
        let text = done.csv(columns, |answer| {
            let [real, imaginary] = digits::parts(answer);
            let cells = [Some(real), is_complex.then_some(imaginary), Some(super::error(answer))];
            cells.into_iter().flatten().map(|it| it.replace('.', mark)).collect()
        })?;
        Ok(Self { text, json, verdict, is_table: true })
    }
}

/// The answer of each of a job's integrals, if it has one yet.
async fn answers(job: &JobDetails, client: &mut Client) -> Result<Vec<Option<Answer>>> {
    if let Some(output) = &job.output {
        return solved(&client.read(output).await?);
    }
    match serde_json::from_slice(&client.read(&job.spec.input).await?)? {
        all @ Problem::Each(_) => {
            answers_at(all, &[], &rows::finished_subtrees(job, client).await?)
        }
        _ => Ok(Vec::new()),
    }
}

fn answers_at(problem: Problem, path: &[u32], done: &Subtrees) -> Result<Vec<Option<Answer>>> {
    if let Some(output) = done.get(path) {
        return solved(output.get().as_bytes());
    }
    let Problem::Each(_) = problem else { return Ok(vec![None]) };
    let split = IntegralPrototype::divide(problem, &mut Local::default().context());
    let split = split.map_err(|error| anyhow!("{error}"))?;
    let children = (0..).zip(split.into_iter().flat_map(|split| split.children));
    let below = children.map(|(place, it)| answers_at(it.input, &[path, &[place]].concat(), done));
    Ok(below.collect::<Result<Vec<_>>>()?.concat())
}

fn solved(output: &[u8]) -> Result<Vec<Option<Answer>>> {
    Ok(serde_json::from_slice::<Solution>(output)?.answers().into_iter().map(Some).collect())
}

fn joined<const N: usize>(objects: [Value; N]) -> Value {
    let fields = objects.into_iter().filter_map(|object| match object {
        Value::Object(fields) => Some(fields),
        _ => None,
    });
    Value::Object(fields.flatten().collect())
}

/// Whether the reason is that the formula has no value somewhere.
fn is_undefined(reason: &str) -> bool {
    reason.starts_with("the formula is ") || reason.contains("overflows at")
}

/// The next step that a reason calls for.
fn advice(reason: &str) -> &'static str {
    const SCALE: &str = "; scale the formula, as with a factor exp(-1000)";
    const ADVICE: [(&str, &str); 14] = [
        ("opposite signs", "; --principal-value takes Cauchy's principal value there"),
        ("the formula is", "; change the bounds, or leave such points out with if(…)"),
        ("a step of the formula", SCALE),
        ("too large for floats", SCALE),
        (
            "too small for floats",
            "; scale the formula, as with a factor exp(1000), or give --abs-tol",
        ),
        ("constant part", "; write that part as one number"),
        ("too few digits for", "; raise --tol"),
        ("may be 0", "; give --abs-tol"),
        ("ran out", "; raise --max-evaluations or --tol"),
        ("cancel", "; give --abs-tol, or raise --tol"),
        ("no bound", "; if that is a pole, give it in --breaks"),
        ("faster than floats", "; give that point in --breaks"),
        ("may have missed", "; change variables to widen it, or raise --max-evaluations"),
        ("every sample", "; narrow the bounds to where it is not small"),
    ];
    ADVICE.iter().find(|(words, _)| reason.contains(words)).map_or("", |(_, advice)| advice)
}
