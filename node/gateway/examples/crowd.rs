//! Joins idle volunteers to a node on loopback, for `cargo xtask compare crowd`: `crowd LINK COUNT`.
//!
//! It prints a line once all have joined, and they leave when its input ends. It fails if any of
//! them is dropped before that.

use std::io::{self, Read, Write};
use std::net::{IpAddr, Ipv4Addr, TcpStream};
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use taskgrove_cluster::Instant;
use taskgrove_cluster::volunteer::{Config, Input, Output, State, Volunteer};
use taskgrove_gateway::WebRtcClient;
use taskgrove_protocol::limits::CONNECTIONS_PER_ADDRESS;
use taskgrove_protocol::volunteer::Transport;
use taskgrove_protocol::{Gateway, Kind, Profile};
use tokio::sync::watch;
use tokio::task::JoinSet;
use tokio::time::sleep_until;

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<()> {
    let args: Vec<_> = std::env::args().skip(1).collect();
    let [link, count] = &args[..] else { bail!("usage: crowd LINK COUNT") };
    let (page, token) = link.trim_start_matches("http://").split_once("/#").context("no link")?;
    let gateways = gateways(page)?;

    let (leave, leaving) = watch::channel(());
    let mut crowd = JoinSet::new();
    for n in 0..count.parse()? {
        let mut secret = [0; 32];
        getrandom::fill(&mut secret).ok().context("no randomness")?;
        let (token, gateways, name) =
            (token.to_owned(), gateways.clone(), format!("volunteer {n}"));
        let profile = Profile::new(Kind::Browser, 1);
        let config =
            Config { site: String::new(), secret, token, gateways, name, threads: 1, profile };
        let from = Ipv4Addr::new(127, 0, 0, u8::try_from(2 + n / CONNECTIONS_PER_ADDRESS)?);
        crowd.spawn(IdleVolunteer::join(config, from.into()).await?.stay(leaving.clone()));
    }
    println!("joined");
    tokio::task::spawn_blocking(|| io::copy(&mut io::stdin(), &mut io::sink())).await??;
    drop(leave);
    crowd.join_all().await.into_iter().collect()
}

/// Asks the node where it takes WebRTC connections, as its page does.
fn gateways(page: &str) -> Result<Vec<Gateway>> {
    let (mut stream, mut response) = (TcpStream::connect(page)?, String::new());
    write!(stream, "GET /gateways.json HTTP/1.0\r\nHost: {page}\r\n\r\n")?;
    stream.read_to_string(&mut response)?;
    Ok(serde_json::from_str(response.split_once("\r\n\r\n").context("no body")?.1)?)
}

struct IdleVolunteer {
    volunteer: Volunteer,
    client: WebRtcClient,
    origin: tokio::time::Instant,
}

impl IdleVolunteer {
    async fn join(config: Config, from: IpAddr) -> Result<Self> {
        let origin = tokio::time::Instant::now();
        let mut volunteer = Volunteer::new(Instant::default(), config);
        volunteer.advance(Instant::default());
        let Some(Output::Connect(gateway)) = volunteer.poll_output() else { bail!("no gateway") };
        let mut idle =
            Self { volunteer, client: WebRtcClient::connect(&gateway, Some(from)).await?, origin };
        idle.volunteer.handle(idle.now(), Input::Opened(Transport::WebRtc));
        while idle.volunteer.view().state != State::Idle {
            idle.step().await?;
        }
        Ok(idle)
    }

    async fn stay(mut self, mut leaving: watch::Receiver<()>) -> Result<()> {
        loop {
            tokio::select! {
                step = self.step() => step?,
                _ = leaving.changed() => break,
            }
        }
        self.client.close().await;
        Ok(())
    }

    /// Says what there is to say, and waits for one input or timer.
    async fn step(&mut self) -> Result<()> {
        self.volunteer.advance(self.now());
        while let Some(output) = self.volunteer.poll_output() {
            ensure!(!matches!(output, Output::Close), "dropped: {:?}", self.volunteer.view().state);
            if let Output::Send(bytes) = output {
                self.client.send(bytes);
            }
        }
        let due = self.volunteer.poll_timeout();
        let wake = self.origin + due.map_or(Duration::ZERO, |due| due.0);
        tokio::select! {
            bytes = self.client.receive() => {
                let bytes = bytes.context("the node closed a connection")?;
                self.volunteer.handle(self.now(), Input::Data(bytes));
            }
            () = sleep_until(wake), if due.is_some() => {}
        }
        Ok(())
    }

    fn now(&self) -> Instant {
        Instant(self.origin.elapsed())
    }
}
