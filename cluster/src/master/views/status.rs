//! Describes the cluster and its peers to clients.

use std::net::{Ipv4Addr, SocketAddr};

use taskgrove_protocol::api::{PeerStatus, Response, Role, Status};
use taskgrove_protocol::{JobState, Member, PeerId, Resources};

use crate::LinkId;
use crate::host::Host;
use crate::master::Master;
use crate::master::commands::User;
use crate::master::parts::workers::{VolunteerState, WorkerState};

impl Master {
    pub(in crate::master) fn status(&self, host: &Host, user: &User) -> Response {
        let ledger = &host.ledger;
        let members = ledger.members().filter(|member| !self.is_replaced(host, member));
        let mut peers: Vec<_> = members.map(|member| self.node_status(host, member)).collect();
        peers.extend(self.workers.iter().filter_map(|worker| {
            let VolunteerState { name, address, .. } = worker.volunteer.as_ref()?;
            let status = self.peer_status(host, worker.id, name.clone());
            Some(PeerStatus { address: user.is_admin().then_some(*address), ..status })
        }));
        peers.sort_by(|a, b| {
            (a.role == Role::Volunteer, &a.name).cmp(&(b.role == Role::Volunteer, &b.name))
        });
        let mut running: Vec<_> = self.jobs.iter().filter_map(|job| ledger.job(job.id)).collect();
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
    fn is_replaced(&self, host: &Host, member: &Member) -> bool {
        let is_successor = |other: &Member| {
            self.workers.get(other.id).is_some()
                && other.name == member.name
                && (member.addresses.is_empty()
                    || other.addresses.iter().any(|address| member.addresses.contains(address)))
        };
        self.workers.get(member.id).is_none() && host.ledger.members().any(is_successor)
    }

    fn node_status(&self, host: &Host, member: &Member) -> PeerStatus {
        let worker = self.workers.get(member.id);
        let neighbour = worker.and_then(|worker| host.links.get(worker.link));
        let (role, load_percent) = match worker.map(|worker| worker.link) {
            None => (Role::Offline, None),
            Some(LinkId::HERE) => (Role::Master, Some(host.load_percent)),
            Some(link) => (
                if self.replicas.standbys().contains(&member.id) {
                    Role::Standby
                } else {
                    Role::Worker
                },
                host.links.heartbeat(link).map(|heartbeat| heartbeat.load_percent),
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
            public_url: member.public_url.clone(),
            threads: member.threads,
            is_paused: member.is_paused,
            load_percent,
            disk_fault: worker.and_then(|worker| worker.disk_fault(host)).cloned(),
            ..self.peer_status(host, member.id, member.name.clone())
        }
    }

    /// What a peer's running tasks take, without those that it has queued.
    fn in_use(&self, peer: PeerId) -> Resources {
        let Some(worker) = self.workers.get(peer) else { return Resources::NONE };
        let (used, capacity) = (self.used(peer), worker.capacity());
        if used.cores <= capacity.cores {
            return used;
        }
        let running = self.leases.running(peer, capacity.cores as usize);
        running.filter_map(|attempt| Some(self.leases[attempt].cost?.resources)).sum()
    }

    /// What nodes and volunteers have in common.
    fn peer_status(&self, host: &Host, id: PeerId, name: String) -> PeerStatus {
        let (worker, ledger) = (self.workers.get(id), &host.ledger);
        let rating = self.ratings.get(ledger, id);
        let exam = worker.and_then(|worker| worker.qualification.speed);
        PeerStatus {
            id,
            name,
            role: Role::Volunteer,
            address: None,
            api: None,
            public_url: None,
            threads: worker.map_or(0, |worker| worker.threads as u16),
            running: (self.leases.holding(id).attempts.len()
                + self.adoptions.of(id).count()
                + self.receipts.count(id)) as u32,
            in_use: self.in_use(id),
            tasks_per_second: worker.and_then(speed),
            load_percent: None,
            tasks: ledger.totals().tasks.get(&id).copied().unwrap_or(0),
            disk_fault: None,
            trust: self.ratings.trust(ledger, id),
            points: rating.points(),
            profile: worker.and_then(|worker| worker.profile.clone()),
            reference_time: exam.map(|exam| exam.time),
            is_stranger: self.workers.is_stranger(id),
            exclusion: worker.and_then(|worker| worker.exclusion(host, None)),
            is_paused: false,
            slowness: exam.map(|exam| exam.slowness),
            contributed: rating.time_done,
            earned: rating.earned,
        }
    }
}

fn speed(worker: &WorkerState) -> Option<f64> {
    Some(worker.threads as f64 / worker.pace?.as_secs_f64())
}
