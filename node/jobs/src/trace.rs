//! Writes a job's timeline in the Trace Event format, which Perfetto and Chromium open.
//!
//! A peer is a process there, and calls that overlap on it go on threads of their own.

use std::fs::File;
use std::io::{BufWriter, Write};
use std::path::Path;
use std::time::Duration;

use anyhow::{Context, Result};
use serde_json::{Value, json};
use taskgrove_client::{Client, Tracks};
use taskgrove_protocol::api::JobDetails;
use taskgrove_protocol::{CallKind, Span};

/// Returns how many calls of `compute` the file shows.
pub async fn save(client: &mut Client, job: &JobDetails, path: &Path) -> Result<u64> {
    let tracks = client.timeline(job.summary.id).await?;
    let spans = tracks.values().flat_map(|(_, spans)| spans);
    let tasks = spans.filter(|span| span.call == CallKind::Compute).count();
    let written = File::create(path).and_then(|file| write(BufWriter::new(file), tracks));
    written.with_context(|| format!("cannot write {}", path.display()))?;
    Ok(tasks as u64)
}

fn write(mut out: impl Write, tracks: Tracks) -> std::io::Result<()> {
    let events = (1..).zip(tracks.into_values()).flat_map(|(pid, track)| events(pid, track));
    write!(out, r#"{{"displayTimeUnit":"ms","traceEvents":["#)?;
    for (place, event) in events.enumerate() {
        write!(out, "{}\n{event}", if place == 0 { "" } else { "," })?;
    }
    writeln!(out, "\n]}}")?;
    out.flush()
}

fn events(pid: u32, (name, mut spans): (String, Vec<Span>)) -> impl Iterator<Item = Value> {
    spans.sort_by_key(|span| span.began);
    let mut lanes = Lanes::default();
    let calls = spans.into_iter().map(move |span| {
        json!({
            "ph": "X", "pid": pid, "tid": pid << 16 | lanes.place(&span),
            "name": span.call.to_string(), "ts": micros(span.began), "dur": micros(span.took),
            "args": {
                "task": span.path.to_string(),
                "queued_us": micros(span.queued), "transfer_us": micros(span.transfer),
            },
        })
    });
    let title = json!({ "ph": "M", "pid": pid, "name": "process_name", "args": { "name": name } });
    [title].into_iter().chain(calls)
}

/// When each lane is free again. The format lets calls in one lane nest, but not overlap.
#[derive(Default)]
struct Lanes(Vec<Duration>);

impl Lanes {
    fn place(&mut self, span: &Span) -> u32 {
        let lane = self.0.iter().position(|&free| free <= span.began).unwrap_or_else(|| {
            self.0.push(Duration::ZERO);
            self.0.len() - 1
        });
        self.0[lane] = span.began.saturating_add(span.took);
        lane as u32
    }
}

fn micros(time: Duration) -> f64 {
    time.as_nanos() as f64 / 1e3
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn calls_that_overlap_go_in_different_lanes() {
        let mut lanes = Lanes::default();
        let placed = [(0, 10), (2, 3), (5, 9), (6, 1), (10, 1)].map(|(began, took)| {
            let [began, took, queued, transfer] = [began, took, 0, 0].map(Duration::from_secs);
            let (path, call) = (Default::default(), CallKind::Compute);
            lanes.place(&Span { path, call, began, took, queued, transfer })
        });
        assert_eq!(placed, [0, 1, 1, 2, 0]);
    }
}
