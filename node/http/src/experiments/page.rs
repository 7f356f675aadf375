//! The HTML of the public pages. It has no script, and all that users wrote is escaped.

use anyhow::Result;
use html_escape::encode_text;
use serde_json::value::RawValue;
use taskgrove_client::Client;
use taskgrove_integral::{Answer, Problem};
use taskgrove_jobs::experiment::{
    Document, Experiment, ExperimentRecord, Structure, SweepInput, SweepResult,
};
use taskgrove_jobs::{data, input, integration};
use taskgrove_machine::{blobs, builtin, text};
use taskgrove_protocol::{Collection, JobKind};
use taskgrove_sdk::wire::Code;
use taskgrove_sdk::{Blob, File};

use super::ROOT;

/// How much is shown of an input, a script or a result.
const SHOWN_CHARACTERS: usize = 8000;
const SHOWN_FILES: usize = 50;

/// A larger page is left to the download.
const READ_BYTES: u64 = 16 << 20;

/// A page in the folder of experiments.
pub(super) fn frame(title: &str, body: &str) -> String {
    frame_below("..", title, body)
}

/// All links are relative, since a proxy may serve the node under any path. `top` leads to that.
fn frame_below(top: &str, title: &str, body: &str) -> String {
    let title = encode_text(title);
    format!(
        r#"<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>{title} · Taskgrove</title>
<link rel="icon" href="data:,">
<link rel="stylesheet" href="{top}/browser-peer/web/page.theme.css">
<link rel="stylesheet" href="{top}/dashboard/experiments.css">
<header>Taskgrove · <a href="{top}{ROOT}">Experiments</a></header>
<h1>{title}</h1>
{body}
</html>
"#
    )
}

pub(super) fn list(experiments: &[Collection], top: &str) -> String {
    let card = |kept: &Collection| {
        let title = if kept.title.trim().is_empty() { "Untitled" } else { &kept.title };
        let (id, title) = (html_escape::encode_safe(&kept.name), encode_text(title));
        let day = text::timestamp(kept.stored_ms).strftime("%F");
        format!(
            r#"<p class="card"><a href="{top}{ROOT}/{id}">{title}</a><small>{day} · {id:.12}</small></p>"#
        )
    };
    match experiments {
        [] => frame_below(top, "Experiments", "<p>Nothing has been published yet.</p>"),
        _ => frame_below(top, "Experiments", &experiments.iter().map(card).collect::<String>()),
    }
}

/// The result comes first, then what was computed, and last how to verify it.
pub(super) async fn experiment(experiment: &Experiment, client: &mut Client) -> Result<String> {
    let (record, kind) = (&experiment.record, kind(&experiment.record));
    let title = if record.title.trim().is_empty() { kind } else { &record.title };
    let head = format!("<p>{kind}, run on {:.10}.</p>", encode_text(&record.date));
    Ok(frame(title, &[head, cards(record, client).await?, how_to_verify(experiment)].concat()))
}

fn kind(record: &ExperimentRecord) -> &'static str {
    match record.kind {
        JobKind::Integrate => "An integral",
        JobKind::Sweep => "A sweep of a program",
        _ => "A job in the sandbox",
    }
}

async fn cards(record: &ExperimentRecord, client: &mut Client) -> Result<String> {
    if record.input.bytes.max(record.result.bytes) <= READ_BYTES
        && let Some((input, result)) = record.sweep(client).await?
    {
        return sweep_cards(&input, &result);
    }
    let (whole, result) =
        (start(&record.input, client).await?, start(&record.result, client).await?);
    let is_integral = record.kind == JobKind::Integrate;
    if let Some(solved) =
        integration::solved_from(whole.as_bytes(), result.as_bytes()).filter(|_| is_integral)
    {
        return Ok(integral_cards(&solved.0, &solved.1));
    }
    let mut body =
        card(&format!("Result, {}", text::bytes(record.result.bytes)), &readable(&result));
    let (mut codes, mut files) = (Vec::new(), Vec::new());
    let input = match record.structure(&whole) {
        Structure::Steps(chain) => {
            for step in chain.steps {
                codes.extend(step.code.map(|code| (format!("Step {}", step.name), code)));
                files.extend(step.data.into_iter().flatten());
            }
            chain.input.to_string()
        }
        Structure::Rows(each) => {
            let rows: Vec<_> = each.rows.iter().map(|row| row.input.get()).collect();
            body += &card("Rows", &rows.join("\n"));
            codes.extend(each.code.map(|code| ("Prototype".to_owned(), code)));
            each.common.to_string()
        }
        Structure::Prototype => {
            codes.push(("Prototype".to_owned(), record.prototype.clone()));
            whole
        }
    };
    let (input, given) = input::split_data(&input);
    files.extend(given.into_iter().flatten());
    body.extend((input != "{}").then(|| card("Input", &readable(&input))));
    body.extend((!files.is_empty()).then(|| files_card("Data", &files)));
    for (role, code) in codes {
        body += &code_card(&role, &code, client).await?;
    }
    Ok(body)
}

