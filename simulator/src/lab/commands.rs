//! The commands that people run. Each repeats its request, at any node, until it has its answer.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use taskgrove_cluster::{HEARTBEAT, Input, LinkId, Remote, SILENCE};
use taskgrove_protocol::api::{
    Answer, Caller, JobDetails, Phase, Rated, Refusal, Request, Response, Status, Ticket,
};
use taskgrove_protocol::{JobId, Message, RequestId, Spec, TokenHash};

use super::{Lab, LabEvent};
use crate::Toy;
use crate::disk::Files;
use crate::network::End;

/// Names a command that was started.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct CommandId(pub(super) usize);

#[derive(Default)]
pub(super) struct Commands {
    all: Vec<CommandState>,
    /// The only machine that new commands talk to.
    contact: Option<usize>,
    /// The jobs that commands may submit, as opposed to forged messages.
    tickets: BTreeSet<JobId>,
    /// The submissions that each machine has been sent and has not answered.
    submissions: BTreeMap<(usize, LinkId, RequestId), JobId>,
}

struct CommandState {
    caller: Caller,
    request: Request,
    uploads: Files,
    contact: Option<usize>,
    /// The command's link to a node, and when it last heard anything there.
    link: Option<(LinkId, Duration)>,
    answer: Option<Answer>,
}

impl Lab {
    /// Has later commands talk to this machine only, or to any.
    pub fn set_contact(&mut self, machine: Option<usize>) {
        self.commands.contact = machine;
    }

    /// A new job's ticket.
    pub fn ticket(&mut self) -> Ticket {
        let id = JobId(self.rng.u64(..));
        self.commands.tickets.insert(id);
        Ticket { id, submitted_ms: self.rng.u64(..1 << 40) }
    }

    /// Starts a command.
    pub fn begin(&mut self, request: Request) -> CommandId {
        self.begin_with(request, Files::new())
    }

    /// Starts a command that uploads a job's blobs and submits it.
    pub fn begin_submit(&mut self, ticket: Ticket, toy: &Toy) -> CommandId {
        self.begin_with(Request::Submit(ticket, toy.spec()), toy.files())
    }

    pub(crate) fn begin_with(&mut self, request: Request, uploads: Files) -> CommandId {
        self.begin_as(Caller::Key, request, uploads)
    }

    /// Makes a request on a token's authority, with the blobs of `toy` at hand.
    #[track_caller]
    pub fn ask_as(&mut self, token: TokenHash, request: Request, toy: &Toy) -> Answer {
        let command = self.begin_as(Caller::Token(token), request, toy.files());
        self.wait_for(command)
    }

    fn begin_as(&mut self, caller: Caller, request: Request, uploads: Files) -> CommandId {
        let Commands { all, contact, .. } = &mut self.commands;
        let command = CommandId(all.len());
        all.push(CommandState {
            caller,
            request,
            uploads,
            contact: *contact,
            link: None,
            answer: None,
        });
        self.on_command_timer(command);
        command
    }

    /// What a command was told, if it has ended.
    pub fn answer(&self, command: CommandId) -> Option<&Answer> {
        self.commands.all[command.0].answer.as_ref()
    }

    /// Waits for a command to end.
    #[track_caller]
    pub fn wait_for(&mut self, command: CommandId) -> Answer {
        self.run_until("a command ends", |lab| lab.answer(command).is_some());
        self.answer(command).cloned().expect("it has ended")
    }

    /// Runs a command to its end.
    #[track_caller]
    pub fn ask(&mut self, request: Request) -> Answer {
        let command = self.begin(request);
        self.wait_for(command)
    }

    /// Submits a job, and waits for the acknowledgement.
    #[track_caller]
    pub fn submit(&mut self, toy: &Toy) -> JobId {
        self.submit_with(toy, |spec| spec)
    }

    /// Submits a job with other options than the defaults.
    #[track_caller]
    pub fn submit_with(&mut self, toy: &Toy, options: impl FnOnce(Spec) -> Spec) -> JobId {
        let (ticket, spec) = (self.ticket(), options(Spec::clone(&toy.spec())));
        let command = self.begin_with(Request::Submit(ticket, spec.into()), toy.files());
        self.wait_for(command).expect("the job should be acknowledged");
        ticket.id
    }

    /// How the cluster stands.
    #[track_caller]
    pub fn status(&mut self) -> Status {
        match self.ask(Request::Status) {
            Ok(Response::Status(status)) => *status,
            other => panic!("expected the status, and got {other:?}"),
        }
    }

    /// Every peer that the master knows.
    #[track_caller]
    pub fn ratings(&mut self) -> Vec<Rated> {
        let mut all: Vec<Rated> = Vec::new();
        loop {
            match self.ask(Request::Ratings(all.last().map(|peer| peer.id))) {
                Ok(Response::Ratings(page)) if page.is_empty() => return all,
                Ok(Response::Ratings(page)) => all.extend(page),
                other => panic!("expected ratings, and got {other:?}"),
            }
        }
    }

