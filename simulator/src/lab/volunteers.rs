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
use taskgrove_protocol::volunteer::{Chunk, FromVolunteer, ToVolunteer, Transport, framed};
use taskgrove_protocol::{AttemptId, BlobId, Gateway, JobId, Kind, Note, Profile, Report, Task};

use super::driver::NodeEvent;
use super::machine::{JOIN_SECRET, gateway, invitation, number};
use super::{Lab, LabEvent};
use crate::behaviour::{Answerer, Behaviour};
use crate::cores::Cores;
use crate::disk::Files;
use crate::event_queue::Alarm;
use crate::toy;

/// What a frame takes between a volunteer and its node.
const LATENCY: Duration = Duration::from_millis(1);

/// What it takes to set a thread going, so that tasks that come together do not end together.
const THREAD_START: Duration = Duration::from_micros(10);

const FIRST_ADDRESS: Ipv4Addr = Ipv4Addr::new(10, 128, 0, 1);

/// How a simulated volunteer is configured.
#[derive(Debug, Clone)]
pub struct VolunteerSetup {
    /// How honest it is.
    pub behaviour: Behaviour,
    /// How many times longer its tasks take than an ordinary machine's.
    pub slowness: u32,
    /// How many tasks it computes at once.
    pub threads: u16,
    /// The hardware and price that the volunteer declares.
    pub profile: Profile,
    /// The volunteer whose address it shares, if it has none of its own.
    pub shares_address_with: Option<usize>,
    /// Whether it comes by the lab's invitation, and not by the plain link.
    pub is_invited: bool,
}

impl VolunteerSetup {
    /// An ordinary volunteer that comes by the plain link.
    pub fn stranger(behaviour: Behaviour) -> Self {
        Self { is_invited: false, ..behaviour.into() }
    }
}

impl From<Behaviour> for VolunteerSetup {
    fn from(behaviour: Behaviour) -> Self {
        let profile = Profile::new(Kind::Browser, 1);
        Self {
            behaviour,
            slowness: 1,
            threads: 1,
            profile,
            shares_address_with: None,
            is_invited: true,
        }
    }
}

#[derive(Default)]
pub(super) struct Volunteers {
    all: Vec<VolunteerState>,
    /// The machine and the volunteer at the ends of each open connection.
    links: BTreeMap<VolunteerLinkId, (usize, usize)>,
    opened: u64,
}

struct VolunteerState {
    setup: VolunteerSetup,
    secret: [u8; 32],
    answerer: Answerer,
    /// How often the volunteer has opened its page.
    page_loads: u32,
    /// The jobs of which it has been given a task.
    jobs_seen: BTreeSet<JobId>,
    page: Option<Page>,
}

struct Page {
    core: Volunteer,
    cores: Cores,
    files: Files,
    link: Option<VolunteerLinkId>,
    alarm: Alarm,
}

/// An event for one volunteer's page.
pub(super) enum PageEvent {
    Wake,
    Receive(VolunteerLinkId, Input),
    Finish(AttemptId, Duration),
}

impl Lab {
    /// Has a new volunteer open its link, and returns its number. Its name is `volunteer-` and that.
    pub fn add_volunteer(&mut self, setup: impl Into<VolunteerSetup>) -> usize {
        let (setup, secret) = (setup.into(), std::array::from_fn(|_| self.rng.u8(..)));
        let answerer = Answerer::new(setup.behaviour, self.rng.fork());
        let volunteer = self.volunteers.all.len();
        let (page_loads, jobs_seen, page) = Default::default();
        self.volunteers.all.push(VolunteerState {
            setup,
            secret,
            answerer,
            page_loads,
            jobs_seen,
            page,
        });
        self.rejoin(volunteer);
        volunteer
    }

    /// Has a volunteer that has left open the link again, under the same key.
    pub(crate) fn rejoin(&mut self, volunteer: usize) {
        let mut gateways: Vec<_> = self.machines().map(gateway).collect();
        self.rng.shuffle(&mut gateways);
        let now = Instant(self.now());
        let VolunteerState { setup, secret, page_loads, page: page @ None, .. } =
            &mut self.volunteers.all[volunteer]
        else {
            return;
        };
        let (name, profile) = (volunteer_name(volunteer), setup.profile.clone());
        let token = match setup.is_invited {
            true => cluster::invitation_token(&JOIN_SECRET, &invitation()),
            false => cluster::join_token(&JOIN_SECRET, 0),
        };
        let config = Config {
            secret: *secret,
            token,
            gateways,
            name,
            site: String::new(),
            threads: setup.threads,
            profile,
        };
        let cores = Cores::new(setup.threads.into());
        let core = Volunteer::new(now, config);
        *page =
            Some(Page { core, cores, files: Files::new(), link: None, alarm: Alarm::default() });
        *page_loads += 1;
        self.wake_page(volunteer, Duration::ZERO);
    }

