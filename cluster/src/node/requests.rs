//! Passes clients' requests to the master, whoever that is by then, and the answers back.

use std::collections::BTreeMap;

use taskgrove_protocol::api::{Answer, Caller, Refusal, Request};
use taskgrove_protocol::limits::{ASKING_BYTES, OPEN_REQUESTS};
use taskgrove_protocol::{Message, RequestId, frame};

use crate::host::Host;
use crate::time::REQUEST;
use crate::{Instant, LinkId};

#[derive(Default)]
pub(super) struct RequestRelay {
    next: u64,
    open: BTreeMap<RequestId, Open>,
    /// The open requests that wait for a master, and since when.
    held: BTreeMap<RequestId, Instant>,
    /// When each client that brings data began to.
    uploads: BTreeMap<LinkId, Instant>,
}

struct Open {
    client: LinkId,
    /// What the client calls the request.
    id: RequestId,
    caller: Caller,
    request: Request,
}

impl RequestRelay {
    pub fn on_request(
        &mut self,
        host: &mut Host,
        client: LinkId,
        id: RequestId,
        caller: Caller,
        request: Request,
    ) {
        if self.open.len() >= OPEN_REQUESTS {
            return host.send(client, Message::Answer(id, Err(Refusal::Busy)));
        }
        // One that fits no frame would break each link that it was sent on.
        if frame::size(&request) > ASKING_BYTES {
            let refusal = Refusal::Oversized("the request is far over the size limit".to_owned());
            return host.send(client, Message::Answer(id, Err(refusal)));
        }
        if matches!(request, Request::Missing(_)) {
            self.uploads.entry(client).or_insert(host.now);
        }
        self.next += 1;
        self.open.insert(RequestId(self.next), Open { client, id, caller, request });
        self.held.insert(RequestId(self.next), host.now);
    }

    pub fn on_answer(&mut self, host: &mut Host, id: RequestId, answer: Answer) {
        if let Some(open) = self.open.remove(&id) {
            host.send(open.client, Message::Answer(open.id, answer));
        }
    }

    pub fn on_client_left(&mut self, client: LinkId) {
        self.open.retain(|_, open| open.client != client);
        self.uploads.remove(&client);
    }

    pub fn first_upload(&self) -> Option<Instant> {
        self.uploads.values().copied().min()
    }

    /// Any request may be repeated, so the next master is simply asked again.
    pub fn on_master_lost(&mut self, now: Instant) {
        self.held = self.open.keys().map(|&id| (id, now)).collect();
    }

    pub fn forward(&mut self, host: &mut Host, master: LinkId) {
        while let Some((id, _)) = self.held.pop_first() {
            if let Some(open) = self.open.get(&id) {
                host.send(master, Message::Ask(id, open.caller, open.request.clone()));
            }
        }
    }

    pub fn refuse_stale(&mut self, host: &mut Host) {
        let now = host.now;
        let stale = self.held.extract_if(.., |_, since| now - *since > REQUEST);
        for open in stale.filter_map(|(id, _)| self.open.remove(&id)) {
            host.send(open.client, Message::Answer(open.id, Err(Refusal::NoMaster)));
        }
    }
}
