//! Reads a job's history, log and timeline, which the master gives a page at a time.

use std::collections::BTreeMap;

use taskgrove_protocol::api::{Request, Response};
use taskgrove_protocol::{CallRecord, JobId, PeerId, Span};

use super::{Client, ClientError};

/// Each peer's name and calls.
pub type Tracks = BTreeMap<PeerId, (String, Vec<Span>)>;

impl Client {
    /// What is kept of a job's history, each row with its peer's name.
    pub async fn history(&mut self, job: JobId) -> Result<Vec<(CallRecord, String)>, ClientError> {
        let mut rows: Vec<(CallRecord, String)> = Vec::new();
        loop {
            match self.history_page(job, rows.last().map(|(row, _)| row)).await? {
                page if page.is_empty() => return Ok(rows),
                page => rows.extend(page),
            }
        }
    }

    /// The first rows of the history that have a log.
    pub async fn log(
        &mut self,
        job: JobId,
        most: usize,
    ) -> Result<Vec<(CallRecord, String)>, ClientError> {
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

    /// What is kept of a job's timeline.
    pub async fn timeline(&mut self, job: JobId) -> Result<Tracks, ClientError> {
        let (mut tracks, mut last) = (Tracks::new(), None);
        loop {
            let (stretch, names) = match self.ask(Request::Timeline(job, last)).await? {
                Response::Timeline(Some(page)) => page,
                Response::Timeline(None) => return Ok(tracks),
                _ => return Err(ClientError::Confused),
            };
            last = Some(stretch.until);
            for ((peer, spans), name) in stretch.spans.into_iter().zip(names) {
                tracks.entry(peer).or_insert((name, Vec::new())).1.extend(spans);
            }
        }
    }

    pub async fn history_page(
        &mut self,
        job: JobId,
        after: Option<&CallRecord>,
    ) -> Result<Vec<(CallRecord, String)>, ClientError> {
        let after = after.map(|row| (row.path.clone(), row.call));
        match self.ask(Request::History(job, after)).await? {
            Response::History(page) => Ok(page),
            _ => Err(ClientError::Confused),
        }
    }
}
