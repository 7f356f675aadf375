//! A connection to whichever node of a cluster answers, made again whenever it is lost.

use std::net::SocketAddr;
use std::time::Duration;

use futures::StreamExt;
use futures::stream::FuturesUnordered;
use taskgrove_cluster::SILENCE;
use taskgrove_protocol::api::{Absence, Absent, Refusal, Request, Response};
use taskgrove_protocol::{Message, RequestId};
use tokio::time::{Instant, sleep, timeout};

use super::ClientError;
use crate::network::{Channel, Endpoint, Identity, Purpose, resolve};
use crate::setup::ClusterKey;
use crate::setup::peers::Entry;

/// Each node is tried this long after the one before, so a healthy lab is not dialled whole.
const STAGGER: Duration = Duration::from_millis(5);

/// How long a host name has to resolve.
const LOOKUP: Duration = Duration::from_secs(5);

/// How long a cluster that has answered before may be gone, as when every node restarts.
const OUTAGE: Duration = Duration::from_secs(30);

/// Between rounds of dialling during an outage.
const PAUSE: Duration = Duration::from_millis(200);

pub struct Remote {
    endpoint: Endpoint,
    entries: Vec<Entry>,
    channel: Option<Channel>,
    serial: u64,
}

impl Remote {
    /// Connects, and learns of the other nodes, to turn to if this one dies.
    pub async fn connect(entries: Vec<Entry>, key: ClusterKey) -> Result<Self, ClientError> {
        let endpoint = Endpoint::new(&Identity::random(), key);
        let mut remote = Self { endpoint, entries, channel: None, serial: 0 };
        remote.channel = Some(remote.dial_any().await?);
        if let Response::Status(status) = remote.ask(Request::Status).await? {
            let members = status.peers.iter().filter_map(|peer| peer.address).map(Entry::Address);
            let new: Vec<_> = members.filter(|member| !remote.entries.contains(member)).collect();
            remote.entries.extend(new);
        }
        Ok(remote)
    }

    pub(super) async fn ask(&mut self, request: Request) -> Result<Response, ClientError> {
        let mut deadline = None;
        loop {
            let error = match self.try_ask(&request).await {
                Err(
                    e @ (ClientError::Unreachable(_) | ClientError::Refused(Refusal::NoMaster)),
                ) => e,
                answered => return answered,
            };
            self.channel = None;
            self.entries.rotate_left(1);
            if *deadline.get_or_insert(Instant::now() + OUTAGE) < Instant::now() {
                return Err(error);
            }
            sleep(PAUSE).await;
        }
    }

    async fn try_ask(&mut self, request: &Request) -> Result<Response, ClientError> {
        let channel = match &mut self.channel {
            Some(channel) => channel,
            None => self.channel.insert(self.dial_any().await?),
        };
        self.serial += 1;
        let id = RequestId(self.serial);
        let lost = || ClientError::Unreachable(Vec::new());
        channel.send(&Message::Ask(id, request.clone())).await.map_err(|_| lost())?;
        // A node sends its clients heartbeats too, however long the answer takes.
        while let Ok(Ok(message)) = timeout(SILENCE, channel.receive()).await {
            match message {
                Message::Answer(answered, answer) if answered == id => return Ok(answer?),
                Message::Stop if *request == Request::Stop => return Ok(Response::Done),
                Message::Stop => return Err(ClientError::Stopped),
                _ => {}
            }
        }
        Err(lost())
    }

    async fn dial_any(&self) -> Result<Channel, ClientError> {
        let dial = async |(place, entry): (u32, &Entry)| {
            if place > 0 {
                sleep(STAGGER * place).await;
            }
            let absent = |reason| (place, Absent { entry: entry.to_string(), reason });
            let addresses = timeout(LOOKUP, resolve(entry)).await.unwrap_or_default();
            self.dial_host(addresses).await.map_err(absent)
        };
        let mut dials: FuturesUnordered<_> = (0..).zip(&self.entries).map(dial).collect();
        let mut absent = Vec::new();
        while let Some(dialled) = dials.next().await {
            match dialled {
                Ok(channel) => return Ok(channel),
                Err(failure) => absent.push(failure),
            }
        }
        // Those that answered and refused say the most, and so come first.
        absent.sort_by_key(|(place, a)| (matches!(a.reason, Absence::NoAnswer { .. }), *place));
        Err(ClientError::Unreachable(absent.into_iter().map(|(_, absent)| absent).collect()))
    }

    async fn dial_host(&self, addresses: Vec<SocketAddr>) -> Result<Channel, Absence> {
        let dials = addresses.into_iter().map(|at| self.endpoint.dial(at, Purpose::Client));
        let mut dials: FuturesUnordered<_> = dials.collect();
        let mut first_refusal = None;
        while let Some(dialled) = dials.next().await {
            match dialled {
                Ok(greeted) => return Ok(greeted.channel),
                Err(reason) => first_refusal = first_refusal.or(Some(reason)),
            }
        }
        Err(first_refusal.unwrap_or(Absence::Unresolved))
    }
}
