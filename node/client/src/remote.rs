//! A connection to whichever node of a cluster answers, made again whenever it is lost.

use std::collections::HashMap;
use std::net::SocketAddr;
use std::time::Duration;

use anyhow::Context;
use futures::stream::FuturesUnordered;
use futures::{StreamExt, TryStreamExt};
use taskgrove_cluster::SILENCE;
use taskgrove_daemon::network::{Channel, Endpoint, Identity, Probe, Purpose, resolve};
use taskgrove_machine::{Blobs, ClusterKey, KeySearch, PeerEntry};
use taskgrove_protocol::api::{Absence, Absent, Caller, Refusal, Request, Response};
use taskgrove_protocol::{BlobId, Message, OutputRequest, PrintedOutput, RequestId};
use tokio::time::{Instant, sleep, timeout};

use super::{ClientError, Result};

/// Each node is tried this long after the one before, so a healthy lab is not dialled whole.
const STAGGER: Duration = Duration::from_millis(5);

/// Each node is asked for a blob this long after the one before, since a second transfer is costly.
const FETCH_STAGGER: Duration = Duration::from_millis(50);

/// Uploads that are under way at once.
const TRANSFERS: usize = 6;

/// The user is told of an upload this large.
const NOTABLE_BYTES: u64 = 2 << 20;

/// How long a host name has to resolve.
const LOOKUP: Duration = Duration::from_secs(5);

/// How long a cluster that has answered before may be gone, as when every node restarts.
pub(super) const OUTAGE: Duration = Duration::from_secs(30);

/// The pause between rounds of dialling during an outage.
pub(super) const PAUSE: Duration = Duration::from_millis(200);

pub struct Remote {
    endpoint: Endpoint,
    pub(super) key_search: KeySearch,
    entries: Vec<PeerEntry>,
    channel: Option<(Channel, SocketAddr)>,
    /// The connection to the node whose program is being followed.
    followed: Option<(Channel, SocketAddr)>,
    /// Where the blobs that were last located are.
    pub(super) holders: HashMap<BlobId, Vec<SocketAddr>>,
    serial: u64,
    /// Tells the user of a wait.
    pub(super) notice: fn(String),
}

impl Remote {
    /// Connects, and learns of the other nodes, to turn to if this one dies.
    pub async fn connect(
        entries: Vec<PeerEntry>,
        key: ClusterKey,
        notice: fn(String),
    ) -> Result<Self> {
        let key_search = KeySearch::new(&key);
        let endpoint = Endpoint::new(&Identity::random(), key);
        let mut remote = Self {
            endpoint,
            key_search,
            entries,
            channel: None,
            followed: None,
            holders: HashMap::new(),
            serial: 0,
            notice,
        };
        remote.channel = Some(remote.dial_any().await?);
        if let Response::Status(status) = remote.ask(Request::Status).await? {
            let members =
                status.peers.iter().filter_map(|peer| peer.address).map(PeerEntry::Address);
            let new: Vec<_> = members.filter(|member| !remote.entries.contains(member)).collect();
            remote.entries.extend(new);
        }
        Ok(remote)
    }

    /// Another connection to the same cluster, which is made when it is first used.
    pub(super) fn another(&self) -> Self {
        let Self { endpoint, key_search, entries, notice, .. } = self;
        let (endpoint, key_search, entries) =
            (endpoint.clone(), key_search.clone(), entries.clone());
        let (channel, followed, holders, serial) = Default::default();
        Self { endpoint, key_search, entries, channel, followed, holders, serial, notice: *notice }
    }

