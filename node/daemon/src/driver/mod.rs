//! Drives the core with a real clock, network, disk and threads. It decides nothing itself.

mod disk;
mod gateway;
mod handle;
mod link;
mod listener;
mod load;
mod sensors;
mod space;
mod start;

use std::collections::HashMap;
use std::convert::Infallible;
use std::ops::ControlFlow;
use std::sync::Arc;
use std::time::Duration;

use taskgrove_cluster::{Config, Input, Instant, LinkId, Node, Output, Remote};
use taskgrove_machine::Blobs;
use taskgrove_protocol::api::Answer;
use taskgrove_protocol::limits::EVENT_QUEUE;
use taskgrove_protocol::{Message, PeerId, RequestId};
use tokio::sync::{mpsc, oneshot};
use tracing::warn;

use self::disk::DiskWriter;
use self::gateway::GatewaySockets;
use self::handle::Event;
pub use self::handle::{Handle, Shutdown};
use self::link::{BacklogFull, Link};
use self::listener::Listener;
pub use self::start::{NodeSettings, PublicAddress};
use crate::compute::{Pool, PoolEvent};

/// The link by which this process is a client of its own node.
const OWN_CLIENT: LinkId = LinkId(1);

/// How long a node that is ending waits for its last frames to arrive.
const DRAIN_TIMEOUT: Duration = Duration::from_secs(1);

pub struct Daemon {
    pub id: PeerId,
    node: Node,
    origin: tokio::time::Instant,
    events: mpsc::Receiver<Event>,
    handle: Handle,
    pool: Pool,
    links: HashMap<LinkId, Link>,
    /// The requests of [`OWN_CLIENT`].
    asked: HashMap<RequestId, oneshot::Sender<Answer>>,
    /// The last number that was given to a link or a request.
    serial: u64,
    listener: Option<Arc<Listener>>,
    gateway: Option<GatewaySockets>,
    disk: Option<DiskWriter>,
}

impl Daemon {
    fn new(config: Config, pool: Pool, blobs: Blobs) -> Self {
        let (sender, events) = mpsc::channel(EVENT_QUEUE);
        let id = config.id;
        let mut node = Node::new(Instant::default(), config);
        node.handle(Instant::default(), Input::Connected(OWN_CLIENT, Remote::Client));
        Self {
            id,
            node,
            origin: tokio::time::Instant::now(),
            events,
            handle: Handle {
                events: sender,
                blobs,
                key_search: None,
                live: pool.live_output(),
                endpoint: None,
            },
            pool,
            links: HashMap::new(),
            asked: HashMap::new(),
            serial: OWN_CLIENT.0,
            listener: None,
            gateway: None,
            disk: None,
        }
    }

    pub fn handle(&self) -> Handle {
        self.handle.clone()
    }

    /// What takes volunteers' WebSockets, unless the node takes no volunteers.
    pub fn acceptor(&self) -> Option<taskgrove_gateway::Acceptor> {
        self.gateway.as_ref().map(|gateway| gateway.acceptor.clone())
    }

    /// Runs until the node is told to stop or quit.
    pub async fn run(mut self) -> Shutdown {
        let ControlFlow::Break(shutdown) = self.serve().await;
        self.events.close();
        let links = futures::future::join_all(self.links.into_values().map(Link::finish));
        tokio::time::timeout(DRAIN_TIMEOUT, links).await.ok();
        if let Some(disk) = self.disk {
            disk.finish().await;
        }
        shutdown
    }

    async fn serve(&mut self) -> ControlFlow<Shutdown, Infallible> {
        loop {
            self.act()?;
            if let Some(disk) = &mut self.disk {
                disk.start().await;
            }
            self.listen().await?;
        }
    }

    /// Waits for something to happen, and tells the core all that has.
    async fn listen(&mut self) -> ControlFlow<Shutdown> {
        let mut events = Vec::new();
        tokio::select! {
            biased;
            _ = self.events.recv_many(&mut events, EVENT_QUEUE) => {}
            () = self.pool.ready() => {}
            () = tokio::time::sleep_until(self.origin + self.node.poll_timeout().0) => {}
        }
        // A busy pool is always ready, and must not keep the sockets from their turn.
        tokio::task::coop::consume_budget().await;
        self.pool.tidy(|job| self.node.has_ended(job));
        let (from_pool, now) = (self.pool.poll(), self.now());
        for event in from_pool {
            let input = match event {
                PoolEvent::Noted(note) => Input::Noted(note),
                PoolEvent::Printed(attempt, printed) => Input::Printed(attempt, printed),
                PoolEvent::Stored(blob) => Input::BlobStored(blob),
                PoolEvent::Made(..) => continue,
                PoolEvent::Ran(report) => Input::Ran(report),
                PoolEvent::Starved(task, blob) => {
                    self.node.handle(now, Input::BlobLost(blob));
                    Input::Starved(task)
                }
            };
            self.node.handle(now, input);
        }
        events.into_iter().try_for_each(|event| self.on_event(now, event))
    }

