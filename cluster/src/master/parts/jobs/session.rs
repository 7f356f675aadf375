//! What the master keeps of a session besides its tree: the events that its client has yet to hear,
//! the calls that are freed, and the nodes that cannot run some of its functions.

use std::collections::{BTreeMap, VecDeque};
use std::ops::Range;

use rangemap::RangeSet;
use taskgrove_protocol::api::{CallNumber, Cursor, Event, Events};
use taskgrove_protocol::limits::{FREED_RANGES, UNHEARD_PRINTED_BYTES};
use taskgrove_protocol::{Path, PeerId, frame};

use crate::time::{ABANDONED, HEARTBEAT, Interval};

/// Recording the freed calls costs a look at each of their ranges. So it is done once this many
/// calls have been freed for each range, or else at the next heartbeat.
const FREED_PER_RANGE: usize = 64;

#[derive(Default)]
pub struct Session {
    /// The point before the first of the `unheard` events.
    heard: Cursor,
    unheard: VecDeque<Event>,
    /// The bytes that the `unheard` events have of what calls have printed.
    printed_bytes: usize,
    /// The function of each open call.
    functions: BTreeMap<CallNumber, u32>,
    /// For each function, what the nodes lack that have failed to run it.
    unfit: BTreeMap<u32, BTreeMap<PeerId, String>>,
    freed: RangeSet<CallNumber>,
    /// How many calls have been freed since the ledger was last told.
    unrecorded: usize,
    /// The master's heartbeats since the client's last request. A master that was frozen has had none.
    silent_heartbeats: u32,
    /// How many nodes there were when the client was last heard.
    nodes: usize,
    /// When the client is next told which calls are running.
    pub report: Interval,
}

/// The number of the call at `path`.
pub fn call_number(path: &Path) -> CallNumber {
    path.edges().first().map_or(0, |edge| edge.index)
}

impl Session {
    /// A session of a cluster that has this many `nodes`, online or not.
    pub fn new(epoch: u64, nodes: usize) -> Self {
        Self { heard: Cursor { epoch, position: 0 }, nodes, ..Self::default() }
    }

    pub fn epoch(&self) -> u64 {
        self.heard.epoch
    }

    /// The client is heard, while this many `nodes` are online.
    pub fn on_request(&mut self, nodes: usize) {
        (self.silent_heartbeats, self.nodes) = (0, nodes);
    }

    /// Returns whether the client has been silent for too long.
    pub fn on_heartbeat(&mut self) -> bool {
        self.silent_heartbeats = self.silent_heartbeats.saturating_add(1);
        HEARTBEAT * self.silent_heartbeats > ABANDONED
    }

    /// Whether so few nodes are `online` that the client may be working with the others.
    pub fn may_be_cut_off(&self, online: usize) -> bool {
        2 * online <= self.nodes
    }

    /// Forgets the open calls and the events. Under its new `epoch`, a client sends those calls again.
    pub fn restart(&mut self, epoch: u64) {
        *self = Self { freed: std::mem::take(&mut self.freed), ..Self::new(epoch, self.nodes) };
    }

    /// How many calls are open, or have an event that the client has yet to hear.
    pub fn load(&self) -> usize {
        self.functions.len() + self.unheard.len()
    }

    pub fn on_opened(&mut self, call: CallNumber, function: u32) {
        self.functions.insert(call, function);
    }

    pub fn push(&mut self, event: Event) {
        match &event {
            Event::Ended(call, _) => _ = self.functions.remove(call),
            Event::Printed(..) if self.printed_bytes >= UNHEARD_PRINTED_BYTES => return,
            _ => {}
        }
        self.printed_bytes += printed_bytes(&event);
        self.unheard.push_back(event);
    }

    /// The client has all events before `cursor`. Returns false if those were another master's.
    pub fn on_heard(&mut self, cursor: Cursor) -> bool {
        while cursor.epoch == self.heard.epoch
            && cursor.position > self.heard.position
            && let Some(event) = self.unheard.pop_front()
        {
            self.heard.position += 1;
            self.printed_bytes -= printed_bytes(&event);
        }
        cursor.epoch == self.heard.epoch
    }

