//! Drives a volunteer with a real clock, WebRTC connection and threads.

use std::future::pending;

use futures::FutureExt;
use futures::future::LocalBoxFuture;
use taskgrove_cluster::volunteer::{Config, Input, Output, State, View, Volunteer};
use taskgrove_cluster::{Instant, PULSE};
use taskgrove_gateway::Client;
use taskgrove_protocol::Limits;
use taskgrove_protocol::volunteer::Rejection;

use crate::builtin;
use crate::compute::{Employer, News, Pool, Runner};
use crate::setup::folder;
use crate::store::Blobs;

pub struct Driver {
    volunteer: Volunteer,
    origin: tokio::time::Instant,
    connection: Connection,
    pool: Pool,
    blobs: Blobs,
}

enum Connection {
    Closed,
    Opening(LocalBoxFuture<'static, Option<Client>>),
    Open(Box<Client>),
}

impl Driver {
    pub fn new(config: Config, cpu_percent: u8, caps: Limits) -> Self {
        let blobs = Blobs::in_memory();
        let runner = Runner::new(Employer::Volunteer, blobs.clone(), folder::module_cache(), caps);
        Self {
            pool: Pool::new(runner, config.threads, cpu_percent),
            volunteer: Volunteer::new(Instant::default(), config),
            origin: tokio::time::Instant::now(),
            connection: Connection::Closed,
            blobs,
        }
    }

    /// Computes until the cluster turns it away.
    pub async fn run(&mut self, mut show: impl FnMut(&View)) -> Rejection {
        loop {
            self.act();
            let view = self.volunteer.view();
            show(&view);
            if let State::Refused(rejection) = view.state {
                return rejection;
            }
            self.listen().await;
        }
    }

    /// Tells the node, so that the tasks held here are back in the queue at once.
    pub async fn leave(self) {
        if let Connection::Open(client) = self.connection {
            client.close().await;
        }
    }

    async fn listen(&mut self) {
        let next_look = self.now() + PULSE;
        let wake =
            self.volunteer.poll_timeout().map_or(next_look, |timeout| timeout.min(next_look));
        tokio::select! {
            input = self.connection.next() => self.tell(input),
            () = self.pool.ready() => {}
            () = tokio::time::sleep_until(self.origin + wake.0) => {}
        }
        for news in self.pool.poll() {
            self.tell(match news {
                News::Noted(note) => Input::Noted(note),
                News::Made(attempt, bytes) => Input::Made(attempt, bytes),
                News::Ran(report) => Input::Ran(report),
                News::Stored(_) | News::Starved(..) => continue,
            });
        }
    }

    /// Does what the volunteer wants. A recall is answered at once, so it may then want more.
    fn act(&mut self) {
        let mut has_news = true;
        while std::mem::take(&mut has_news) {
            self.volunteer.advance(self.now());
            while let Some(output) = self.volunteer.poll_output() {
                has_news |= matches!(output, Output::Recall(_));
                self.carry_out(output);
            }
        }
    }

    fn carry_out(&mut self, output: Output) {
        match output {
            Output::Connect(gateway) => {
                let opening = async move { Client::connect(&gateway, None).await.ok() };
                self.connection = Connection::Opening(opening.boxed_local());
            }
            Output::Send(bytes) => {
                if let Connection::Open(client) = &mut self.connection {
                    client.send(bytes);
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
    async fn next(&mut self) -> Input {
        let input = match self {
            Self::Closed => pending().await,
            Self::Open(client) => client.receive().await.map(Input::Data),
            Self::Opening(opening) => opening.await.map(|client| {
                *self = Self::Open(Box::new(client));
                Input::Opened
            }),
        };
        input.unwrap_or_else(|| {
            *self = Self::Closed;
            Input::Closed
        })
    }
}