    fn on_event(&mut self, now: Instant, event: Event) -> ControlFlow<Shutdown> {
        let input = match event {
            Event::Input(input) => input,
            Event::Linked(channel, remote) => {
                let id = LinkId(self.next_serial());
                self.links.insert(id, Link::spawn(id, channel, &remote, self.handle()));
                Input::Connected(id, remote)
            }
            Event::Ask(caller, request, answer) => {
                let id = RequestId(self.next_serial());
                self.asked.insert(id, answer);
                Input::Received(OWN_CLIENT, Message::Ask(id, caller, request))
            }
            Event::LocalStatus(local_status) => {
                local_status.send(self.node.local_status()).ok();
                return ControlFlow::Continue(());
            }
            Event::End(shutdown) => return ControlFlow::Break(shutdown),
        };
        if let Input::Disconnected(link) = &input {
            self.links.remove(link);
        }
        self.node.handle(now, input);
        ControlFlow::Continue(())
    }

    /// Does what the core wants, until it wants nothing more.
    fn act(&mut self) -> ControlFlow<Shutdown> {
        loop {
            let now = self.now();
            self.node.advance(now);
            let mut replies = Vec::new();
            while let Some(output) = self.node.poll_output() {
                replies.extend(self.carry_out(output)?);
            }
            if replies.is_empty() {
                return ControlFlow::Continue(());
            }
            replies.into_iter().for_each(|reply| self.node.handle(now, reply));
        }
    }

    /// Returns what came of the output, if that is known at once.
    fn carry_out(&mut self, output: Output) -> ControlFlow<Shutdown, Option<Input>> {
        match output {
            Output::Send(link, message) => return ControlFlow::Continue(self.send(link, message)),
            Output::Close(link) => self.close(link),
            Output::Dial(address) => self.with_listener(|listener| listener.dial(address)),
            Output::Run(tasks) => self.pool.run(tasks),
            Output::Abort(attempts) => self.pool.abort(attempts),
            Output::Recall(attempts) => {
                return ControlFlow::Continue(Some(Input::Recalled(self.pool.recall(&attempts))));
            }
            Output::Resize(threads) => self.pool.resize(threads),
            Output::Write(write) => match &mut self.disk {
                Some(disk) => disk.queue(write),
                None => return ControlFlow::Continue(Some(Input::Written)),
            },
            Output::Fetch(blob, holders) => {
                self.with_listener(|listener| listener.fetch(blob, holders))
            }
            Output::Store(blob, bytes) => {
                let node = self.handle();
                tokio::task::spawn_blocking(move || {
                    let stored = node.blobs.put(bytes);
                    node.tell_blocking(stored.map_or(Input::FetchFailed(blob), Input::BlobStored))
                });
            }
            Output::Volunteer(link, action) => {
                if let Some(gateway) = &self.gateway {
                    gateway.act(link, action);
                }
            }
            Output::Discard(blobs) => {
                let store = self.handle.blobs.clone();
                tokio::task::spawn_blocking(move || {
                    blobs.into_iter().for_each(|blob| store.remove(blob))
                });
            }
            Output::Exit => return ControlFlow::Break(Shutdown::Asked),
        }
        ControlFlow::Continue(None)
    }

    fn send(&mut self, link: LinkId, message: Message) -> Option<Input> {
        if let (OWN_CLIENT, Message::Answer(id, answer)) = (link, &message) {
            self.asked.remove(id)?.send(answer.clone()).ok();
            return None;
        }
        let BacklogFull = self.links.get(&link)?.send(&message).err()?;
        warn!("closed a connection that was not keeping up");
        self.close(link);
        Some(Input::Disconnected(link))
    }

    fn close(&mut self, link: LinkId) {
        if let Some(link) = self.links.remove(&link) {
            link.abort();
        }
    }

    /// An embedded node has no listener, and knows nobody to go to.
    fn with_listener<F: Future<Output = ()> + Send + 'static>(
        &self,
        work: impl FnOnce(Arc<Listener>) -> F,
    ) {
        if let Some(listener) = &self.listener {
            tokio::spawn(work(listener.clone()));
        }
    }

    fn next_serial(&mut self) -> u64 {
        self.serial += 1;
        self.serial
    }

    fn now(&self) -> Instant {
        Instant(self.origin.elapsed())
    }
}