    pub fn has_events(&self) -> bool {
        !self.unheard.is_empty()
    }

    /// The first events that the client has yet to hear. They stay until it says that it has.
    pub fn events(&self) -> Events {
        let events = frame::batch(&mut self.unheard.iter().cloned());
        let position = self.heard.position + events.len() as u64;
        Events { cursor: Cursor { position, ..self.heard }, events }
    }

    /// Frees calls, and returns those of them that were open.
    pub fn free(&mut self, calls: Range<CallNumber>) -> Vec<CallNumber> {
        if calls.is_empty() {
            return Vec::new();
        }
        self.unrecorded += self.freed.gaps(&calls).map(|gap| gap.len()).sum::<usize>();
        self.freed.insert(calls.clone());
        self.functions.extract_if(calls, |_, _| true).map(|(call, _)| call).collect()
    }

    pub fn is_freed(&self, call: CallNumber) -> bool {
        self.freed.contains(&call)
    }

    /// Whether the record of the freed calls has no room for another range.
    pub fn is_fragmented(&self) -> bool {
        self.freed.len() >= FREED_RANGES
    }

    pub fn is_worth_recording(&self) -> bool {
        self.unrecorded >= FREED_PER_RANGE * self.freed.len()
    }

    /// All the freed calls, unless the ledger has been told of them.
    pub fn poll_freed(&mut self) -> Option<Vec<Range<CallNumber>>> {
        (std::mem::take(&mut self.unrecorded) > 0).then(|| self.freed.iter().cloned().collect())
    }

    /// The nodes that have failed to run the function of an open call, each with what it lacks.
    pub fn unfit(&self, call: CallNumber) -> Option<&BTreeMap<PeerId, String>> {
        self.unfit.first_key_value()?;
        self.unfit.get(self.functions.get(&call)?)
    }

    /// Returns whether it is news that `node` cannot run the function of `call`.
    pub fn on_unfit(&mut self, call: CallNumber, node: PeerId, reason: String) -> bool {
        let Some(&function) = self.functions.get(&call) else { return false };
        self.unfit.entry(function).or_default().insert(node, reason).is_none()
    }

    /// Gives every node another chance at the function of `call`. Returns what each had lacked.
    pub fn forget_unfit(&mut self, call: CallNumber) -> BTreeMap<PeerId, String> {
        self.functions.get(&call).and_then(|it| self.unfit.remove(it)).unwrap_or_default()
    }
}

fn printed_bytes(event: &Event) -> usize {
    if let Event::Printed(_, printed) = event { printed.bytes.len() } else { 0 }
}

#[cfg(test)]
mod tests {
    use taskgrove_protocol::Payload;

    use super::*;

    #[test]
    fn an_event_is_repeated_until_the_client_has_it_from_this_master() {
        let (mut session, ended) =
            (Session::new(7, 1), |call| Event::Ended(call, Payload::default()));
        session.push(ended(0));
        let first = session.events();
        session.push(ended(1));
        assert!(!session.on_heard(Cursor { epoch: 6, position: 2 }));
        assert_eq!(session.events().events, [ended(0), ended(1)]);
        assert!(session.on_heard(first.cursor) && session.on_heard(first.cursor));
        assert_eq!(session.events().events, [ended(1)]);
    }

    #[test]
    fn freed_calls_are_recorded_once_and_as_few_ranges() {
        let mut session = Session::new(7, 1);
        session.on_opened(4, 0);
        assert_eq!([0..3, 8..9, 3..5].map(|calls| session.free(calls)), [vec![], vec![], vec![4]]);
        assert_eq!(session.poll_freed(), Some(vec![0..5, 8..9]));
        session.free(1..4);
        assert_eq!(session.poll_freed(), None);
    }
}
