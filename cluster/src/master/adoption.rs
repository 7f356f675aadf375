//! Lets attempts outlive a master: adopts those of earlier ones, and releases reports that are safe.

use taskgrove_protocol::{
    AttemptId, Attempts, Call, HeldAttempt, JobId, JobState, Path, PeerId, Report,
};

use super::Master;
use super::parts::adoptions::Adoption;
use super::parts::jobs::TaskState;
use super::parts::leases::Lease;
use super::parts::receipts::Receipt;
use crate::host::Host;
use crate::time::GRACE;

impl Master {
    /// A worker has listed what it still has.
    pub(super) fn on_held(&mut self, host: &Host, peer: PeerId, all: Vec<HeldAttempt>) {
        for held in all {
            self.jobs.mark_dirty(held.job);
            self.adoptions.insert(host.now, peer, held);
        }
    }

    /// Adopts or revokes the attempts at those of a job's leaves that are open.
    pub(super) fn adopt_attempts(&mut self, host: &mut Host, id: JobId) {
        let Some(job) = self.jobs.get(id) else { return };
        let open = self.adoptions.take(|it| it.held.job == id && job.tree.is_leaf(&it.held.path));
        for Adoption { peer, held, report, .. } in open {
            if self.can_adopt(host, peer, &held) {
                self.adopt(host, peer, held);
                report.into_iter().for_each(|report| self.on_report(host, peer, report));
            } else if report.is_some() || held.has_failed {
                // It may be the very report whose result is on its way into the ledger.
                self.receipts.insert(Receipt {
                    peer,
                    attempt: held.attempt,
                    job: id,
                    path: held.path,
                });
            } else {
                self.workers.revoke(peer, held.attempt);
            }
        }
    }

    fn can_adopt(&self, host: &Host, peer: PeerId, held: &HeldAttempt) -> bool {
        let (id, path) = (held.job, &held.path);
        let Some(job) = self.jobs.get(id).filter(|job| job.tree.is_leaf(path)) else {
            return false;
        };
        let is_wanted = match job.tree.state(path) {
            _ if self.verifier.is_verifying(id, path) => {
                job.replicas() > 1 && !self.verifier.has_tried(id, path, peer)
            }
            // A failure that has been acted on must not count again, or stand in for a later attempt.
            Some(state) if held.has_failed && !job.spec.is_pure() => {
                let Attempts { serial, running_on, retried, .. } = job.attempts(&host.ledger, path);
                let is_latest = serial == 0 || running_on.is_some_and(|(node, _)| node == peer);
                is_latest
                    && retried != Some(held.attempt)
                    && matches!(state, TaskState::Ready(_) | TaskState::Orphaned)
            }
            state => state != Some(TaskState::Done),
        };
        let (body, call @ Call::Compute(_)) = self.call(host, id, path, true) else { return false };
        is_wanted
            && held.digest == HeldAttempt::digest(&body, &call)
            && !self.leases.contains(held.attempt)
            && self.leases.on(id, path).all(|lease| lease.peer != peer)
            && !host.ledger.is_barred(peer)
            && self.workers[peer]
                .lack_of_permission(host, self.rosters[job.roster].needs())
                .is_none()
    }

    fn adopt(
        &mut self,
        host: &mut Host,
        peer: PeerId,
        HeldAttempt { attempt, job, path, .. }: HeldAttempt,
    ) {
        let cost = self.jobs[job].cost(&host.ledger, &path, &self.workers[peer]);
        self.workers.presume_qualified(peer);
        self.on_starting(host, peer, job, &path, cost);
        let lease =
            Lease { ready: host.now, ..self.lease(host, peer, job, path.clone(), Some(cost)) };
        self.leases.adopt(attempt, lease, host.rng.u32(1 << 31..));
        self.mark_leased(job, &path);
    }

    /// A job's tree is about to be opened afresh. Its programs carry on, to be adopted again.
    pub(super) fn disown_programs(&mut self, host: &Host, id: JobId) {
        let is_program = |&attempt: &AttemptId| {
            !self.jobs[id].spec.is_pure() && self.leases[attempt].cost.is_some()
        };
        for attempt in self.leases.below(id, &Path::root()).filter(is_program).collect::<Vec<_>>() {
            let Some(Lease { peer, path, .. }) =
                self.leases.take(attempt, self.leases[attempt].peer)
            else {
                continue;
            };
            let (body, call) = self.call(host, id, &path, true);
            let (digest, resources) =
                (HeldAttempt::digest(&body, &call), self.jobs[id].spec.resources);
            self.adoptions.insert(
                host.now,
                peer,
                HeldAttempt { attempt, job: id, path, digest, resources, has_failed: false },
            );
        }
    }

    /// Revokes the attempts whose tasks are done, or will never be opened.
    pub(super) fn revoke_needless_attempts(&mut self, host: &Host) {
        let is_needless =
            |Adoption { held, since, report, .. }: &Adoption| match host.ledger.job(held.job) {
                Some(job) if job.state == JobState::Running => {
                    let result = host.ledger.result(held.job, &held.path);
                    result.is_some_and(|it| !it.progress.is_interim())
                        || host.ledger.is_superseded(held.job, &held.path)
                        || report.is_none()
                            && host.now - *since > GRACE[1]
                            && self.jobs.get(held.job).is_some_and(|it| it.spec.is_pure())
                }
                Some(_) => true,
                None => held.job == JobId::NONE || host.now - *since > GRACE[0],
            };
        for Adoption { peer, held, .. } in self.adoptions.take(is_needless) {
            self.workers.revoke(peer, held.attempt);
        }
    }

    /// Notes that the holder of `lease` keeps its `report`, if it does.
    pub(super) fn acknowledge_later(&mut self, lease: &Lease, report: &Report) {
        let Lease { peer, job, .. } = *lease;
        let is_kept =
            lease.cost.is_some() && report.is_worth_keeping(self.jobs[job].spec.is_pure());
        if is_kept && self.workers[peer].boot.is_some() {
            self.receipts.insert(Receipt {
                peer,
                attempt: report.attempt,
                job,
                path: lease.path.clone(),
            });
        }
    }

    /// Lets workers forget the reports whose results would now outlive this master.
    pub(super) fn release_reports(&mut self, host: &Host) {
        self.receipts.on_recorded(host.ledger.head(), |Receipt { job, path, .. }| {
            let state = self.jobs.get(*job).and_then(|job| job.tree.state(path));
            !matches!(state, Some(TaskState::Verifying | TaskState::Done))
        });
        for Receipt { peer, attempt, .. } in self.receipts.take_safe(self.replicas.safe(host)) {
            self.workers.revoke(peer, attempt);
        }
    }
}
