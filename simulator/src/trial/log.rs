//! What a trial tells: a line for each thing that happens, and the totals.

use std::time::Duration;

use serde::Serialize;
use taskgrove_protocol::Money;

use super::{TICK, TrialState};

/// Messages and exams take milliseconds, for which no further tick is counted.
const GRACE: Duration = Duration::from_millis(500);

/// One line of the event log.
#[derive(Debug, Serialize)]
pub struct LogLine<'a> {
    /// The time in seconds since the first tick began. Work is logged when it ends.
    pub at: f64,
    /// What happened.
    pub event: LogEvent,
    /// The peer where it happened.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub worker: Option<&'a str>,
    /// The request that the event belongs to, counting from 1.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub request: Option<usize>,
    /// The name of the dataset or the prototype.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub name: Option<&'a str>,
    /// How long the work took.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub seconds: Option<f64>,
    /// Whether the work was cut short.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub abandoned: bool,
}

/// What a line of the event log reports.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum LogEvent {
    /// A worker has fetched a chunk.
    Uploaded,
    /// A worker has prepared a prototype.
    Built,
    /// A worker has computed a task.
    Calculated,
    /// A run was asked for.
    Submitted,
    /// A run has a result.
    Done,
    /// A run's budget ran out.
    Stopped,
    /// A peer has come, or is back.
    Joined,
    /// A peer has left, crashed or been cut off.
    Left,
}

/// What a trial came to. Ticks of work are summed over threads, and then rounded up.
#[derive(Debug, Default, Clone, Copy, PartialEq, Serialize)]
pub struct Totals {
    /// The ticks spent fetching data.
    pub uploading_ticks: u64,
    /// The ticks spent preparing prototypes.
    pub building_ticks: u64,
    /// The ticks spent computing, with checks and abandoned attempts.
    pub calculating_ticks: u64,
    /// What uploading, building and calculating cost, billed to the exact time.
    pub money: f64,
    /// The ticks until the last run ended.
    pub elapsed_ticks: u64,
    /// The time until the last run ended, unrounded.
    pub elapsed_seconds: f64,
    /// The tasks that were computed to their end.
    pub computations: u64,
    /// The runs that have a result.
    pub done: u64,
    /// The runs that have a result, but missed a deadline.
    pub late: u64,
    /// The runs whose result is wrong, because a lie has passed.
    pub wrong: u64,
    /// The tasks of finished runs that rest on strangers' word alone.
    pub unconfirmed: u64,
    /// The runs whose budgets ran out.
    pub stopped: u64,
    /// The requests that could not be carried out.
    pub unfinished: u64,
}

#[derive(Default)]
pub(super) struct Meter {
    /// Uploading, building and calculating, which are the first three of [`LogEvent`].
    work: [Duration; 3],
    money: Money,
    elapsed: Duration,
    ended: u64,
    counts: Totals,
}

/// A stretch of one thread's time.
pub(super) struct ThreadTime<'a> {
    pub kind: LogEvent,
    pub request: Option<usize>,
    pub name: Option<&'a str>,
    pub began: Duration,
    pub is_whole: bool,
}

impl Meter {
    pub fn on_done(&mut self, is_right: bool, is_late: bool, unconfirmed: u64) {
        self.counts.unconfirmed += unconfirmed;
        self.counts.done += 1;
        self.counts.wrong += u64::from(!is_right);
        self.counts.late += u64::from(is_late);
    }

    pub fn on_ended(&mut self, at: Duration) {
        self.elapsed = at;
        self.ended += 1;
    }

    pub fn totals(&self, unfinished: usize) -> Totals {
        let ticks =
            |time: Duration| time.saturating_sub(GRACE).div_duration_f64(TICK).ceil() as u64;
        let [uploading_ticks, building_ticks, calculating_ticks] = self.work.map(ticks);
        Totals {
            uploading_ticks,
            building_ticks,
            calculating_ticks,
            money: (self.money.amount() * 1e6).round() / 1e6,
            elapsed_ticks: ticks(self.elapsed),
            elapsed_seconds: in_seconds(self.elapsed),
            stopped: self.ended - self.counts.done,
            unfinished: unfinished as u64,
            ..self.counts
        }
    }
}

impl TrialState<'_> {
    pub(super) fn note_run(&mut self, event: LogEvent, place: usize) {
        let name = self.scenario.requests[place].run.as_deref();
        let line = LogLine { request: Some(place + 1), name, ..LogLine::new(self.clock(), event) };
        (self.log)(&line);
    }

    pub(super) fn note_presence(&mut self, event: LogEvent, number: usize) {
        let line = LogLine::new(self.clock(), event);
        let worker = self.machines[number].as_ref().map(|machine| machine.name.as_str());
        (self.log)(&LogLine { worker, ..line });
    }

    pub(super) fn note_work(&mut self, number: usize, work: ThreadTime) {
        let (time, line) = (self.events.now() - work.began, LogLine::new(self.clock(), work.kind));
        let Some(machine) = &self.machines[number] else { return };
        self.meter.work[work.kind as usize] += time;
        self.meter.money += machine.price.for_thread(machine.threads.into(), time);
        self.meter.counts.computations +=
            u64::from(work.kind == LogEvent::Calculated && work.is_whole);
        (self.log)(&LogLine {
            worker: Some(&machine.name),
            request: work.request.map(|place| place + 1),
            name: work.name,
            seconds: Some(in_seconds(time)),
            abandoned: !work.is_whole,
            ..line
        });
    }
}

impl LogLine<'_> {
    fn new(at: Duration, event: LogEvent) -> Self {
        Self {
            at: in_seconds(at),
            event,
            worker: None,
            request: None,
            name: None,
            seconds: None,
            abandoned: false,
        }
    }
}

/// Converts a time, rounded down to the microsecond.
fn in_seconds(time: Duration) -> f64 {
    time.as_micros() as f64 / 1e6
}