    pub(super) async fn ask(&mut self, request: Request) -> Result<Response> {
        let mut failures = 0;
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
            failures += 1;
            if failures == 2 {
                (self.notice)(format!("Lost the cluster; trying again for {} s", OUTAGE.as_secs()));
            }
            sleep(PAUSE).await;
        }
    }

    async fn try_ask(&mut self, request: &Request) -> Result<Response> {
        let (channel, address) = match &mut self.channel {
            Some(channel) => channel,
            None => self.channel.insert(self.dial_any().await?),
        };
        self.serial += 1;
        let id = RequestId(self.serial);
        let lost = || ClientError::Unreachable(Vec::new());
        channel.send(&Message::Ask(id, Caller::Key, request.clone())).await.map_err(|_| lost())?;
        // A node sends its clients heartbeats too, however long the answer takes.
        loop {
            let probe = Probe::new(*address);
            let message = tokio::select! {
                biased;
                received = timeout(SILENCE, channel.receive()) => received.ok().and_then(Result::ok),
                () = probe.ended() => None,
            };
            match message.ok_or_else(lost)? {
                Message::Answer(answered, answer) if answered == id => return Ok(answer?),
                Message::Stop if *request == Request::Stop => return Ok(Response::Done),
                Message::Stop => return Err(ClientError::Stopped),
                _ => {}
            }
        }
    }

    /// Gives blobs to the node that our requests go to.
    pub(super) async fn upload(&self, store: &Blobs, blobs: &[BlobId]) -> anyhow::Result<()> {
        let (_, address) = self.channel.as_ref().context("the connection is lost")?;
        let bytes: u64 = blobs.iter().filter_map(|&blob| store.length(blob)).sum();
        if bytes >= NOTABLE_BYTES {
            (self.notice)(format!("Uploading {}", taskgrove_machine::text::bytes(bytes)));
        }
        let uploads = futures::stream::iter(blobs.iter().copied()).map(Ok);
        let upload =
            async |blob| self.endpoint.dial_for_blobs(*address).await?.upload(store, blob).await;
        let uploaded = uploads.try_for_each_concurrent(TRANSFERS, upload).await;
        uploaded.with_context(|| address.to_string())
    }

    /// Gets a blob from whichever node has it. While one sends it, no other is asked.
    pub(super) async fn fetch(&self, blobs: &Blobs, blob: BlobId) -> Option<()> {
        let turn = tokio::sync::Mutex::new(());
        let addresses = self.entries.iter().filter_map(|entry| match entry {
            PeerEntry::Address(address) => Some(*address),
            PeerEntry::Name(..) => None,
        });
        let holders = self.holders.get(&blob).into_iter().flatten().copied();
        let nearest = holders.chain(self.channel.iter().map(|(_, address)| *address));
        let fetches = (0..).zip(nearest.chain(addresses)).map(async |(place, address)| {
            stagger(FETCH_STAGGER * place).await;
            // Dial only if no transfer is under way. One that succeeds cancels the rest.
            drop(turn.lock().await);
            let transfers = self.endpoint.dial_for_blobs(address).await.ok()?;
            let _turn = turn.lock().await;
            transfers.fetch(blobs, blob).await.ok()
        });
        let mut fetches: FuturesUnordered<_> = fetches.collect();
        while fetches.next().await?.is_none() {}
        Some(())
    }

    pub(super) async fn printed(
        &mut self,
        address: SocketAddr,
        request: &OutputRequest,
    ) -> Option<PrintedOutput> {
        let mut channel = match self.followed.take().filter(|(_, to)| *to == address) {
            Some((channel, _)) => channel,
            None => self.endpoint.dial(address, Purpose::Output).await.ok()?.channel,
        };
        channel.send(request).await.ok()?;
        let answer = timeout(SILENCE, channel.receive()).await.ok()?.ok()?;
        self.followed = Some((channel, address));
        answer
    }

    async fn dial_any(&self) -> Result<(Channel, SocketAddr)> {
        let dial = async |(place, entry): (u32, &PeerEntry)| {
            stagger(STAGGER * place).await;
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

    async fn dial_host(
        &self,
        addresses: Vec<SocketAddr>,
    ) -> Result<(Channel, SocketAddr), Absence> {
        let dial = async |at| Ok((self.endpoint.dial(at, Purpose::Client).await?.channel, at));
        let mut dials: FuturesUnordered<_> = addresses.into_iter().map(dial).collect();
        let mut first_refusal = None;
        while let Some(dialled) = dials.next().await {
            match dialled {
                Ok(connected) => return Ok(connected),
                Err(reason) => first_refusal = first_refusal.or(Some(reason)),
            }
        }
        Err(first_refusal.unwrap_or(Absence::Unresolved))
    }
}

/// A timer of no length would still wait for the next millisecond.
async fn stagger(delay: Duration) {
    if !delay.is_zero() {
        sleep(delay).await;
    }
}
