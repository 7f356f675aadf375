//! The four files of a scenario of evergrid-go, and what they are in our terms.

use std::collections::BTreeMap;

use serde::Deserialize;

use super::{Dataset, Prototype, Request, Scenario, Segment, Worker};

/// The file that a user names.
#[derive(Deserialize)]
pub struct Index {
    #[serde(default)]
    name: String,
    /// A file in `networks/`, beside the index.
    pub network: String,
    /// A file in `workloads/`.
    pub workload: String,
}

/// The file that lists the machines.
#[derive(Deserialize)]
pub struct Network {
    segments: Vec<TheirSegment>,
}

#[derive(Deserialize)]
struct TheirSegment {
    name: String,
    /// Misspelt as in evergrid-go's files.
    inner_bandwith: [f64; 2],
    outer_bandwith: [f64; 2],
    nodes: Vec<Node>,
}

impl TheirSegment {
    fn has_core(&self) -> bool {
        self.nodes.iter().flat_map(|node| &node.agents).any(|agent| matches!(agent, Agent::Core))
    }
}

#[derive(Deserialize)]
struct Node {
    agents: Vec<Agent>,
}

#[derive(Deserialize)]
#[serde(tag = "type", rename_all = "snake_case")]
enum Agent {
    Worker { name: String, worker_disk: f64, worker_mflops: f64, price_per_tick: f64 },
    ControlUnit,
    Core,
}

/// The file that lists the requests.
#[derive(Deserialize)]
pub struct Workload {
    /// A file in `workloads/data/`.
    pub data: String,
    requests: BTreeMap<u32, Vec<TheirRequest>>,
}

#[derive(Deserialize)]
#[serde(tag = "type", rename_all = "snake_case")]
enum TheirRequest {
    UploadDataset { dataset: String },
    RunExperiment { dataset: String, calculator: String },
}

/// The file of the datasets and calculators that requests name.
#[derive(Deserialize)]
pub struct Data {
    datasets: Vec<TheirDataset>,
    calculators: Vec<Calculator>,
}

#[derive(Deserialize)]
struct TheirDataset {
    name: String,
    size: f64,
}

#[derive(Deserialize)]
struct Calculator {
    name: String,
    mflops_per_mb: f64,
}

/// Converts the four files. The core becomes the master, and so its segment goes first.
pub fn scenario(index: Index, mut network: Network, workload: Workload, data: Data) -> Scenario {
    network.segments.sort_by_key(|segment| !segment.has_core());
    let dataset = |TheirDataset { name, size }| Dataset { name, gb: size, chunks: None };
    let prototype = |Calculator { name, mflops_per_mb }| Prototype {
        name,
        mflop_per_mb: mflops_per_mb,
        mflop: 0.0,
        build_ticks: 1.0,
    };
    let requests = workload
        .requests
        .into_iter()
        .flat_map(|(tick, requests)| requests.into_iter().map(move |theirs| request(tick, theirs)));
    Scenario {
        name: index.name,
        segments: network.segments.into_iter().map(segment).collect(),
        datasets: data.datasets.into_iter().map(dataset).collect(),
        prototypes: data.calculators.into_iter().map(prototype).collect(),
        requests: requests.collect(),
        ..Scenario::default()
    }
}

fn segment(TheirSegment { name, inner_bandwith, outer_bandwith, nodes }: TheirSegment) -> Segment {
    let workers = nodes.into_iter().flat_map(|node| node.agents).filter_map(|agent| match agent {
        Agent::Worker { name, worker_disk, worker_mflops: mflops, price_per_tick: price } => {
            Some(Worker { name, mflops, threads: 1, disk_gb: Some(worker_disk), price })
        }
        Agent::ControlUnit | Agent::Core => None,
    });
    Segment {
        name,
        inner_mbit: inner_bandwith,
        outer_mbit: outer_bandwith,
        workers: workers.collect(),
    }
}

fn request(tick: u32, theirs: TheirRequest) -> Request {
    let blank = Request::at(tick.into());
    match theirs {
        TheirRequest::UploadDataset { dataset } => Request { upload: Some(dataset), ..blank },
        TheirRequest::RunExperiment { dataset, calculator } => {
            Request { run: Some(calculator), dataset: Some(dataset), ..blank }
        }
    }
}
