//! Volunteers, honest or not, who come in by the machines' gateways.

use std::collections::{BTreeMap, BTreeSet};
use std::net::{Ipv4Addr, SocketAddr};
use std::time::Duration;

use bytes::Bytes;
use taskgrove_cluster::volunteer::{Config, Input, Output, View, Volunteer};
use taskgrove_cluster::{
    self as cluster, Instant, VolunteerAction, VolunteerEvent, VolunteerLinkId,
};
use taskgrove_protocol::limits::CHUNK_BYTES;
use taskgrove_protocol::volunteer::{Chunk, FromVolunteer, Gateway, ToVolunteer, framed};
use taskgrove_protocol::{AttemptId, BlobId, JobId, Kind, Note, Profile, Report, Task};

use super::driver::Chore;
use super::machine::{JOIN_SECRET, gateway, invitation, number};
use super::{Appointment, Lab};
use crate::conduct::{Conduct, Conscience};
use crate::cores::Cores;
use crate::disk::Files;
use crate::toy;

/// What a frame takes between a volunteer and its node.
const LATENCY: Duration = Duration::from_millis(1);

/// What it takes to set a thread going, so that tasks that come together do not end together.
const HANDOVER: Duration = Duration::from_micros(10);

const FIRST_ADDRESS: Ipv4Addr = Ipv4Addr::new(10, 128, 0, 1);

/// What kind of volunteer it is.
#[derive(Debug, Clone)]
pub struct Character {
    /// How honest it is.
    pub conduct: Conduct,
    /// How many times longer its tasks take than an ordinary machine's.
    pub slowness: u32,
    /// How many tasks it computes at once.
    pub threads: u16,
    /// What it says that it is.
    pub profile: Profile,
    /// The visitor whose address it shares, if it has none of its own.
    pub beside: Option<usize>,
    /// Whether it comes by the lab's invitation, and not by the plain link.
    pub is_invited: bool,
}

impl Character {
    /// An ordinary volunteer that comes by the plain link.
    pub fn stranger(conduct: Conduct) -> Self {
        Self { is_invited: false, ..conduct.into() }
    }
}

impl From<Conduct> for Character {
    fn from(conduct: Conduct) -> Self {
        let profile = Profile::new(Kind::Browser, 1);
        Self { conduct, slowness: 1, threads: 1, profile, beside: None, is_invited: true }
    }
}

#[derive(Default)]
pub(super) struct Visitors {
    all: Vec<Visitor>,
    /// The machine and the visitor at the ends of each open connection.
    visits: BTreeMap<VolunteerLinkId, (usize, usize)>,
    opened: u64,
}

struct Visitor {
    character: Character,
    secret: [u8; 32],
    conscience: Conscience,
    /// How often it has come.
    stay: u32,
    /// The jobs of which it has been given a task.
    jobs_seen: BTreeSet<JobId>,
    page: Option<Page>,
}

struct Page {
    volunteer: Volunteer,
    cores: Cores,
    files: Files,
    visit: Option<VolunteerLinkId>,
    wake: Option<Duration>,
}

/// Something that a visitor has to attend to.
pub(super) enum Errand {
    Wake,
    Hear(VolunteerLinkId, Input),
    Finish(AttemptId, Duration),
}

impl Lab {
    /// Has a new visitor open its link, and returns its number. Its name is `visitor-` and that.
    pub fn invite(&mut self, character: impl Into<Character>) -> usize {
        let (character, secret) = (character.into(), std::array::from_fn(|_| self.rng.u8(..)));
        let conscience = Conscience::new(character.conduct, self.rng.fork());
        let visitor = self.visitors.all.len();
        let (stay, jobs_seen, page) = Default::default();
        self.visitors.all.push(Visitor { character, secret, conscience, stay, jobs_seen, page });
        self.come_back(visitor);
        visitor
    }

    /// Has a visitor that has left open the link again, under the same key.
    pub(crate) fn come_back(&mut self, visitor: usize) {
        let mut gateways: Vec<_> = self.machines().map(gateway).collect();
        self.rng.shuffle(&mut gateways);
        let now = Instant(self.now());
        let Visitor { character, secret, stay, page: page @ None, .. } =
            &mut self.visitors.all[visitor]
        else {
            return;
        };
        let (name, profile) = (visitor_name(visitor), character.profile.clone());
        let token = match character.is_invited {
            true => cluster::invitation_token(&JOIN_SECRET, &invitation()),
            false => cluster::join_token(&JOIN_SECRET, 0),
        };
        let config = Config {
            secret: *secret,
            token,
            gateways,
            name,
            site: String::new(),
            threads: character.threads,
            profile,
        };
        let cores = Cores::new(character.threads.into());
        let volunteer = Volunteer::new(now, config);
        *page = Some(Page { volunteer, cores, files: Files::new(), visit: None, wake: None });
        *stay += 1;
        self.wake_visitor(visitor, Duration::ZERO);
    }

