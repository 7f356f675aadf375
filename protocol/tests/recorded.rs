//! Frames that nodes and volunteers have sent still mean the same, until their version changes.

use std::fmt::Debug;

use serde::{Serialize, de::DeserializeOwned};
use taskgrove_protocol::handshake::Hello;
use taskgrove_protocol::volunteer::{FromVolunteer, ToVolunteer};
use taskgrove_protocol::{Message, VERSION, VOLUNTEER_VERSION, frame};

/// Each line is a frame in hexadecimal, and how its `Debug` text begins.
fn check<T: Debug + Serialize + DeserializeOwned>(name: &str, version: u32) {
    let path = format!("{}/tests/frames/{name}-{version}.txt", env!("CARGO_MANIFEST_DIR"));
    let recorded = std::fs::read_to_string(path).expect("a new version needs frames of its own");
    assert!(recorded.lines().count() > 4);
    for (digits, meaning) in recorded.lines().filter_map(|line| line.split_once(' ')) {
        let bytes = hex::decode(digits).expect("it is hexadecimal");
        let value: T = frame::decode(&bytes).unwrap_or_else(|error| panic!("{meaning}: {error}"));
        assert!(format!("{value:?}").starts_with(meaning), "{meaning} is now {value:?}");
        assert_eq!(frame::encode(&value), bytes, "{meaning}");
    }
}

#[test]
fn nodes_of_one_version_understand_each_other() {
    check::<Message>("node", VERSION);
}

#[test]
fn a_hosted_widget_is_understood_and_understands() {
    check::<FromVolunteer>("from-volunteer", VOLUNTEER_VERSION);
    check::<ToVolunteer>("to-volunteer", VOLUNTEER_VERSION);
}

#[test]
fn the_greeting_never_changes() {
    let hello = Hello { magic: Hello::MAGIC, protocol: 300, release: "1.2".to_owned() };
    assert_eq!(frame::encode(&hello), b"taskgrove\xac\x02\x031.2");
}
