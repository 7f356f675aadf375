//! Volunteers over real WebRTC: the binary's own, and one played by hand that need not be honest.

use std::time::Duration;

use libp2p_identity::ed25519::{Keypair, SecretKey};
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::Value;
use taskgrove_gateway::WebRtcClient;
use taskgrove_integral::IntegralPrototype;
use taskgrove_protocol::handshake::Hello;
use taskgrove_protocol::volunteer::{
    Frames, FromVolunteer, Proofs, Rejection, ToVolunteer, challenge_text, framed,
};
use taskgrove_protocol::{
    FromMaster, FromWorker, Gateway, Kind, Outcome, PeerId, Profile, Registration, Report, Task,
    frame,
};
use taskgrove_sdk::{Function, Local, serve};
use tokio::runtime::Runtime;

use super::waiting::{block_on_with_timeout, runtime};
use super::{Lab, Process};

pub struct ScriptedVolunteer {
    client: WebRtcClient,
    frames: Frames,
    /// Every byte that the node has sent.
    pub received: Vec<u8>,
    gateway: Gateway,
    runtime: Runtime,
}

impl Lab {
    /// An invitation's link, by way of node `n`.
    pub fn link(&self, n: u8) -> String {
        format!("{}/#{}", self.url(n), self.join_token())
    }

    /// Has a volunteer called `lab-n` join by way of `node`, and waits until it is listed.
    pub fn join(&self, node: u8, n: u8, flags: &str) -> Process {
        self.join_by(&self.link(node), n, flags)
    }

    /// The plain link, by way of node `n`.
    pub fn plain_link(&self, n: u8) -> String {
        format!("{}/#{}", self.url(n), self.token_of("link"))
    }

    /// Has a volunteer called `lab-n` join by `link`, and waits until it is listed.
    pub fn join_by(&self, link: &str, n: u8, flags: &str) -> Process {
        let name = format!("lab-{n}");
        let volunteer = self.spawn(&format!("join {link} --name {name} --threads 1 {flags}"));
        let is_there = |peer: &Value| peer["name"] == name && peer["threads"] == 1;
        self.await_status("the volunteer", |status| {
            status["peers"].as_array().unwrap().iter().any(is_there)
        });
        volunteer
    }

    /// The token of an invitation.
    pub fn join_token(&self) -> String {
        self.token_of("link --invite lab")
    }

    /// The token of the link that these words print.
    pub fn token_of(&self, words: &str) -> String {
        self.run(words).success().stdout.trim().split_once('#').unwrap().1.to_owned()
    }
}

impl ScriptedVolunteer {
    /// Connects to node `n`, and reads its `Hello`.
    pub fn connect(lab: &Lab, n: u8) -> Self {
        let gateway = serde_json::from_str::<Vec<Gateway>>(&lab.get(n, "/gateways.json").1)
            .unwrap()
            .remove(0);
        let runtime = runtime();
        let client =
            block_on_with_timeout(&runtime, WebRtcClient::connect(&gateway, None)).unwrap();
        let mut volunteer =
            Self { client, frames: Frames::default(), received: Vec::new(), gateway, runtime };
        assert_eq!(volunteer.receive(), Some(Hello::for_volunteers()));
        volunteer
    }

    /// Claims the identity of secret `claimed`, and signs with `secret`.
    pub fn join_as(&mut self, token: String, claimed: u8, secret: u8, name: &str) {
        let key = |secret| Keypair::from(SecretKey::try_from_bytes([secret; 32]).unwrap());
        self.send(&Hello::for_volunteers());
        let Some(ToVolunteer::Challenge(challenge)) = self.receive() else {
            panic!("no challenge")
        };
        let text = challenge_text(&challenge, &self.gateway.fingerprint);
        let (signature, proof) =
            (key(secret).sign(&text).into(), Proofs::new(&token, &text).volunteer.into());
        let id = PeerId(key(claimed).public().to_bytes());
        self.send(&FromVolunteer::Join { proof, id, signature, name: name.to_owned() });
    }

    /// A volunteer of node `n` with one thread.
    pub fn registered(lab: &Lab, n: u8, name: &str) -> Self {
        Self::registered_by(lab.join_token(), lab, n, name)
    }

    /// A volunteer of node `n` with one thread, which comes by the link of this token.
    pub fn registered_by(token: String, lab: &Lab, n: u8, name: &str) -> Self {
        let mut volunteer = Self::connect(lab, n);
        volunteer.join_as(token, 1, 1, name);
        volunteer
            .until(|message| (message == ToVolunteer::Reset { has_master: true }).then_some(()));
        let profile = Profile::new(Kind::Native, 1);
        let registration =
            Registration { threads: 1, credit: 1, profile, boot: None, held: Vec::new() };
        volunteer.send(&FromVolunteer::Worker(FromWorker::Register(registration.into())));
        volunteer
    }

    /// A volunteer of node `n` with one thread, which has passed its reference task.
    pub fn qualified(lab: &Lab, n: u8, name: &str) -> Self {
        let mut volunteer = Self::registered(lab, n, name);
        let exam = volunteer.task();
        volunteer.report(&exam, integrate(&exam));
        volunteer
    }

    /// The report goes out when the volunteer next listens.
    pub fn report(&mut self, task: &Task, outcome: Outcome) {
        let report = Report::new(task.attempt, outcome, Duration::ZERO);
        self.send(&FromVolunteer::Worker(FromWorker::Reports(vec![report])));
    }

    /// Listens for a heartbeat, so that what it has sent goes out.
    pub fn flush(&mut self) {
        self.until(|message| (message == ToVolunteer::Heartbeat).then_some(()));
    }

    pub fn task(&mut self) -> Task {
        self.until(|message| match message {
            ToVolunteer::Master(FromMaster::Grant(mut tasks)) => tasks.pop(),
            _ => None,
        })
    }

    pub fn rejection(&mut self) -> Rejection {
        self.until(|message| match message {
            ToVolunteer::Refused(rejection) => Some(rejection),
            _ => None,
        })
    }

    /// Answers heartbeats until `pick` takes a message.
    pub fn until<T>(&mut self, mut pick: impl FnMut(ToVolunteer) -> Option<T>) -> T {
        loop {
            let message = self.receive().expect("the node hung up");
            if message == ToVolunteer::Heartbeat {
                self.send(&FromVolunteer::Heartbeat);
            }
            if let Some(picked) = pick(message) {
                return picked;
            }
        }
    }

    pub fn send(&mut self, value: &impl Serialize) {
        self.client.send(framed(value));
    }

    fn receive<T: DeserializeOwned>(&mut self) -> Option<T> {
        loop {
            if let Some(body) = self.frames.take(usize::MAX).unwrap() {
                return Some(frame::decode(&body).unwrap());
            }
            let bytes = block_on_with_timeout(&self.runtime, self.client.receive())?;
            self.received.extend(&bytes);
            self.frames.extend(&bytes);
        }
    }
}

/// The right output of a task of the integral.
pub fn integrate(task: &Task) -> Outcome {
    let input = &task.call.payloads().next().unwrap().bytes;
    let reply = serve::<IntegralPrototype>(Function::Compute, input, 0, &mut Local::default());
    Outcome::Output(reply[1..].to_vec().into())
}
