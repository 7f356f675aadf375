//! What a client knows of its session's calls, which is all that a new master has to be told.

use std::collections::{BTreeMap, BTreeSet};

use rangemap::RangeSet;
use taskgrove_protocol::api::{
    CallNumber, Cursor, Event, Events, NewCall, SessionChanges, SessionRequest,
};
use taskgrove_protocol::limits::{BATCH_BYTES, OPEN_SESSION_CALLS, TREE_BYTES};
use taskgrove_protocol::{BlobId, frame};

/// The most calls that a master is given at once, which leaves it room for their events.
const SENT_CALLS: usize = OPEN_SESSION_CALLS / 2;
/// The most input that a master is given at once.
const SENT_BYTES: usize = TREE_BYTES / 4;

/// The client's side of a session, with no I/O.
#[derive(Default)]
pub struct CallTracker {
    cursor: Cursor,
    /// The most calls that may be with the master at once, if the client has set that.
    window: Option<usize>,
    /// The calls that no master has had yet.
    queued: BTreeMap<CallNumber, NewCall>,
    /// The unfinished calls that some master has had.
    sent: BTreeMap<CallNumber, NewCall>,
    sent_bytes: usize,
    /// The blobs that the client has a use for.
    kept: BTreeMap<CallNumber, Vec<BlobId>>,
    freed: RangeSet<CallNumber>,
    untold: Untold,
}

/// What the present master has yet to be told.
#[derive(Default)]
struct Untold {
    sent: BTreeSet<CallNumber>,
    kept: BTreeSet<CallNumber>,
    freed: RangeSet<CallNumber>,
}

impl CallTracker {
    /// Sets how many calls may be with the cluster at a time.
    pub fn set_window(&mut self, window: usize) {
        self.window = Some(window.min(SENT_CALLS));
    }

    /// How many calls are with the cluster.
    pub fn sent_count(&self) -> usize {
        self.sent.len()
    }

    /// Queues a call, unless it has been withdrawn already.
    pub fn add(&mut self, call: NewCall) {
        if !self.freed.contains(&call.number) {
            self.queued.insert(call.number, call);
        }
    }

    /// Notes that the client has a use for `blobs`, until `number` is freed.
    pub fn keep(&mut self, number: CallNumber, blobs: Vec<BlobId>) {
        self.kept.insert(number, blobs);
    }

    /// Forgets a call or a kept value.
    pub fn free(&mut self, number: CallNumber) {
        self.take_sent(number);
        self.queued.remove(&number);
        self.kept.remove(&number);
        if let Some(next) = number.checked_add(1) {
            self.freed.insert(number..next);
            self.untold.freed.insert(number..next);
        }
    }

    /// How far the client has listened, and to which master.
    pub fn cursor(&self) -> Cursor {
        self.cursor
    }

    /// Takes in the answer to a `Listen`, and returns its events. No call's end is returned twice.
    pub fn on_events(&mut self, Events { cursor, mut events }: Events) -> Vec<Event> {
        events.retain(|event| match event {
            Event::Ended(call, output) => self.on_ended(*call, &output.blobs),
            _ => true,
        });
        if std::mem::replace(&mut self.cursor, cursor).epoch != cursor.epoch {
            self.start_over();
        }
        events
    }

    /// The master has withdrawn a call. Returns false if it has ended meanwhile.
    pub fn on_withdrawn(&mut self, number: CallNumber) -> bool {
        self.on_ended(number, &[])
    }

    /// A call has an output with these `blobs`. Returns whether that is news.
    fn on_ended(&mut self, number: CallNumber, blobs: &[BlobId]) -> bool {
        match self.take_sent(number) {
            None => return false,
            Some(_) if blobs.is_empty() => self.free(number),
            Some(_) => self.keep(number, blobs.into()),
        }
        true
    }

    fn take_sent(&mut self, number: CallNumber) -> Option<NewCall> {
        self.sent.remove(&number).inspect(|call| self.sent_bytes -= call.input.size())
    }