fn integral_cards(problem: &Problem, answer: &Answer) -> String {
    let value = Some(integration::value(answer)).filter(|value| !value.is_empty());
    let error = answer.error.map(|_| format!(" ± {}", integration::error(answer)));
    let result = value.map_or("No value".to_owned(), |value| value + &error.unwrap_or_default());
    let doubt = answer.reason.as_ref().map(|why| format!("Not converged: {why}"));
    let [result, doubt, integral, method] = [
        result,
        doubt.unwrap_or_default(),
        integration::describe(problem),
        integration::method(problem),
    ]
    .map(|text| encode_text(&text).into_owned());
    format!(
        r#"<section class="card"><h2>Result</h2><p class="value">{result}</p><p>{doubt}</p></section>
<section class="card"><h2>What was computed</h2>
<dl><dt>Integral of<dd><code>{integral}</code><dt>Method<dd>{method}</dl></section>"#
    )
}

/// An object as a line for each member, whose value stays as it was written. Any other text is left.
fn readable(json: &str) -> String {
    let line = |(name, value): (String, &RawValue)| format!("{}: {value}\n", text::line(&name));
    match input::members(json) {
        Ok(members) if !members.is_empty() => members.into_iter().map(line).collect(),
        _ => json.to_owned(),
    }
}

fn sweep_cards(input: &SweepInput, result: &SweepResult) -> Result<String> {
    let mut cards = card("Command, for each row", input.flags()?.trim_start_matches("-- "));
    cards += &card(
        &format!("Results of {}", text::count(result.rows.len() as u64, "row")),
        &result.table("".as_ref())?,
    );
    for (role, files) in [("Sent", &input.files()?), ("Made", &result.files)] {
        cards.extend((!files.is_empty()).then(|| files_card(role, files)));
    }
    Ok(cards)
}

fn how_to_verify(Experiment { id, record, .. }: &Experiment) -> String {
    let link = |id: Blob| format!(r#"<dt>Cloned from<dd><a href="..{ROOT}/{id}">{id:.12}</a>"#);
    let (parent, hash) = (record.parent.map(link).unwrap_or_default(), record.result.hash);
    let signer = encode_text(&record.signer);
    let (flag, warning) = match record.kind {
        JobKind::Sweep if !record.is_wasi => (
            " --allow-programs",
            "<p>This runs the publisher's programs with no sandbox, so clone and read them first.</p>",
        ),
        _ => ("", ""),
    };
    format!(
        r#"<section class="card"><h2>Verify it</h2>
<a class="download" href="..{ROOT}/{id}/download">Download</a>
<p>The file holds the code, the input, the data and the result. To compute the result again on
your own machine, or to unpack the experiment and change it:</p>
<pre>taskgrove experiment verify experiment-{id:.12}.tar{flag}
taskgrove experiment clone experiment-{id:.12}.tar</pre>{warning}
<dl><dt>Id<dd><code>{id}</code>{parent}
<dt>Signed by<dd><code>{signer}</code><dt>Result's hash<dd><code>{hash}</code></dl>
</section>"#
    )
}

/// A document's first page.
async fn start(document: &Document, client: &mut Client) -> Result<String> {
    let pages = document.payload().blobs;
    match pages.first().filter(|_| document.bytes <= READ_BYTES * pages.len() as u64) {
        Some(&page) => Ok(String::from_utf8_lossy(&client.fetch(page).await?).into_owned()),
        None => Ok("It is too large to show.".to_owned()),
    }
}

fn files_card(role: &str, files: &[File]) -> String {
    let line = |file: &File| format!("{}  ({})\n", text::line(&file.name), text::bytes(file.size));
    let lines: String = files.iter().take(SHOWN_FILES).map(line).collect();
    let more = if files.len() > SHOWN_FILES { "…" } else { "" };
    card(&format!("{role}: {}", data::describe(files)), &(lines + more))
}

async fn code_card(role: &str, code: &Code, client: &mut Client) -> Result<String> {
    let module = code.module;
    let built_in = builtin::all().find(|built_in| built_in.hash() == blobs::to_id(module));
    Ok(match (&code.script, built_in) {
        (Some((name, source)), _) => {
            let source = client.fetch(blobs::to_id(*source)).await?;
            card(&format!("{role}: {name}"), &String::from_utf8_lossy(&source))
        }
        (None, Some(built_in)) => card(&format!("{role}: {}", built_in.name), "It is built in."),
        (None, None) => card(role, &format!("The WebAssembly module {module}")),
    })
}

fn card(title: &str, text: &str) -> String {
    let end = text.char_indices().nth(SHOWN_CHARACTERS).map_or(text.len(), |(end, _)| end);
    let more = if end < text.len() { "…" } else { "" };
    let (title, text) = (encode_text(title), encode_text(&text[..end]));
    format!(
        r#"<section class="card"><h2>{title}</h2><pre tabindex="0">{text}{more}</pre></section>"#
    )
}
