//! Runs an [`Endpoint`] on real sockets and a real clock.

use std::iter;
use std::time::Instant;

use tokio::sync::mpsc;
use tokio::time::sleep_until;

use super::connection::NetworkPath;
use super::endpoint::Endpoint;
use super::socket::{DATAGRAM_BYTES, Sockets};
use crate::{ConnectionId, Event, ServerCommand};

/// Datagrams or commands that are taken in at once, so that they share their answers' packets.
const BATCH: usize = 32;

pub(crate) struct ServerDriver {
    pub sockets: Sockets,
    pub endpoint: Endpoint,
}

impl ServerDriver {
    pub async fn run(
        mut self,
        mut commands: mpsc::UnboundedReceiver<(ConnectionId, ServerCommand)>,
        events: mpsc::Sender<Event>,
    ) {
        let mut buffer = [0; DATAGRAM_BYTES];
        loop {
            let has_events = self.endpoint.has_events();
            let due = self.endpoint.poll_timeout();
            tokio::select! {
                first = self.sockets.receive(&mut buffer), if !has_events => {
                    self.handle_datagrams(first, &mut buffer);
                }
                first = commands.recv() => {
                    let Some(first) = first else { break };
                    let rest = iter::from_fn(|| commands.try_recv().ok());
                    for (id, command) in iter::once(first).chain(rest).take(BATCH) {
                        self.endpoint.handle_command(Instant::now(), id, command);
                    }
                }
                Ok(permit) = events.reserve(), if has_events => {
                    permit.send(self.endpoint.poll_event().expect("there are events"));
                }
                () = sleep_until(due.unwrap_or_else(Instant::now).into()), if due.is_some() => {
                    self.endpoint.handle_timeout(Instant::now());
                }
                () = events.closed() => break,
            }
            self.flush();
        }
        self.endpoint.abort_all();
        self.flush();
    }

    fn handle_datagrams(&mut self, (path, length): (NetworkPath, usize), buffer: &mut [u8]) {
        self.endpoint.handle_datagram(Instant::now(), path, &buffer[..length]);
        for _ in 1..BATCH {
            let Some((path, length)) = self.sockets.try_receive(path.socket, buffer) else { break };
            self.endpoint.handle_datagram(Instant::now(), path, &buffer[..length]);
        }
    }

    fn flush(&mut self) {
        self.endpoint.flush(Instant::now());
        while let Some((path, datagram)) = self.endpoint.poll_datagram() {
            self.sockets.send(path, &datagram);
        }
    }
}
