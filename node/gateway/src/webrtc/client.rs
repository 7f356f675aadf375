//! The native end of a connection, which speaks to a server as a browser does.

use std::io;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr};
use std::time::{Duration, Instant};

use bytes::Bytes;
use rtc::peer_connection::transport::RTCDtlsRole;
use taskgrove_protocol::Gateway;
use taskgrove_protocol::limits::{CHANNEL_UNREAD_BYTES, CONNECTION_SILENCE_SECONDS};
use tokio::net::UdpSocket;
use tokio::sync::mpsc;
use tokio::task::{JoinHandle, JoinSet};
use tokio::time::{sleep_until, timeout};

use super::backlog::Backlog;
use super::channel::{Channel, ChannelEvent, is_dtls};
use super::session::Session;
use super::socket::{self, DATAGRAM_BYTES};
use super::stun::{Password, Signed};
use crate::{Certificate, ConnectError};

/// How long a server has to answer a check, and then again to shake hands.
const CONNECT_TIMEOUT: Duration = Duration::from_secs(5);
/// How soon an unanswered check is repeated.
const RETRY: Duration = Duration::from_millis(250);
/// How often an open connection shows that it is alive, and asks the server to.
const KEEP_ALIVE: Duration = Duration::from_secs(4);
/// Sends that are taken in at once, so that they share packets.
const BATCH: usize = 32;
const SILENCE: Duration = Duration::from_secs(CONNECTION_SILENCE_SECONDS);

/// A connection to a [`Server`](crate::Server). Dropping it closes the connection at once.
#[derive(Debug)]
pub struct WebRtcClient {
    commands: mpsc::UnboundedSender<ClientCommand>,
    inbox: mpsc::Receiver<Bytes>,
    driver: JoinHandle<()>,
}

#[derive(Debug)]
enum ClientCommand {
    Send(Bytes),
    Finish,
}

impl WebRtcClient {
    /// Tries all the gateway's addresses at once, from the local address `from` if there is one.
    pub async fn connect(gateway: &Gateway, from: Option<IpAddr>) -> Result<Self, ConnectError> {
        let username = format!("{:016x}:{:016x}", random()?, random()?);
        let found = timeout(CONNECT_TIMEOUT, find_path(gateway, from, &username)).await;
        let socket = found.map_err(|_| ConnectError::Unreachable)??;

        let mut driver =
            Box::new(ClientDriver::new(socket, Password::new(&gateway.password), username)?);
        timeout(CONNECT_TIMEOUT, driver.shake_hands())
            .await
            .map_err(|_| ConnectError::Handshake)??;
        driver.authenticate(&gateway.fingerprint).await?;

        let (commands, pending) = mpsc::unbounded_channel();
        let (delivered, inbox) = mpsc::channel(1);
        let driver = tokio::spawn(async move { driver.run(pending, delivered).await });
        Ok(Self { commands, inbox, driver })
    }

    /// Sends bytes. If too many pile up, the connection is closed.
    pub fn send(&self, bytes: Bytes) {
        // That the connection has ended is for `receive` to say.
        let _ = self.commands.send(ClientCommand::Send(bytes));
    }

    /// The next bytes from the server, until the connection is closed. It is safe to cancel.
    pub async fn receive(&mut self) -> Option<Bytes> {
        self.inbox.recv().await
    }

    /// Waits briefly for what was sent to arrive, and then tells the server that this is the end.
    pub async fn close(self) {
        let Self { commands, inbox, driver } = self;
        drop(inbox);
        let _ = commands.send(ClientCommand::Finish);
        let _ = driver.await;
    }
}

fn random() -> io::Result<u64> {
    getrandom::u64().map_err(|error| io::Error::other(error.to_string()))
}

/// A socket that is connected to whichever address answers first.
async fn find_path(
    gateway: &Gateway,
    from: Option<IpAddr>,
    username: &str,
) -> Result<UdpSocket, ConnectError> {
    let mut attempts = JoinSet::new();
    for &address in &gateway.addresses {
        let password = Password::new(&gateway.password);
        attempts.spawn(check_path(from, address, password, username.to_owned()));
    }
    let mut failure = None;
    while let Some(Ok(attempt)) = attempts.join_next().await {
        match attempt {
            Err(error @ ConnectError::Socket(_)) => failure = failure.or(Some(error)),
            Err(error @ ConnectError::Unreachable) => failure = Some(error),
            answered => return answered,
        }
    }
    Err(failure.unwrap_or(ConnectError::Unreachable))
}