    /// Frees a call that no master has had. There is no answer if only the master can tell.
    pub fn withdraw(&mut self, number: CallNumber) -> Option<bool> {
        if self.sent.contains_key(&number) {
            return None;
        }
        let is_unsent = !self.freed.contains(&number) && !self.kept.contains_key(&number);
        is_unsent.then(|| self.free(number));
        Some(is_unsent)
    }

    /// Has the master told everything again.
    pub fn start_over(&mut self) {
        let (sent, kept) =
            (self.sent.keys().copied().collect(), self.kept.keys().copied().collect());
        self.untold = Untold { sent, kept, freed: self.freed.clone() };
    }

    /// Whether the master has something to hear that should not wait.
    pub fn is_urgent(&self) -> bool {
        !self.untold.sent.is_empty()
            || !self.untold.kept.is_empty()
            || self.has_room() && !self.queued.is_empty()
    }

    fn has_room(&self) -> bool {
        self.sent.len() < self.window.unwrap_or(SENT_CALLS) && self.sent_bytes < SENT_BYTES
    }

    /// As much as fits one request of what the master has yet to be told.
    pub fn next_change(&mut self) -> SessionRequest {
        SessionRequest::Change(self.cursor.epoch, self.take_changes())
    }

    fn take_changes(&mut self) -> SessionChanges {
        let freed: Vec<_> = self.untold.freed.iter().take(BATCH_BYTES / 32).cloned().collect();
        freed.iter().for_each(|range| self.untold.freed.remove(range.clone()));
        let untold = std::iter::from_fn(|| self.untold.kept.pop_first());
        let kept =
            frame::batch(&mut untold.filter_map(|it| Some((it, self.kept.get(&it)?.clone()))));
        // Either kind may end in an item that fills half of a request.
        let calls =
            frame::batch(&mut std::iter::from_fn(|| kept.is_empty().then(|| self.next_call())?));
        SessionChanges { calls, kept, freed }
    }

    fn next_call(&mut self) -> Option<NewCall> {
        while let Some(number) = self.untold.sent.pop_first() {
            if let Some(call) = self.sent.get(&number) {
                return Some(call.clone());
            }
        }
        let (number, call) = self.has_room().then(|| self.queued.pop_first())??;
        self.sent_bytes += call.input.size();
        self.sent.insert(number, call.clone());
        Some(call)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn tracker(window: usize, calls: u32) -> CallTracker {
        let mut tracker = CallTracker::default();
        tracker.set_window(window);
        (0..calls).for_each(|number| {
            tracker.add(NewCall { number, function: 0, input: Vec::new().into() })
        });
        tracker
    }

    fn next_calls(tracker: &mut CallTracker) -> Vec<CallNumber> {
        tracker.take_changes().calls.iter().map(|call| call.number).collect()
    }

    #[test]
    fn only_calls_that_were_sent_need_the_master_to_withdraw_them() {
        let tracker = &mut tracker(2, 4);
        assert_eq!(next_calls(tracker), [0, 1]);
        assert!(tracker.on_ended(0, &[]) && !tracker.on_ended(0, &[]));
        assert_eq!(
            [0, 1, 2, 9].map(|call| tracker.withdraw(call)),
            [Some(false), None, Some(true), Some(true)]
        );
        tracker.add(NewCall { number: 9, function: 0, input: Vec::new().into() });
        assert_eq!(next_calls(tracker), [3]);
        assert!(tracker.on_ended(1, &[]) && !tracker.is_urgent());
    }

    #[test]
    fn a_new_master_is_told_what_is_unfinished_kept_and_freed() {
        let (tracker, blob) = (&mut tracker(9, 4), BlobId([1; 32]));
        tracker.take_changes();
        assert!(tracker.on_ended(0, &[]) && tracker.on_ended(2, &[blob]));
        tracker.take_changes();
        tracker.start_over();
        let first = tracker.take_changes();
        assert_eq!((first.kept, first.freed.first()), (vec![(2, vec![blob])], Some(&(0..1))));
        assert_eq!(next_calls(tracker), [1, 3]);
    }
}
