//! Each limit holds, and frees its place again.

use std::time::Duration;

use taskgrove_gateway::{ConnectionId, Event, Limits};
use taskgrove_protocol::limits::CHANNEL_BACKLOG_BYTES;

use crate::{Host, pattern, soon};

#[tokio::test]
async fn connections_are_limited() {
    let mut host = Host::with(Limits { connections: 2, ..Limits::default() });
    let (first, id) = host.trusted(2).await;
    let _second = host.trusted(3).await;
    assert!(host.is_full_for(4).await);
    drop(first);
    assert_eq!(host.event().await, Event::Closed(id));
    assert!(!host.is_full_for(4).await);
}

#[tokio::test]
async fn connections_from_one_address_are_limited() {
    let mut host = Host::with(Limits { connections_per_address: 2, ..Limits::default() });
    let _both = (host.trusted(2).await, host.trusted(2).await);
    assert!(host.is_full_for(2).await);
    assert!(!host.is_full_for(3).await);
}

#[tokio::test]
async fn unproven_connections_are_limited() {
    let mut host = Host::with(Limits { unproven: 2, ..Limits::default() });
    let _trusted = host.trusted(2).await;
    let _both = (host.unproven(3).await, host.unproven(4).await);
    assert!(host.is_full_for(5).await);
}

#[tokio::test]
async fn unproven_connections_from_one_address_are_limited() {
    let mut host = Host::with(Limits { unproven_per_address: 2, ..Limits::default() });
    let _trusted = host.trusted(2).await;
    let _both = (host.unproven(2).await, host.unproven(2).await);
    assert!(host.is_full_for(2).await);
    assert!(!host.is_full_for(3).await);
}

#[tokio::test]
async fn by_default_there_is_room_for_256_unproven_connections_and_48_from_one_address() {
    let unproven_time = Duration::from_secs(3600);
    let mut host = Host::with(Limits { unproven_time, ..Limits::default() });
    let mut unproven = Vec::new();
    for (address, count) in (2..).zip([48, 48, 48, 48, 48, 16]) {
        for _ in 0..count {
            unproven.push(host.unproven(address).await);
        }
        assert!(host.is_full_for(address).await);
    }
    assert!(host.is_full_for(100).await);
}

#[tokio::test]
async fn only_a_trusted_connection_may_stay() {
    let unproven_time = Duration::from_secs(2);
    let mut host = Host::with(Limits { unproven_time, ..Limits::default() });
    let (mut trusted, trusted_id) = host.trusted(2).await;
    let (mut unproven, unproven_id) = host.unproven(2).await;
    assert_eq!(host.event().await, Event::Closed(unproven_id));
    assert_eq!(soon(unproven.receive()).await, None);
    host.assert_talks_with(&mut trusted, trusted_id).await;
}

#[tokio::test]
async fn silence_ends_a_connection() {
    // Shorter than the time between a client's signs of life.
    let mut host = Host::with(Limits { silence: Duration::from_secs(2), ..Limits::default() });
    let (_client, id) = host.trusted(2).await;
    assert_eq!(host.event().await, Event::Closed(id));
}

#[tokio::test]
async fn an_idle_client_is_not_silent() {
    let silence = Duration::from_secs(6);
    let unproven_time = silence + Duration::from_secs(1);
    let mut host = Host::with(Limits { silence, unproven_time, ..Limits::default() });
    let (mut idle, id) = host.trusted(2).await;
    let (_unproven, unproven_id) = host.unproven(2).await;
    assert_eq!(host.event().await, Event::Closed(unproven_id));
    host.assert_talks_with(&mut idle, id).await;
}

#[tokio::test]
async fn an_oversized_message_ends_a_connection() {
    let mut host = Host::with(Limits { message_bytes: 1000, ..Limits::default() });
    let (client, id) = host.trusted(2).await;
    client.send(pattern(1000));
    assert_eq!(host.event().await, Event::Data(id, pattern(1000)));
    client.send(pattern(1001));
    assert_eq!(host.event().await, Event::Closed(id));
}

#[tokio::test]
async fn an_unproven_connection_is_held_to_its_rate() {
    let limits = Limits { unproven_time: Duration::from_secs(2), ..Limits::default() };
    // A second's worth at once, and two more before its time is up.
    let most = 3 * limits.unproven_bytes_per_second;
    let mut host = Host::with(limits);
    let (client, id) = host.unproven(2).await;
    client.send(pattern(10 * most));
    assert!((1..=most).contains(&bytes_until_closed(&mut host, id).await));
}

#[tokio::test]
async fn a_trusted_connection_is_held_to_its_rate() {
    let mut host = Host::with(Limits { bytes_per_second: 50_000, ..Limits::default() });
    let (client, id) = host.trusted(2).await;
    client.send(pattern(1_000_000));
    // Closing gives up after a few seconds.
    let ((), bytes) = tokio::join!(client.close(), bytes_until_closed(&mut host, id));
    assert!((1..500_000).contains(&bytes));
}

async fn bytes_until_closed(host: &mut Host, id: ConnectionId) -> usize {
    let mut total = 0;
    loop {
        match host.event().await {
            Event::Data(_, bytes) => total += bytes.len(),
            other => {
                assert_eq!(other, Event::Closed(id));
                return total;
            }
        }
    }
}

#[tokio::test]
async fn a_client_that_does_not_read_is_closed() {
    let mut host = Host::new();
    let (_client, id) = host.trusted(2).await;
    let part = pattern(CHANNEL_BACKLOG_BYTES / 8);
    for _ in 0..16 {
        host.handle.send(id, part.clone());
    }
    assert_eq!(host.event().await, Event::Closed(id));
}