    /// Closes a visitor's page.
    pub fn leave(&mut self, visitor: usize) {
        self.hang_up_visit(visitor);
        self.visitors.all[visitor].page = None;
    }

    /// The numbers of all who have ever been invited.
    pub(crate) fn visitors(&self) -> std::ops::Range<usize> {
        0..self.visitors.all.len()
    }

    /// What a visitor's page shows, if it is open.
    pub fn view(&self, visitor: usize) -> Option<View> {
        Some(self.visitors.all[visitor].page.as_ref()?.volunteer.view())
    }

    /// How many wrong results a visitor has given for jobs.
    pub fn lies(&self, visitor: usize) -> u64 {
        self.visitors.all[visitor].conscience.lies
    }

    /// Whether a visitor has been given a task of this job.
    pub fn has_seen(&self, visitor: usize, job: JobId) -> bool {
        self.visitors.all[visitor].jobs_seen.contains(&job)
    }

    /// Has a visitor behave otherwise from now on.
    pub fn persuade(&mut self, visitor: usize, conduct: Conduct) {
        self.visitors.all[visitor].conscience.conduct = conduct;
    }

    /// Sends a message in a visitor's name, if it is connected.
    pub fn forge_visitor(&mut self, visitor: usize, message: &FromVolunteer) {
        let visit = self.visitors.all[visitor].page.as_ref().and_then(|page| page.visit);
        self.tell_gateway(visit, VolunteerEvent::Data(framed(message)));
    }

    fn page(&mut self, visitor: usize) -> &mut Page {
        self.visitors.all[visitor].page.as_mut().expect("only an open page has errands")
    }

    fn remind(&mut self, visitor: usize, delay: Duration, errand: Errand) {
        let stay = self.visitors.all[visitor].stay;
        self.agenda.after(delay, Appointment::Errand { visitor, stay, errand });
    }

    pub(super) fn on_errand(&mut self, visitor: usize, stay: u32, errand: Errand) {
        let known = &self.visitors.all[visitor];
        let Some(page) = known.page.as_ref().filter(|_| known.stay == stay) else { return };
        match errand {
            Errand::Wake => self.advance_visitor(visitor),
            Errand::Hear(visit, input) if page.visit == Some(visit) => self.tell(visitor, input),
            Errand::Hear(..) => {}
            Errand::Finish(attempt, took) => self.finish_task(visitor, attempt, took),
        }
    }

    fn tell(&mut self, visitor: usize, input: Input) {
        let now = Instant(self.now());
        self.page(visitor).volunteer.handle(now, input);
        self.wake_visitor(visitor, Duration::ZERO);
    }

    fn wake_visitor(&mut self, visitor: usize, delay: Duration) {
        let at = self.now() + delay;
        if self.page(visitor).wake.replace(at) != Some(at) {
            self.remind(visitor, delay, Errand::Wake);
        }
    }

    fn advance_visitor(&mut self, visitor: usize) {
        let now = self.now();
        let Page { volunteer, wake, .. } = self.page(visitor);
        if wake.take_if(|wake| *wake <= now).is_none() {
            return;
        }
        volunteer.advance(Instant(now));
        let outputs: Vec<_> = std::iter::from_fn(|| volunteer.poll_output()).collect();
        if let Some(timeout) = volunteer.poll_timeout() {
            self.wake_visitor(visitor, timeout - Instant(now));
        }
        outputs.into_iter().for_each(|output| self.oblige(visitor, output));
        let mut delay = Duration::ZERO;
        while let Some(task) = self.page(visitor).cores.start().cloned() {
            self.start_task(visitor, &task, delay);
            delay += HANDOVER;
        }
    }

