//! Describes the cluster and its jobs to clients.

use std::cmp::Reverse;
use std::net::{Ipv4Addr, SocketAddr};
use std::time::Duration;

use taskgrove_protocol::api::{
    Answer, JobDetails, JobSummary, PeerStatus, Phase, Refusal, Response, Role, Share, Status,
    Waiting,
};
use taskgrove_protocol::limits::PAGE_JOBS;
use taskgrove_protocol::{CallKind, Job, JobId, JobState, Member, Path, PeerId, Tally, frame};

use super::Master;
use super::access::User;
use super::hand::Hand;
use super::run::Run;
use super::volunteers::Visit;
use crate::LinkId;
use crate::node::Host;

impl Master {
    pub(super) fn status(&self, host: &Host, user: &User) -> Response {
        let ledger = &host.ledger;
        let members = ledger.members().filter(|member| !self.is_ghost(host, member));
        let mut peers: Vec<_> = members.map(|member| self.node_status(host, member)).collect();
        peers.extend(self.crew.iter().filter_map(|(&peer, hand)| {
            let Visit { name, address, .. } = hand.visit.as_ref()?;
            let status = self.peer_status(host, peer, name.clone());
            Some(PeerStatus { address: user.is_admin().then_some(*address), ..status })
        }));
        peers.sort_by(|a, b| {
            (a.role == Role::Volunteer, &a.name).cmp(&(b.role == Role::Volunteer, &b.name))
        });
        let mut running: Vec<_> = self.runs.keys().filter_map(|&id| ledger.job(id)).collect();
        running.retain(|job| user.sees(job));
        running.sort_by_key(|job| job.submitted_ms);
        let mut ended =
            ledger.latest_jobs().filter(|job| job.state != JobState::Running && user.sees(job));
        Response::Status(Box::new(Status {
            master: ledger.name(host.me),
            term: self.term,
            tasks_done: ledger
                .ratings()
                .fold(0, |sum, (_, rating)| rating.tasks_done.saturating_add(sum)),
            peers,
            absent: host.absent(),
            running: self.page(host, running.into_iter()),
            link: self.link(host).filter(|_| user.is_admin()),
            last: ended.find_map(|job| self.details(host, job)),
        }))
    }

    /// A node that lost its store comes back under a new identity. Its old one is not shown.
    fn is_ghost(&self, host: &Host, member: &Member) -> bool {
        let is_successor = |other: &Member| {
            self.crew.contains_key(&other.id)
                && other.name == member.name
                && (member.addresses.is_empty()
                    || other.addresses.iter().any(|address| member.addresses.contains(address)))
        };
        !self.crew.contains_key(&member.id) && host.ledger.members().any(is_successor)
    }

    fn node_status(&self, host: &Host, member: &Member) -> PeerStatus {
        let hand = self.crew.get(&member.id);
        let neighbour = hand.and_then(|hand| host.links.get(hand.link));
        let (role, load_percent) = match hand.map(|hand| hand.link) {
            None => (Role::Offline, None),
            Some(LinkId::HERE) => (Role::Master, Some(host.load_percent)),
            Some(link) => (
                if self.standbys.contains(&member.id) { Role::Standby } else { Role::Worker },
                host.links.pulse(link).map(|pulse| pulse.load_percent),
            ),
        };
        let address = neighbour.map(|n| n.address).or_else(|| member.addresses.first().copied());
        // Nobody has seen a lone node that listens everywhere.
        let reached = address.or_else(|| member.gateway.as_ref()?.addresses.first().copied());
        let ip = reached.map_or(Ipv4Addr::LOCALHOST.into(), |address| address.ip());
        PeerStatus {
            role,
            address,
            api: member.page_port.map(|port| (SocketAddr::new(ip, port), member.exposure)),
            threads: member.threads,
            is_paused: member.is_paused,
            load_percent,
            disk_fault: self.disk_fault(host, member.id).cloned(),
            ..self.peer_status(host, member.id, member.name.clone())
        }
    }

    /// What nodes and volunteers have in common.
    fn peer_status(&self, host: &Host, id: PeerId, name: String) -> PeerStatus {
        let (hand, ledger) = (self.crew.get(&id), &host.ledger);
        let rating = self.ratings.get(ledger, id);
        let qualification = hand.map(|hand| &hand.qualification).filter(|exam| exam.time.is_some());
        PeerStatus {
            id,
            name,
            role: Role::Volunteer,
            address: None,
            api: None,
            threads: hand.map_or(0, |hand| hand.threads as u16),
            tasks_per_second: hand.and_then(speed),
            load_percent: None,
            tasks: ledger.totals().tasks.get(&id).copied().unwrap_or(0),
            disk_fault: None,
            trust: self.ratings.trust(ledger, id),
            points: rating.points(),
            profile: hand.and_then(|hand| hand.profile.clone()),
            reference_time: qualification.and_then(|exam| exam.time),
            exclusion: hand.and_then(|_| self.exclusion(host, id, None)),
            is_paused: false,
            slowness: qualification.map(|exam| exam.slowness),
            contributed: rating.time_done,
            earned: rating.earned,
        }
    }

    pub(super) fn list(&self, host: &Host, user: &User, first: JobId, last: JobId) -> Response {
        let jobs = host.ledger.jobs(first).take_while(|job| job.id <= last);
        Response::Jobs(self.page(host, jobs.filter(|job| user.sees(job))))
    }

