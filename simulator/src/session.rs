//! The client of a session, whose calls are toy tasks.

use std::collections::BTreeMap;
use std::time::Duration;

use taskgrove_cluster::CallTracker;
use taskgrove_protocol::api::{
    Answer, CallNumber, Event, NewCall, Refusal, Request, Response, SessionRequest, Withdrawal,
};
use taskgrove_protocol::{Body, JobId, Payload, PythonCode, Spec};

use crate::disk::Files;
use crate::lab::FOREVER;
use crate::{Lab, Toy};

/// The pause before a master is asked again that had no answer yet.
const PAUSE: Duration = Duration::from_millis(10);

/// It makes requests only while it is run, and checks each output as it arrives.
pub struct ToySession {
    /// The session's job.
    pub job: JobId,
    /// The output of each call that has ended.
    pub outputs: BTreeMap<CallNumber, Payload>,
    /// All that it has heard.
    pub events: Vec<Event>,
    tracker: CallTracker,
    count: CallNumber,
    /// The right output of each unfinished call.
    expected: BTreeMap<CallNumber, Payload>,
    /// The blobs that the right outputs refer to.
    files: Files,
}

impl ToySession {
    /// Makes a job into a session.
    pub fn spec(spec: Spec) -> Spec {
        let [environment, archive] = Toy::modules();
        Spec { leaf_body: Some(Body::Python(PythonCode { environment, archive }.into())), ..spec }
    }

    /// Submits the job.
    #[track_caller]
    pub fn open(lab: &mut Lab) -> Self {
        let job = lab.submit_with(&Toy::sweep(1, Duration::ZERO), Self::spec);
        let (outputs, events, expected, files) = Default::default();
        Self { job, outputs, events, tracker: CallTracker::default(), count: 0, expected, files }
    }

    /// Adds a call for each of a sweep's tasks. Each is given the outputs of the calls in `inputs`.
    pub fn add(&mut self, toy: &Toy, inputs: &[CallNumber]) {
        let blobs = Vec::from_iter(inputs.iter().flat_map(|it| self.outputs[it].blobs.clone()));
        for task in 0..toy.tasks {
            let (input, output) = toy.call(task, blobs.clone(), &mut self.files);
            self.tracker.add(NewCall { number: self.count, function: 0, input });
            self.expected.insert(self.count, output);
            self.count += 1;
        }
    }

    /// Has no more use for a call.
    pub fn free(&mut self, call: CallNumber) {
        self.expected.remove(&call);
        self.tracker.free(call);
    }

    /// Tries to withdraw a call that has been sent, and returns whether it will never run.
    #[track_caller]
    pub fn withdraw(&mut self, lab: &mut Lab, call: CallNumber) -> bool {
        while self.tracker.withdraw(call).is_none() {
            let request = SessionRequest::Withdraw(self.tracker.cursor().epoch, vec![call]);
            match self.ask(lab, request) {
                Ok(Response::Withdrawals(it)) if it == [Withdrawal::Begun] => break,
                Ok(Response::Withdrawals(it)) if it == [Withdrawal::Withdrawn] => {
                    self.free(call);
                    return true;
                }
                _ => self.run_for(lab, PAUSE),
            }
        }
        false
    }

    /// Sends and listens for at least this long.
    #[track_caller]
    pub fn run_for(&mut self, lab: &mut Lab, time: Duration) {
        let end = lab.now() + time;
        while lab.now() < end {
            self.exchange(lab);
        }
    }

    /// Sends and listens until every call has ended.
    #[track_caller]
    pub fn finish(&mut self, lab: &mut Lab) {
        let deadline = lab.now() + FOREVER;
        while !self.expected.is_empty() {
            assert!(lab.now() < deadline, "calls {:?} never end", self.expected.keys());
            self.exchange(lab);
        }
    }

    /// Makes one request of the session.
    #[track_caller]
    pub fn ask(&self, lab: &mut Lab, request: SessionRequest) -> Answer {
        lab.ask(Request::Session(self.job, request))
    }

    #[track_caller]
    fn exchange(&mut self, lab: &mut Lab) {
        let change = self.tracker.next_change();
        if self.ask(lab, change).is_err() {
            self.tracker.start_over();
        }
        match self.ask(lab, SessionRequest::Listen(self.tracker.cursor())) {
            Ok(Response::Events(events)) => {
                self.tracker.on_events(events).into_iter().for_each(|event| self.on_event(event))
            }
            Err(Refusal::Busy) => lab.run_for(PAUSE),
            other => panic!("expected events, and got {other:?}"),
        }
    }

    fn on_event(&mut self, event: Event) {
        if let Event::Ended(call, output) = &event {
            let expected = self.expected.remove(call);
            assert_eq!(Some(output), expected.as_ref(), "call {call} has ended wrongly, or twice");
            self.outputs.insert(*call, output.clone());
        }
        self.events.push(event);
    }
}
