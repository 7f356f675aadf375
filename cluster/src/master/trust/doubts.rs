//! Takes back what a running job has built on volunteers' word.

use taskgrove_protocol::limits::DOUBTS;
use taskgrove_protocol::{Invalidations, JobId, Path, PeerId, Record};

use crate::master::Master;
use crate::master::tree::Tree;
use crate::node::Host;

impl Master {
    /// A volunteer has been barred, and the ledger has dropped whatever rested on its word.
    pub(super) fn drop_results_of(&mut self, host: &mut Host, job: JobId, peer: PeerId) {
        let Some(run) = self.jobs.get_mut(&job) else { return };
        let counts_peers = run.spec.replicas.is_some() || run.spec.choice.is_some();
        let was_counted = counts_peers && run.roster.able.contains(&peer);
        let struck = run.polls.strike(peer);
        if run.polls.audited.remove(&peer) {
            self.rebuild(host, job);
        }
        // The answer to a `validate` of its vote must not be taken for that of the next.
        for path in struck {
            if self.leases.on(job, &path).any(|lease| lease.cost.is_none()) {
                self.revoke_below(job, &path);
            }
        }
        if was_counted {
            self.invalidate(host, job, |now| now.caught = now.caught.saturating_add(1));
        }
    }

    /// A call at `path` has failed. If what it was given rests on volunteers, the fault may be
    /// theirs: nodes then compute all of that again, and this returns true.
    pub(in crate::master) fn doubt(&mut self, host: &mut Host, job: JobId, path: &Path) -> bool {
        let above = path.ancestors().filter_map(|(above, _)| host.ledger.result(job, &above));
        let highest = above
            .filter(|result| !result.provenance.attestations.is_empty())
            .map(|result| &result.path)
            .min();
        let is_hearsay =
            host.ledger.results(job, path).any(|result| !result.provenance.attestations.is_empty());
        let Some(top) = highest.or(is_hearsay.then_some(path)).cloned() else { return false };
        self.invalidate(host, job, |Invalidations { doubted, .. }| {
            doubted.push(if doubted.len() < DOUBTS { top } else { Path::root() });
        });
        true
    }

    fn invalidate(&mut self, host: &mut Host, job: JobId, change: impl FnOnce(&mut Invalidations)) {
        let Some(mut job) = host.ledger.job(job).cloned() else { return };
        change(&mut job.invalidations);
        self.record(host, Record::Job(job));
    }

    /// The record of a running job has changed.
    pub(in crate::master) fn on_invalidations(&mut self, host: &Host, job: JobId) {
        let (Some(run), Some(record)) = (self.jobs.get_mut(&job), host.ledger.job(job)) else {
            return;
        };
        self.are_rosters_stale = true;
        let old = std::mem::replace(&mut run.invalidations, record.invalidations.clone());
        if old.doubted != run.invalidations.doubted {
            self.rebuild(host, job);
        }
    }

    /// Opens the tree afresh, from the results that still stand.
    fn rebuild(&mut self, host: &Host, job: JobId) {
        let Some(run) = self.jobs.get_mut(&job) else { return };
        run.polls.adjourn(|path| run.tree.input(path));
        (run.tree, run.failure) = (Tree::new(job, &run.spec, &host.ledger), None);
        self.revoke_below(job, &Path::root());
    }
}
