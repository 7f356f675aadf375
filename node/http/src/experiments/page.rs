//! The HTML of the public pages. It has no script, and all that users wrote is escaped.

use anyhow::Result;
use html_escape::encode_text;
use taskgrove_client::Client;
use taskgrove_jobs::experiment::{Document, Experiment, Structure, SweepInput, SweepResult};
use taskgrove_jobs::{data, input};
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
        let (id, title) = (html_escape::encode_safe(&kept.name), encode_text(&kept.title));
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

pub(super) async fn experiment(experiment: &Experiment, client: &mut Client) -> Result<String> {
    let (record, mut body) = (&experiment.record, facts(experiment));
    if record.input.bytes.max(record.result.bytes) <= READ_BYTES
        && let Some((input, result)) = record.sweep(client).await?
    {
        return Ok(frame(&record.title, &(body + &sweep_cards(&input, &result)?)));
    }
    let result = start(&record.result, client).await?;
    body += &card(&format!("Result, {}", text::bytes(record.result.bytes)), &result);
    let whole = start(&record.input, client).await?;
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
    body.extend((input != "{}").then(|| card("Input", &input)));
    body.extend((!files.is_empty()).then(|| files_card("Data", &files)));
    for (role, code) in codes {
        body += &code_card(&role, &code, client).await?;
    }
    Ok(frame(&record.title, &body))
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

fn facts(Experiment { id, record, .. }: &Experiment) -> String {
    let link = |id: Blob| format!(r#"<dt>Cloned from<dd><a href="..{ROOT}/{id}">{id:.12}</a>"#);
    let (parent, hash) = (record.parent.map(link).unwrap_or_default(), record.result.hash);
    let (day, signer) = (encode_text(&record.date), encode_text(&record.signer));
    let (flag, warning) = match record.kind {
        JobKind::Sweep if !record.is_wasi => (
            " --allow-programs",
            "<p>This runs the publisher's programs with no sandbox, so clone and read them first.</p>",
        ),
        _ => ("", ""),
    };
    format!(
        r#"<section class="card">
<dl><dt>Run on<dd>{day:.10}{parent}<dt>Id<dd><code>{id}</code>
<dt>Signed by<dd><code>{signer}</code><dt>Result's hash<dd><code>{hash}</code></dl>
<a class="download" href="..{ROOT}/{id}/download">Download</a>
<p>The file holds the code, the input, the data and the result. To compute the result again on
your own machine, or to unpack the experiment and change it:</p>
<pre>taskgrove experiment verify experiment-{id:.12}.tar{flag}
taskgrove experiment clone experiment-{id:.12}.tar</pre>{warning}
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
