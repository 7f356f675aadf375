//! What each worker did and when, drawn as inline SVG.

use std::collections::HashMap;

use html_escape::encode_text;
use taskgrove_simulator::{LogEvent, LogLine};
use taskgrove_tools::chart::Scale;

use super::TICK_SECONDS;

/// The most workers that are shown.
const LANES: usize = 200;

/// Work that follows other work of its kind so closely, by this part of the time, joins that bar.
const SEAM: f64 = 1e-3;

const WIDTH: f64 = 480.0;
const MARGIN: f64 = 16.0;
const HEIGHT: f64 = 220.0;

/// The kinds of work that are drawn, each with its name and its colour.
const KINDS: [(LogEvent, &str, usize); 3] = [
    (LogEvent::Uploaded, "uploading", 1),
    (LogEvent::Built, "building", 2),
    (LogEvent::Calculated, "calculating", 0),
];

#[derive(Default)]
pub struct Timeline {
    /// Each worker's name and bars, in the order in which the workers joined.
    lanes: Vec<(String, Vec<Bar>)>,
    places: HashMap<String, usize>,
}

/// A stretch of one kind of work, in ticks.
struct Bar {
    kind: LogEvent,
    from: f64,
    to: f64,
}

impl Timeline {
    pub fn add(&mut self, line: &LogLine) {
        let Some(worker) = line.worker else { return };
        if self.lanes.len() < LANES && !self.places.contains_key(worker) {
            self.places.insert(worker.to_owned(), self.lanes.len());
            self.lanes.push((worker.to_owned(), Vec::new()));
        }
        let (Some(&place), Some(seconds)) = (self.places.get(worker), line.seconds) else { return };
        let (from, to) = ((line.at - seconds) / TICK_SECONDS, line.at / TICK_SECONDS);
        let (_, bars) = &mut self.lanes[place];
        match bars.last_mut() {
            Some(last) if last.kind == line.event && from - last.to <= to * SEAM => {
                (last.from, last.to) = (last.from.min(from), to);
            }
            _ => bars.push(Bar { kind: line.event, from, to }),
        }
    }

    pub fn render(&self, title: &str, ticks: &Scale) -> String {
        let x = |tick: f64| MARGIN + ticks.place(tick) * (WIDTH - 2.0 * MARGIN);
        let height = HEIGHT / self.lanes.len().max(8) as f64;
        let bar = |place: usize, Bar { kind, from, to }: &Bar| {
            let colour = KINDS.iter().find(|known| known.0 == *kind).map_or(0, |known| known.2);
            let (y, width, height) =
                (place as f64 * height, (x(*to) - x(*from)).max(0.2), height * 0.85);
            format!(
                r#"<rect class="pen-{colour}" x="{:.1}" y="{y:.2}" width="{width:.1}" height="{height:.2}"/>"#,
                x(*from)
            )
        };
        let lane = |(place, (name, bars)): (usize, &(String, Vec<Bar>))| {
            let bars: String = bars.iter().map(|one| bar(place, one)).collect();
            format!("<g><title>{}</title>{bars}</g>\n", encode_text(name))
        };
        let mark = |(tick, label): &(f64, String)| {
            let (x, y) = (x(*tick), HEIGHT + 16.0);
            format!(
                r#"<path class="rule" d="M{x:.1} 0V{HEIGHT}"/><text x="{x:.1}" y="{y}">{label}</text>"#
            )
        };
        let key = |(_, name, colour)| format!(r#"<li class="pen-{colour}">{name}</li>"#);
        format!(
            r#"<figure class="card"><figcaption><h2>{title}</h2><p>A row for each worker, over the ticks of seed 1</p></figcaption>
<svg viewBox="0 0 {WIDTH} {}" role="img" aria-label="A timeline">{}
{}</svg><ul class="legend">{}</ul></figure>
"#,
            HEIGHT + 24.0,
            ticks.ticks.iter().map(mark).collect::<String>(),
            self.lanes.iter().enumerate().map(lane).collect::<String>(),
            KINDS.map(key).concat(),
        )
    }
}
