//! The commands about the cluster and its nodes: `status`, `master`, `pause`, `resize` and `stop`.

use std::collections::BTreeSet;
use std::time::{Duration, Instant};

use anyhow::Context;
use serde_json::{Value, json};
use taskgrove_client::{Client, ClientError, ask};
use taskgrove_jobs::{describe, view};
use taskgrove_machine::text;
use taskgrove_protocol::api::{Exclusion, PeerStatus, Request, Role, Size, Status};
use taskgrove_protocol::{Money, PeerId};

use super::{ClusterArgs, Exit, Printer, headed, job, notice, table};

/// How long a node has to do as it is told.
const CHANGE_TIMEOUT: Duration = Duration::from_secs(15);
/// How long nodes have to give their tasks back before they are stopped.
const GIVING_BACK: Duration = Duration::from_secs(1);
const POLL: Duration = Duration::from_millis(50);

pub async fn status(mut client: Client, out: Printer) -> Result<(), Exit> {
    let status = client.status().await?;
    let last = status.last.iter().map(|job| job.summary.clone());
    let jobs: Vec<_> = last.chain(status.running.iter().cloned()).collect();
    let mut parts = vec![headline(&status), peers(&status.peers)];
    parts.extend(describe::how_to_admit(status.strangers().count() as u64));
    let faults =
        status.peers.iter().filter_map(|p| Some(format!("{} {}", p.name, p.disk_fault.as_ref()?)));
    parts.extend(faults.map(|fault| text::line(&fault)));
    if !status.absent.is_empty() {
        let rows =
            status.absent.iter().map(|absent| [absent.entry.clone(), absent.reason.to_string()]);
        parts.push(headed(["ABSENT", "WHY"], rows));
    }
    if !jobs.is_empty() {
        parts.push(job::list(&jobs));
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

/// The columns about money are left out where there is none.
fn peers(peers: &[PeerStatus]) -> String {
    let head = "PEER,ROLE,ADDRESS,THREADS,SPEED,OTHER LOAD,TASKS,TRUST,WORKED,PRICE,EARNED";
    let has_money = peers.iter().any(|it| price(it).unwrap_or_default() + it.earned > Money::ZERO);
    let shown = if has_money { 11 } else { 9 };
    let head = head.split(',').take(shown).map(String::from).collect();
    table([head].into_iter().chain(peers.iter().map(|peer| row(peer)[..shown].to_vec())))
}

fn row(peer: &PeerStatus) -> [String; 11] {
    let worked = Some(peer.contributed).filter(|time| !time.is_zero());
    [
        peer.name.clone(),
        describe::standing(peer).to_owned(),
        peer.address.map_or("-".to_owned(), |address| address.to_string()),
        describe::threads(peer),
        describe::speed(peer.tasks_per_second),
        describe::percent(peer.load_percent),
        peer.tasks.to_string(),
        match peer.exclusion.as_ref().filter(|&why| *why != Exclusion::NoThreads) {
            Some(why) => format!("{}, {why}", describe::trust(peer.trust)),
            None => describe::trust(peer.trust),
        },
        worked.map_or("-".to_owned(), text::duration),
        price(peer).map_or("-".to_owned(), |price| format!("{price}/min")),
        peer.earned.to_string(),
    ]
}

fn price(peer: &PeerStatus) -> Option<Money> {
    peer.profile.as_ref().map(|profile| profile.price)
}

/// Returns once the node has taken over.
pub async fn master(mut client: Client, name: String, out: Printer) -> Result<(), Exit> {
    let chosen = ask!(client, Request::MakeMaster(name.clone()) => Chosen)?;
    let status = once(&mut client, chosen, |peer| peer.role == Role::Master).await?;
    let (status, _) =
        status.with_context(|| format!("{name} did not take over; see `taskgrove status`"))?;
    out.print(&headline(&status), &json!({ "master": status.master, "term": status.term }))
}

/// Returns once the node has that size. Without a name it is the one on this machine.
pub async fn resize(
    name: Option<String>,
    size: Size,
    cluster: &ClusterArgs,
    out: Printer,
) -> Result<(), Exit> {
    let mut client =
        if name.is_some() { cluster.connect().await? } else { cluster.connect_here().await? };
    let chosen = ask!(client, Request::Resize(name, size) => Chosen)?;
    let has_size = |peer: &PeerStatus| match size {
        Size::Paused | Size::Draining => peer.is_paused,
        Size::Resumed => !peer.is_paused,
        Size::Threads(threads) => !peer.is_paused && peer.threads == threads,
    };
    let changed = once(&mut client, chosen, has_size).await?;
    let (_, peer) = changed.context("the node did not answer; see `taskgrove status`")?;
    let text = match peer.is_paused {
        true if size == Size::Draining && peer.running > 0 => {
            format!(
                "{} takes no more tasks, and lets {} end",
                peer.name,
                text::count(peer.running.into(), "running task")
            )
        }
        true => format!("{0} is paused; `taskgrove resume {0}` lets it compute again", peer.name),
        false => {
            format!("{} computes on {}", peer.name, text::count(peer.threads.into(), "thread"))
        }
    };
    out.print(&text, &json!(view::Peer::from(&peer)))
}

/// The cluster and one of its nodes, once that is as it should be, unless that takes too long.
async fn once(
    client: &mut Client,
    node: PeerId,
    is_right: impl Fn(&PeerStatus) -> bool,
) -> Result<Option<(Status, PeerStatus)>, ClientError> {
    let watching = async {
        loop {
            let status = client.status().await?;
            let peer = status.peers.iter().find(|peer| peer.id == node && is_right(peer));
            if let Some(peer) = peer.cloned() {
                return Ok((status, peer));
            }
            tokio::time::sleep(POLL).await;
        }
    };
    tokio::time::timeout(CHANGE_TIMEOUT, watching).await.ok().transpose()
}

/// Pauses every node, and returns once none has a task. Tasks that are given back take only a moment,
/// so that is not waited for long.
async fn drain(client: &mut Client, size: Size) -> Result<(), ClientError> {
    let (start, mut asked, mut said) = (Instant::now(), BTreeSet::new(), 0);
    while size == Size::Draining || start.elapsed() < GIVING_BACK {
        let mut nodes = client.status().await?.peers;
        nodes.retain(|peer| !matches!(peer.role, Role::Offline | Role::Volunteer));
        for node in nodes.iter().filter(|node| asked.insert(node.id) || !node.is_paused) {
            // A node that has just left needs no pausing.
            client.ask(Request::Resize(Some(node.id.to_string()), size)).await.ok();
        }
        let running: u64 = nodes.iter().map(|node| u64::from(node.running)).sum();
        if running == 0 && nodes.iter().all(|node| node.is_paused) {
            break;
        }
        if start.elapsed() > GIVING_BACK && running != std::mem::replace(&mut said, running) {
            let tasks = text::count(running, "running task");
            notice(format_args!(
                "Waiting for {tasks} to end; `taskgrove stop --now` does not wait"
            ));
        }
        tokio::time::sleep(POLL).await;
    }
    Ok(())
}

/// Ends every node, once its running tasks have ended unless it is to be `now`.
pub async fn stop(mut client: Client, now: bool, out: Printer) -> Result<(), Exit> {
    tokio::select! {
        drained = drain(&mut client, if now { Size::Paused } else { Size::Draining }) => drained?,
        _ = tokio::signal::ctrl_c() => {
            notice("The nodes stay paused: `taskgrove stop --now` ends them, and `taskgrove resume NAME` lets one go on");
            return Err(Exit::Interrupted);
        }
    }
    let peers = client.status().await?.peers.into_iter();
    let online: Vec<_> = peers
        .filter(|peer| !matches!(peer.role, Role::Offline | Role::Volunteer))
        .map(|peer| peer.name)
        .collect();
    client.ask(Request::Stop).await?;
    let text = format!("Stopped {}", text::count(online.len() as u64, "node"));
    out.print(&text, &json!({ "stopped": online }))
}
