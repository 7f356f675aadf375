//! A cluster and its work, as a user describes them. Times are in ticks, which are minutes.

mod check;
pub mod evergrid;
mod generate;

use serde::{Deserialize, Serialize};

pub use self::check::ScenarioError;
pub use self::generate::{NumberRange, Ranges};

const MB_PER_GB: f64 = 1024.0;

/// A scenario file. Users keep these, so a field is only ever added, with a default.
#[derive(Debug, Default, Clone, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Scenario {
    /// What reports call the scenario.
    pub name: String,
    /// The network's segments. The master and all the data start in the first.
    pub segments: Vec<Segment>,
    /// Groups of volunteers who come and go.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub volunteers: Vec<Volunteers>,
    /// The datasets that runs may read.
    pub datasets: Vec<Dataset>,
    /// The prototypes that runs may compute.
    pub prototypes: Vec<Prototype>,
    /// What users ask for, in any order.
    pub requests: Vec<Request>,
    /// Crashes, and links that fail.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub faults: Vec<Fault>,
    /// Messages that are held up.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub late: Option<Late>,
}

/// Machines that share a link to the others.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Segment {
    /// Unique among the segments.
    pub name: String,
    /// What each machine can receive and send, in Mbit/s.
    pub inner_mbit: [f64; 2],
    /// What the whole segment can receive from other segments and send to them, in Mbit/s.
    pub outer_mbit: [f64; 2],
    /// The segment's nodes.
    #[serde(default)]
    pub workers: Vec<Worker>,
}

/// A node that computes.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Worker {
    /// Unique among the workers.
    pub name: String,
    /// MFLOP a second, of each thread.
    pub mflops: f64,
    /// How many things it does at once.
    #[serde(default = "one", skip_serializing_if = "is_one")]
    pub threads: u16,
    /// The disk's size in GB of 1024 MB. Without it, there is room for all data.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub disk_gb: Option<f64>,
    /// The price of a tick of all the worker's threads.
    #[serde(default)]
    pub price: f64,
}

/// A group of volunteers with one thread each. When one leaves, a newcomer takes its place.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Volunteers {
    /// How many are there at once.
    pub count: u32,
    /// Whether they come by an invitation. If not they are strangers, who compute only open runs.
    pub admitted: bool,
    /// MFLOP a second.
    pub mflops: f64,
    /// What each can receive, in Mbit/s.
    pub mbit: f64,
    /// The price of a tick of one volunteer.
    pub price: f64,
    /// The scale of the Weibull distribution of volunteers' stays. Without it, they never leave.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub stay_seconds: Option<f64>,
    /// The shape of the distribution of stays. Below 1, those who have stayed long are the least
    /// likely to leave.
    pub stay_shape: f64,
    /// The share of the volunteers that lie.
    pub liars: f64,
    /// The share of a liar's results that are wrong.
    pub lies: f64,
}

impl Default for Volunteers {
    fn default() -> Self {
        Self {
            count: 1,
            admitted: false,
            mflops: 1000.0,
            mbit: 20.0,
            price: 0.0,
            stay_seconds: None,
            stay_shape: 1.0,
            liars: 0.0,
            lies: 1.0,
        }
    }
}

/// Data that runs read.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Dataset {
    /// Unique among the datasets.
    pub name: String,
    /// The dataset's size, in GB of 1024 MB.
    pub gb: f64,
    /// The equal pieces in which it travels. By default there is one for each GB.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub chunks: Option<u32>,
}

/// The code of a kind of run.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Prototype {
    /// Unique among the prototypes.
    pub name: String,
    /// A run's work for each MB of its dataset.
    #[serde(default)]
    pub mflop_per_mb: f64,
    /// A run's fixed work, whatever its dataset.
    #[serde(default, skip_serializing_if = "is_zero")]
    pub mflop: f64,
    /// What preparing the prototype takes on each worker, the first time.
    #[serde(default = "one", skip_serializing_if = "is_one")]
    pub build_ticks: f64,
}

/// A run, or the upload of a dataset ahead of its runs.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Request {
    /// When the request is made. The first tick is 1.
    #[serde(default = "one")]
    pub tick: f64,
    /// The dataset to place.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub upload: Option<String>,
    /// The prototype to run.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub run: Option<String>,
    /// The dataset that the run reads.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub dataset: Option<String>,
    /// The number of equal parts that the run is divided into.
    #[serde(default = "one", skip_serializing_if = "is_one")]
    pub tasks: u32,
    /// Whether strangers may compute the run.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub open: bool,
    /// The least percentage of volunteers' results that nodes compute again. With it, an open run
    /// takes strangers' word for the rest.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub check: Option<u8>,
    /// The most that the run may cost.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub budget: Option<f64>,
    /// How many ticks after the request the run must have begun.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub start_by: Option<f64>,
    /// How many ticks after the request the run must have ended.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub deadline: Option<f64>,
}

impl Request {
    /// A request at `tick` that asks for nothing yet.
    pub fn at(tick: f64) -> Self {
        Self {
            tick,
            upload: None,
            run: None,
            dataset: None,
            tasks: 1,
            open: false,
            check: None,
            budget: None,
            start_by: None,
            deadline: None,
        }
    }
}

/// A crash or a cut link. The workers that it hits lose the work under way, and keep their disks.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Fault {
    /// When the fault begins.
    pub tick: f64,
    /// How long the fault lasts, if not for good.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub ticks: Option<f64>,
    /// The worker that crashes.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub worker: Option<String>,
    /// The segment whose link to the others fails.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub segment: Option<String>,
}

/// How messages are delayed. A late message holds up those behind it.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Late {
    /// The share of messages that are late.
    pub share: f64,
    /// The longest delay of a late message.
    pub seconds: f64,
}

impl Scenario {
    /// The workers of all segments.
    pub fn workers(&self) -> impl Iterator<Item = &Worker> {
        self.segments.iter().flat_map(|segment| &segment.workers)
    }

    /// The strangers that take no part, since no run is open.
    pub fn idle_strangers(&self) -> u64 {
        let has_open_run = self.requests.iter().any(|request| request.open);
        let idle = self.volunteers.iter().filter(|group| !group.admitted && !has_open_run);
        idle.map(|group| u64::from(group.count)).sum()
    }
}

impl Worker {
    pub(crate) fn disk_megabytes(&self) -> f64 {
        self.disk_gb.map_or(f64::MAX, |gb| gb * MB_PER_GB)
    }
}

impl Dataset {
    pub(crate) fn megabytes(&self) -> f64 {
        self.gb * MB_PER_GB
    }

    pub(crate) fn chunk_count(&self) -> u32 {
        self.chunks.unwrap_or(self.gb.ceil() as u32)
    }
}

fn one<T: From<u8>>() -> T {
    1.into()
}

fn is_one<T: From<u8> + PartialEq>(number: &T) -> bool {
    *number == one()
}

fn is_zero(number: &f64) -> bool {
    *number == 0.0
}