async fn check_path(
    from: Option<IpAddr>,
    to: SocketAddr,
    mut password: Password,
    username: String,
) -> Result<UdpSocket, ConnectError> {
    let any =
        if to.is_ipv4() { Ipv4Addr::UNSPECIFIED.into() } else { Ipv6Addr::UNSPECIFIED.into() };
    let socket = UdpSocket::from_std(socket::bind(SocketAddr::new(from.unwrap_or(any), 0))?)?;
    socket.connect(to).await?;
    let check = password.check(&username);
    let mut retries = tokio::time::interval(RETRY);
    let mut buffer = [0; DATAGRAM_BYTES];
    loop {
        tokio::select! {
            _ = retries.tick() => {
                socket.send(&check).await.map_err(|_| ConnectError::Unreachable)?;
            }
            received = socket.recv(&mut buffer) => {
                let length = received.map_err(|_| ConnectError::Unreachable)?;
                match password.verify(&buffer[..length]) {
                    Some(Signed::Success) => return Ok(socket),
                    Some(Signed::Refusal) => return Err(ConnectError::Full),
                    _ => {}
                }
            }
        }
    }
}

struct ClientDriver {
    socket: UdpSocket,
    channel: Channel,
    password: Password,
    username: String,
    heard: Instant,
    probed: Instant,
}

impl ClientDriver {
    fn new(socket: UdpSocket, password: Password, username: String) -> Result<Self, ConnectError> {
        let now = Instant::now();
        let session = Session::new(now, RTCDtlsRole::Client, &Certificate::generate());
        let channel = Channel::new(session.map_err(|_| ConnectError::Handshake)?);
        Ok(Self { socket, channel, password, username, heard: now, probed: now })
    }

    async fn shake_hands(&mut self) -> Result<(), ConnectError> {
        while self.channel.poll_event().is_none() {
            self.transmit().await;
            if self.channel.is_closed() {
                return Err(ConnectError::Handshake);
            }
            self.wait(true).await;
        }
        Ok(())
    }

    async fn authenticate(&mut self, fingerprint: &str) -> Result<(), ConnectError> {
        let proved = self.channel.remote_fingerprint();
        if proved.is_some_and(|proved| proved.eq_ignore_ascii_case(fingerprint)) {
            return Ok(());
        }
        self.channel.abort();
        self.transmit().await;
        Err(ConnectError::WrongKey)
    }

    async fn run(
        &mut self,
        mut commands: mpsc::UnboundedReceiver<ClientCommand>,
        inbox: mpsc::Sender<Bytes>,
    ) {
        let mut unread = Backlog::default();
        let mut batch = Vec::new();
        loop {
            while let Some(ChannelEvent::Message(bytes)) = self.channel.poll_event() {
                unread.push(bytes);
            }
            self.keep_alive().await;
            self.transmit().await;
            if self.channel.is_closed() {
                break;
            }
            tokio::select! {
                () = self.wait(unread.len() < CHANNEL_UNREAD_BYTES) => {}
                count = commands.recv_many(&mut batch, BATCH) => match count {
                    0 => self.channel.abort(),
                    _ => batch.drain(..).for_each(|command| self.handle_command(command)),
                },
                permit = inbox.reserve(), if !unread.is_empty() => {
                    let message = unread.pop_message().freeze();
                    if let Ok(permit) = permit {
                        permit.send(message);
                    }
                }
            }
        }
        drop(commands);
        while !unread.is_empty() && inbox.send(unread.pop_message().freeze()).await.is_ok() {}
    }

    fn handle_command(&mut self, command: ClientCommand) {
        match command {
            ClientCommand::Send(bytes) => self.channel.send(bytes),
            ClientCommand::Finish => self.channel.finish(Instant::now()),
        }
    }

    /// Handles the next timer or, if it is listening, datagram. It is safe to cancel.
    async fn wait(&mut self, listening: bool) {
        let probe = self.probed + KEEP_ALIVE;
        let due = self.channel.poll_timeout().map_or(probe, |due| due.min(probe));
        let mut buffer = [0; DATAGRAM_BYTES];
        tokio::select! {
            received = self.socket.recv(&mut buffer), if listening => match received {
                Ok(length) if is_dtls(&buffer[..length]) => {
                    self.heard = Instant::now();
                    self.channel.handle_datagram(self.heard, &buffer[..length]);
                }
                Ok(_) => {}
                Err(error) => self.handle_error(&error),
            },
            () = sleep_until(due.into()) => self.channel.handle_timeout(Instant::now()),
        }
    }

    /// The check keeps the path open if a NAT moves it. Its answer proves nothing, as a server that
    /// has restarted would give one too; hence the probe.
    async fn keep_alive(&mut self) {
        let now = Instant::now();
        if now >= self.heard + SILENCE {
            self.channel.abort();
        } else if now >= self.probed + KEEP_ALIVE {
            self.probed = now;
            self.channel.probe(now);
            self.send(&self.password.check(&self.username)).await;
        }
    }

    async fn transmit(&mut self) {
        while let Some(datagram) = self.channel.poll_datagram(Instant::now()) {
            self.send(&datagram).await;
        }
    }

    async fn send(&mut self, datagram: &[u8]) {
        if let Err(error) = self.socket.send(datagram).await {
            self.handle_error(&error);
        }
    }

    /// A closed port means that the server is gone. Other errors may pass.
    fn handle_error(&mut self, error: &io::Error) {
        if error.kind() == io::ErrorKind::ConnectionRefused {
            self.channel.abort();
        }
    }
}
