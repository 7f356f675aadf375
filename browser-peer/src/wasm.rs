//! The module's exports and its one import, which `web/core.js` is the other side of.

#![expect(unsafe_code, reason = "this is the Wasm ABI")]

use std::cell::RefCell;
use std::time::Duration;

use bytes::Bytes;
use serde::Serialize;
use serde::de::DeserializeOwned;
use taskgrove_cluster::Instant;

use crate::Commands;
use crate::page::{Command, Peer};
use crate::worker::Runner;

#[link(wasm_import_module = "shell")]
unsafe extern "C" {
    fn command(json: *const u8, json_length: usize, bytes: *const u8, bytes_length: usize);
}

thread_local! {
    /// An event's JSON, and then its bytes.
    static INBOX: RefCell<Vec<u8>> = RefCell::default();
    static PEER: RefCell<Option<Peer>> = RefCell::default();
    static RUNNER: RefCell<Runner> = RefCell::default();
}

/// Where the next event is to be written.
// SAFETY: nothing else in the module has the name of any of these three exports.
#[unsafe(no_mangle)]
extern "C" fn inbox(length: usize) -> *mut u8 {
    INBOX.with_borrow_mut(|inbox| {
        *inbox = vec![0; length];
        inbox.as_mut_ptr()
    })
}

/// Handles an event of the page. The first is its settings.
#[unsafe(no_mangle)]
extern "C" fn page(now_ms: f64, json_length: usize) {
    let (now, (json, bytes)) = (instant(now_ms), take_inbox(json_length));
    issue(PEER.with_borrow_mut(|peer| match peer {
        Some(peer) => peer.handle(now, parse(&json), bytes),
        None => match serde_json::from_slice(&json) {
            Ok(settings) => peer.insert(Peer::new(now, settings)).advance(now),
            Err(error) => {
                let detail = format!("its token or its list of nodes is malformed: {error}");
                vec![(Command::Fail { detail }, Bytes::new())]
            }
        },
    }));
}

/// Handles an event of a Worker.
#[unsafe(no_mangle)]
extern "C" fn worker(now_ms: f64, json_length: usize) {
    let (now, (json, bytes)) = (instant(now_ms), take_inbox(json_length));
    issue(RUNNER.with_borrow_mut(|runner| runner.handle(now, parse(&json), bytes)));
}

fn instant(milliseconds: f64) -> Instant {
    Instant(Duration::from_micros((milliseconds * 1e3) as u64))
}

fn take_inbox(json_length: usize) -> (Bytes, Bytes) {
    let mut bytes = Bytes::from(INBOX.take());
    (bytes.split_to(json_length), bytes)
}

fn parse<E: DeserializeOwned>(json: &[u8]) -> E {
    serde_json::from_slice(json).expect("the scripts send only the events that we declare")
}

fn issue<C: Serialize>(commands: Commands<C>) {
    for (what, bytes) in commands {
        let json = serde_json::to_vec(&what).expect("a command has no maps and no custom errors");
        // SAFETY: the import only copies from these two slices, which outlive the call.
        unsafe { command(json.as_ptr(), json.len(), bytes.as_ptr(), bytes.len()) };
    }
}
