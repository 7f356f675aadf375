//! Takes votes, and carries out the verdicts on them.

use std::time::Duration;

use taskgrove_protocol::{
    Attestation, CallKind, CallRecord, JobId, Outcome, Path, Payload, PeerId, Provenance, Tally,
    TaskProgress,
};

use super::ballot::{Ballot, Circumstances, Verdict, Vote, Voter, Whom};
use super::polls::Undecided;
use super::ratings::TrustEvent;
use crate::master::Master;
use crate::master::results::Candidate;
use crate::master::run::{ActiveJob, smooth};
use crate::node::Host;
use crate::time::HOLD;

/// A volunteer needs second opinions until this many of its results have been borne out.
const PROBATION: u64 = 8;

/// What the checked share of a volunteer's results falls to, unless the job asks for more.
const LEAST_CHECKED: f64 = 0.04;

/// Half of a newcomer's results are checked, then a third, a quarter, and so on.
fn checked_share(checked: u64) -> f64 {
    (checked as f64 + 2.0).recip().max(LEAST_CHECKED)
}

impl Master {
    /// The ballot of a task, which is judged again before anything more is granted.
    pub(in crate::master) fn ballot(
        &mut self,
        host: &mut Host,
        job: JobId,
        path: &Path,
    ) -> &mut Ballot {
        let run = self.run_mut(job);
        let wanted = run.replicas();
        run.polls.open(path, || Ballot::new(host.secret_number() as f64 / 2f64.powi(64), wanted))
    }

    pub(in crate::master) fn on_result(
        &mut self,
        host: &mut Host,
        row: CallRecord,
        output: Payload,
        is_failed_row: bool,
    ) {
        let CallRecord { job, path, peer, took, log, .. } = row;
        let volunteer = self.voter(host, job, peer);
        let Some(run) = self.jobs.get_mut(&job) else { return };
        run.output_bytes = run.output_bytes.max(output.size() + log.len());
        if volunteer.is_none() {
            run.compute_time = Some(smooth(run.compute_time, took));
        }
        let vote = Vote { peer, volunteer, output, is_failed_row, took, log };
        let mut votes = run.polls.resume(&path, run.tree.input(&path));
        let is_void =
            |attestation: Attestation| attestation.bars < host.ledger.ruling(attestation.peer).bars;
        votes.retain(|vote| !vote.volunteer.is_some_and(|voter| is_void(voter.attestation)));
        if volunteer.is_none() && votes.is_empty() && run.polls.get(&path).is_none() {
            let ballot = Ballot { votes: vec![vote], ..Ballot::new(0.0, 0) };
            return self.uphold(host, job, path, ballot, 0);
        }
        self.ballot(host, job, &path);
        for vote in votes.into_iter().chain([vote]) {
            self.run_mut(job).polls.cast(host.now, &path, vote);
        }
    }

    /// How a peer's vote in a running job is to be taken, unless the peer is a node.
    fn voter(&self, host: &Host, job: JobId, peer: PeerId) -> Option<Voter> {
        let visit = self.visit(peer)?;
        Some(Voter {
            attestation: Attestation { peer, bars: host.ledger.ruling(peer).bars },
            address: visit.address.ip().to_canonical(),
            is_stranger: !visit.is_admitted,
            is_believed: self.is_believed(peer, &self.jobs.get(&job)?.spec),
        })
    }

    /// What `validate` refuses is computed again, so a fault in `validate` itself blames nobody.
    pub(in crate::master) fn on_validated(&mut self, row: &CallRecord, outcome: Outcome) {
        let Some(run) = self.jobs.get_mut(&row.job) else { return };
        run.validate_time = Some(smooth(run.validate_time, row.took));
        let (ActiveJob { polls, tree, .. }, path) = (run, &row.path);
        let Some(ballot) = polls.amend(path) else { return };
        match outcome {
            Outcome::Output(_) => ballot.is_valid = true,
            Outcome::Leaf => _ = polls.unvalidated.insert(tree.prototype(path).clone()),
            _ => ballot.is_for_nodes = true,
        }
    }

