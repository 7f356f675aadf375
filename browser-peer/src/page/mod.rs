//! What the page does: it drives a [`Volunteer`], and has a [`WorkerPool`] of Workers run its tasks.

mod identity;
mod interface;
mod pipe;
mod pool;
mod view;
mod worker_state;

use bytes::Bytes;
use serde::{Deserialize, Serialize};
use taskgrove_cluster::Instant;
use taskgrove_cluster::volunteer::{Config, Input, Output, State, Volunteer};
use taskgrove_protocol::volunteer::{Rejection, Transport};
use taskgrove_protocol::{Kind, LinkSettings, Profile, abi};

pub use self::interface::{Command, Event, Settings};
use self::pipe::Pipe;
pub use self::pool::WorkerPool;
use self::view::ViewPacer;
pub use self::view::{Credit, View};
use crate::Commands;

/// The most Workers. Each takes up to three of the 128 or so memories that Chromium has addresses for.
const WORKERS: u16 = 32;

/// What the visitor has chosen.
#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
struct Choices {
    name: String,
    cores: Option<u16>,
    cpu_percent: Option<u8>,
    is_paused: bool,
}

impl Choices {
    fn read(json: &str) -> Self {
        serde_json::from_slice(json.as_bytes()).unwrap_or_default()
    }
}

/// The state of the page.
pub struct Peer {
    volunteer: Volunteer,
    pipe: Pipe,
    pool: WorkerPool,
    pacer: ViewPacer,
    choices: Choices,
    link: LinkSettings,
    max_cores: u16,
    /// The number of threads that the volunteer was last told of.
    threads: u16,
    is_new: bool,
    /// The sealed secret, until the link is known to be an invitation.
    unshared: Option<String>,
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
        let choices = Choices::read(&choices);
        let adopted = identity::unseal(&settings.shared, &token).filter(|_| settings.is_new);
        let (secret, name) = (adopted.unwrap_or(secret), choices.name.clone());
        let unshared = Some(identity::seal(&secret, &token));
        let config = Config { secret, token, gateways, name, site, threads: 0, profile };
        Self {
            volunteer: Volunteer::new(now, config),
            pipe: Pipe::default(),
            pool: WorkerPool::default(),
            pacer: ViewPacer::default(),
            choices,
            link: LinkSettings::default(),
            max_cores: max_cores.clamp(1, WORKERS),
            threads: 0,
            is_new: settings.is_new && adopted.is_none(),
            unshared,
            alarm: None,
            commands: Vec::from_iter(adopted.map(|it| (Command::Adopt, it.to_vec().into()))),
        }
    }

    /// Acts on an event.
    pub fn handle(&mut self, now: Instant, event: Event, bytes: Bytes) -> Commands<Command> {
        match event {
            Event::ChannelOpened => {
                self.pipe = Pipe::DataChannel;
                self.volunteer.handle(now, Input::Opened(Transport::WebRtc));
            }
            Event::WebSocketOpened => match self.pipe.on_websocket_opened(&bytes) {
                Some(first) => self.commands.push((Command::Send, first)),
                None => self.volunteer.handle(now, Input::Closed),
            },
            Event::Data => self.volunteer.handle(now, self.pipe.on_message(bytes)),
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
            Event::OtherTabChose(choices) => {
                self.choices = Choices::read(&choices);
                self.volunteer.handle(now, Input::Rename(self.choices.name.clone()));
            }
            Event::Rename(name) => {
                self.volunteer.handle(now, Input::Rename(name.clone()));
                self.choose(|choices| choices.name = name);
            }
            Event::Cores(cores) => self.choose(|choices| choices.cores = Some(cores)),
            Event::CpuPercent(percent) => {
                self.choose(|choices| choices.cpu_percent = Some(percent))
            }
            Event::Pause => self.choose(|choices| choices.is_paused = true),
            Event::Resume => {
                self.choose(|choices| choices.is_paused = false);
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
        if let Some(sealed) = self.unshared.take_if(|_| view.is_invited) {
            self.command(Command::Share { sealed });
        }
        let is_off = self.choices.is_paused || matches!(view.state, State::Refused(_));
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
            Output::Connect(gateway) => {
                self.pipe = Pipe::Dialling(gateway.key.clone());
                self.command(Command::Connect { gateway });
            }
            Output::Send(bytes) => self
                .commands
                .extend(self.pipe.messages(bytes).into_iter().map(|it| (Command::Send, it))),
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
        let (state, detail) = view::describe(&view, self.choices.is_paused);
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
            has_moved: view.moves > 0,
            is_new: self.is_new,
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
