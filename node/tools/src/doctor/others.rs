//! How each listed machine looks from here, and from its master.

use std::io::ErrorKind;
use std::net::SocketAddr;
use std::time::Duration;

use futures::future::join_all;
use futures::{StreamExt, stream};
use taskgrove_client::{Client, ClientError, Remote};
use taskgrove_daemon::network::{Endpoint, Identity, Purpose, resolve};
use taskgrove_machine::{ClusterKey, PeerEntry};
use taskgrove_protocol::api::{Absence, Absent};
use tokio::net::TcpStream;
use tokio::time::timeout;

use super::Finding;

const AT_ONCE: usize = 128;

/// How long a node has to name its master. It is longer than a look-up and a handshake.
pub(super) const STATUS_TIMEOUT: Duration = Duration::from_secs(8);

/// How long a machine has to answer over TCP.
const TCP_TIMEOUT: Duration = Duration::from_secs(2);

/// What a node says of its cluster.
struct NodeReport {
    master: String,
    absent: Vec<Absent>,
}

/// One finding for each entry. The first node to answer speaks for the cluster.
pub async fn examine(entries: &[PeerEntry], key: &ClusterKey) -> Vec<Finding> {
    let reports = stream::iter(entries).map(|entry| ask(entry, key));
    let reports: Vec<_> = reports.buffered(AT_ONCE).collect().await;
    let first = reports.iter().flatten().next();
    let finding = |(entry, report): (&PeerEntry, &Result<NodeReport, String>)| {
        let report = report.as_ref().map_err(String::clone);
        Finding::new(
            entry,
            report.and_then(|report| compare(entry, report, first.unwrap_or(report))),
        )
    };
    entries.iter().zip(&reports).map(finding).collect()
}

fn compare(entry: &PeerEntry, report: &NodeReport, first: &NodeReport) -> Result<String, String> {
    match first.absent.iter().find(|absent| absent.entry == entry.to_string()) {
        Some(absent) => {
            Err(format!("it answers here, but the master {} says: {}", first.master, absent.reason))
        }
        None if report.master != first.master => Err(format!(
            "its master is {}, not {}; give every node this peers file, and open UDP between them",
            report.master, first.master
        )),
        None => Ok(format!("a node, whose master is {}", report.master)),
    }
}

async fn ask(entry: &PeerEntry, key: &ClusterKey) -> Result<NodeReport, String> {
    let status = async {
        let remote = Remote::connect(vec![entry.clone()], key.clone(), drop).await?;
        Client::remote(remote).status().await
    };
    match timeout(STATUS_TIMEOUT, status).await {
        Ok(Ok(status)) => Ok(NodeReport { master: status.master, absent: status.absent }),
        Ok(Err(ClientError::Unreachable(absent))) => {
            Err(match absent.first().map(|it| &it.reason) {
                Some(Absence::NoAnswer { .. }) | None => explain_silence(entry).await,
                Some(reason) => reason.to_string(),
            })
        }
        Ok(Err(error)) => Err(error.to_string()),
        Err(_) => Err("a node that finds no master; run `taskgrove doctor` there".to_owned()),
    }
}

/// Over UDP a firewall looks the same as a machine that is off. But a node has the TCP port too.
async fn explain_silence(entry: &PeerEntry) -> String {
    let connect = async |address| {
        timeout(TCP_TIMEOUT, TcpStream::connect(address))
            .await
            .ok()
            .map(|it| it.map_err(|e| e.kind()))
    };
    let (answers, port) =
        (join_all(resolve(entry).await.into_iter().map(connect)).await, entry.port());
    let any = |fits: fn(&Result<TcpStream, ErrorKind>) -> bool| answers.iter().flatten().any(fits);
    if any(Result::is_ok) {
        format!("UDP is blocked, since TCP is answered; open UDP port {port} there and here")
    } else if any(|answer| matches!(answer, Err(ErrorKind::ConnectionRefused))) {
        format!("the machine is on, but no node answers; start one, or open port {port}")
    } else {
        format!("no answer at all; check the address, switch it on, or open UDP port {port}")
    }
}

/// What holds a port of this machine, if that is a node.
pub(super) async fn identify_holder(
    address: SocketAddr,
    key: &ClusterKey,
) -> Option<Result<String, String>> {
    match Endpoint::new(&Identity::random(), key.clone()).dial(address, Purpose::Client).await {
        Ok(_) => Some(Ok("held by a node of this cluster".to_owned())),
        Err(Absence::NoAnswer { .. } | Absence::NotANode) => None,
        Err(reason) => Some(Err(format!("held by a node with {reason}"))),
    }
}
