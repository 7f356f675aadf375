//! Connections with another key, another version, or no sense at all.

use taskgrove_protocol::api::{Caller, Request};
use taskgrove_protocol::handshake::{Hello, Introduction};
use taskgrove_protocol::{Message, RequestId};

use crate::lab::{Lab, RawConnection, online};

#[test]
fn a_node_with_another_key_stays_out_and_both_sides_say_why() {
    let mut lab = Lab::listing(2);
    lab.run("init --key-file other.key").success();
    lab.start(1, "");
    lab.start(2, "--key-file other.key");
    let is_refused = |status: &serde_json::Value| {
        status["absent"][0]["reason"].to_string().contains("other key")
    };
    let status = lab.await_status("the reason", is_refused);
    assert_eq!((online(&status), &status["master"]), (1, &"lab-1".into()));
    (1..=2).for_each(|n| lab.node(n).await_log("other key"));
    lab.run("init --key-file third.key").success();
    lab.run("status --key-file third.key").fails(1, "other key");
}

#[test]
fn without_the_key_nothing_follows_the_proof() {
    let lab = Lab::with_nodes(1, "");
    let mut outsider = RawConnection::dial(lab.address(1));
    outsider.greet(&[0; 32]);
    outsider.send(&Introduction::Client);
    outsider.send(&Message::Ask(RequestId(1), Caller::Key, Request::Stop));
    assert!(outsider.receive::<()>().is_none());
    lab.await_online(1);
}

#[test]
fn another_version_is_refused_with_both_named() {
    let future = Hello { protocol: 999, release: "9.9.9".to_owned(), ..Hello::ours() };
    let both = format!("it runs 9.9.9 (protocol 999), and this is {}", Hello::ours().version());
    let mut lab = Lab::listing(2);
    lab.start(1, "");
    let mut listener = RawConnection::accept(lab.address(2));
    listener.send(&future);
    assert_eq!(listener.receive(), Some(Hello::ours()));
    listener.await_hang_up();
    lab.node(1).await_log(&format!("{}: other version: {both}", lab.address(2)));

    let mut dialer = RawConnection::dial(lab.address(1));
    dialer.send(&future);
    assert_eq!(dialer.receive(), Some(Hello::ours()));
    dialer.await_hang_up();
    lab.node(1).await_log("refused 127.");
    assert_eq!(lab.node(1).log().matches(&both).count(), 2);
}

#[test]
fn a_bad_frame_ends_its_own_connection_only() {
    let lab = Lab::with_nodes(2, "");
    let (before, mut bystander) = (lab.json("status"), RawConnection::client(&lab, 1));
    let (garbage, oversized) = (&[0, 0, 0, 4, 0xff, 0xff, 0xff, 0xff][..], &[0x7f, 0, 0, 0][..]);
    for bytes in [garbage, oversized] {
        for mut sender in [RawConnection::dial(lab.address(1)), RawConnection::client(&lab, 1)] {
            sender.send_bytes(bytes);
            sender.await_hang_up();
        }
    }
    lab.node(1).await_log("malformed frame");
    lab.node(1).await_log("over the size limit");
    assert!(bystander.ask(Request::Status).is_ok());
    let after = lab.json("status");
    assert_eq!((online(&after), &after["term"]), (2, &before["term"]));
}
