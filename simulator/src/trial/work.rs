//! A scenario's runs as task trees, and its data and code as blobs.

use std::collections::BTreeMap;
use std::rc::Rc;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use taskgrove_protocol::{
    BlobId, Call, Child, JobId, Outcome, Payload, Reference, Split, Task, frame,
};

use super::{seconds, ticks};
use crate::scenario::Scenario;

const FAN_OUT: u64 = 1024;

/// What the reference task takes the slowest machine.
const EXAM: Duration = Duration::from_millis(20);

/// A scenario's blobs and requests, in the form that a trial looks them up in.
pub(super) struct Catalogue {
    kinds: BTreeMap<BlobId, BlobKind>,
    /// The work of each request, in the scenario's order.
    pub requests: Vec<RequestWork>,
    /// The speed of the fastest peer, which the master has too.
    pub best_mflops: f64,
    exam_mflop: f64,
}

/// What a blob stands for, with its place in the scenario.
#[derive(Clone, Copy)]
pub(super) enum BlobKind {
    Chunk { dataset: usize, megabytes: f64 },
    Module { prototype: usize, build: Duration },
}

/// What one request asks for.
pub(super) struct RequestWork {
    /// The prototype to run. An upload has none.
    pub module: Option<BlobId>,
    /// The dataset's chunks. All requests of one dataset share the list.
    pub chunks: Rc<[BlobId]>,
    pub mflop: f64,
    tasks: u64,
}

/// The input of a vertex: some of a request's tasks.
#[derive(Serialize, Deserialize)]
struct TaskRange {
    first: u64,
    count: u64,
}

pub(super) fn reference() -> Reference {
    let (prototype, input) = (reference_module().into(), Reference::SEED.to_owned());
    Reference { name: "trial".to_owned(), version: 1, prototype, input }
}

pub(super) fn reference_module() -> BlobId {
    BlobId([0; 32])
}

pub(super) fn job(request: usize) -> JobId {
    JobId(request as u64 + 1)
}

/// The request that a job stands for. A reference task has none.
pub(super) fn request(job: JobId) -> Option<usize> {
    (job.0 as usize).checked_sub(1)
}

impl Catalogue {
    pub fn new(scenario: &Scenario) -> Self {
        let mut kinds = BTreeMap::new();
        let mut add = |kind| {
            let blob = BlobId::of(&(kinds.len() as u64).to_le_bytes());
            kinds.insert(blob, kind);
            blob
        };
        let mut datasets = BTreeMap::new();
        for (place, dataset) in scenario.datasets.iter().enumerate() {
            let megabytes = dataset.megabytes() / f64::from(dataset.chunk_count());
            let chunk = |_| add(BlobKind::Chunk { dataset: place, megabytes });
            let chunks: Rc<[_]> = (0..dataset.chunk_count()).map(chunk).collect();
            datasets.insert(&dataset.name, (chunks, dataset.megabytes()));
        }
        let mut prototypes = BTreeMap::new();
        for (place, code) in scenario.prototypes.iter().enumerate() {
            let module = add(BlobKind::Module { prototype: place, build: ticks(code.build_ticks) });
            prototypes.insert(&code.name, (module, code));
        }
        let requests = scenario.requests.iter().map(|request| {
            let dataset = request.upload.as_ref().or(request.dataset.as_ref());
            let (chunks, megabytes) =
                dataset.map(|name| datasets[name].clone()).unwrap_or_default();
            let (module, code) = request.run.as_ref().map(|name| prototypes[name]).unzip();
            let mflop = code.map_or(0.0, |code| code.mflop + code.mflop_per_mb * megabytes);
            RequestWork { module, chunks, mflop, tasks: request.tasks.into() }
        });
        let volunteers = scenario.volunteers.iter().map(|group| group.mflops);
        let speeds: Vec<_> =
            scenario.workers().map(|worker| worker.mflops).chain(volunteers).collect();
        Self {
            requests: requests.collect(),
            kinds,
            best_mflops: speeds.iter().copied().fold(0.0, f64::max),
            exam_mflop: speeds.iter().copied().fold(f64::MAX, f64::min) * EXAM.as_secs_f64(),
        }
    }

