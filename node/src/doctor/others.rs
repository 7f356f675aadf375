//! How each listed machine looks from here, and from its master.

use std::io::ErrorKind;
use std::net::SocketAddr;
use std::time::Duration;

use futures::future::join_all;
use futures::{StreamExt, stream};
use taskgrove_protocol::api::{Absence, Absent};
use tokio::net::TcpStream;
use tokio::time::timeout;

use super::Finding;
use crate::client::{Client, ClientError, Remote};
use crate::network::{Endpoint, Identity, Purpose, resolve};
use crate::setup::ClusterKey;
use crate::setup::peers::Entry;

const AT_ONCE: usize = 128;

/// How long a node has to name its master. It is longer than a look-up and a handshake.
const PATIENCE: Duration = Duration::from_secs(8);

/// How long a machine has to answer over TCP.
const KNOCK: Duration = Duration::from_secs(2);

/// What a node says of its cluster.
struct Word {
    master: String,
    absent: Vec<Absent>,
}

/// One finding for each entry. The first node to answer speaks for the cluster.
pub async fn examine(entries: &[Entry], key: &ClusterKey) -> Vec<Finding> {
    let words = stream::iter(entries).map(|entry| ask(entry, key));
    let words: Vec<_> = words.buffered(AT_ONCE).collect().await;
    let first = words.iter().flatten().next();
    let finding = |(entry, word): (&Entry, &Result<Word, String>)| {
        let word = word.as_ref().map_err(String::clone);
        Finding::new(entry, word.and_then(|word| compare(entry, word, first.unwrap_or(word))))
    };
    entries.iter().zip(&words).map(finding).collect()
}

fn compare(entry: &Entry, word: &Word, first: &Word) -> Result<String, String> {
    match first.absent.iter().find(|absent| absent.entry == entry.to_string()) {
        Some(absent) => {
            Err(format!("it answers here, but the master {} says: {}", first.master, absent.reason))
        }
        None if word.master != first.master => Err(format!(
            "its master is {}, not {}; give every node this peers file, and open UDP between them",
            word.master, first.master
        )),
        None => Ok(format!("a node, whose master is {}", word.master)),
    }
}

async fn ask(entry: &Entry, key: &ClusterKey) -> Result<Word, String> {
    let status = async {
        let remote = Remote::connect(vec![entry.clone()], key.clone(), drop).await?;
        Client::remote(remote).status().await
    };
    match timeout(PATIENCE, status).await {
        Ok(Ok(status)) => Ok(Word { master: status.master, absent: status.absent }),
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
async fn explain_silence(entry: &Entry) -> String {
    let knock = async |address| {
        timeout(KNOCK, TcpStream::connect(address)).await.ok().map(|it| it.map_err(|e| e.kind()))
    };
    let (answers, port) =
        (join_all(resolve(entry).await.into_iter().map(knock)).await, entry.port());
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
pub(super) async fn greet(address: SocketAddr, key: &ClusterKey) -> Option<Result<String, String>> {
    match Endpoint::new(&Identity::random(), key.clone()).dial(address, Purpose::Client).await {
        Ok(_) => Some(Ok("held by a node of this cluster".to_owned())),
        Err(Absence::NoAnswer { .. } | Absence::NotANode) => None,
        Err(reason) => Some(Err(format!("held by a node with {reason}"))),
    }
}
