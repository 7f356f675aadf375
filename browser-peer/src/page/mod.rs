//! What the page does: it drives a [`Volunteer`], and has a [`WorkerPool`] of Workers run its tasks.

mod pool;
mod view;
mod worker_state;

use bytes::Bytes;
use serde::{Deserialize, Serialize};
use taskgrove_cluster::Instant;
use taskgrove_cluster::volunteer::{Config, Input, Output, State, Volunteer};
use taskgrove_protocol::volunteer::Rejection;
use taskgrove_protocol::{Gateway, Kind, LinkSettings, Profile, abi};

pub use self::pool::WorkerPool;
use self::view::ViewPacer;
pub use self::view::{Credit, View};
use crate::Commands;
use crate::program::Program;

/// The most Workers. Each takes up to three of the 128 or so memories that Chromium has addresses for.
const WORKERS: u16 = 32;

/// What a peer starts from.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Settings {
    /// The volunteer's ed25519 secret.
    pub secret: [u8; 32],
    /// The token from the link.
    pub token: String,
    /// The site whose widget this is, or nothing.
    #[serde(default)]
    pub site: String,
    /// The nodes to try first.
    pub gateways: Vec<Gateway>,
    /// How many cores the device has.
    pub max_cores: u16,
    /// The device's memory, or 0 if the browser does not tell.
    pub memory_bytes: u64,
    /// The device's operating system, in lower case.
    pub system: String,
    /// The WebAssembly proposals that the browser runs.
    pub features: Vec<String>,
    /// The JSON of the last [`Command::Remember`]. Anything else counts as no choices.
    pub choices: String,
}

/// What the visitor has chosen.
#[derive(Default, Serialize, Deserialize)]
struct Choices {
    name: String,
    cores: Option<u16>,
    cpu_percent: Option<u8>,
}

/// Something that happened on the page.
#[derive(Debug, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Event {
    /// The data channel is open.
    Opened,
    /// The bytes arrived on the data channel.
    Data,
    /// The data channel failed, or is lost.
    Closed,
    /// The bytes are what is stored under this blob's name, if anything is.
    Recalled(String),
    /// A [`Command::Compile`] is over, perhaps with an error.
    Compiled(Option<String>),
    /// The bytes are a message from this Worker.
    Message(u32),
    /// This Worker has thrown this error.
    Died(u32, String),
    /// The time of the last [`Command::Alarm`] has come.
    Alarm,
    /// Another tab has stopped computing.
    OtherTabStopped,
    /// The visitor has chosen a name.
    Rename(String),
    /// The visitor has chosen a number of cores.
    Cores(u16),
    /// The visitor has chosen a share of the time.
    CpuPercent(u8),
    /// The visitor wants a pause.
    Pause,
    /// The visitor wants to go on, after a pause or a refusal.
    Resume,
}

/// Something for `web/volunteer.js` to do.
#[derive(Debug, PartialEq, Serialize)]
#[serde(tag = "type", rename_all = "camelCase")]
#[expect(missing_docs, reason = "a variant's line covers its fields")]
pub enum Command {
    /// Open a data channel. There is one at a time.
    Connect { gateway: Gateway },
    /// Send the bytes on the data channel.
    Send,
    /// Close the data channel, and tell of it no more.
    Close,
    /// Look for a blob from an earlier visit.
    Recall { blob: String },
    /// Store the bytes for a later visit.
    Store { blob: String },
    /// Store the visitor's choices.
    Remember { choices: String },
    /// Compile the bytes.
    Compile { program: Program },
    /// Drop a compiled program, here and in every Worker.
    Forget { program: Program },
    /// Start a Worker.
    Spawn { worker: u32 },
    /// Give a Worker a compiled program.
    SendProgram { worker: u32, program: Program },
    /// Post the bytes to a Worker.
    Post { worker: u32 },
    /// End a Worker.
    Terminate { worker: u32 },
    /// Set the alarm, in place of any earlier one.
    Alarm { ms: u64 },
    /// Show this view.
    Show { view: View },
    /// Give up, for this reason.
    Fail { detail: String },
}

/// The state of the page.
pub struct Peer {
    volunteer: Volunteer,
    pool: WorkerPool,
    pacer: ViewPacer,
    choices: Choices,
    link: LinkSettings,
    max_cores: u16,
    /// The number of threads that the volunteer was last told of.
    threads: u16,
    is_paused: bool,
    alarm: Option<Instant>,
    commands: Commands<Command>,
}

impl Peer {
    /// A peer that connects on its first [`Peer::advance`].
    pub fn new(now: Instant, settings: Settings) -> Self {
        let Settings { secret, token, site, gateways, max_cores, choices, .. } = settings;
        let Settings { memory_bytes, system, features, .. } = settings;
        let profile =
            Profile { memory_bytes, system, features, ..Profile::new(Kind::Browser, max_cores) };
        let choices: Choices = serde_json::from_slice(choices.as_bytes()).unwrap_or_default();
        let name = choices.name.clone();
        let config = Config { secret, token, gateways, name, site, threads: 0, profile };
        Self {
            volunteer: Volunteer::new(now, config),
            pool: WorkerPool::default(),
            pacer: ViewPacer::default(),
            choices,
            link: LinkSettings::default(),
            max_cores: max_cores.clamp(1, WORKERS),
            threads: 0,
            is_paused: false,
            alarm: None,
            commands: Vec::new(),
        }
    }

