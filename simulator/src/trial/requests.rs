//! Makes a scenario's requests, and notes how its runs end.

use std::time::Duration;

use taskgrove_protocol::api::{Request, Ticket};
use taskgrove_protocol::{BlobId, JobState, Money, RequestId, SchedulingOptions, Spec};

use super::{Appointment, Happening, TICK, World, seconds, ticks, work};

impl World<'_> {
    pub(super) fn schedule_requests(&mut self) {
        for (place, request) in self.scenario.requests.iter().enumerate() {
            self.at_tick(request.tick, Appointment::Request(place));
        }
    }

    pub(super) fn ask(&mut self, place: usize) {
        self.unasked -= 1;
        let order = &self.catalogue.orders[place];
        let Some(module) = order.module else {
            let policy = self.trial.scheduling.policy.clone().unwrap_or_default();
            return self.request(Request::Place(policy, order.chunks.to_vec()));
        };
        let spec = self.spec(place, module);
        self.running
            .insert(place, spec.scheduling.deadline.map(|deadline| self.clock() + deadline));
        self.note_run(Happening::Submitted, place);
        let ticket = Ticket { id: work::job(place), submitted_ms: place as u64 };
        self.request(Request::Submit(ticket, spec.into()));
    }

    fn request(&mut self, request: Request) {
        self.scheduler.ask(self.now(), RequestId(0), request);
        self.nudge_scheduler();
    }

    /// A run knows its own size, as a job does that gives an estimate.
    fn spec(&self, place: usize, module: BlobId) -> Spec {
        let (request, order) = (&self.scenario.requests[place], &self.catalogue.orders[place]);
        let of_trial = self.trial.deadline.map(|tick| ticks(tick).saturating_sub(self.clock()));
        let scheduling = SchedulingOptions {
            budget: request.budget.and_then(|budget| Money::try_from(budget).ok()),
            start_by: request.start_by.map(ticks),
            deadline: request.deadline.map(ticks).into_iter().chain(of_trial).min(),
            estimate: Some(seconds(order.mflop / self.catalogue.best_mflops)),
            ..self.trial.scheduling.clone()
        };
        let spec = Spec::new(String::new(), module.into(), order.input());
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
                    let is_right = finished.output == self.catalogue.orders[place].right_result();
                    let is_late = deadline.is_some_and(|deadline| self.clock() > deadline);
                    self.meter.on_done(is_right, is_late, finished.provenance.unconfirmed);
                    self.end_run(Happening::Done, place);
                }
                Some(_) => self.end_run(Happening::Stopped, place),
                // The master has refused it, since too many are running. It is made again later.
                None => {
                    self.unasked += 1;
                    self.agenda.after(TICK, Appointment::Request(place));
                }
            }
            self.running.remove(&place);
        }
    }

    fn end_run(&mut self, how: Happening, place: usize) {
        self.meter.on_ended(self.clock());
        self.note_run(how, place);
        self.request(Request::Delete(work::job(place)));
    }
}
