//! Bytes arrive whole and in order, and either end can close.

use taskgrove_gateway::Event;

use crate::{Host, pattern, read, soon};

#[tokio::test]
async fn bytes_travel_both_ways() {
    let mut host = Host::new();
    let (mut client, id) = host.unproven(2).await;
    host.assert_talks_with(&mut client, id).await;
}

#[tokio::test]
async fn a_large_send_arrives_whole() {
    let mut host = Host::new();
    let (mut client, id) = host.trusted(2).await;
    let sent = pattern(3_000_001);
    host.handle.send(id, sent.clone());
    assert!(read(&mut client, sent.len()).await == sent);
    client.send(sent.clone());
    assert!(host.read(id, sent.len()).await == sent);
}

#[tokio::test]
async fn many_small_sends_keep_their_order() {
    let mut host = Host::new();
    let (mut client, id) = host.trusted(2).await;
    let sent = pattern(70_000);
    for part in sent.chunks(7) {
        client.send(sent.slice_ref(part));
        host.handle.send(id, sent.slice_ref(part));
    }
    assert!(host.read(id, sent.len()).await == sent);
    assert!(read(&mut client, sent.len()).await == sent);
}

#[tokio::test]
async fn a_server_that_is_pushed_back_still_sends_and_loses_nothing() {
    let mut host = Host::new();
    let (mut client, id) = host.trusted(2).await;
    let sent = pattern(500_000);
    client.send(sent.clone());
    soon(async {
        while host.events.capacity() > 0 {
            tokio::task::yield_now().await;
        }
    })
    .await;
    host.handle.send(id, "busy".into());
    assert_eq!(read(&mut client, 4).await, b"busy");
    assert!(host.read(id, sent.len()).await == sent);
}

#[tokio::test]
async fn the_server_delivers_before_it_closes() {
    let mut host = Host::new();
    let (mut client, id) = host.trusted(2).await;
    let sent = pattern(300_000);
    host.handle.send(id, sent.clone());
    host.handle.close(id);
    assert!(read(&mut client, sent.len()).await == sent);
    assert_eq!(soon(client.receive()).await, None);
}

#[tokio::test]
async fn the_client_delivers_before_it_closes() {
    let mut host = Host::new();
    let (client, id) = host.trusted(2).await;
    let sent = pattern(300_000);
    client.send(sent.clone());
    let ((), received) = tokio::join!(client.close(), host.read(id, sent.len()));
    assert!(received == sent);
    assert_eq!(host.event().await, Event::Closed(id));
}

#[tokio::test]
async fn a_dropped_client_is_reported() {
    let mut host = Host::new();
    let (client, id) = host.trusted(2).await;
    drop(client);
    assert_eq!(host.event().await, Event::Closed(id));
}

#[tokio::test]
async fn a_dropped_server_ends_its_connections() {
    let mut host = Host::new();
    let (mut client, _) = host.trusted(2).await;
    drop(host);
    assert_eq!(soon(client.receive()).await, None);
}
