//! Drives a volunteer with a real clock, pipe and threads.

use std::future::pending;
use std::rc::Rc;

use futures::FutureExt;
use futures::future::LocalBoxFuture;
use taskgrove_cluster::volunteer::{Config, Input, Output, State, View, Volunteer};
use taskgrove_cluster::{HEARTBEAT, Instant};
use taskgrove_gateway::{ConnectError, Dialer, Pipe};
use taskgrove_machine::{Blobs, builtin, folder};
use taskgrove_protocol::Limits;
use taskgrove_protocol::volunteer::Rejection;

use crate::compute::{Pool, PoolEvent, Runner, RunnerMode};

pub struct VolunteerDriver {
    volunteer: Volunteer,
    origin: tokio::time::Instant,
    route: Rc<Route>,
    connection: Connection,
    is_crowded_out: bool,
    pool: Pool,
    blobs: Blobs,
}

/// How a volunteer opens WebSockets.
pub struct Route {
    pub dialer: Dialer,
    /// The page that has answered it. That may be a tunnel's end, which no node knows of.
    pub came_by: String,
}

pub struct VolunteerStatus<'a> {
    pub view: &'a View,
    /// Whether a node has had no room for it since it was last connected.
    pub is_crowded_out: bool,
}

enum Connection {
    Closed,
    Opening(LocalBoxFuture<'static, Result<Pipe, ConnectError>>),
    Open(Box<Pipe>),
}

impl VolunteerDriver {
    pub fn new(config: Config, route: Route, cpu_percent: u8, caps: Limits) -> Self {
        let blobs = Blobs::in_memory();
        let runner =
            Runner::new(RunnerMode::Volunteer, blobs.clone(), folder::module_cache(), caps);
        Self {
            pool: Pool::new(runner, config.threads, cpu_percent),
            volunteer: Volunteer::new(Instant::default(), config),
            origin: tokio::time::Instant::now(),
            route: Rc::new(route),
            connection: Connection::Closed,
            is_crowded_out: false,
            blobs,
        }
    }

    /// Computes until the cluster turns it away.
    pub async fn run(&mut self, mut show: impl FnMut(VolunteerStatus<'_>)) -> Rejection {
        loop {
            self.act();
            let view = self.volunteer.view();
            show(VolunteerStatus { view: &view, is_crowded_out: self.is_crowded_out });
            if let State::Refused(rejection) = view.state {
                return rejection;
            }
            self.listen().await;
        }
    }

    /// Tells the node, so that the tasks held here are back in the queue at once.
    pub async fn leave(self) {
        if let Connection::Open(pipe) = self.connection {
            pipe.close().await;
        }
    }

    async fn listen(&mut self) {
        let next_look = self.now() + HEARTBEAT;
        let wake =
            self.volunteer.poll_timeout().map_or(next_look, |timeout| timeout.min(next_look));
        tokio::select! {
            heard = self.connection.next() => self.on_heard(heard),
            () = self.pool.ready() => {}
            () = tokio::time::sleep_until(self.origin + wake.0) => {}
        }
        for event in self.pool.poll() {
            self.tell(match event {
                PoolEvent::Noted(note) => Input::Noted(note),
                PoolEvent::Made(attempt, bytes) => Input::Made(attempt, bytes),
                PoolEvent::Ran(report) => Input::Ran(report),
                PoolEvent::Stored(_) | PoolEvent::Starved(..) | PoolEvent::Printed(..) => continue,
            });
        }
    }

    fn on_heard(&mut self, heard: Result<Input, ConnectError>) {
        match heard {
            Ok(Input::Opened(_)) => self.is_crowded_out = false,
            Err(ConnectError::Full) => self.is_crowded_out = true,
            _ => {}
        }
        self.tell(heard.unwrap_or(Input::Closed));
    }

    /// Does what the volunteer wants. A recall is answered at once, so it may then want more.
    fn act(&mut self) {
        let mut has_input = true;
        while std::mem::take(&mut has_input) {
            self.volunteer.advance(self.now());
            while let Some(output) = self.volunteer.poll_output() {
                has_input |= matches!(output, Output::Recall(_));
                self.carry_out(output);
            }
        }
    }

    fn carry_out(&mut self, output: Output) {
        match output {
            Output::Connect(gateway) => {
                let route = self.route.clone();
                let opening =
                    async move { Pipe::connect(&gateway, &route.came_by, &route.dialer).await };
                self.connection = Connection::Opening(opening.boxed_local());
            }
            Output::Send(bytes) => {
                if let Connection::Open(pipe) = &mut self.connection {
                    pipe.send(bytes);
                }
            }
            Output::Close => self.connection = Connection::Closed,
            Output::Run(tasks) => self.pool.run(tasks),
            Output::Abort(attempts) => self.pool.abort(attempts),
            Output::Recall(blob) => self.tell(Input::Recalled(blob, builtin::find(blob))),
            Output::Keep(_, bytes) => _ = self.blobs.put(bytes),
            Output::Discard(blob) => self.blobs.remove(blob),
        }
    }

    fn tell(&mut self, input: Input) {
        self.volunteer.handle(self.now(), input);
    }

    fn now(&self) -> Instant {
        Instant(self.origin.elapsed())
    }
}

impl Connection {
    /// Loses nothing if it is cancelled.
    async fn next(&mut self) -> Result<Input, ConnectError> {
        let heard = match self {
            Self::Closed => pending().await,
            Self::Open(pipe) => Ok(pipe.receive().await.map_or(Input::Closed, Input::Data)),
            Self::Opening(opening) => opening.await.map(|pipe| {
                let opened = Input::Opened(pipe.transport());
                *self = Self::Open(Box::new(pipe));
                opened
            }),
        };
        if matches!(heard, Ok(Input::Closed) | Err(_)) {
            *self = Self::Closed;
        }
        heard
    }
}
