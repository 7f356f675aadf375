//! Leases a whole split of tiny leaves, with its merge, as one task.
//!
//! A leaf that takes microseconds costs the master more than it costs its worker. Fused, it makes
//! the same calls on one node, and so gives the same bits. A volunteer is never given a fused task,
//! since it may not merge.

use taskgrove_protocol::{Batch, JobId, Outcome, Path, Report, Split, TaskProgress};

use super::Master;
use super::parts::blobs::NewResult;
use super::parts::leases::Lease;
use super::parts::ratings::TrustEvent;
use crate::host::Host;
use crate::time::{LOOKAHEAD, TINY_TASK};

/// After this many of a job's fused tasks have been taken apart, no more are made.
const MOST_UNFUSED: u32 = 4;

impl Master {
    /// Whether the vertex at `path`, which `divide` has just cut, is to be one task.
    pub(super) fn should_fuse(&self, host: &Host, id: JobId, path: &Path, split: &Split) -> bool {
        let (job, width) = (&self.jobs[id], split.children.len() as u32);
        let is_quick = |time| time <= TINY_TASK && time * width <= LOOKAHEAD;
        let spec = &job.spec;
        let wants_each_call = spec.history || spec.trace || spec.replicas.is_some();
        job.estimates.typical().is_some_and(is_quick)
            && job.unfused < MOST_UNFUSED
            && job.plan.is_open()
            && spec.scheduling.batch == Batch::Auto
            && !(wants_each_call || spec.is_in_parts || spec.leaf_body.is_some())
            && !self.rosters[job.roster].has_volunteers()
            && width > 1
            && split.children.iter().all(|child| child.leaf && child.after.is_empty())
            && split.children.iter().all(|child| child.prototype.is_none())
            && split.blobs().next().is_none()
            && host.ledger.results(id, path).next().is_none()
    }

    /// A node has answered a fused task of `width` leaves.
    pub(super) fn on_fused(&mut self, host: &mut Host, lease: Lease, report: Report, width: u32) {
        let Lease { job: id, path, peer, .. } = lease;
        let Outcome::Output(output) = report.outcome else { return self.unfuse(id, &path) };
        let (job, took) = (&mut self.jobs[id], report.took / width);
        job.estimates.on_result(output.size(), Some(took));
        let worth = job.estimates.worth();
        for _ in 0..width {
            let event = TrustEvent::Done { took, worth, is_confirmed: true, is_checked: true };
            self.ratings.add(&host.ledger, peer, event);
        }
        let sources = ([(peer, width.into())].into_iter().collect(), Default::default());
        let result = job.result(host, path, TaskProgress::Done(output), sources);
        self.accept_when_safe(host, NewResult { result, call: None });
    }

    /// Has the leaves of a fused task leased one by one after all.
    pub(super) fn unfuse(&mut self, id: JobId, path: &Path) {
        self.revoke_below(id, path);
        let job = &mut self.jobs[id];
        job.tree.unfuse(path);
        job.unfused += 1;
    }
}