    pub(super) fn newest(&self, host: &Host, user: &User, skip: u64, limit: u64) -> Response {
        let jobs = host.ledger.jobs(JobId::NONE).filter(|job| job.spec.is_some() && user.sees(job));
        let mut jobs: Vec<_> = jobs.collect();
        jobs.sort_unstable_by_key(|job| Reverse((job.submitted_ms, job.id)));
        Response::Jobs(self.page(host, jobs.into_iter().skip(skip as usize).take(limit as usize)))
    }

    fn page<'a>(&self, host: &Host, jobs: impl Iterator<Item = &'a Job>) -> Vec<JobSummary> {
        frame::batch(&mut jobs.filter_map(|job| self.summary(host, job)).take(PAGE_JOBS))
    }

    pub(super) fn show(&self, host: &Host, id: JobId) -> Answer {
        let details = host.ledger.job(id).and_then(|job| self.details(host, job));
        Ok(Response::Job(Box::new(details.ok_or(Refusal::NoSuchJob(id))?)))
    }

    pub(super) fn history(host: &Host, id: JobId, last: Option<(Path, CallKind)>) -> Answer {
        let ledger = &host.ledger;
        ledger.job(id).filter(|job| job.spec.is_some()).ok_or(Refusal::NoSuchJob(id))?;
        let mut rows = ledger.rows(id, last).map(|row| (row.clone(), ledger.name(row.peer)));
        Ok(Response::History(frame::batch(&mut rows)))
    }

    /// The stretch that is still open comes last.
    pub(super) fn timeline(&self, host: &Host, id: JobId, last: Option<Duration>) -> Response {
        let run = self.runs.get(&id).filter(|_| last != Some(Duration::MAX));
        let open = || run?.stopwatch.stretch(id, Duration::MAX);
        let stretch = host.ledger.timeline(id, last).next().cloned().or_else(open);
        Response::Timeline(stretch.map(|stretch| {
            let names = stretch.spans.iter().map(|&(peer, _)| host.ledger.name(peer)).collect();
            (stretch, names)
        }))
    }

    fn details(&self, host: &Host, job: &Job) -> Option<JobDetails> {
        let (output, failure) = match &job.state {
            JobState::Done(finished) => (Some(finished.output.clone()), None),
            JobState::Failed(failure) => {
                (None, Some((*failure.clone(), host.ledger.name(failure.peer))))
            }
            _ => (None, None),
        };
        let summary = self.summary(host, job)?;
        let accounts = match &job.state {
            JobState::Done(finished) => finished.accounts.clone(),
            _ => self.runs.get(&job.id).map(|run| run.stopwatch.accounts()).unwrap_or_default(),
        };
        let named = accounts.into_iter().map(|(peer, account)| (host.ledger.name(peer), account));
        let mut accounts: Vec<_> = named.collect();
        accounts.sort();
        Some(JobDetails { summary, spec: job.spec.clone()?, output, failure, accounts })
    }

    fn summary(&self, host: &Host, job: &Job) -> Option<JobSummary> {
        let root = Path::root();
        let steps = || host.ledger.steps(job.id, &root);
        let mut tally: Tally = steps().flat_map(|step| step.tally.iter()).collect();
        let mut seconded =
            steps().fold(0u64, |sum, step| sum.saturating_add(step.grounds.seconded));
        let (cost, mut discredited) = (self.cost(host.now, job), Vec::new());
        let run = self.runs.get(&job.id);
        let (phase, elapsed) = match &job.state {
            JobState::Running => {
                let fraction = run.map_or(0.0, |run| run.tree.fraction());
                let waiting = run.and_then(|run| self.waiting(host, job.id, run));
                (Phase::Running { fraction, waiting }, run.map(|run| run.elapsed(host.now)))
            }
            JobState::Done(finished) => {
                (tally, seconded) = (finished.tally.clone(), finished.grounds.seconded);
                let liars = host.ledger.discredited(&finished.grounds);
                discredited.extend(liars.map(|peer| host.ledger.name(peer)));
                (Phase::Done, Some(finished.took))
            }
            JobState::Failed(_) => (Phase::Failed, None),
            JobState::Cancelled => (Phase::Cancelled, None),
            JobState::Deleted => return None,
        };
        let share = |(peer, tasks)| Share {
            peer,
            name: host.ledger.name(peer),
            is_volunteer: host.ledger.member(peer).is_none(),
            tasks,
        };
        let mut shares: Vec<_> = tally.iter().map(share).collect();
        shares.sort_by(|a, b| a.name.cmp(&b.name));
        let spec = job.spec.as_ref()?;
        Some(JobSummary {
            id: job.id,
            title: spec.title.clone(),
            owner: spec.owner.clone(),
            submitted_ms: job.submitted_ms,
            phase,
            elapsed,
            shares,
            seconded,
            discredited,
            cost,
            is_over_budget: job.state == JobState::Cancelled
                && spec.terms.budget.is_some_and(|budget| cost > budget),
        })
    }

    fn waiting(&self, host: &Host, job: JobId, run: &Run) -> Option<Waiting> {
        let is_queued = !run.tree.ready().is_empty() || !run.polls.checks.is_empty();
        if let Some(blob) = run.missing {
            Some(Waiting::Blob(blob))
        } else if is_queued && self.leases.on(job, &Path::root()).next().is_none() {
            self.shortfall(host, run).or(Some(Waiting::Turn))
        } else {
            None
        }
    }
}

fn speed(hand: &Hand) -> Option<f64> {
    Some(hand.threads as f64 / hand.pace?.as_secs_f64())
}
