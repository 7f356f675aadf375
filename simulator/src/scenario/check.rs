//! Finds the mistakes in a scenario before it is run.

use std::collections::BTreeSet;
use std::ops::RangeInclusive;

use taskgrove_protocol::limits::{
    DATA_CHUNKS, SCENARIO_CHUNKS, SCENARIO_TASKS, SCENARIO_VOLUNTEERS, SCENARIO_WORKERS, THREADS,
};

use super::{Fault, Request, Scenario, Segment, Volunteers, Worker};

/// What is wrong with a scenario, and where.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct ScenarioError(String);

type Checked = Result<(), ScenarioError>;
type Names<'a> = BTreeSet<&'a str>;

const RATE: RangeInclusive<f64> = 0.001..=1e9;
const AMOUNT: RangeInclusive<f64> = 0.0..=1e9;
const WORK: RangeInclusive<f64> = 0.0..=1e15;
const SHARE: RangeInclusive<f64> = 0.0..=1.0;
/// Any time in a scenario, which is at most about a year.
const TICKS: RangeInclusive<f64> = 0.0..=500_000.0;
const TICK: RangeInclusive<f64> = 1.0..=*TICKS.end();

impl Scenario {
    /// A scenario that passes can be run.
    pub fn check(&self) -> Checked {
        ensure(!self.segments.is_empty(), || "it needs a segment, for the master to be in".into())?;
        let segments = names("segments", self.segments.iter().map(|segment| &segment.name))?;
        let workers = names("workers", self.workers().map(|worker| &worker.name))?;
        let datasets = names("datasets", self.datasets.iter().map(|dataset| &dataset.name))?;
        let prototypes = names("prototypes", self.prototypes.iter().map(|code| &code.name))?;
        self.check_size()?;
        each("segment", &self.segments, Segment::check)?;
        each("group of volunteers", &self.volunteers, Volunteers::check)?;
        each("dataset", &self.datasets, |dataset| {
            within("gb", [dataset.gb], 1e-9..=1e6)?;
            within("chunks", [dataset.chunk_count()], 1.0..=DATA_CHUNKS as f64)
        })?;
        each("prototype", &self.prototypes, |code| {
            within("its work", [code.mflop_per_mb, code.mflop], WORK)?;
            within("build_ticks", [code.build_ticks], TICKS)
        })?;
        each("request", &self.requests, |request| request.check(&datasets, &prototypes))?;
        each("request", &self.requests, |request| self.check_takers(request))?;
        each("fault", &self.faults, |fault| fault.check(&workers, &segments))?;
        within("the share of late messages", self.late.map(|late| late.share), SHARE)?;
        within("their seconds", self.late.map(|late| late.seconds), 0.0..=3600.0)
    }

    fn check_takers(&self, request: &Request) -> Checked {
        let has_believed = self.workers().next().is_some()
            || self.volunteers.iter().any(|group| group.admitted && group.count > 0);
        ensure(has_believed || request.open || request.run.is_none(), || {
            "only strangers could compute it; give it open: true, or them admitted: true".into()
        })
    }

    fn check_size(&self) -> Checked {
        let volunteers: u64 = self.volunteers.iter().map(|group| u64::from(group.count)).sum();
        let tasks = self.requests.iter().map(|request| u64::from(request.tasks)).sum();
        let chunks = self.datasets.iter().map(|dataset| u64::from(dataset.chunk_count())).sum();
        let workers = self.workers().count() as u64;
        ensure(workers + volunteers > 0, || "it has no workers and no volunteers".into())?;
        [
            ("workers", workers, SCENARIO_WORKERS),
            ("volunteers", volunteers, SCENARIO_VOLUNTEERS),
            ("tasks", tasks, SCENARIO_TASKS),
            ("chunks of data", chunks, SCENARIO_CHUNKS),
        ]
        .into_iter()
        .try_for_each(|(what, count, most)| {
            ensure(count <= most, || format!("it has {count} {what}, and the limit is {most}"))
        })
    }
}

impl Segment {
    fn check(&self) -> Checked {
        within("a bandwidth", [self.inner_mbit, self.outer_mbit].concat(), RATE)?;
        each("worker", &self.workers, Worker::check)
    }
}

impl Worker {
    fn check(&self) -> Checked {
        within("mflops", [self.mflops], RATE)?;
        within("threads", [self.threads], 1.0..=THREADS.into())?;
        within("disk_gb", self.disk_gb, AMOUNT)?;
        within("price", [self.price], AMOUNT)
    }
}

impl Volunteers {
    fn check(&self) -> Checked {
        within("mflops", [self.mflops], RATE)?;
        within("mbit", [self.mbit], RATE)?;
        within("price", [self.price], AMOUNT)?;
        within("stay_seconds", self.stay_seconds, 1.0..=1e9)?;
        within("stay_shape", [self.stay_shape], 0.1..=100.0)?;
        within("a share", [self.liars, self.lies], SHARE)
    }
}

impl Request {
    fn check(&self, datasets: &Names, prototypes: &Names) -> Checked {
        ensure(self.upload.is_some() != self.run.is_some(), || "give either upload or run".into())?;
        known("dataset", self.upload.iter().chain(&self.dataset), datasets)?;
        known("prototype", &self.run, prototypes)?;
        within("tick", [self.tick], TICK)?;
        within("tasks", [self.tasks], 1.0..=SCENARIO_TASKS as f64)?;
        within("check", self.check, 1.0..=100.0)?;
        within("budget", self.budget, AMOUNT)?;
        within("start_by", self.start_by, TICKS)?;
        within("deadline", self.deadline, TICKS)
    }
}

impl Fault {
    fn check(&self, workers: &Names, segments: &Names) -> Checked {
        let is_clear = self.worker.is_some() != self.segment.is_some();
        ensure(is_clear, || "give either worker or segment".into())?;
        known("worker", &self.worker, workers)?;
        known("segment", &self.segment, segments)?;
        within("tick", [self.tick], TICK)?;
        within("ticks", self.ticks, TICKS)
    }
}

fn ensure(holds: bool, otherwise: impl FnOnce() -> String) -> Checked {
    if holds { Ok(()) } else { Err(ScenarioError(otherwise())) }
}

fn each<T>(what: &str, items: &[T], check: impl Fn(&T) -> Checked) -> Checked {
    (1..).zip(items).try_for_each(|(number, item): (usize, _)| {
        check(item).map_err(|error| ScenarioError(format!("{what} {number}: {error}")))
    })
}

fn within(
    what: &str,
    numbers: impl IntoIterator<Item = impl Into<f64>>,
    range: RangeInclusive<f64>,
) -> Checked {
    let (least, most) = (range.start(), range.end());
    numbers.into_iter().map(Into::into).try_for_each(|number| {
        ensure(range.contains(&number), || {
            format!("{what} is {number}, and must be from {least} to {most}")
        })
    })
}

fn names<'a>(
    what: &str,
    mut all: impl Iterator<Item = &'a String>,
) -> Result<Names<'a>, ScenarioError> {
    let mut names = Names::new();
    match all.find(|name| !names.insert(name)) {
        Some(name) => Err(ScenarioError(format!("two {what} are called {name:?}"))),
        None => Ok(names),
    }
}

fn known<'a>(what: &str, given: impl IntoIterator<Item = &'a String>, names: &Names) -> Checked {
    given.into_iter().try_for_each(|name| {
        ensure(names.contains(name.as_str()), || format!("there is no {what} {name:?}"))
    })
}
