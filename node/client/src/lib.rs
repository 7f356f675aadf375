//! The one way to make requests of a cluster, whether its node is in this process or elsewhere.

#![allow(missing_docs, reason = "only the binary and its own crates use this one")]

mod access;
mod blobs;
mod collections;
mod guard;
mod history;
mod jobs;
mod output;
mod relay;
mod remote;
mod session;

use std::time::SystemTime;

use taskgrove_daemon::{Daemon, Handle};
use taskgrove_machine::Blobs;
use taskgrove_machine::key_search::HOLDS_KEY;
use taskgrove_protocol::api::{Absent, Caller, Rated, Refusal, Request, Response, Status};
use taskgrove_protocol::{PeerRequirements, Version};

pub use self::history::{Calls, Tracks};
pub use self::jobs::Submission;
pub use self::relay::Relay;
pub use self::remote::Remote;
pub use self::session::Session;

/// How often a request is given its blobs. The node that takes them may die.
const UPLOADS: usize = 8;

/// Makes a request, and gives what the one kind of response that fits it holds.
#[macro_export]
macro_rules! ask {
    ($client:expr, $request:expr => $response:ident) => {
        $client.ask($request).await.and_then(|response| match response {
            taskgrove_protocol::api::Response::$response(held) => Ok(held),
            _ => Err($crate::ClientError::Confused),
        })
    };
}

pub struct Client {
    route: Route,
    /// Uploaded when the cluster turns out to lack one.
    blobs: Blobs,
    /// Tells the user what is being done on their behalf.
    notice: fn(String),
}

enum Route {
    Own(Handle, Caller),
    Remote(Box<Remote>),
    Relay(Relay),
}

type Result<T, E = ClientError> = std::result::Result<T, E>;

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
    #[error("{0} {HOLDS_KEY}; take the key out, or leave that out")]
    HoldsKey(String),
    #[error("with no cluster this machine is the only peer, and the job cannot run: {0}")]
    Alone(String),
    #[error("the node's answer does not fit the request")]
    Confused,
    /// A node's HTTP port has turned a token's request down, or none answers.
    #[error("{0}")]
    Http(String),
}

fn list(absent: &[Absent]) -> String {
    const SHOWN: usize = 10;
    let lines = absent.iter().take(SHOWN).map(|a| format!("\n    {}: {}", a.entry, a.reason));
    let more = absent.get(SHOWN).map(|_| format!("\n    and {} more", absent.len() - SHOWN));
    lines.chain(more).collect()
}

pub fn ms_since_1970() -> u64 {
    SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_millis() as u64
}

impl Client {
    pub fn own(node: Handle) -> Self {
        Self::on_behalf_of(Caller::Key, node)
    }

    /// The client of a cluster of one, which is started in this process.
    pub fn alone(threads: u16, notice: fn(String)) -> Self {
        Self { blobs: Blobs::temporary(), notice, ..Self::alone_with(threads, Blobs::temporary()) }
    }

    /// Like [`Self::alone`], with one store for the client's blobs and the node's.
    pub fn alone_with(threads: u16, blobs: Blobs) -> Self {
        let daemon = Daemon::embedded(threads, blobs.clone());
        let client = Self::own(daemon.handle()).bringing(blobs);
        tokio::spawn(daemon.run());
        client
    }

    pub fn on_behalf_of(caller: Caller, node: Handle) -> Self {
        Self { route: Route::Own(node, caller), blobs: Blobs::in_memory(), notice: drop }
    }

    pub fn remote(remote: Remote) -> Self {
        let (notice, route) = (remote.notice, Route::Remote(remote.into()));
        Self { route, blobs: Blobs::temporary(), notice }
    }

    pub fn relayed(relay: Relay, notice: fn(String)) -> Self {
        Self { route: Route::Relay(relay), blobs: Blobs::temporary(), notice }
    }

    /// A client with the same cluster and blobs, whose requests do not wait for this one's.
    pub fn another(&self) -> Self {
        let route = match &self.route {
            Route::Own(node, caller) => Route::Own(node.clone(), *caller),
            Route::Remote(remote) => Route::Remote(remote.another().into()),
            Route::Relay(relay) => Route::Relay(relay.clone()),
        };
        Self { route, blobs: self.blobs.clone(), notice: self.notice }
    }

    pub fn bringing(self, blobs: Blobs) -> Self {
        Self { blobs, ..self }
    }

    pub fn notify(&self, message: String) {
        (self.notice)(message);
    }

    /// Whether the cluster's jobs outlive this process.
    pub fn is_remote(&self) -> bool {
        !matches!(self.route, Route::Own(..))
    }

    /// Uploads our blobs as the cluster asks for them, and then makes the request again.
    pub async fn ask(&mut self, request: Request) -> Result<Response> {
        self.guard(&request).await?;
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

    async fn ask_once(&mut self, request: Request) -> Result<Response> {
        match &mut self.route {
            Route::Own(node, caller) => {
                Ok(node.ask(*caller, request).await.ok_or(ClientError::Stopped)??)
            }
            Route::Remote(remote) => remote.ask(request).await,
            Route::Relay(relay) => relay.ask(request).await,
        }
    }

    pub async fn versions(&mut self) -> Result<Vec<Version>> {
        ask!(self, Request::Versions => Versions)
    }

    pub async fn ratings(&mut self) -> Result<Vec<Rated>> {
        let mut peers: Vec<Rated> = Vec::new();
        loop {
            match ask!(self, Request::Ratings(peers.last().map(|peer| peer.id)) => Ratings)? {
                page if page.is_empty() => return Ok(peers),
                page => peers.extend(page),
            }
        }
    }

    pub async fn requirements(&mut self) -> Result<PeerRequirements> {
        ask!(self, Request::PeerRequirements => PeerRequirements)
    }

    pub async fn status(&mut self) -> Result<Status> {
        ask!(self, Request::Status => Status).map(|status| *status)
    }
}