    /// How a job stands.
    #[track_caller]
    pub fn show(&mut self, job: JobId) -> JobDetails {
        details(self.ask(Request::Show(job)))
    }

    /// Waits for a job to end.
    #[track_caller]
    pub fn finish(&mut self, job: JobId) -> JobDetails {
        details(self.ask(Request::Wait(job)))
    }

    pub(super) fn on_command_timer(&mut self, command: CommandId) {
        let client = &self.commands.all[command.0];
        if client.answer.is_some() {
            return;
        }
        if client.link.is_none_or(|(_, heard)| self.now() - heard >= SILENCE) {
            self.disconnect(command);
            self.connect(command);
        }
        self.events.after(HEARTBEAT, LabEvent::CommandTimer(command));
    }

    fn connect(&mut self, command: CommandId) {
        let client = &self.commands.all[command.0];
        let open = self.running().filter(|&machine| client.contact.is_none_or(|e| e == machine));
        let (open, uploads) = (open.collect::<Vec<_>>(), client.uploads.clone());
        let Some(machine) = self.rng.choice(open) else { return };
        let link = self.network.open(End::Command(command.0), End::Machine(machine));
        self.commands.all[command.0].link = Some((link, self.now()));
        self.feed(machine, Input::Connected(link, Remote::Client));
        self.store(machine, uploads);
        self.repeat(command, link);
    }

    fn repeat(&mut self, command: CommandId, link: LinkId) {
        let CommandState { caller, request, .. } = &self.commands.all[command.0];
        let ask = Message::Ask(RequestId(0), *caller, request.clone());
        self.send(End::Command(command.0), link, &ask);
    }

    fn disconnect(&mut self, command: CommandId) {
        if let Some((link, _)) = self.commands.all[command.0].link.take() {
            self.close(End::Command(command.0), link);
        }
    }

    /// A command asks again at once while its job runs, and at its next timer if it is put off.
    pub(super) fn on_command_message(&mut self, command: CommandId, message: Message) {
        let client = &mut self.commands.all[command.0];
        let Some((link, heard)) = &mut client.link else { return };
        *heard = self.events.now();
        let link = *link;
        let Message::Answer(_, answer) = message else { return };
        match (&client.request, &answer) {
            (Request::Wait(_), Ok(Response::Job(job)))
                if matches!(job.summary.phase, Phase::Running { .. }) =>
            {
                return self.repeat(command, link);
            }
            (Request::Session(..), Err(Refusal::Busy)) => client.answer = Some(answer),
            (_, Err(Refusal::NoMaster | Refusal::Busy)) => {}
            _ => client.answer = Some(answer),
        }
        self.disconnect(command);
    }

    pub(super) fn observe_request(&mut self, machine: usize, input: &Input) {
        if let Input::Received(link, Message::Ask(id, _, Request::Submit(ticket, _))) = input
            && self.commands.tickets.contains(&ticket.id)
        {
            self.commands.submissions.insert((machine, *link, *id), ticket.id);
        }
    }

    /// An acknowledgement is checked as it leaves the master, when its promise must already hold.
    pub(super) fn observe_answer(&mut self, machine: usize, link: LinkId, message: &Message) {
        if let Message::Answer(id, answer) = message
            && let Some(job) = self.commands.submissions.remove(&(machine, link, *id))
            && let Some(workers) = self.machines[machine].process.as_ref().and_then(|p| p.workers)
            && answer.is_ok()
        {
            // A node with no link has had nobody to tell that its workers have left.
            let is_alone = workers == 0 || self.neighbours(machine).is_empty();
            assert_stored(self, job, if is_alone { 1 } else { 2 });
        }
    }
}

#[track_caller]
fn details(answer: Answer) -> JobDetails {
    match answer {
        Ok(Response::Job(details)) => *details,
        other => panic!("expected a job, and got {other:?}"),
    }
}

/// Panics unless an acknowledged job, and each of its blobs, has reached at least this many disks.
fn assert_stored(lab: &Lab, job: JobId, disks: usize) {
    let copies: Vec<_> = lab.disks_ever().filter_map(|disk| disk.job(job)).collect();
    assert!(copies.len() >= disks, "job {job} was acknowledged on {} disks", copies.len());
    for blob in copies.iter().flat_map(|job| &job.spec).flat_map(|spec| spec.blobs()) {
        let is_built_in = Toy::modules().contains(&blob);
        let copies = lab.disks_ever().filter(|disk| is_built_in || disk.has(blob)).count();
        assert!(copies >= disks, "job {job} was acknowledged with a blob on {copies} disks");
    }
}
