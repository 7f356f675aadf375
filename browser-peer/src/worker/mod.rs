//! What a Web Worker does: it makes the calls that the page has queued, one after another.

mod call;
mod throttle;

use std::collections::{BTreeMap, VecDeque};
use std::time::Duration;

use bytes::Bytes;
use serde::{Deserialize, Serialize};
use taskgrove_cluster::Instant;
use taskgrove_protocol::{BlobId, Task};

pub(crate) use self::call::RunningCall;
pub use self::call::{CallEnd, Import};
use self::throttle::Throttle;
use crate::Commands;
use crate::messages::{self, FromWorker, ToWorker};
use crate::program::Program;

/// How long a Worker goes on from call to call before it listens for messages.
const POLL_INTERVAL: Duration = Duration::from_millis(5);

/// Something that happened in the Worker.
#[derive(Debug, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Event {
    /// The bytes are a message from the page.
    Message,
    /// A [`Command::Wait`] is over.
    Woke,
    /// The module has called an import.
    Import(Import),
    /// The module has called an import, in a browser that cannot block, and so rests only between
    /// calls.
    NonBlockingImport(Import),
    /// A [`Command::Rest`] is over. It may have overrun, and that was no work.
    Rested,
    /// A [`Command::CallNative`] is about to rest for so many milliseconds.
    NativeResting(u32),
    /// The browser's own engine has given no reply, so the interpreter is to try.
    NativeDeclined,
    /// A [`Command::Call`] or a [`Command::CallNative`] is over.
    Ended(CallEnd),
    /// A call could not start, since the browser has no room for another memory.
    NoRoom,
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
        /// The length of the script's request, for an interpreter.
        script_bytes: Option<usize>,
        /// The call's seed in decimal digits, since a JavaScript number cannot hold it.
        seed: String,
    },
    /// Have the browser's own engine call `compute`. The bytes are the rewritten script, then the input.
    CallNative {
        /// The length of the rewritten script.
        bundle_bytes: usize,
        /// The call's seed in decimal digits.
        seed: String,
        /// The share of the time to work.
        cpu_percent: u8,
    },
    /// Listen for messages, in place of any earlier wait.
    Wait {
        /// How long to wait.
        ms: u64,
    },
    /// Block inside the import.
    Rest {
        /// How long to block.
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
    call: Option<RunningCall>,
    throttle: Throttle,
    /// The time up to which work has been charged to the throttle.
    charged: Instant,
    /// When the Worker last listened for messages.
    listened: Instant,
    /// Since when the next task has waited for a rest to end.
    held_up: Option<Instant>,
    outbox: Vec<FromWorker>,
}

impl Runner {
    /// Acts on an event. What there is to post comes first, since a call blocks.
    pub fn handle(&mut self, now: Instant, event: Event, bytes: Bytes) -> Commands<Command> {
        let commands = match event {
            Event::Message => {
                messages::decode_batch(&bytes)
                    .into_iter()
                    .for_each(|message| self.on_message(message));
                // More messages may be waiting behind these.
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
            Event::NonBlockingImport(import) => vec![self.on_import(now, import, &bytes)],
            Event::Rested => {
                self.charged = now;
                Vec::new()
            }
            Event::NativeResting(ms) => {
                let rest = Duration::from_millis(ms.into());
                self.charge(now);
                self.charged = now + rest;
                self.outbox.push(FromWorker::Resting(rest));
                Vec::new()
            }
            Event::NativeDeclined => {
                Vec::from_iter(self.call.as_mut().and_then(|call| call.interpreted.take()))
            }
            Event::NoRoom => {
                self.call = None;
                self.queue.clear();
                self.outbox.push(FromWorker::NoRoom);
                Vec::new()
            }
            Event::Ended(end) => {
                self.on_ended(now, end, &bytes);
                Vec::from_iter(self.next(now))
            }
        };
        let post = messages::encode_batch(&mut self.outbox).map(|message| (Command::Post, message));
        post.into_iter().chain(commands).collect()
    }

    fn on_message(&mut self, message: ToWorker) {
        match message {
            ToWorker::Keep(blob, bytes) => drop(self.blobs.insert(blob, bytes)),
            ToWorker::Discard(blob) => drop(self.blobs.remove(&blob)),
            ToWorker::Run(task) => self.queue.push_back(*task),
            ToWorker::Withdraw(attempts) => {
                self.queue.retain(|task| !attempts.contains(&task.attempt))
            }
            ToWorker::Throttle(percent) => self.throttle = Throttle::new(percent),
        }
    }

    /// Starts the next call, or waits first.
    fn next(&mut self, now: Instant) -> Option<(Command, Bytes)> {
        // Messages arrive while the browser's own engine has a call.
        if self.call.is_some() {
            return None;
        }
        let since = self.held_up.take().unwrap_or(now);
        let rest = self.throttle.owed(now);
        let must_listen = now - self.listened >= POLL_INTERVAL;
        if !self.queue.is_empty() && (rest.is_some() || must_listen) {
            self.held_up = Some(since);
            let ms = rest.unwrap_or_default().as_millis() as u64;
            return Some((Command::Wait { ms }, Bytes::new()));
        }
        loop {
            let task = self.queue.pop_front()?;
            let mut call = RunningCall::new(since, &task, &self.blobs);
            match call.begin(&task, self.throttle.percent) {
                Ok(command) => {
                    self.outbox.push(FromWorker::Started(task.attempt));
                    (self.call, self.charged) = (Some(call), now);
                    return Some(command);
                }
                Err(outcome) => call.end(now, outcome, &mut self.outbox),
            }
        }
    }

    fn on_import(&mut self, now: Instant, import: Import, bytes: &[u8]) -> (Command, Bytes) {
        let call = self.call.as_mut().expect("only a call has imports");
        let answer = call.import(import, bytes);
        call.drain_messages(now, &mut self.outbox);
        answer
    }

    fn rest(&mut self, now: Instant) -> Option<(Command, Bytes)> {
        self.charge(now);
        let rest = self.throttle.owed(now)?;
        self.outbox.push(FromWorker::Resting(rest));
        Some((Command::Rest { ms: rest.as_millis() as u64 }, Bytes::new()))
    }

    fn on_ended(&mut self, now: Instant, end: CallEnd, reply: &[u8]) {
        self.charge(now);
        let mut call = self.call.take().expect("only a call ends");
        let outcome = call.outcome(end, reply);
        call.end(now, outcome, &mut self.outbox);
    }

    fn charge(&mut self, now: Instant) {
        self.throttle.charge(std::mem::replace(&mut self.charged, now), now);
    }
}
