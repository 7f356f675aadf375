//! Reads a job's history, log, timeline and outputs so far, which the master gives a page at a time.

use std::collections::BTreeMap;

use taskgrove_protocol::api::Request;
use taskgrove_protocol::{CallRecord, JobId, Path, Payload, PeerId, Span};

use super::{Client, Result, ask};

/// Records of calls, each with its peer's name.
pub type Calls = Vec<(CallRecord, String)>;
/// Each peer's name and calls.
pub type Tracks = BTreeMap<PeerId, (String, Vec<Span>)>;

impl Client {
    pub async fn history(&mut self, job: JobId) -> Result<Calls> {
        let mut rows: Calls = Vec::new();
        loop {
            match self.history_page(job, rows.last().map(|(row, _)| row)).await? {
                page if page.is_empty() => return Ok(rows),
                page => rows.extend(page),
            }
        }
    }

    /// The first calls of a job that have logged anything.
    pub async fn log(&mut self, job: JobId, most: usize) -> Result<Calls> {
        let (mut rows, mut last) = (Vec::new(), None);
        loop {
            let page = self.history_page(job, last.as_ref()).await?;
            last = page.last().map(|(row, _)| row.clone());
            let logged = page.into_iter().filter(|(row, _)| !row.log.is_empty());
            rows.extend(logged.take(most - rows.len()));
            if last.is_none() || rows.len() == most {
                return Ok(rows);
            }
        }
    }

    pub async fn timeline(&mut self, job: JobId) -> Result<Tracks> {
        let (mut tracks, mut last) = (Tracks::new(), None);
        while let Some((stretch, names)) = ask!(self, Request::Timeline(job, last) => Timeline)? {
            last = Some(stretch.until);
            for ((peer, spans), name) in stretch.spans.into_iter().zip(names) {
                tracks.entry(peer).or_insert((name, Vec::new())).1.extend(spans);
            }
        }
        Ok(tracks)
    }

    /// The parts of a job's result, or the output of each finished subtree of a job that has none.
    pub async fn outputs(&mut self, job: JobId) -> Result<BTreeMap<Path, Payload>> {
        let mut outputs = BTreeMap::new();
        loop {
            let last = outputs.keys().next_back().cloned();
            match ask!(self, Request::Outputs(job, last) => Outputs)? {
                page if page.is_empty() => return Ok(outputs),
                page => outputs.extend(page),
            }
        }
    }

    pub async fn history_page(&mut self, job: JobId, after: Option<&CallRecord>) -> Result<Calls> {
        ask!(self, Request::History(job, after.map(|it| (it.path.clone(), it.call))) => History)
    }
}
