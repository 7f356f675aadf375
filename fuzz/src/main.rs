//! One libFuzzer target for each parser, chosen by `TASKGROVE_PARSER`. `cargo xtask fuzz` runs them.

#![no_main]

#[allow(dead_code, reason = "the file is borrowed whole, to spare building its crate")]
#[path = "../../node/machine/src/peers/mod.rs"]
mod peers;

use std::sync::LazyLock;

use serde::{Serialize, de::DeserializeOwned};
use taskgrove_integral::{Formula, constant};
use taskgrove_protocol::abi::{self, Reply};
use taskgrove_protocol::handshake::{Hello, Introduction};
use taskgrove_protocol::volunteer::{Frames, FromVolunteer, ToVolunteer};
use taskgrove_protocol::{Message, frame};

static PARSER: LazyLock<fn(&[u8])> =
    LazyLock::new(|| match std::env::var("TASKGROVE_PARSER").as_deref() {
        Ok("abi") => reply,
        Ok("formula") => formula,
        Ok("frames") => frames,
        Ok("peers") => peers_file,
        other => panic!("no such parser: {other:?}"),
    });

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| PARSER(bytes));

fn reply(bytes: &[u8]) {
    const MOST_CHILDREN: usize = 8;
    if let Some(Reply::Split(_, children)) = Reply::decode(bytes, MOST_CHILDREN) {
        assert!(children.len() <= MOST_CHILDREN + 1);
    }
    let names = abi::names(bytes);
    assert_eq!(abi::blobs_named(bytes, &names), Vec::from_iter(names));
}

/// What is echoed reads the same, and an error cannot steer a terminal.
fn formula(bytes: &[u8]) {
    let text = String::from_utf8_lossy(bytes);
    assert!(!constant(&text).is_ok_and(f64::is_nan));
    match text.parse::<Formula>() {
        Ok(formula) => {
            formula.at(0.5);
            assert_eq!(formula.to_string().parse(), Ok(formula));
        }
        Err(error) => assert!(!error.to_string().contains(|c: char| c.is_control() && c != '\n')),
    }
}

fn frames(bytes: &[u8]) {
    round_trip::<Hello>(bytes);
    round_trip::<Introduction>(bytes);
    round_trip::<Message>(bytes);
    round_trip::<FromVolunteer>(bytes);
    round_trip::<ToVolunteer>(bytes);
    let mut frames = Frames::default();
    frames.extend(bytes);
    while let Ok(Some(_)) = frames.take(bytes.len()) {}
}

/// Whatever a node accepts, it can pass on.
fn round_trip<T: Serialize + DeserializeOwned>(bytes: &[u8]) {
    if let Ok(value) = frame::decode::<T>(bytes) {
        let sent = frame::encode(&value);
        assert_eq!(frame::encode(&frame::decode::<T>(&sent).expect("it was sent")), sent);
    }
}

/// What `taskgrove peers` prints reads the same.
fn peers_file(bytes: &[u8]) {
    for login in peers::parse("IP.txt".as_ref(), bytes).unwrap_or_default() {
        assert_eq!(login.entry.to_string().parse(), Ok(login.entry));
    }
}
