//! What a Web Worker does: it makes the calls that the page has queued, one after another.

mod call;
mod throttle;

use std::collections::{BTreeMap, VecDeque};
use std::time::Duration;

use bytes::Bytes;
use serde::{Deserialize, Serialize};
use taskgrove_cluster::Instant;
use taskgrove_protocol::{BlobId, Task};

pub(crate) use self::call::Call;
pub use self::call::{Ending, Import};
use self::throttle::Throttle;
use crate::Commands;
use crate::mail::{self, News, Order};
use crate::program::Program;

/// How long it goes on from call to call before it listens for orders.
const STRETCH: Duration = Duration::from_millis(5);

/// Something that happened in the Worker.
#[derive(Debug, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Event {
    /// The bytes are a message from the page.
    Mail,
    /// A [`Command::Wait`] is over.
    Woke,
    /// The module has called an import.
    Import(Import),
    /// The same, in a browser that cannot block, and so rests only between calls.
    RestlessImport(Import),
    /// A [`Command::Rest`] is over. It may have overrun, and that was no work.
    Rested,
    /// A [`Command::Call`] is over.
    Ended(Ending),
    /// It could not start, since the browser has no room for another memory.
    Crowded,
}

/// Something for `web/worker.js` to do.
#[derive(Debug, PartialEq, Serialize)]
#[serde(tag = "type", rename_all = "camelCase", rename_all_fields = "camelCase")]
pub enum Command {
    /// Post the bytes to the page.
    Post,
    /// Call `compute` in a fresh instance. The bytes are any script's request, then its own.
    Call {
        /// What to make an instance of.
        program: Program,
        /// The length of the first request, for an interpreter.
        script_bytes: Option<usize>,
        /// In decimal digits, since a JavaScript number cannot hold it.
        seed: String,
    },
    /// Listen for orders, in place of any earlier wait.
    Wait {
        /// For how long.
        ms: u64,
    },
    /// Block inside the import.
    Rest {
        /// For how long.
        ms: u64,
    },
    /// Return from the import, copying what fits of the bytes to its buffer.
    Return {
        /// The whole length of what was asked for, or -1 if there is nothing.
        length: i64,
    },
    /// End the call from inside the import.
    Halt,
}

/// The state of one Worker.
#[derive(Default)]
pub struct Runner {
    blobs: BTreeMap<BlobId, Bytes>,
    queue: VecDeque<Task>,
    call: Option<Call>,
    throttle: Throttle,
    /// The time up to which work has been charged to the throttle.
    charged: Instant,
    /// When it last listened for orders.
    listened: Instant,
    /// Since when the next task has waited for a rest to end.
    held_up: Option<Instant>,
    news: Vec<News>,
}

impl Runner {
    /// Acts on an event. What there is to post comes first, since a call blocks.
    pub fn handle(&mut self, now: Instant, event: Event, bytes: Bytes) -> Commands<Command> {
        let commands = match event {
            Event::Mail => {
                mail::open(&bytes).into_iter().for_each(|order| self.obey(order));
                // More orders may be waiting behind these.
                vec![(Command::Wait { ms: 0 }, Bytes::new())]
            }
            Event::Woke => {
                self.listened = now;
                Vec::from_iter(self.next(now))
            }
            Event::Import(import) => {
                let answer = self.on_import(now, import, &bytes);
                self.rest(now).into_iter().chain([answer]).collect()
            }
            Event::RestlessImport(import) => vec![self.on_import(now, import, &bytes)],
            Event::Rested => {
                self.charged = now;
                Vec::new()
            }
            Event::Crowded => {
                self.call = None;
                self.queue.clear();
                self.news.push(News::Crowded);
                Vec::new()
            }
            Event::Ended(ending) => {
                self.on_ended(now, ending, &bytes);
                Vec::from_iter(self.next(now))
            }
        };
        let post = mail::seal(&mut self.news).map(|message| (Command::Post, message));
        post.into_iter().chain(commands).collect()
    }

    fn obey(&mut self, order: Order) {
        match order {
            Order::Keep(blob, bytes) => drop(self.blobs.insert(blob, bytes)),
            Order::Discard(blob) => drop(self.blobs.remove(&blob)),
            Order::Run(task) => self.queue.push_back(*task),
            Order::Withdraw(attempts) => {
                self.queue.retain(|task| !attempts.contains(&task.attempt))
            }
            Order::Throttle(percent) => self.throttle = Throttle::new(percent),
        }
    }

    /// Starts the next call, or waits first.
    fn next(&mut self, now: Instant) -> Option<(Command, Bytes)> {
        let since = self.held_up.take().unwrap_or(now);
        let rest = self.throttle.owed(now);
        let must_listen = now - self.listened >= STRETCH;
        if !self.queue.is_empty() && (rest.is_some() || must_listen) {
            self.held_up = Some(since);
            let ms = rest.unwrap_or_default().as_millis() as u64;
            return Some((Command::Wait { ms }, Bytes::new()));
        }
        loop {
            let task = self.queue.pop_front()?;
            let mut call = Call::new(since, &task, &self.blobs);
            match call.begin(&task) {
                Ok(command) => {
                    self.news.push(News::Started(task.attempt));
                    (self.call, self.charged) = (Some(call), now);
                    return Some(command);
                }
                Err(outcome) => call.end(now, outcome, &mut self.news),
            }
        }
    }

    fn on_import(&mut self, now: Instant, import: Import, bytes: &[u8]) -> (Command, Bytes) {
        let call = self.call.as_mut().expect("only a call has imports");
        let answer = call.import(import, bytes);
        call.tell(now, &mut self.news);
        answer
    }

    fn rest(&mut self, now: Instant) -> Option<(Command, Bytes)> {
        self.charge(now);
        let rest = self.throttle.owed(now)?;
        self.news.push(News::Resting(rest));
        Some((Command::Rest { ms: rest.as_millis() as u64 }, Bytes::new()))
    }

    fn on_ended(&mut self, now: Instant, ending: Ending, reply: &[u8]) {
        self.charge(now);
        let mut call = self.call.take().expect("only a call ends");
        let outcome = call.outcome(ending, reply);
        call.end(now, outcome, &mut self.news);
    }

    fn charge(&mut self, now: Instant) {
        self.throttle.charge(std::mem::replace(&mut self.charged, now), now);
    }
}