    /// Closes a volunteer's page.
    pub fn leave(&mut self, volunteer: usize) {
        self.disconnect_volunteer(volunteer);
        self.volunteers.all[volunteer].page = None;
    }

    /// The numbers of all volunteers that have ever been added.
    pub(crate) fn volunteers(&self) -> std::ops::Range<usize> {
        0..self.volunteers.all.len()
    }

    /// What a volunteer's page shows, if it is open.
    pub fn view(&self, volunteer: usize) -> Option<View> {
        Some(self.volunteers.all[volunteer].page.as_ref()?.core.view())
    }

    /// How many wrong results a volunteer has given for jobs.
    pub fn lies(&self, volunteer: usize) -> u64 {
        self.volunteers.all[volunteer].answerer.lies
    }

    /// Whether a volunteer has been given a task of this job.
    pub fn has_seen(&self, volunteer: usize, job: JobId) -> bool {
        self.volunteers.all[volunteer].jobs_seen.contains(&job)
    }

    /// Has a volunteer behave otherwise from now on.
    pub fn set_behaviour(&mut self, volunteer: usize, behaviour: Behaviour) {
        self.volunteers.all[volunteer].answerer.behaviour = behaviour;
    }

    /// Sends a message in a volunteer's name, if it is connected.
    pub fn forge_from_volunteer(&mut self, volunteer: usize, message: &FromVolunteer) {
        let link = self.volunteers.all[volunteer].page.as_ref().and_then(|page| page.link);
        self.send_to_gateway(link, VolunteerEvent::Data(framed(message)));
    }

    fn page(&mut self, volunteer: usize) -> &mut Page {
        self.volunteers.all[volunteer].page.as_mut().expect("only an open page has events")
    }

    fn schedule_page(&mut self, volunteer: usize, delay: Duration, event: PageEvent) {
        let page_loads = self.volunteers.all[volunteer].page_loads;
        self.events.after(delay, LabEvent::Page { volunteer, page_loads, event });
    }

    pub(super) fn on_page_event(&mut self, volunteer: usize, page_loads: u32, event: PageEvent) {
        let known = &self.volunteers.all[volunteer];
        let Some(page) = known.page.as_ref().filter(|_| known.page_loads == page_loads) else {
            return;
        };
        match event {
            PageEvent::Wake => self.advance_page(volunteer),
            PageEvent::Receive(link, input) if page.link == Some(link) => {
                self.feed_page(volunteer, input)
            }
            PageEvent::Receive(..) => {}
            PageEvent::Finish(attempt, took) => self.finish_task(volunteer, attempt, took),
        }
    }

    fn feed_page(&mut self, volunteer: usize, input: Input) {
        let now = Instant(self.now());
        self.page(volunteer).core.handle(now, input);
        self.wake_page(volunteer, Duration::ZERO);
    }

    fn wake_page(&mut self, volunteer: usize, delay: Duration) {
        let at = self.now() + delay;
        if self.page(volunteer).alarm.set(Some(at)) {
            self.schedule_page(volunteer, delay, PageEvent::Wake);
        }
    }

    fn advance_page(&mut self, volunteer: usize) {
        let now = self.now();
        let Page { core, alarm, .. } = self.page(volunteer);
        if !alarm.take_due(now) {
            return;
        }
        core.advance(Instant(now));
        let outputs: Vec<_> = std::iter::from_fn(|| core.poll_output()).collect();
        if let Some(timeout) = core.poll_timeout() {
            self.wake_page(volunteer, timeout - Instant(now));
        }
        outputs.into_iter().for_each(|output| self.carry_out_for_page(volunteer, output));
        let mut delay = Duration::ZERO;
        while let Some(task) = self.page(volunteer).cores.start(now).cloned() {
            self.start_task(volunteer, &task, delay);
            delay += THREAD_START;
        }
    }

    fn carry_out_for_page(&mut self, volunteer: usize, output: Output) {
        let page = self.page(volunteer);
        match output {
            Output::Connect(gateway) => self.connect_volunteer(volunteer, &gateway),
            Output::Send(bytes) => {
                let link = page.link;
                self.send_to_gateway(link, VolunteerEvent::Data(bytes));
            }
            Output::Close => self.disconnect_volunteer(volunteer),
            Output::Run(tasks) => {
                let jobs: Vec<_> = tasks.iter().map(|task| task.job).collect();
                tasks.into_iter().for_each(|task| page.cores.push(task));
                self.volunteers.all[volunteer].jobs_seen.extend(jobs);
            }
            Output::Abort(attempts) => page.cores.abort(&attempts),
            Output::Recall(blob) => {
                let bytes = toy::built_in().remove(&blob).map(Bytes::from);
                self.feed_page(volunteer, Input::Recalled(blob, bytes));
            }
            Output::Keep(blob, bytes) => _ = page.files.insert(blob, bytes.into()),
            Output::Discard(blob) => _ = page.files.remove(&blob),
        }
    }

