//! Impure tasks on nodes that have gone silent: how long they are waited for, and when they are
//! taken to have killed their nodes.

use std::time::Duration;

use taskgrove_protocol::limits::ROW_DEATHS;
use taskgrove_protocol::{Attempts, JobId, Path, PeerId, Record, TaskProgress};
use tracing::warn;

use super::Master;
use super::parts::jobs::{ActiveJob, TaskState};
use crate::host::Host;
use crate::time::{GATHER, GRACE};

/// After a first death, a job's rows are run alone only if the node held no more than this many, and
/// they had only just begun. A power cut must not leave a large machine running one row at a time.
const FEW_SUSPECTS: usize = 8;

/// What has become of an orphaned task.
enum Fate {
    /// Its node is back, and never had it.
    Unstarted,
    /// Its node died when it had run for this long.
    Died(PeerId, Duration),
}

impl Master {
    /// Changes the record of the attempts at an impure task.
    pub(super) fn record_attempts(
        &self,
        host: &mut Host,
        id: JobId,
        path: &Path,
        change: impl FnOnce(&mut Attempts),
    ) {
        let Some(job) = self.jobs.get(id).filter(|job| !job.spec.is_pure()) else { return };
        let old = job.attempts(&host.ledger, path);
        let mut new = old;
        change(&mut new);
        if new != old {
            let progress =
                TaskProgress::Tried(Attempts { serial: old.serial.saturating_add(1), ..new });
            host.record(Record::Result(job.result(
                host,
                path.clone(),
                progress,
                Default::default(),
            )));
        }
    }

    /// A task is not ready while the ledger says that it may be running somewhere.
    pub(super) fn on_tried(&mut self, id: JobId, path: &Path, attempts: Attempts) {
        if let Some(job) = self.jobs.get_mut(id).filter(|job| job.tree.is_leaf(path))
            && attempts.running_on.is_some()
            && matches!(job.tree.state(path), Some(TaskState::Ready(_)))
        {
            job.tree.set_state(path, TaskState::Orphaned);
        }
    }

    /// Whether every node that runs programs has had time to tell us what it has done, or is past
    /// waiting for. Behind a broken link, the last master may still be starting rows.
    pub(super) fn has_heard_all_nodes(&self, host: &Host) -> bool {
        let mut nodes = host.ledger.members().filter(|it| it.allows_programs && it.id != host.me);
        let is_heard =
            |node| self.workers.get(node).is_some_and(|it| host.now - it.since >= GATHER);
        let is_arriving = |node| self.workers.get(node).is_some() && !is_heard(node);
        match host.now - self.since {
            waited if waited < GRACE[0] => nodes.all(|node| is_heard(node.id)),
            waited => waited >= GRACE[0] + GATHER || !nodes.any(|node| is_arriving(node.id)),
        }
    }

    /// Lets the tasks go on that have waited long enough for silent nodes.
    pub(super) fn review_orphans(&mut self, host: &mut Host) {
        for id in self
            .jobs
            .iter()
            .filter(|job| job.awaits_silent_nodes())
            .map(|job| job.id)
            .collect::<Vec<_>>()
        {
            self.jobs[id].awaits_nodes &= !self.has_heard_all_nodes(host);
            let (job, orphans) = (&self.jobs[id], self.jobs[id].tree.ready().orphans.iter());
            let fates: Vec<_> =
                orphans.filter_map(|it| Some((it.clone(), self.fate(host, job, it)?))).collect();
            for (path, fate) in &fates {
                match *fate {
                    // Giving a row up may have ended its job.
                    _ if self.jobs.get(id).is_none() => break,
                    Fate::Unstarted => self.release_orphan(host, id, path),
                    Fate::Died(node, ran) => {
                        let neighbours = fates
                            .iter()
                            .filter(|it| matches!(it.1, Fate::Died(on, _) if on == node));
                        let is_likely = ran < GRACE[1] && neighbours.count() <= FEW_SUSPECTS;
                        self.on_death(host, id, path, node, is_likely);
                    }
                }
            }
        }
    }

    /// There is none yet while the task's node may still come back with it.
    fn fate(&self, host: &Host, job: &ActiveJob, path: &Path) -> Option<Fate> {
        let Some((node, boot)) = job.attempts(&host.ledger, path).running_on else {
            return Some(Fate::Unstarted);
        };
        let silence = host.now - self.workers.departure(node).unwrap_or(self.since);
        let age = job.elapsed(host.now).saturating_sub(host.ledger.result(job.id, path)?.age);
        match self.workers.get(node) {
            Some(worker) if worker.boot != Some(boot) => Some(Fate::Died(node, age)),
            Some(worker) => {
                let is_listed = self
                    .adoptions
                    .of(node)
                    .any(|it| (it.held.job, &it.held.path) == (job.id, path));
                (!is_listed && host.now - worker.since >= GATHER).then_some(Fate::Unstarted)
            }
            None => {
                let ran = age.saturating_sub(silence);
                (silence >= ran.clamp(GRACE[0], GRACE[1])).then_some(Fate::Died(node, ran))
            }
        }
    }

    /// A task is run alone after a second death, so a third can only be its own doing.
    fn on_death(&mut self, host: &mut Host, id: JobId, path: &Path, node: PeerId, is_likely: bool) {
        let deaths = self.jobs[id].attempts(&host.ledger, path).deaths.saturating_add(1);
        self.record_attempts(host, id, path, |it| {
            (it.running_on, it.deaths, it.is_suspect) = (None, deaths, is_likely || deaths > 1);
        });
        if deaths < ROW_DEATHS {
            return self.release_orphan(host, id, path);
        }
        let name = host.ledger.name(node);
        warn!("{path} of job {id} fails, since {deaths} nodes have died while they ran it");
        let reason = format!(
            "its node died each of the {deaths} times that it ran, the last being {name}; if it needs much memory, say how much with --memory"
        );
        self.give_up(host, id, path.clone(), reason);
    }

    fn release_orphan(&mut self, host: &mut Host, id: JobId, path: &Path) {
        self.record_attempts(host, id, path, |it| it.running_on = None);
        self.jobs[id].tree.set_state(path, TaskState::Leased);
        self.requeue(id, path);
    }
}