    fn oblige(&mut self, visitor: usize, output: Output) {
        let page = self.page(visitor);
        match output {
            Output::Connect(gateway) => self.open_visit(visitor, &gateway),
            Output::Send(bytes) => {
                let visit = page.visit;
                self.tell_gateway(visit, VolunteerEvent::Data(bytes));
            }
            Output::Close => self.hang_up_visit(visitor),
            Output::Run(tasks) => {
                let jobs: Vec<_> = tasks.iter().map(|task| task.job).collect();
                tasks.into_iter().for_each(|task| page.cores.push(task));
                self.visitors.all[visitor].jobs_seen.extend(jobs);
            }
            Output::Abort(attempts) => page.cores.abort(&attempts),
            Output::Recall(blob) => {
                let bytes = toy::built_in().remove(&blob).map(Bytes::from);
                self.tell(visitor, Input::Recalled(blob, bytes));
            }
            Output::Keep(blob, bytes) => _ = page.files.insert(blob, bytes.into()),
            Output::Discard(blob) => _ = page.files.remove(&blob),
        }
    }

    fn open_visit(&mut self, visitor: usize, gateway: &Gateway) {
        let machine = number(gateway.addresses[0]).expect("every gateway is a machine's");
        if !self.machines[machine].is_running() {
            return;
        }
        self.visitors.opened += 1;
        let visit = VolunteerLinkId(self.visitors.opened);
        self.visitors.visits.insert(visit, (machine, visitor));
        self.page(visitor).visit = Some(visit);
        let place = self.visitors.all[visitor].character.beside.unwrap_or(visitor);
        let ip = Ipv4Addr::from_bits(FIRST_ADDRESS.to_bits() + place as u32);
        self.remind(visitor, LATENCY, Errand::Hear(visit, Input::Opened));
        self.tell_gateway(Some(visit), VolunteerEvent::Opened(SocketAddr::new(ip.into(), 1)));
    }

    fn hang_up_visit(&mut self, visitor: usize) {
        let visit = self.visitors.all[visitor].page.as_mut().and_then(|page| page.visit.take());
        self.tell_gateway(visit, VolunteerEvent::Closed);
        self.visitors.visits.retain(|&open, _| Some(open) != visit);
    }

    fn tell_gateway(&mut self, visit: Option<VolunteerLinkId>, event: VolunteerEvent) {
        if let Some(visit) = visit
            && let Some(&(machine, _)) = self.visitors.visits.get(&visit)
        {
            self.schedule(machine, LATENCY, Chore::Input(cluster::Input::Volunteer(visit, event)));
        }
    }

    pub(super) fn on_visit_action(&mut self, visit: VolunteerLinkId, action: VolunteerAction) {
        let Some(&(machine, visitor)) = self.visitors.visits.get(&visit) else { return };
        let input = match action {
            VolunteerAction::Send(bytes) => Input::Data(bytes),
            VolunteerAction::SendChunk(blob, offset) => {
                Input::Data(framed(&chunk(&self.disk(machine).files, blob, offset)))
            }
            VolunteerAction::Trust => return,
            VolunteerAction::Close => Input::Closed,
        };
        self.remind(visitor, LATENCY, Errand::Hear(visit, input));
    }

    fn start_task(&mut self, visitor: usize, task: &Task, delay: Duration) {
        let Character { slowness, conduct, .. } = self.visitors.all[visitor].character;
        let (attempt, took) = (task.attempt, toy::duration(&task.call) * slowness);
        self.computations += u64::from(task.job != JobId::NONE);
        if conduct == Conduct::Misleading {
            let checkpoint = Some(b"a false lead".to_vec().into());
            self.tell(visitor, Input::Noted(Note { attempt, percent: None, checkpoint }));
        }
        if task.job == JobId::NONE || conduct != Conduct::Stalling {
            self.remind(visitor, delay + took, Errand::Finish(attempt, took));
        }
    }

    fn finish_task(&mut self, visitor: usize, attempt: AttemptId, took: Duration) {
        let Visitor { conscience, page: Some(page), .. } = &mut self.visitors.all[visitor] else {
            return;
        };
        let Some(task) = page.cores.finish(attempt) else { return };
        let mut made = Files::new();
        let honest = toy::attempt(&task, &page.files, &mut made, 0);
        let outcome = conscience.answer(&task, honest);
        for bytes in made.into_values() {
            self.tell(visitor, Input::Made(attempt, bytes.into()));
        }
        self.tell(visitor, Input::Ran(Report::new(attempt, outcome, took)));
    }
}

pub(crate) fn visitor_name(visitor: usize) -> String {
    format!("visitor-{visitor}")
}

fn chunk(files: &Files, blob: BlobId, offset: u64) -> ToVolunteer {
    let Some(file) = files.get(&blob) else { return ToVolunteer::Denied(blob) };
    let bytes = file.iter().copied().skip(offset as usize).take(CHUNK_BYTES).collect();
    ToVolunteer::Chunk(Chunk { blob, length: file.len() as u64, offset, bytes })
}
