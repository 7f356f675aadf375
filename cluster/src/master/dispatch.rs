//! Decides which peer gets which task next.

use taskgrove_protocol::limits::{CREDIT_BYTES, VOLUNTEER_CREDIT_BYTES};
use taskgrove_protocol::{JobId, Path, PeerId, Progress, Spec, Task};

use super::Master;
use super::leases::{Cost, Lease};
use super::run::Run;
use super::tree::Overgrown;
use super::volunteers;
use crate::node::Host;
use crate::time::LOOKAHEAD;

impl Master {
    /// Expands each tree, and has our own worker divide and merge.
    pub(super) fn plan(&mut self, host: &mut Host) {
        let able = self.runs.iter().filter(|(_, run)| run.missing.is_none());
        for job in able.map(|(&job, _)| job).collect::<Vec<_>>() {
            match self.plan_job(host, job) {
                Err(overgrown) => self.on_overgrown(host, job, overgrown),
                // Only failed calls leave a job with nothing to do.
                Ok(()) if self.runs[&job].tree.is_idle() => self.fail(host, job),
                Ok(()) => {}
            }
        }
    }

    fn plan_job(&mut self, host: &Host, job: JobId) -> Result<(), Overgrown> {
        while let Some(run) = self.runs.get_mut(&job) {
            run.tree.expand(&host.ledger)?;
            let Some(path) = run.tree.poll_call()? else { break };
            self.grant(host, host.me, job, path, None);
        }
        Ok(())
    }

    /// Offers one task at a time to each peer with room, the fastest first, until none has any.
    /// A fast peer soon has room again, and so takes more. One of under half the best speed gets
    /// only what the others leave.
    pub(super) fn dispatch(&mut self, host: &Host) {
        for run in self.runs.values_mut() {
            let since = run.ready_since.unwrap_or(host.now);
            run.ready_since = (!run.tree.ready().is_empty()).then_some(since);
        }
        if self.runs.values().all(|run| run.ready_since.is_none()) {
            return;
        }
        let mut peers: Vec<_> = self.crew.iter().map(|(&peer, hand)| (hand.pace, peer)).collect();
        peers.sort_unstable();
        let fastest = peers.iter().find_map(|&(pace, _)| pace);
        let is_quick = |&(pace, _): &_| pace <= fastest.map(|fastest| fastest * 2);
        let slow = peers.split_off(peers.partition_point(is_quick));
        for mut peers in [peers, slow] {
            while !peers.is_empty() {
                peers.retain(|&(_, peer)| self.offer(host, peer));
            }
        }
    }

    /// Gives `peer` a task of the job that has had the least, if it has room for that one.
    fn offer(&mut self, host: &Host, peer: PeerId) -> bool {
        let candidates = self.runs.iter().filter_map(|(&job, run)| {
            let mut ready = run
                .tree
                .ready()
                .iter()
                .take_while(|_| run.missing.is_none() && self.may_see(peer, run));
            Some((job, run, ready.find(|path| self.may_take(peer, job, path))?))
        });
        let Some((job, run, path)) = candidates.min_by_key(|(_, run, _)| run.served) else {
            return false;
        };
        let cost = run.cost(path, peer);
        let has_room = self.has_room(host, peer, cost, run.tree.ready().len());
        if has_room {
            self.grant(host, peer, job, path.clone(), Some(cost));
        }
        has_room
    }

    /// The one rule on who may compute what.
    pub(super) fn may_take(&self, peer: PeerId, job: JobId, path: &Path) -> bool {
        self.may_see(peer, &self.runs[&job])
            && self.leases.on(job, path).all(|lease| lease.peer != peer)
            && !self.is_spared(peer, job, path)
    }

    pub(super) fn may_see(&self, peer: PeerId, run: &Run) -> bool {
        let Spec { nodes_only, peers, .. } = &*run.spec;
        if self.is_volunteer(peer) {
            !nodes_only
        } else {
            peers.is_empty() || peers.contains(&peer)
        }
    }

    /// An idle thread takes anything. Beyond that a peer queues only what it will soon reach, and
    /// no more than its part of the `ready` tasks, so that a job's last ones stay spread out.
    pub(super) fn has_room(&self, host: &Host, peer: PeerId, cost: Cost, ready: usize) -> bool {
        let (hand, holding) = (&self.crew[&peer], self.leases.holding(peer));
        let held = holding.attempts.len();
        let (lookahead, bytes) = match &hand.visit {
            Some(_) => (volunteers::lookahead(host.now - hand.since), VOLUNTEER_CREDIT_BYTES),
            None => (LOOKAHEAD, CREDIT_BYTES),
        };
        if held >= hand.credit || (held > 0 && holding.cost.bytes + cost.bytes > bytes) {
            return false;
        }
        let Some(queued) = held.checked_sub(hand.threads) else { return true };
        holding.cost.time + cost.time <= lookahead * hand.threads as u32
            && queued * self.crew.len() < ready
    }

    /// Leases a vertex to `peer`: at a `cost` for a leaf, and at none to divide or merge.
    pub(super) fn grant(
        &mut self,
        host: &Host,
        peer: PeerId,
        job: JobId,
        path: Path,
        cost: Option<Cost>,
    ) {
        let (Some(run), Some(hand)) = (self.runs.get_mut(&job), self.crew.get_mut(&peer)) else {
            unreachable!("only a running job's tasks are granted, and only to the crew");
        };
        if let Some(cost) = cost {
            self.service_floor = self.service_floor.max(run.served);
            run.served = self.service_floor.saturating_add(cost.time);
            run.tree.on_leased(&path);
            run.stopwatch.on_attempt(peer);
        }
        let (prototype, call) = run.tree.call(&path, &host.ledger);
        let checkpoint = match host.ledger.step(job, &path).map(|step| &step.progress) {
            Some(Progress::Saved { checkpoint, .. }) if call.is_compute() => {
                Some(checkpoint.clone())
            }
            _ => None,
        };
        let ready = cost.and(run.ready_since).unwrap_or(host.now).max(hand.since);
        let lease = Lease { job, path, peer, ready, granted: host.now, cost, overdue: false };
        let (attempt, limits) = (self.leases.grant(lease), run.spec.limits);
        hand.grants.push(Task { attempt, job, prototype, call, limits, checkpoint });
    }
}
