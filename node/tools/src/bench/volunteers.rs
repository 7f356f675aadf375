//! Native volunteers that come and go, as visitors to the join page do.

use std::collections::HashSet;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use taskgrove_client::Client;
use taskgrove_harness::{POLL, Process, STARTING};
use taskgrove_machine::text;
use taskgrove_protocol::GATEWAY_PORT;
use taskgrove_protocol::api::{Exclusion, PeerStatus, Request, Role, Status};
use tempfile::TempDir;
use tokio::task::JoinSet;
use tokio::time::{Instant, sleep};
use tokio_util::sync::CancellationToken;

use super::process;

/// The pause between two looks at whether a volunteer's process still runs.
const WATCH: Duration = Duration::from_millis(200);

/// The name of the invitation by which the bench's volunteers come. It stands only while they are
/// there.
const INVITATION: &str = "taskgrove bench";

/// The volunteers that the bench starts for one pass over the grid.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Crowd {
    pub count: usize,
    pub cpu_percent: u8,
    /// After this time, each volunteer leaves and a newcomer takes its slot.
    pub stay: Option<Duration>,
}

/// Who could help the nodes with a job.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct VolunteerSet {
    pub crowd: Crowd,
    /// The volunteers that were online already, and their threads in all.
    pub others: usize,
    pub other_threads: usize,
}

/// A crowd at work.
pub struct Volunteers {
    crowd: Crowd,
    /// What the names of this crowd's volunteers begin with, and no other volunteer's.
    prefix: String,
    slots: JoinSet<Result<()>>,
    closing: CancellationToken,
    _folder: TempDir,
}

/// A place that one volunteer after another takes.
struct VolunteerSlot {
    name: String,
    cpu_percent: u8,
    link: String,
    folder: PathBuf,
}

impl Crowd {
    /// What the crowd can do, in cores.
    pub fn power(&self) -> f64 {
        self.count as f64 * f64::from(self.cpu_percent) / 100.0
    }
}

impl VolunteerSet {
    /// What the crowd and the other volunteers can do, in cores. The others' throttles are not
    /// known.
    pub fn power(&self) -> f64 {
        self.crowd.power() + self.other_threads as f64
    }

    pub fn describe(&self) -> String {
        let Crowd { count, cpu_percent, stay } = self.crowd;
        let stay = stay.map(|stay| format!(" for {}", text::duration(stay))).unwrap_or_default();
        match (count, self.others) {
            (0, others) => format!("{others} online"),
            (_, 0) => format!("{count} at {cpu_percent}%{stay}"),
            (_, others) => format!("{count} at {cpu_percent}%{stay}, and {others} online"),
        }
    }
}

impl Volunteers {
    pub async fn start(crowd: Crowd, client: &mut Client) -> Result<Self> {
        let plain = client.status().await?.link.context("no online node takes volunteers")?;
        let link = client.invite(INVITATION, &plain).await?.to_string();
        let prefix = format!("bench-{}-", hex::encode(taskgrove_machine::random::bytes::<2>()));
        let (folder, closing) = (process::folder()?, CancellationToken::new());
        let mut slots = JoinSet::new();
        for place in 0..crowd.count {
            let slot = VolunteerSlot {
                name: format!("{prefix}{}", place + 1),
                cpu_percent: crowd.cpu_percent,
                link: link.clone(),
                folder: folder.path().to_owned(),
            };
            // The first stays differ, so that the crowd never leaves all at once.
            let stay = crowd.stay.unwrap_or(Duration::MAX);
            let first_stay = stay.saturating_add(stay / crowd.count as u32 * place as u32);
            slots.spawn(slot.keep_filled(first_stay, stay, closing.clone()));
        }
        Ok(Self { crowd, prefix, slots, closing, _folder: folder })
    }

    /// Returns once the master has seen someone in every slot.
    pub async fn await_online(&mut self, client: &mut Client) -> Result<VolunteerSet> {
        let (deadline, mut seen) = (Instant::now() + STARTING, HashSet::new());
        loop {
            let status = client.status().await?;
            let (ours, others): (Vec<_>, Vec<_>) =
                online(&status).partition(|peer| peer.name.starts_with(&self.prefix));
            let qualified =
                ours.iter().filter(|peer| peer.exclusion != Some(Exclusion::Qualifying));
            seen.extend(qualified.map(|peer| peer.name.clone()));
            if seen.len() >= self.crowd.count {
                let other_threads = others.iter().map(|peer| usize::from(peer.threads)).sum();
                return Ok(VolunteerSet { crowd: self.crowd, others: others.len(), other_threads });
            }
            self.check()?;
            ensure!(
                Instant::now() < deadline,
                "the volunteers cannot join; is UDP port {GATEWAY_PORT} open?"
            );
            sleep(POLL).await;
        }
    }

    /// Fails if a volunteer has ended before its time.
    pub fn check(&mut self) -> Result<()> {
        self.slots.try_join_next().map_or(Ok(()), |ended| ended?)
    }

    pub async fn dismiss(mut self, client: &mut Client) -> Result<()> {
        self.closing.cancel();
        while self.slots.join_next().await.is_some() {}
        client.ask(Request::RevokeInvitation(INVITATION.to_owned())).await?;
        Ok(())
    }
}

/// The volunteers that take the bench's tasks, which are not open to strangers.
pub fn online(status: &Status) -> impl Iterator<Item = &PeerStatus> {
    let volunteers = status.peers.iter().filter(|peer| peer.role == Role::Volunteer);
    volunteers.filter(|peer| peer.threads > 0 && !peer.is_stranger)
}

impl VolunteerSlot {
    fn spawn(&self, identity: &Path) -> Result<Process> {
        let mut command = Command::new(std::env::current_exe()?);
        command.args(["join", &self.link, "--name", &self.name, "--threads", "1"]);
        command.args(["--cpu", &self.cpu_percent.to_string(), "--data-dir"]).arg(identity);
        process::tie_to_bench(command.current_dir(&self.folder), &self.folder);
        Process::spawn(&self.name, &mut command, &self.folder)
    }

    async fn keep_filled(
        self,
        mut stay: Duration,
        later_stays: Duration,
        closing: CancellationToken,
    ) -> Result<()> {
        while !closing.is_cancelled() {
            // Each is a newcomer, with an identity of its own.
            let identity = tempfile::tempdir_in(&self.folder)?;
            let mut child = self.spawn(identity.path())?;
            tokio::select! {
                () = sleep(stay) => {}
                () = closing.cancelled() => {}
                ended = watch(&mut child) => return ended,
            }
            process::terminate(child).await;
            stay = later_stays;
        }
        Ok(())
    }
}

async fn watch(process: &mut Process) -> Result<()> {
    loop {
        process.check()?;
        sleep(WATCH).await;
    }
}
