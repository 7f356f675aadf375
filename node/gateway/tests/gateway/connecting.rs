//! Who can connect, and where.

use std::collections::HashSet;
use std::io::ErrorKind;
use std::net::{SocketAddr, UdpSocket};

use taskgrove_gateway::{Certificate, ConnectError, Event, Server, WebRtcClient};
use taskgrove_protocol::Gateway;
use tokio::task::JoinSet;

use crate::{Host, bind, ip, pattern, soon};

#[test]
fn a_stored_certificate_gives_the_same_gateway() {
    let certificate = Certificate::generate();
    let stored = Certificate::from_pem(&certificate.to_pem()).unwrap();
    let [before, after] =
        [certificate, stored].map(|it| Server::bind(&[ip(1)], 0, it).unwrap().gateway());
    assert_eq!(before.fingerprint.len(), 64);
    assert_ne!(before.fingerprint, Certificate::generate().fingerprint());
    assert_eq!((before.fingerprint, before.password), (after.fingerprint, after.password));
}

#[test]
fn a_truncated_certificate_is_an_error() {
    let pem = Certificate::generate().to_pem();
    for length in 0..pem.trim_end().len() {
        assert!(Certificate::from_pem(&pem[..length]).is_err(), "{length} bytes");
    }
}

#[tokio::test]
async fn a_stored_certificate_serves() {
    let stored = Certificate::from_pem(&Certificate::generate().to_pem()).unwrap();
    let mut host = Host::serve(Server::bind(&[ip(1)], 0, stored).unwrap());
    let (mut client, id) = host.unproven(2).await;
    host.assert_talks_with(&mut client, id).await;
}

#[tokio::test]
async fn each_local_address_can_be_dialled() {
    let mut host = Host::serve(bind(&[ip(3), ip(2)]));
    let addresses = host.gateway.addresses.clone();
    let port = addresses[0].port();
    assert_eq!(addresses, [SocketAddr::new(ip(3), port), SocketAddr::new(ip(2), port)]);
    for addresses in [&addresses[..1], &addresses[1..], &addresses] {
        host.gateway.addresses = addresses.to_vec();
        let (mut client, id) = host.unproven(9).await;
        host.assert_talks_with(&mut client, id).await;
        drop(client);
        assert_eq!(host.event().await, Event::Closed(id));
    }
}

#[tokio::test]
async fn an_address_that_is_taken_is_skipped_unless_all_are() {
    let taken = UdpSocket::bind((ip(4), 0)).unwrap();
    let port = taken.local_addr().unwrap().port();
    let server = Server::bind(&[ip(4), ip(5)], port, Certificate::generate()).unwrap();
    assert_eq!(server.gateway().addresses, [SocketAddr::new(ip(5), port)]);
    let error = Server::bind(&[ip(4), ip(5)], port, Certificate::generate()).err().unwrap();
    assert_eq!(error.kind(), ErrorKind::AddrInUse);
}

#[tokio::test]
async fn a_silent_address_is_passed_over() {
    let mut host = Host::new();
    let silent = UdpSocket::bind((ip(1), 0)).unwrap();
    host.gateway.addresses.insert(0, silent.local_addr().unwrap());
    let _client = WebRtcClient::connect(&host.gateway, Some(ip(7))).await.unwrap();
    assert!(matches!(host.event().await, Event::Opened(_, from) if from.ip() == ip(7)));
}

#[tokio::test]
async fn a_wrong_fingerprint_is_refused_by_the_client() {
    let mut host = Host::new();
    host.gateway.fingerprint = Certificate::generate().fingerprint();
    let result = WebRtcClient::connect(&host.gateway, None).await;
    assert!(matches!(result, Err(ConnectError::WrongKey)), "{result:?}");
}

#[tokio::test]
async fn a_wrong_password_gets_no_answer() {
    let mut host = Host::new();
    host.gateway.password = "0".repeat(24);
    let result = WebRtcClient::connect(&host.gateway, None).await;
    assert!(matches!(result, Err(ConnectError::Unreachable)), "{result:?}");
    assert!(host.events.is_empty());
}

#[tokio::test]
async fn garbage_is_ignored() {
    let mut host = Host::new();
    let (mut client, id) = host.trusted(2).await;
    let check = genuine_check(&host.gateway).await;
    let socket = UdpSocket::bind((ip(3), 0)).unwrap();
    socket.connect(host.gateway.addresses[0]).unwrap();

    // The length in the header is not signed, and neither is the closing fingerprint attribute.
    for index in (0..check.len() - 8).filter(|index| !(2..4).contains(index)) {
        let mut damaged = check.clone();
        damaged[index] ^= 0xff;
        let noise = [&[index as u8], &pattern(index * 30)[..]].concat();
        for garbage in [&check[..index], &damaged, &noise] {
            socket.send(garbage).unwrap();
        }
        host.assert_talks_with(&mut client, id).await;
    }
    socket.set_nonblocking(true).unwrap();
    assert_eq!(socket.recv(&mut [0; 100]).unwrap_err().kind(), ErrorKind::WouldBlock);

    // Past the check, it reaches the DTLS parser.
    socket.send(&check).unwrap();
    for length in 0..100 {
        socket.send(&[&[22, 0xfe, 0xfd], &pattern(length)[..]].concat()).unwrap();
        host.assert_talks_with(&mut client, id).await;
    }
    assert!(socket.recv(&mut [0; 100]).is_ok(), "the genuine check is answered");
}

/// The first datagram that a client sends.
async fn genuine_check(gateway: &Gateway) -> Vec<u8> {
    let decoy = tokio::net::UdpSocket::bind((ip(1), 0)).await.unwrap();
    let gateway = Gateway { addresses: vec![decoy.local_addr().unwrap()], ..gateway.clone() };
    let mut check = Vec::with_capacity(1500);
    tokio::select! {
        result = WebRtcClient::connect(&gateway, None) => panic!("nothing was sent: {result:?}"),
        received = decoy.recv_buf(&mut check) => received.unwrap(),
    };
    check
}

#[tokio::test]
async fn a_classroom_behind_one_address_gets_in_at_once() {
    let mut host = Host::new();
    let mut phones = JoinSet::new();
    for _ in 0..30 {
        let gateway = host.gateway.clone();
        phones.spawn(async move { WebRtcClient::connect(&gateway, Some(ip(2))).await });
    }
    let mut ids = HashSet::new();
    while ids.len() < 30 {
        assert!(ids.insert(host.opened().await));
    }
    assert!(soon(phones.join_all()).await.iter().all(Result::is_ok));
}

#[tokio::test]
async fn a_tab_can_reload_without_end() {
    let mut host = Host::new();
    let mut ids = HashSet::new();
    for _ in 0..100 {
        let (client, id) = host.unproven(2).await;
        assert!(ids.insert(id));
        drop(client);
        assert_eq!(host.event().await, Event::Closed(id));
    }
}
