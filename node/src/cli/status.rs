//! `status`, `master` and `stop`: the commands about the cluster as a whole.

use std::time::Duration;

use anyhow::Context;
use serde_json::{Value, json};
use taskgrove_protocol::api::{Exclusion, PeerStatus, Request, Response, Role, Status};

use super::output::table;
use super::{Exit, Printer, job};
use crate::client::{Client, ClientError};
use crate::{text, view};

/// How long a node has to take over.
const HANDOVER: Duration = Duration::from_secs(15);
const HANDOVER_POLL: Duration = Duration::from_millis(50);

pub async fn status(mut client: Client, out: Printer) -> Result<(), Exit> {
    let status = client.status().await?;
    let last = status.last.iter().map(|job| job.summary.clone());
    let jobs: Vec<_> = last.chain(status.running.iter().cloned()).collect();
    let mut parts = vec![headline(&status), peers(&status.peers)];
    let faults =
        status.peers.iter().filter_map(|p| Some(format!("{} {}", p.name, p.disk_fault.as_ref()?)));
    parts.extend(faults.map(|fault| text::line(&fault)));
    if !status.absent.is_empty() {
        let rows =
            status.absent.iter().map(|absent| [absent.entry.clone(), absent.reason.to_string()]);
        parts.push(table([["ABSENT", "WHY"].map(String::from)].into_iter().chain(rows)));
    }
    if !jobs.is_empty() {
        parts.push(job::listing(&jobs));
    }
    let json = json!({
        "master": status.master,
        "term": status.term,
        "peers": status.peers.iter().map(view::Peer::from).collect::<Vec<_>>(),
        "absent": status.absent.iter().map(view::Absent::from).collect::<Vec<_>>(),
        "jobs": jobs.iter().map(job::summary).collect::<Value>(),
    });
    out.print(&parts.join("\n\n"), &json)
}

fn headline(status: &Status) -> String {
    format!("{} is master, in term {}", text::line(&status.master), status.term)
}

fn peers(peers: &[PeerStatus]) -> String {
    let head = ["PEER", "ROLE", "ADDRESS", "THREADS", "SPEED", "OTHER LOAD", "TASKS", "TRUST"];
    let row = |peer: &PeerStatus| {
        [
            peer.name.clone(),
            text::role(peer.role).to_owned(),
            peer.address.map_or("-".to_owned(), |address| address.to_string()),
            peer.threads.to_string(),
            text::speed(peer.tasks_per_second),
            text::percent(peer.load_percent),
            peer.tasks.to_string(),
            match peer.exclusion.as_ref().filter(|&why| *why != Exclusion::NoThreads) {
                Some(why) => format!("{}, {why}", text::trust(peer.trust)),
                None => text::trust(peer.trust),
            },
        ]
    };
    table([head.map(String::from)].into_iter().chain(peers.iter().map(row)))
}

/// Returns once the node has taken over.
pub async fn master(mut client: Client, name: String, out: Printer) -> Result<(), Exit> {
    let Response::Chosen(chosen) = client.ask(Request::MakeMaster(name.clone())).await? else {
        return Err(ClientError::Confused.into());
    };
    let handover = async {
        loop {
            let status = client.status().await?;
            if status.peers.iter().any(|peer| peer.id == chosen && peer.role == Role::Master) {
                return Ok::<_, ClientError>(status);
            }
            tokio::time::sleep(HANDOVER_POLL).await;
        }
    };
    let status = tokio::time::timeout(HANDOVER, handover).await.ok();
    let status =
        status.with_context(|| format!("{name} did not take over; see `taskgrove status`"))??;
    out.print(&headline(&status), &json!({ "master": status.master, "term": status.term }))
}

pub async fn stop(mut client: Client, out: Printer) -> Result<(), Exit> {
    let peers = client.status().await?.peers.into_iter();
    let online: Vec<_> = peers
        .filter(|peer| !matches!(peer.role, Role::Offline | Role::Volunteer))
        .map(|peer| peer.name)
        .collect();
    client.ask(Request::Stop).await?;
    let text = format!("Stopped {}", text::count(online.len() as u64, "node"));
    out.print(&text, &json!({ "stopped": online }))
}
