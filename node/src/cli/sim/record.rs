//! Describes a live cluster as a scenario.

use anyhow::{Context, Result};
use taskgrove_client::Client;
use taskgrove_protocol::api::{JobDetails, PeerStatus, Phase, Role};
use taskgrove_simulator::scenario::{Prototype, Request, Scenario, Segment, Volunteers, Worker};

use super::TICK_SECONDS;
use crate::cli::job;

/// Only ratios of speeds are measured, and the master is said to have this one.
const MASTER_MFLOPS: f64 = 10_000.0;

/// Links are not measured, and are said to be this fast.
const MBIT: [f64; 2] = [1000.0; 2];

pub async fn scenario(mut client: Client) -> Result<Scenario> {
    let status = client.status().await?;
    let computing =
        status.peers.iter().filter(|peer| peer.role != Role::Offline && peer.threads > 0);
    let (volunteers, nodes): (Vec<_>, _) = computing.partition(|peer| peer.role == Role::Volunteer);
    let workers = nodes.into_iter().map(|node| worker(node, &status.peers)).collect();
    let mut scenario = Scenario {
        name: format!("the cluster of {}", status.master),
        segments: vec![Segment { name: "lab".into(), inner_mbit: MBIT, outer_mbit: MBIT, workers }],
        volunteers: volunteers.into_iter().map(group).collect(),
        ..Scenario::default()
    };
    let mut jobs = job::all(&mut client).await?;
    jobs.retain(|job| job.phase == Phase::Done && job.tasks() > 0);
    for job in &jobs {
        let after_ms = job.submitted_ms.saturating_sub(jobs[0].submitted_ms);
        let tick = 1.0 + after_ms as f64 / (TICK_SECONDS * 1000.0);
        let (name, tasks) = (job.id.to_string(), job.tasks().try_into().unwrap_or(u32::MAX));
        let details = client.show(job.id).await?;
        let (open, check) = (details.spec.is_open, details.spec.check_percent);
        let mflop = work(&details, &status.peers);
        let run = Some(name.clone());
        scenario.requests.push(Request { run, tasks, open, check, ..Request::at(tick) });
        scenario.prototypes.push(Prototype { name, mflop_per_mb: 0.0, mflop, build_ticks: 0.0 });
    }
    scenario.check().context("this cluster makes no scenario")?;
    Ok(scenario)
}

/// Nodes that share a name are told apart by their ids.
fn worker(node: &PeerStatus, peers: &[PeerStatus]) -> Worker {
    let name = match peers.iter().filter(|peer| peer.name == node.name).count() {
        1 => node.name.clone(),
        _ => format!("{} {:.8}", node.name, node.id),
    };
    Worker { name, mflops: mflops(node), threads: node.threads, disk_gb: None, price: price(node) }
}

/// A simulated volunteer has one thread.
fn group(peer: &PeerStatus) -> Volunteers {
    let (count, price) = (peer.threads.into(), price(peer) / f64::from(peer.threads));
    let admitted = !peer.is_stranger;
    Volunteers { count, admitted, mflops: mflops(peer), price, ..Volunteers::default() }
}

fn mflops(peer: &PeerStatus) -> f64 {
    (MASTER_MFLOPS / peer.slowness.unwrap_or(1.0)).round()
}

fn price(peer: &PeerStatus) -> f64 {
    peer.profile.as_ref().map_or(0.0, |profile| profile.price.amount())
}

/// What its peers can do in the time that they spent computing it.
fn work(job: &JobDetails, peers: &[PeerStatus]) -> f64 {
    let speed = |name| peers.iter().find(|peer| peer.name == name).map_or(MASTER_MFLOPS, mflops);
    let parts =
        job.accounts.iter().map(|(name, time)| time.computing.as_secs_f64() * speed(name.as_str()));
    parts.sum::<f64>().round()
}
