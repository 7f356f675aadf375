//! A cell of the grid as figures: the medians of its runs, and how they compare with others.

use serde::Serialize;

use crate::bench::case::Size;
use crate::bench::statistics::{fits, serial_fraction};
use crate::bench::volunteers::VolunteerSet;
use crate::bench::{BenchPlan, Measurement};

/// The fields that are serialised are the JSON's keys and the CSV's columns.
#[derive(Serialize)]
pub struct ReportRow {
    pub nodes: usize,
    pub depth: Option<u8>,
    pub input: Option<String>,
    pub tasks: u64,
    pub seconds: f64,
    pub seconds_min: f64,
    pub seconds_q1: f64,
    pub seconds_q3: f64,
    pub seconds_max: f64,
    pub client_seconds: f64,
    pub client_seconds_q1: f64,
    pub client_seconds_q3: f64,
    /// The sequential time, scaled to the first node's share of a core.
    pub sequential_seconds: f64,
    /// The speed-up over [`BenchPlan::baseline`].
    pub speedup: f64,
    pub speedup_over_sequential: f64,
    /// The speed-up if every thread were as fast as the baseline's, and never waited.
    pub ideal_speedup: f64,
    pub efficiency: f64,
    /// Amdahl's serial fraction, fitted to this job on every number of nodes, if it fits.
    pub serial_fraction: Option<f64>,
    pub attempts_per_task: f64,
    pub volunteers: usize,
    pub volunteer_cpu: Option<u8>,
    pub volunteer_stay_seconds: Option<f64>,
    /// The part of the tasks that volunteers computed.
    pub volunteer_share: f64,
    pub result: Option<String>,
    /// The part of the threads' time in which they had no task.
    pub idle_fraction: f64,
    /// The part of the time in which the master was dividing or merging.
    #[serde(skip)]
    pub planning_fraction: f64,
    #[serde(skip)]
    pub threads: u64,
    #[serde(skip)]
    pub case: usize,
    #[serde(skip)]
    pub size: Size,
    #[serde(skip)]
    pub help: Option<VolunteerSet>,
}

pub fn rows(plan: &BenchPlan, measured: &[Measurement]) -> Vec<ReportRow> {
    let alone = |cell: &Measurement| {
        measured.iter().find(|m| (m.case, m.nodes, m.help) == (cell.case, 1, None))
    };
    let mut rows: Vec<_> =
        measured.iter().map(|cell| ReportRow::new(plan, cell, alone(cell))).collect();
    for series in rows.chunk_by_mut(ReportRow::is_same_job) {
        let speedups = || series.iter().map(|row| (row.ideal_speedup, row.speedup));
        let fitted = serial_fraction(speedups()).filter(|&serial| fits(serial, speedups()));
        series.iter_mut().for_each(|row| row.serial_fraction = fitted);
    }
    rows
}

impl ReportRow {
    /// `alone` is the same case on one node, with no volunteers.
    fn new(plan: &BenchPlan, cell: &Measurement, alone: Option<&Measurement>) -> Self {
        let (testbed, help) = (&plan.testbed, cell.help);
        let (time, client_time) = (cell.spread(|s| s.seconds), cell.spread(|s| s.client_seconds));
        let first_share = testbed.nodes[0].share();
        let sequential_seconds = cell.reference.seconds / first_share;
        let (base_seconds, base_power) = match alone {
            Some(alone) => (alone.spread(|s| s.seconds).median, testbed.power(1)),
            None => (sequential_seconds, first_share),
        };
        let power = testbed.power(cell.nodes) + help.map_or(0.0, |help| help.power());
        let (speedup, ideal_speedup) = (base_seconds / time.median, power / base_power);
        let crowd = help.map(|help| help.crowd).filter(|crowd| crowd.count > 0);
        let helping = help.map_or(0, |help| help.crowd.count as u64 + help.other_threads as u64);
        let threads = testbed.threads(cell.nodes) + helping;
        let busy = cell.spread(|s| s.busy_seconds / s.seconds).median;
        Self {
            nodes: cell.nodes,
            depth: cell.size.depth(),
            input: cell.size.input(),
            tasks: cell.spread(|s| s.tasks as f64).min as u64,
            seconds: time.median,
            seconds_min: time.min,
            seconds_q1: time.q1,
            seconds_q3: time.q3,
            seconds_max: time.max,
            client_seconds: client_time.median,
            client_seconds_q1: client_time.q1,
            client_seconds_q3: client_time.q3,
            sequential_seconds,
            speedup,
            speedup_over_sequential: sequential_seconds / time.median,
            ideal_speedup,
            efficiency: speedup / ideal_speedup,
            serial_fraction: None,
            attempts_per_task: cell.spread(|s| ratio(s.attempts, s.tasks)).median,
            volunteers: help.map_or(0, |help| help.crowd.count + help.others),
            volunteer_cpu: crowd.map(|crowd| crowd.cpu_percent),
            volunteer_stay_seconds: crowd.and_then(|crowd| Some(crowd.stay?.as_secs_f64())),
            volunteer_share: cell.spread(|s| s.volunteer_share).median,
            result: cell.reference.result.clone(),
            idle_fraction: (1.0 - busy / threads as f64).max(0.0),
            planning_fraction: cell.spread(|s| s.planning_seconds / s.seconds).median,
            threads,
            case: cell.case,
            size: cell.size.clone(),
            help,
        }
    }

    /// Whether the two differ only in their number of nodes.
    pub fn is_same_job(&self, other: &Self) -> bool {
        (self.case, self.help) == (other.case, other.help)
    }

    /// Half the distance between the quartiles, as a part of the median.
    pub fn spread(&self) -> f64 {
        (self.seconds_q3 - self.seconds_q1) / 2.0 / self.seconds
    }
}

/// A job whose `divide` gives no children has no tasks.
fn ratio(count: u64, tasks: u64) -> f64 {
    count as f64 / tasks.max(1) as f64
}
