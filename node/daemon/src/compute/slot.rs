//! What the rest of the process shares with one thread that runs tasks.

use std::sync::Arc;
use std::time::{Duration, Instant};

use bytes::Bytes;
use parking_lot::Mutex;
use taskgrove_protocol::{AttemptId, BlobId, Note, Printed, Report, Task};
use taskgrove_sandbox::Stop;
use tokio::sync::Notify;

use super::throttle::Throttle;

/// The longest that a resting thread goes without looking at its stop flag.
const LONGEST_SLEEP: Duration = Duration::from_millis(50);

pub(super) struct Slot {
    pub stop: Stop,
    pub outbox: Arc<Outbox>,
    /// When the running call is out of time.
    deadline: Mutex<Option<Instant>>,
    throttle: Mutex<Throttle>,
}

/// What a thread of the pool has to tell.
pub enum PoolEvent {
    Noted(Note),
    Printed(AttemptId, Printed),
    /// A node's task has put a blob in the store.
    Stored(BlobId),
    /// A volunteer's task has made one, which only that task keeps.
    Made(AttemptId, Bytes),
    Ran(Report),
    /// A node's task has read a blob that is missing or damaged, and is to run again.
    Starved(Box<Task>, BlobId),
}

/// The threads' events, in order, each with its time.
#[derive(Default)]
pub(super) struct Outbox {
    pub events: Mutex<Vec<(PoolEvent, Instant)>>,
    pub wake: Notify,
}

impl Slot {
    /// Makes the slot of the calling thread.
    pub fn new(cpu_percent: u8, outbox: Arc<Outbox>) -> Self {
        let throttle = Mutex::new(Throttle::new(cpu_percent));
        Self { stop: Stop::default(), outbox, deadline: Mutex::default(), throttle }
    }

    pub fn allow(&self, time: Duration) {
        *self.deadline.lock() = Instant::now().checked_add(time);
    }

    pub fn is_overdue(&self) -> bool {
        self.deadline.lock().is_some_and(|deadline| deadline <= Instant::now())
    }

    /// Notes the work since the last look, to be rested for later.
    pub fn charge(&self) -> Duration {
        self.throttle.lock().charge()
    }

    /// Rests for as long as the work so far has earned. That is not held against the call.
    pub fn rest(&self) {
        loop {
            let sleep = self.charge().min(LONGEST_SLEEP);
            if sleep.is_zero() || self.stop.is_stopped() {
                return;
            }
            let mut deadline = self.deadline.lock();
            *deadline = deadline.and_then(|deadline| deadline.checked_add(sleep));
            drop(deadline);
            std::thread::sleep(sleep);
        }
    }
}

impl Outbox {
    /// Posts an event that is not urgent, and is picked up within a heartbeat. A call's notes are merged.
    pub fn post(&self, item: PoolEvent) {
        let mut events = self.events.lock();
        if let PoolEvent::Noted(later) = &item
            && let Some(earlier) = events.iter_mut().rev().find_map(|(earlier, _)| match earlier {
                PoolEvent::Noted(note) if note.attempt == later.attempt => Some(note),
                _ => None,
            })
        {
            return earlier.update(later.clone());
        }
        events.push((item, Instant::now()));
    }

    pub fn collect(&self) -> impl Iterator<Item = PoolEvent> + use<> {
        let (events, now) = (std::mem::take(&mut *self.events.lock()), Instant::now());
        events.into_iter().map(move |(mut item, posted)| {
            if let PoolEvent::Ran(report) = &mut item {
                report.waits.after = now - posted;
            }
            item
        })
    }
}
