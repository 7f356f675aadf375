//! A comparison as a page.

use html_escape::encode_text;
use taskgrove_machine::text;
use taskgrove_simulator::Totals;
use taskgrove_tools::chart::{Chart, Line, Pen, Point, Scale, page};

use super::compare::{self, PolicyTrials};
use super::{TICK_SECONDS, elapsed_ticks};

pub fn render(title: &str, trials: &[PolicyTrials]) -> String {
    let seeds = text::count(trials[0].totals.len() as u64, "seed");
    let ticks = scale(trials.iter().map(|one| ticks(&one.totals[0])));
    let timeline = |one: &PolicyTrials| one.timeline.render(&one.name(), &ticks);
    let content = format!(
        include_str!("report.html"),
        title = encode_text(title),
        table = page::table(&format!("Means over {seeds}"), &compare::rows(trials)),
        chart = cost_against_time(trials).render(),
        timelines = trials.iter().map(timeline).collect::<String>(),
        version = env!("CARGO_PKG_VERSION"),
    );
    page::render("policies", title, &content)
}

fn cost_against_time(trials: &[PolicyTrials]) -> Chart {
    let all = || trials.iter().flat_map(|one| &one.totals);
    let line = |(colour, one): (usize, &PolicyTrials)| {
        let point = |(seed, totals): (u64, &Totals)| {
            let Totals { money, elapsed_ticks, .. } = *totals;
            let tip = format!("{}, seed {seed}: {money:.2} in {elapsed_ticks} ticks", one.name());
            Point { x: ticks(totals), y: money, range: None, tip }
        };
        let ended = (1..).zip(&one.totals).filter(|(_, totals)| elapsed_ticks(totals).is_some());
        Line { name: one.name(), pen: Pen::Dots(colour), points: ended.map(point).collect() }
    };
    Chart {
        title: "Cost against time",
        caption: "Money, with a dot for each seed. Lower and further left is better.".to_owned(),
        x_title: "elapsed ticks",
        x: scale(all().map(ticks)),
        y: scale(all().map(|totals| totals.money)),
        lines: trials.iter().enumerate().map(line).collect(),
    }
}

fn ticks(totals: &Totals) -> f64 {
    totals.elapsed_seconds / TICK_SECONDS
}

fn scale(values: impl Iterator<Item = f64>) -> Scale {
    Scale::from_zero(values.fold(1.0, f64::max), |tick| {
        text::number((tick * 100.0).round() / 100.0)
    })
}
