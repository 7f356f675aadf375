//! The one way to make requests of a cluster, whether its node is in this process or elsewhere.

mod blobs;
mod collections;
mod remote;
mod tokens;

use std::sync::Arc;
use std::time::SystemTime;

use taskgrove_protocol::api::{
    Absent, Caller, JobDetails, JobSummary, Phase, Rated, Refusal, Request, Response, Status,
    Ticket, Waiting,
};
use taskgrove_protocol::{Entrance, JobId, Limits, Row, Spec, Terms, Version};

pub use self::remote::Remote;
use crate::daemon::{Daemon, Handle};
use crate::store::Blobs;
use crate::trace::Tracks;

/// How often a request is given its blobs. The node that takes them may die.
const UPLOADS: usize = 8;

pub struct Client {
    route: Route,
    /// Uploaded when the cluster turns out to lack one.
    blobs: Blobs,
}

enum Route {
    Own(Handle, Caller),
    Remote(Box<Remote>),
}

#[derive(Debug, thiserror::Error)]
pub enum ClientError {
    #[error(transparent)]
    Refused(#[from] Refusal),
    #[error("cannot reach the cluster{}", list(.0))]
    Unreachable(Vec<Absent>),
    #[error("the cluster was stopped; its jobs resume when it is started again")]
    Stopped,
    #[error("cannot upload a blob: {0:#}")]
    Upload(anyhow::Error),
    #[error("with no cluster this machine is the only peer, and the job cannot run: {0}")]
    Alone(String),
    #[error("the node's answer does not fit the request")]
    Confused,
}

fn list(absent: &[Absent]) -> String {
    const SHOWN: usize = 10;
    let lines = absent.iter().take(SHOWN).map(|a| format!("\n    {}: {}", a.entry, a.reason));
    let more = absent.get(SHOWN).map(|_| format!("\n    and {} more", absent.len() - SHOWN));
    lines.chain(more).collect()
}

/// A job to start. Starting it again makes no second job.
#[derive(Clone)]
pub struct Order {
    pub id: JobId,
    request: Request,
    /// Whether someone else chose the id, and may start it again after we have given up.
    is_named: bool,
}

impl Order {
    pub fn new(spec: Spec) -> Self {
        Self { is_named: false, ..Self::with_id(ticket().id, spec) }
    }

    pub fn with_id(id: JobId, spec: Spec) -> Self {
        Self {
            id,
            request: Request::Submit(Ticket { id, ..ticket() }, Arc::new(spec)),
            is_named: true,
        }
    }

    pub fn retry(old: JobId, limits: Limits, terms: Terms) -> Self {
        let (ticket, changes) = (ticket(), Some((limits, terms).into()));
        Self { id: ticket.id, request: Request::Retry(ticket, old, changes), is_named: false }
    }
}

fn ticket() -> Ticket {
    Ticket { id: JobId(crate::random::number()), submitted_ms: ms_since_1970() }
}

pub fn ms_since_1970() -> u64 {
    SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_millis() as u64
}

impl Client {
    pub fn own(node: Handle) -> Self {
        Self::on_behalf_of(Caller::Key, node)
    }

    /// The client of a cluster of one, which is started in this process.
    pub fn alone(threads: u16) -> Self {
        let daemon = Daemon::embedded(threads);
        let client = Self::own(daemon.handle()).bringing(Blobs::temporary());
        tokio::spawn(daemon.run());
        client
    }

    pub fn on_behalf_of(caller: Caller, node: Handle) -> Self {
        Self { route: Route::Own(node, caller), blobs: Blobs::in_memory() }
    }

    pub fn remote(remote: Remote) -> Self {
        Self { route: Route::Remote(Box::new(remote)), blobs: Blobs::temporary() }
    }

    pub fn bringing(self, blobs: Blobs) -> Self {
        Self { blobs, ..self }
    }

    /// Whether the cluster's jobs outlive this process.
    pub fn is_remote(&self) -> bool {
        matches!(self.route, Route::Remote(_))
    }

    pub async fn ask(&mut self, request: Request) -> Result<Response, ClientError> {
        let mut uploads_left = UPLOADS;
        loop {
            let answer = self.ask_once(request.clone()).await;
            let Err(ClientError::Refused(Refusal::MissingBlob(blob))) = answer else {
                return answer;
            };
            uploads_left -= 1;
            match self.supply(blob, blobs::needed_by(&request)).await {
                Ok(true) | Err(ClientError::Upload(_)) if uploads_left > 0 => {}
                supplied => return supplied.and(answer),
            }
        }
    }

    async fn ask_once(&mut self, request: Request) -> Result<Response, ClientError> {
        match &mut self.route {
            Route::Own(node, caller) => {
                Ok(node.ask(*caller, request).await.ok_or(ClientError::Stopped)??)
            }
            Route::Remote(remote) => remote.ask(request).await,
        }
    }

