//! A comparison as one HTML file, which needs no script and makes no request.

use html_escape::encode_text;
use taskgrove_simulator::Totals;

use super::compare::{self, Contender};
use crate::chart::{self, Chart, Line, Pen, Point, Scale};
use crate::text;

pub fn render(title: &str, contenders: &[Contender]) -> String {
    let row = |(place, cells): (usize, Vec<String>)| {
        let tag = if place == 0 { "th" } else { "td" };
        let cells = cells.iter().map(|cell| format!("<{tag}>{}</{tag}>", encode_text(cell)));
        format!("<tr>{}</tr>\n", cells.collect::<String>())
    };
    let ticks = scale(contenders.iter().map(|one| ticks(&one.totals[0])));
    let timeline = |one: &Contender| one.timeline.render(&one.name(), &ticks);
    format!(
        include_str!("report.html"),
        style = chart::STYLE,
        title = encode_text(title),
        seeds = text::count(contenders[0].totals.len() as u64, "seed"),
        rows = compare::rows(contenders).into_iter().enumerate().map(row).collect::<String>(),
        chart = cost_against_time(contenders).render(),
        timelines = contenders.iter().map(timeline).collect::<String>(),
        version = env!("CARGO_PKG_VERSION"),
    )
}

fn cost_against_time(contenders: &[Contender]) -> Chart {
    let all = || contenders.iter().flat_map(|one| &one.totals);
    let line = |(colour, one): (usize, &Contender)| {
        let point = |(seed, totals): (u64, &Totals)| Point {
            x: ticks(totals),
            y: totals.money,
            range: None,
            tip: format!(
                "{}, seed {seed}: {:.2} in {} ticks",
                one.name(),
                totals.money,
                totals.elapsed_ticks
            ),
        };
        Line {
            name: one.name(),
            pen: Pen::Dots(colour),
            points: (1..).zip(&one.totals).map(point).collect(),
        }
    };
    Chart {
        title: "Cost against time",
        caption: "Money, with a dot for each seed. Lower and further left is better.".to_owned(),
        x_title: "elapsed ticks",
        x: scale(all().map(ticks)),
        y: scale(all().map(|totals| totals.money)),
        lines: contenders.iter().enumerate().map(line).collect(),
    }
}

fn ticks(totals: &Totals) -> f64 {
    totals.elapsed_seconds / 60.0
}

fn scale(values: impl Iterator<Item = f64>) -> Scale {
    Scale::from_zero(values.fold(1.0, f64::max), |tick| {
        text::number((tick * 100.0).round() / 100.0)
    })
}
