//! Makes a scenario's requests, and notes how its runs end.

use std::time::Duration;

use taskgrove_protocol::api::{Request, Ticket};
use taskgrove_protocol::{BlobId, JobState, Money, RequestId, SchedulingOptions, Spec};

use super::{LogEvent, TICK, TrialEvent, TrialState, seconds, ticks, work};

impl TrialState<'_> {
    pub(super) fn schedule_requests(&mut self) {
        for (place, request) in self.scenario.requests.iter().enumerate() {
            self.at_tick(request.tick, TrialEvent::Request(place));
        }
    }

    pub(super) fn ask(&mut self, place: usize) {
        self.pending_requests -= 1;
        let asked = &self.catalogue.requests[place];
        let Some(module) = asked.module else {
            let policy = self.trial.scheduling.policy.clone().unwrap_or_default();
            return self.request(Request::Place(policy, asked.chunks.to_vec()));
        };
        let spec = self.spec(place, module);
        self.running
            .insert(place, spec.scheduling.deadline.map(|deadline| self.clock() + deadline));
        self.note_run(LogEvent::Submitted, place);
        let ticket = Ticket { id: work::job(place), submitted_ms: place as u64 };
        self.request(Request::Submit(ticket, spec.into()));
    }

    fn request(&mut self, request: Request) {
        self.scheduler.ask(self.now(), RequestId(0), request);
        self.schedule_advance();
    }

    /// A run knows its own size, as a job does that gives an estimate.
    fn spec(&self, place: usize, module: BlobId) -> Spec {
        let (request, asked) = (&self.scenario.requests[place], &self.catalogue.requests[place]);
        let of_trial = self.trial.deadline.map(|tick| ticks(tick).saturating_sub(self.clock()));
        let scheduling = SchedulingOptions {
            budget: request.budget.and_then(|budget| Money::try_from(budget).ok()),
            start_by: request.start_by.map(ticks),
            deadline: request.deadline.map(ticks).into_iter().chain(of_trial).min(),
            estimate: Some(seconds(asked.mflop / self.catalogue.best_mflops)),
            ..self.trial.scheduling.clone()
        };
        let spec = Spec::new(String::new(), module.into(), asked.input());
        let (is_open, check_percent) = (request.open, request.check);
        Spec { scheduling, is_open, check_percent, reassign_after: Duration::MAX, ..spec }
    }

    pub(super) fn note_ended_runs(&mut self) {
        if self.scheduler.running() == self.running.len() {
            return;
        }
        for (place, deadline) in self.running.clone() {
            match self.scheduler.job(work::job(place)).map(|job| &job.state) {
                Some(JobState::Running) => continue,
                Some(JobState::Done(finished)) => {
                    let is_right = finished.output == self.catalogue.requests[place].right_result();
                    let is_late = deadline.is_some_and(|deadline| self.clock() > deadline);
                    self.meter.on_done(is_right, is_late, finished.provenance.unconfirmed);
                    self.end_run(LogEvent::Done, place);
                }
                Some(_) => self.end_run(LogEvent::Stopped, place),
                // The master has refused it, since too many are running. It is made again later.
                None => {
                    self.pending_requests += 1;
                    self.events.after(TICK, TrialEvent::Request(place));
                }
            }
            self.running.remove(&place);
        }
    }

    fn end_run(&mut self, how: LogEvent, place: usize) {
        self.meter.on_ended(self.clock());
        self.note_run(how, place);
        self.request(Request::Delete(work::job(place)));
    }
}
