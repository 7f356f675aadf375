//! How the rest of the process speaks to its node.

use std::net::SocketAddr;

use taskgrove_cluster::{Input, LocalStatus, Remote, SILENCE};
use taskgrove_machine::{Blobs, KeySearch};
use taskgrove_protocol::api::{Answer, Caller, Request};
use taskgrove_protocol::{OutputRequest, PrintedOutput};
use tokio::sync::{mpsc, oneshot};
use tokio::time::timeout;

use crate::compute::LiveOutput;
use crate::network::{Channel, Endpoint, Purpose};

#[derive(Clone)]
pub struct Handle {
    pub(super) events: mpsc::Sender<Event>,
    pub blobs: Blobs,
    /// A node that is embedded in a command has no key.
    pub key_search: Option<KeySearch>,
    pub(super) live: LiveOutput,
    /// A node that is embedded in a command has no socket.
    pub(super) endpoint: Option<Endpoint>,
}

/// Why a node has ended.
#[derive(PartialEq, Eq)]
pub enum Shutdown {
    Asked,
    /// Another node has its identity.
    DuplicateIdentity,
}

pub(super) enum Event {
    Input(Input),
    Linked(Channel, Remote),
    Ask(Caller, Request, oneshot::Sender<Answer>),
    LocalStatus(oneshot::Sender<LocalStatus>),
    End(Shutdown),
}

impl Handle {
    pub async fn tell(&self, input: Input) {
        self.send(Event::Input(input)).await;
    }

    /// Makes a request as any client would. There is no answer if the node has ended.
    pub async fn ask(&self, caller: Caller, request: Request) -> Option<Answer> {
        let (sender, answer) = oneshot::channel();
        self.send(Event::Ask(caller, request, sender)).await;
        answer.await.ok()
    }

    pub async fn local_status(&self) -> Option<LocalStatus> {
        let (sender, local_status) = oneshot::channel();
        self.send(Event::LocalStatus(sender)).await;
        local_status.await.ok()
    }

    /// What a program has printed, if it is running on this node.
    pub fn printed(&self, request: &OutputRequest) -> Option<PrintedOutput> {
        self.live.read(request, self.key_search.as_ref())
    }

    /// What a program has printed, if it is running on this node or on the one at `address`.
    pub async fn printed_at(
        &self,
        address: Option<SocketAddr>,
        request: &OutputRequest,
    ) -> Option<PrintedOutput> {
        if let Some(printed) = self.printed(request) {
            return Some(printed);
        }
        let mut channel =
            self.endpoint.as_ref()?.dial(address?, Purpose::Output).await.ok()?.channel;
        channel.send(request).await.ok()?;
        timeout(SILENCE, channel.receive()).await.ok()?.ok()?
    }

    /// Ends this node at once, and no other.
    pub async fn quit(&self) {
        self.tell(Input::Quit).await;
    }

    /// Sends an event, which is dropped if the node has ended.
    pub(super) async fn send(&self, event: Event) {
        self.events.send(event).await.ok();
    }

    /// Passes an input on from a thread outside the runtime. Returns whether the node is still there.
    pub(super) fn tell_blocking(&self, input: Input) -> bool {
        self.events.blocking_send(Event::Input(input)).is_ok()
    }
}
