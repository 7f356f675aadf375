//! Acts on new records, whether this master made them or another node sent them.

use taskgrove_protocol::api::Event;
use taskgrove_protocol::{Invalidations, JobId, Key, Path, PeerId, Record, Ruling, TaskProgress};

use super::Master;
use super::parts::jobs::{Tree, call_number};
use crate::host::Host;
use crate::time::QUEUED;

impl Master {
    /// Makes a record, and acts on it if it is news.
    pub(super) fn record(&mut self, host: &mut Host, record: Record) {
        let key = record.key();
        if host.record(record) {
            self.on_record(host, &key);
        }
    }

    /// The ledger has news about `key`.
    pub fn on_record(&mut self, host: &mut Host, key: &Key) {
        match key {
            Key::Job(job) if !host.ledger.totals().running.contains(job) => self.on_job_ended(*job),
            Key::Job(job) if self.jobs.get(*job).is_none() => self.jobs.on_arrived(*job),
            Key::Job(job) => self.on_invalidations(host, *job),
            Key::Result(job, path) => self.on_accepted(host, *job, path),
            Key::Ruling(peer) => self.on_ruling(host, *peer),
            Key::Invitation(_) => self.on_invitation(host),
            Key::PeerRequirements => self.requalify_all(),
            Key::Member(_) => self.workers.mark_all_changed(),
            _ => {}
        }
    }

    /// A result makes whatever is under way at and below its task needless.
    fn on_accepted(&mut self, host: &mut Host, id: JobId, path: &Path) {
        let Some(result) = host.ledger.result(id, path) else { return };
        match result.progress {
            TaskProgress::Saved { .. } => return,
            TaskProgress::Tried(attempts) => return self.on_tried(id, path, attempts),
            TaskProgress::Freed(_) => return self.on_freed(host, id),
            TaskProgress::Again { .. } | TaskProgress::Done(_) => {}
        }
        if self.leases.below(id, path).next().is_some() {
            self.cancel_overtaken(host, id, path);
        }
        let Some(job) = self.jobs.get_mut(id) else { return };
        let was_open = job.session.is_some() && job.tree.is_leaf(path);
        job.tree.on_accepted(result);
        self.verifier.on_accepted(result);
        if path.edges().is_empty() {
            self.finish_if_done(host, id);
        } else if was_open && let TaskProgress::Done(output) = &result.progress {
            self.tell_client(id, || Event::Ended(call_number(path), output.clone()));
        }
    }

    /// A peer that always loses never reports, so how long it tried is all that is known of it.
    fn cancel_overtaken(&mut self, host: &Host, job: JobId, top: &Path) {
        for lease in self.leases.on(job, top) {
            if lease.cost.is_some() && host.now - lease.granted > QUEUED {
                self.workers.on_overtaken(lease.peer, host.now - lease.granted);
            }
        }
        self.charge_unfinished(host, job, top);
        self.revoke_below(job, top);
    }

    /// The ledger has dropped whatever rested on the peer's word, if it was barred, even briefly.
    fn on_ruling(&mut self, host: &mut Host, peer: PeerId) {
        self.workers.mark_changed(peer);
        self.review_admission(host, peer);
        self.demote_results(host, |voter| voter == peer);
        self.update_trust(host, peer);
        let Ruling { bars, is_barred, .. } = host.ledger.ruling(peer);
        if is_barred {
            self.exams.cancel(&mut self.workers, peer);
            self.revoke_from(peer);
        }
        if self.bars.insert(peer, bars).unwrap_or(0) != bars {
            self.blobs.mark_changed();
            for job in self.jobs.iter().map(|job| job.id).collect::<Vec<_>>() {
                self.drop_results_of(host, job, peer);
            }
        }
    }

    fn drop_results_of(&mut self, host: &mut Host, id: JobId, barred: PeerId) {
        let (job, roster) = (&self.jobs[id], self.context(id).roster);
        let counts_peers = job.spec.replicas.is_some() || job.spec.choice.is_some();
        let was_counted = counts_peers && roster.able().contains(&barred);
        let (undecided, has_accepted) = self.verifier.on_barred(id, barred);
        if has_accepted {
            self.rebuild(host, id);
        }
        // The answer to a `validate` of its result must not be taken for that of the next.
        for path in undecided {
            if self.leases.on(id, &path).any(|lease| lease.cost.is_none()) {
                self.revoke_below(id, &path);
                self.requeue(id, &path);
            }
        }
        if was_counted {
            self.invalidate(host, id, |it| it.caught = it.caught.saturating_add(1));
        }
    }

    pub(super) fn invalidate(
        &mut self,
        host: &mut Host,
        job: JobId,
        change: impl FnOnce(&mut Invalidations),
    ) {
        let Some(mut record) = host.ledger.job(job).cloned() else { return };
        change(&mut record.invalidations);
        self.record(host, Record::Job(record));
    }

    fn on_invalidations(&mut self, host: &Host, id: JobId) {
        let (job, Some(record)) = (&mut self.jobs[id], host.ledger.job(id)) else { return };
        let old = std::mem::replace(&mut job.invalidations, record.invalidations.clone());
        job.avoided = record.avoided.iter().map(|it| it.0).collect();
        self.rosters.set_caught(job.roster, job.invalidations.caught);
        let has_lost_more =
            (old.lost_at, &old.lost) != (job.invalidations.lost_at, &job.invalidations.lost);
        if let Some((blob, _)) = job.missing.take_if(|_| has_lost_more) {
            self.blobs.unblock(id, blob);
        }
        // Only its client could open a session's tree afresh, and no master invalidates its results.
        if (has_lost_more || old.doubted != job.invalidations.doubted) && job.session.is_none() {
            self.rebuild(host, id);
        }
    }

    /// Opens a job's tree afresh, from the results that still stand.
    fn rebuild(&mut self, host: &Host, id: JobId) {
        self.disown_programs(host, id);
        let job = &mut self.jobs[id];
        self.verifier.on_rebuilding(job);
        (job.tree, job.failure) = (Tree::new(id, &job.spec, &host.ledger), None);
        host.ledger.results(id, &Path::root()).for_each(|it| self.verifier.on_accepted(it));
        self.revoke_below(id, &Path::root());
    }
}