    pub async fn versions(&mut self) -> Result<Vec<Version>, ClientError> {
        match self.ask(Request::Versions).await? {
            Response::Versions(versions) => Ok(versions),
            _ => Err(ClientError::Confused),
        }
    }

    pub async fn ratings(&mut self) -> Result<Vec<Rated>, ClientError> {
        let mut peers: Vec<Rated> = Vec::new();
        loop {
            match self.ask(Request::Ratings(peers.last().map(|peer| peer.id))).await? {
                Response::Ratings(page) if page.is_empty() => return Ok(peers),
                Response::Ratings(page) => peers.extend(page),
                _ => return Err(ClientError::Confused),
            }
        }
    }

    pub async fn entrance(&mut self) -> Result<Entrance, ClientError> {
        match self.ask(Request::Entrance).await? {
            Response::Entrance(entrance) => Ok(entrance),
            _ => Err(ClientError::Confused),
        }
    }

    pub async fn status(&mut self) -> Result<Status, ClientError> {
        match self.ask(Request::Status).await? {
            Response::Status(status) => Ok(*status),
            _ => Err(ClientError::Confused),
        }
    }

    /// Returns once the job is safely stored. One that could not be is not left running, unless it is named.
    pub async fn start(&mut self, order: &Order) -> Result<Response, ClientError> {
        let started = self.ask(order.request.clone()).await;
        if let Err(ClientError::Refused(Refusal::NotSaved { .. })) = started
            && !order.is_named
        {
            self.ask(Request::Cancel(order.id)).await.ok();
        }
        started
    }

    /// Starts a job and sees it to its end.
    pub async fn run(
        &mut self,
        order: &Order,
        mut on_progress: impl FnMut(&JobSummary),
    ) -> Result<JobDetails, ClientError> {
        if let Response::Job(ended) = self.start(order).await? {
            return Ok(*ended);
        }
        match self.wait(order.id, &mut on_progress).await {
            // Every node that stored it is out of reach, but we still know what it was.
            Err(ClientError::Refused(Refusal::NoSuchJob(_))) => {
                self.start(order).await?;
                self.wait(order.id, on_progress).await
            }
            ended => ended,
        }
    }

    pub async fn wait(
        &mut self,
        job: JobId,
        mut on_progress: impl FnMut(&JobSummary),
    ) -> Result<JobDetails, ClientError> {
        loop {
            let details = self.job(Request::Wait(job)).await?;
            match details.summary.phase {
                // No other peer will ever join a node that is embedded in a command.
                Phase::Running { waiting: Some(few @ Waiting::TooFew(_)), .. }
                    if !self.is_remote() =>
                {
                    return Err(ClientError::Alone(few.to_string()));
                }
                Phase::Running { waiting: Some(Waiting::Blob(blob)), .. } => {
                    on_progress(&details.summary);
                    self.supply(blob, details.spec.blobs().collect()).await.ok();
                }
                Phase::Running { .. } => on_progress(&details.summary),
                _ => return Ok(details),
            }
        }
    }

    pub async fn show(&mut self, job: JobId) -> Result<JobDetails, ClientError> {
        self.job(Request::Show(job)).await
    }

    /// Makes a request that is answered by one job.
    pub async fn job(&mut self, request: Request) -> Result<JobDetails, ClientError> {
        match self.ask(request).await? {
            Response::Job(details) => Ok(*details),
            _ => Err(ClientError::Confused),
        }
    }

    /// The jobs with ids from `first` to `last`, oldest first.
    pub async fn list(
        &mut self,
        first: JobId,
        last: JobId,
    ) -> Result<Vec<JobSummary>, ClientError> {
        let (mut jobs, mut next) = (Vec::new(), Some(first));
        while let Some(first) = next {
            let Response::Jobs(page) = self.ask(Request::List(first, last)).await? else {
                return Err(ClientError::Confused);
            };
            next = page.last().and_then(|job| job.id.0.checked_add(1)).map(JobId);
            jobs.extend(page);
        }
        jobs.sort_by_key(|job| job.submitted_ms);
        Ok(jobs)
    }

    /// What is kept of a job's history, each row with its peer's name.
    pub async fn history(&mut self, job: JobId) -> Result<Vec<(Row, String)>, ClientError> {
        let mut rows: Vec<(Row, String)> = Vec::new();
        loop {
            match self.history_page(job, rows.last().map(|(row, _)| row)).await? {
                page if page.is_empty() => return Ok(rows),
                page => rows.extend(page),
            }
        }
    }

    /// The first rows of that which have a log.
    pub async fn log(
        &mut self,
        job: JobId,
        most: usize,
    ) -> Result<Vec<(Row, String)>, ClientError> {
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
        after: Option<&Row>,
    ) -> Result<Vec<(Row, String)>, ClientError> {
        match self.ask(Request::History(job, after.map(|row| (row.path.clone(), row.call)))).await?
        {
            Response::History(page) => Ok(page),
            _ => Err(ClientError::Confused),
        }
    }
}