    pub fn blobs(&self) -> impl Iterator<Item = BlobId> {
        self.kinds.keys().copied()
    }

    pub fn kind_of(&self, blob: BlobId) -> BlobKind {
        self.kinds[&blob]
    }

    pub fn megabytes(&self, blob: BlobId) -> f64 {
        match self.kinds.get(&blob) {
            Some(&BlobKind::Chunk { megabytes, .. }) => megabytes,
            _ => 0.0,
        }
    }

    /// How long a task takes at this speed. Dividing and merging take no time.
    pub fn duration(&self, task: &Task, mflops: f64) -> Duration {
        let mflop = match request(task.job).map(|request| &self.requests[request]) {
            None => self.exam_mflop,
            Some(asked) => match &task.call {
                Call::Compute(_) => asked.mflop / asked.tasks as f64,
                Call::Fused { split, .. } => {
                    asked.mflop / asked.tasks as f64 * split.children.len() as f64
                }
                _ => 0.0,
            },
        };
        seconds(mflop / mflops)
    }

    /// Task `n` gives `n + 1`, and a merge the sum.
    pub fn outcome(&self, task: &Task) -> Outcome {
        let Some(asked) = request(task.job).map(|request| &self.requests[request]) else {
            return Outcome::Output(Payload::default());
        };
        match &task.call {
            Call::Divide(input) => asked.divide(read(input)),
            Call::Compute(input) => Outcome::Output(number(read::<TaskRange>(input).first + 1)),
            Call::Merge { outputs, .. } => {
                Outcome::Output(number(outputs.iter().map(read::<u64>).sum()))
            }
            Call::Fused { split, .. } => {
                let output = |child: &Child| read::<TaskRange>(&child.input).first + 1;
                Outcome::Output(number(split.children.iter().map(output).sum()))
            }
            Call::Validate { .. } | Call::Solve(_) | Call::GiveUp(_) => Outcome::Leaf,
        }
    }
}

impl RequestWork {
    pub fn input(&self) -> Payload {
        self.part(0, self.tasks)
    }

    /// The run's right result. Any lie makes a result smaller.
    pub fn right_result(&self) -> Payload {
        number(self.tasks * (self.tasks + 1) / 2)
    }

    /// A task reads the chunks that its share of the dataset touches.
    fn part(&self, first: u64, end: u64) -> Payload {
        let chunks = self.chunks.len() as u64;
        let (from, to) = (first * chunks / self.tasks, (end * chunks).div_ceil(self.tasks));
        let blobs = self.chunks[from as usize..to as usize].to_vec();
        Payload { blobs, ..frame::encode(&TaskRange { first, count: end - first }).into() }
    }

    fn divide(&self, TaskRange { first, count }: TaskRange) -> Outcome {
        if count == 1 {
            return Outcome::Leaf;
        }
        let width = count.min(FAN_OUT);
        let child = |place| {
            let [first, end] = [place, place + 1].map(|place| first + count * place / width);
            Child {
                input: self.part(first, end),
                prototype: None,
                after: Vec::new(),
                leaf: end - first == 1,
            }
        };
        let children = (0..width).map(child).collect();
        Outcome::Split(Split { state: Payload::default(), children })
    }
}

/// The wrong output that every liar gives.
pub(super) fn lie() -> Outcome {
    Outcome::Output(number(0))
}

fn number(number: u64) -> Payload {
    frame::encode(&number).into()
}

fn read<T: serde::de::DeserializeOwned>(payload: &Payload) -> T {
    frame::decode(&payload.bytes).expect("a trial garbles nothing")
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::scenario::{Dataset, Request};

    /// A copy of the list for each request would let a file of a few MB ask for 100 GB.
    #[test]
    fn the_requests_of_a_dataset_share_its_list_of_chunks() {
        let dataset = Dataset { name: "d".into(), gb: 1.0, chunks: Some(1000) };
        let requests = vec![Request { upload: Some("d".into()), ..Request::at(1.0) }; 2];
        let scenario = Scenario { datasets: vec![dataset], requests, ..Scenario::default() };
        let requests = Catalogue::new(&scenario).requests;
        assert_eq!(requests[0].chunks.len(), 1000);
        assert!(Rc::ptr_eq(&requests[0].chunks, &requests[1].chunks));
    }
}