    /// Judges every ballot that has changed.
    pub(in crate::master) fn settle(&mut self, host: &mut Host) {
        while let Some((job, path)) = self.pop_unsettled() {
            self.judge(host, job, path);
            self.call_rosters(host);
        }
    }

    fn pop_unsettled(&mut self) -> Option<(JobId, Path)> {
        let mut able = self.jobs.iter_mut().filter(|(_, run)| run.missing.is_none());
        able.find_map(|(&job, run)| Some((job, run.polls.unsettled.pop_first()?)))
    }

    fn judge(&mut self, host: &mut Host, job: JobId, path: Path) {
        let run = &self.jobs[&job];
        let Some(ballot) = run.polls.get(&path) else { return };
        let verdict = ballot.verdict(self.circumstances(host, run, &path, ballot));
        let run = self.run_mut(job);
        let wants = match verdict {
            Verdict::Ask(whom, count) => (whom, count),
            Verdict::Validate | Verdict::Hold => (Whom::Node, 0),
            Verdict::Accept(place) => {
                let ballot = run.polls.close(&path).expect("it was here just now");
                run.tree.on_leased(&path);
                return self.uphold(host, job, path, ballot, place);
            }
            Verdict::Nondeterministic => return self.on_nondeterministic(host, job, path),
        };
        run.polls.want(&path, wants);
        self.enqueue(job, &path);
        if verdict == Verdict::Validate && self.leases.on(job, &path).all(|l| l.cost.is_some()) {
            self.grant_own_call(host, job, path);
        }
    }

    fn circumstances(
        &self,
        host: &Host,
        run: &ActiveJob,
        path: &Path,
        ballot: &Ballot,
    ) -> Circumstances {
        let ActiveJob { polls, roster, spec, .. } = run;
        let volunteers = || ballot.believed().map(|voter| voter.attestation.peer);
        let ratings = || volunteers().map(|peer| self.ratings.get(&host.ledger, peer));
        let untried = || roster.able.iter().copied().filter(|&peer| !ballot.has_tried(peer));
        let validates = !polls.unvalidated.contains(run.tree.prototype(path));
        let usual = ratings().filter(|_| !validates).map(|rating| checked_share(rating.checked));
        let percent =
            if run.invalidations.doubts(path) { 100 } else { spec.check_percent.unwrap_or(0) };
        let most = spec.replicas.map_or(0, |replicas| replicas.most.into());
        let room = most - (ballot.votes.len() + ballot.excused.len()).min(most);
        Circumstances {
            quorum: run.quorum(),
            spare: untried().take(room).count(),
            validates,
            checked_share: usual.fold(f64::from(percent) / 100.0, f64::max),
            is_seasoned: ratings().any(|rating| rating.confirmed >= PROBATION),
            is_audited: volunteers().all(|peer| polls.audited.contains(&peer)),
            has_elsewhere: volunteers().next().is_some()
                && untried().any(|peer| self.is_of(peer, Whom::Elsewhere, ballot, spec)),
        }
    }