    /// Acts on an event.
    pub fn handle(&mut self, now: Instant, event: Event, bytes: Bytes) -> Commands<Command> {
        match event {
            Event::Opened => self.volunteer.handle(now, Input::Opened),
            Event::Data => self.volunteer.handle(now, Input::Data(bytes)),
            Event::Closed => self.volunteer.handle(now, Input::Closed),
            Event::Recalled(name) => {
                let blob = abi::blob(name.as_bytes()).expect("the name is one that we asked for");
                self.volunteer.handle(now, Input::Recalled(blob, Some(bytes)));
            }
            Event::Compiled(error) => self.pool.on_compiled(error),
            Event::Message(worker) => self.pool.on_message(now, worker, &bytes),
            Event::Died(worker, error) => {
                if !self.pool.on_died(now, worker, &error) {
                    let detail = format!("its Web Workers do not start: {error}");
                    return vec![(Command::Fail { detail }, Bytes::new())];
                }
            }
            Event::Alarm => self.alarm = None,
            Event::OtherTabStopped => {
                if self.volunteer.view().state == State::Refused(Rejection::Replaced) {
                    self.volunteer.handle(now, Input::Rejoin);
                }
            }
            Event::Rename(name) => {
                self.volunteer.handle(now, Input::Rename(name.clone()));
                self.choose(|choices| choices.name = name);
            }
            Event::Cores(cores) => self.choose(|choices| choices.cores = Some(cores)),
            Event::CpuPercent(percent) => {
                self.choose(|choices| choices.cpu_percent = Some(percent))
            }
            Event::Pause => self.is_paused = true,
            Event::Resume => {
                self.is_paused = false;
                self.volunteer.handle(now, Input::Rejoin);
            }
        }
        self.advance(now)
    }

    /// Acts on the time.
    pub fn advance(&mut self, now: Instant) -> Commands<Command> {
        self.configure(now);
        self.drive(now);
        if self.pacer.is_due(now)
            && let Some(view) = self.pacer.refresh(now, self.view())
        {
            self.command(Command::Show { view });
        }
        self.set_alarm(now);
        std::mem::take(&mut self.commands)
    }

    fn choose(&mut self, change: impl FnOnce(&mut Choices)) {
        change(&mut self.choices);
        let choices = serde_json::to_string(&self.choices).expect("text and numbers are JSON");
        self.command(Command::Remember { choices });
    }

    fn cores(&self) -> u16 {
        let cores = self.choices.cores.or(self.link.cores);
        cores.unwrap_or(self.max_cores - 1).clamp(1, self.max_cores)
    }

    fn cpu_percent(&self) -> u8 {
        self.choices.cpu_percent.unwrap_or(self.link.cpu_percent).clamp(1, 100)
    }

    /// Workers start while it connects, so that they are ready for the first task.
    fn configure(&mut self, now: Instant) {
        let view = self.volunteer.view();
        self.link = view.settings.unwrap_or_default();
        let is_off = self.is_paused || matches!(view.state, State::Refused(_));
        let threads = if is_off { 0 } else { self.cores() };
        if std::mem::replace(&mut self.threads, threads) != threads {
            self.volunteer.handle(now, Input::Threads(threads));
        }
        self.pool.configure(threads, self.cpu_percent());
    }

    /// Lets the volunteer and the pool answer each other until neither has more to say.
    fn drive(&mut self, now: Instant) {
        loop {
            while let Some(input) = self.pool.poll_input() {
                self.volunteer.handle(now, input);
            }
            self.volunteer.advance(now);
            while let Some(output) = self.volunteer.poll_output() {
                self.carry_out(output);
            }
            self.commands.extend(self.pool.advance(now));
            let Some(input) = self.pool.poll_input() else { return };
            self.volunteer.handle(now, input);
        }
    }

    fn carry_out(&mut self, output: Output) {
        match output {
            Output::Connect(gateway) => self.command(Command::Connect { gateway }),
            Output::Send(bytes) => self.commands.push((Command::Send, bytes)),
            Output::Close => self.command(Command::Close),
            Output::Run(tasks) => self.pool.run(tasks),
            Output::Abort(attempts) => self.pool.abort(attempts),
            Output::Recall(blob) => self.command(Command::Recall { blob: blob.to_string() }),
            Output::Keep(blob, bytes) => {
                self.pool.keep(blob, bytes.clone());
                self.commands.push((Command::Store { blob: blob.to_string() }, bytes));
            }
            Output::Discard(blob) => self.pool.discard(blob),
        }
    }

    fn view(&self) -> View {
        let view = self.volunteer.view();
        let (state, detail) = view::describe(&view, self.is_paused);
        View {
            state,
            detail,
            title: view.title,
            host: self.link.host.clone(),
            name: self.choices.name.clone(),
            tasks_done: view.tasks_done,
            tasks_per_second: 0.0,
            cores: self.cores(),
            cpu_percent: self.cpu_percent(),
            max_cores: self.max_cores,
            credit: view.score.into(),
        }
    }

    /// An alarm that rings too early does no harm, and saves setting it again for every task.
    fn set_alarm(&mut self, now: Instant) {
        let dues =
            [self.volunteer.poll_timeout(), self.pool.poll_timeout(), self.pacer.poll_timeout()];
        if let Some(due) = dues.into_iter().flatten().min()
            && self.alarm.is_none_or(|alarm| due < alarm)
        {
            self.alarm = Some(due);
            self.command(Command::Alarm { ms: (due - now).as_millis() as u64 + 1 });
        }
    }

    fn command(&mut self, command: Command) {
        self.commands.push((command, Bytes::new()));
    }
}