    fn connect_volunteer(&mut self, volunteer: usize, gateway: &Gateway) {
        let machine = number(gateway.addresses[0]).expect("every gateway is a machine's");
        if !self.machines[machine].is_running() {
            return;
        }
        self.volunteers.opened += 1;
        let link = VolunteerLinkId(self.volunteers.opened);
        self.volunteers.links.insert(link, (machine, volunteer));
        self.page(volunteer).link = Some(link);
        let place = self.volunteers.all[volunteer].setup.shares_address_with.unwrap_or(volunteer);
        let ip = Ipv4Addr::from_bits(FIRST_ADDRESS.to_bits() + place as u32);
        self.schedule_page(
            volunteer,
            LATENCY,
            PageEvent::Receive(link, Input::Opened(Transport::WebRtc)),
        );
        self.send_to_gateway(Some(link), VolunteerEvent::Opened(SocketAddr::new(ip.into(), 1)));
    }

    fn disconnect_volunteer(&mut self, volunteer: usize) {
        let link = self.volunteers.all[volunteer].page.as_mut().and_then(|page| page.link.take());
        self.send_to_gateway(link, VolunteerEvent::Closed);
        self.volunteers.links.retain(|&open, _| Some(open) != link);
    }

    fn send_to_gateway(&mut self, link: Option<VolunteerLinkId>, event: VolunteerEvent) {
        if let Some(link) = link
            && let Some(&(machine, _)) = self.volunteers.links.get(&link)
        {
            self.schedule(
                machine,
                LATENCY,
                NodeEvent::Input(cluster::Input::Volunteer(link, event)),
            );
        }
    }

    pub(super) fn on_volunteer_action(&mut self, link: VolunteerLinkId, action: VolunteerAction) {
        let Some(&(machine, volunteer)) = self.volunteers.links.get(&link) else { return };
        let input = match action {
            VolunteerAction::Send(bytes) => Input::Data(bytes),
            VolunteerAction::SendChunk(blob, offset) => {
                Input::Data(framed(&chunk(&self.disk(machine).files, blob, offset)))
            }
            VolunteerAction::Trust => return,
            VolunteerAction::Close => Input::Closed,
        };
        self.schedule_page(volunteer, LATENCY, PageEvent::Receive(link, input));
    }

    fn start_task(&mut self, volunteer: usize, task: &Task, delay: Duration) {
        let VolunteerSetup { slowness, behaviour, .. } = self.volunteers.all[volunteer].setup;
        let (attempt, took) = (task.attempt, toy::duration(&task.call) * slowness);
        self.computations += u64::from(task.job != JobId::NONE);
        if behaviour == Behaviour::Misleading {
            let checkpoint = Some(b"a false lead".to_vec().into());
            self.feed_page(volunteer, Input::Noted(Note { attempt, percent: None, checkpoint }));
        }
        if task.job == JobId::NONE || behaviour != Behaviour::Stalling {
            self.schedule_page(volunteer, delay + took, PageEvent::Finish(attempt, took));
        }
    }

    fn finish_task(&mut self, volunteer: usize, attempt: AttemptId, took: Duration) {
        let VolunteerState { answerer, page: Some(page), .. } = &mut self.volunteers.all[volunteer]
        else {
            return;
        };
        let Some((task, _)) = page.cores.finish(attempt) else { return };
        let mut made = Files::new();
        let honest = toy::attempt(&task, &page.files, &mut made, 0);
        let outcome = answerer.answer(&task, honest);
        for bytes in made.into_values() {
            self.feed_page(volunteer, Input::Made(attempt, bytes.into()));
        }
        self.feed_page(volunteer, Input::Ran(Report::new(attempt, outcome, took)));
    }
}

pub(crate) fn volunteer_name(volunteer: usize) -> String {
    format!("volunteer-{volunteer}")
}

fn chunk(files: &Files, blob: BlobId, offset: u64) -> ToVolunteer {
    let Some(file) = files.get(&blob) else { return ToVolunteer::Denied(blob) };
    let bytes = file.iter().copied().skip(offset as usize).take(CHUNK_BYTES).collect();
    ToVolunteer::Chunk(Chunk { blob, length: file.len() as u64, offset, bytes })
}