    /// Accepts the vote at `place`, and gives each voter its due.
    fn uphold(
        &mut self,
        host: &mut Host,
        job: JobId,
        path: Path,
        mut ballot: Ballot,
        place: usize,
    ) {
        let winner = &ballot.votes[place];
        let (is_checked, is_blameworthy) = (winner.volunteer.is_none(), ballot.do_nodes_agree());
        let (mut tally, mut liars) = (Vec::new(), Vec::new());
        let is_confirmed = is_checked || ballot.is_valid || ballot.is_seconded();
        for vote in ballot.first_votes() {
            if vote.output != winner.output {
                self.ratings.note(&host.ledger, vote.peer, TrustEvent::Failed(vote.took));
                liars.extend(vote.volunteer.filter(|_| is_blameworthy).map(|_| vote.peer));
                continue;
            }
            tally.push((vote.peer, 1));
            self.credit(host, job, vote, is_confirmed, is_checked);
        }
        let provenance =
            Provenance { seconded: tally.len() as u64 - 1, ..ballot.provenance(place) };
        let tally = Tally::from_iter(tally);
        let Vote { peer, output, took, log, .. } = ballot.votes.swap_remove(place);
        let run = &self.jobs[&job];
        let kept = run.spec.history.then(|| output.clone());
        let result = run.result(host, path.clone(), TaskProgress::Done(output), tally, provenance);
        let row = CallRecord { job, path, call: CallKind::Compute, peer, took, output: kept, log };
        self.accept_when_safe(host, Candidate::new(result, row));
        liars.into_iter().for_each(|liar| self.convict(host, liar, job));
    }

    /// A volunteer's other ballots may have been waiting for just this.
    fn credit(
        &mut self,
        host: &Host,
        job: JobId,
        vote: &Vote,
        is_confirmed: bool,
        is_checked: bool,
    ) {
        let Some(run) = self.jobs.get_mut(&job) else { return };
        let (peer, took, worth) = (vote.peer, vote.took, run.worth());
        let event = TrustEvent::Done { took, worth, is_confirmed, is_checked };
        let confirmed = self.ratings.note(&host.ledger, peer, event).confirmed;
        let Some(Voter { is_believed, .. }) = vote.volunteer else { return };
        if is_checked && is_believed {
            run.polls.on_audited(peer);
        }
        if is_confirmed && confirmed == PROBATION {
            run.polls.reconsider(peer);
        }
        if let Some(visit) = self.workers.get_mut(&peer).and_then(|worker| worker.visit.as_mut()) {
            visit.card.add(job, &run.spec.title, worth);
        }
    }

    fn on_nondeterministic(&mut self, host: &mut Host, job: JobId, path: Path) {
        let Some(ballot) = self.jobs.get_mut(&job).and_then(|run| run.polls.close(&path)) else {
            return;
        };
        let nodes = ballot.first_votes().filter(|vote| vote.volunteer.is_none());
        let names: Vec<_> = nodes.map(|vote| host.ledger.name(vote.peer)).collect();
        let message = format!(
            "the prototype is nondeterministic: this input gave different outputs on {}; do the bits of a NaN reach its output?",
            names.join(", ")
        );
        let (call, took, log) = (CallKind::Compute, Duration::ZERO, String::new());
        let row = CallRecord { job, path, call, peer: host.me, took, output: None, log };
        self.on_failure(host, row, message);
    }

    /// Where chance has had no result of a volunteer checked, one is picked at random.
    pub(in crate::master) fn audit(&mut self, host: &mut Host) {
        for ActiveJob { polls, tree, .. } in self.jobs.values_mut() {
            let is_held = |path| polls.get(path).is_some_and(|ballot| ballot.wants.1 == 0);
            let is_checked = |path| polls.get(path).is_some_and(|b| b.wants == (Whom::Node, 1));
            let due = polls.unaudited().filter(|Undecided { paths, since, .. }| {
                (tree.ready().is_empty() || host.now - *since >= HOLD)
                    && paths.iter().any(is_held)
                    && !paths.iter().any(is_checked)
            });
            let due: Vec<_> = due.map(|votes| &votes.paths).collect();
            let picks: Vec<_> = due
                .into_iter()
                .filter_map(|paths| paths.iter().nth(host.secret_number() as usize % paths.len()))
                .filter(|path| polls.unvalidated.contains(tree.prototype(path)))
                .cloned()
                .collect();
            for path in picks {
                if let Some(ballot) = polls.amend(&path) {
                    ballot.is_for_nodes = true;
                }
            }
        }
    }
}
