//! Tells a row that fails anywhere from a node on which every row fails.
//!
//! A failure is held back until its node completes another row. If the node only goes on failing,
//! its rows are tried on nodes that do complete some. What happens there shows who is at fault.

use std::collections::{BTreeMap, BTreeSet};

use taskgrove_protocol::{CallRecord, Path, Payload, PeerId};

/// This many failures, one after another, put a node in doubt that has completed rows before.
const DOUBTFUL_STREAK: usize = 3;
/// After this many, a node gets no more rows until the doubt is settled.
const LONGEST_STREAK: usize = 6;
/// A node in doubt is broken once others have completed this many of the rows that it failed.
const REFUTATIONS: usize = 3;
/// A node in doubt is cleared once this many of those rows have failed on sound nodes too.
const CONFIRMATIONS: usize = 2;

pub struct FailedRows {
    nodes: BTreeMap<PeerId, Standing>,
    /// The nodes on which each unfinished row has failed.
    failed_on: BTreeMap<Path, Vec<PeerId>>,
}

/// How one node has done. The counts are since it last completed a row.
#[derive(Default)]
struct Standing {
    has_completed: bool,
    streak: usize,
    refuted: usize,
    confirmed: usize,
    held: Vec<FailedRow>,
    /// What went wrong in the node's latest failure.
    reason: String,
}

pub struct FailedRow {
    pub call: CallRecord,
    pub output: Payload,
    /// The line that says how its program ended.
    pub reason: String,
}

pub enum Verdict {
    /// The failure is the row's own.
    Accept(FailedRow),
    /// The failure may be the node's.
    TryElsewhere(FailedRow),
}

impl FailedRows {
    /// Starts from the nodes that have completed rows under earlier masters.
    pub fn new(sound: impl Iterator<Item = PeerId>) -> Self {
        let standing = |node| (node, Standing { has_completed: true, ..Standing::default() });
        Self { nodes: sound.map(standing).collect(), failed_on: BTreeMap::new() }
    }

    /// Returns the nodes that this shows to be broken, each with what went wrong there.
    pub fn on_completed(&mut self, node: PeerId, path: &Path) -> Vec<(PeerId, String)> {
        let standing = self.nodes.entry(node).or_default();
        (standing.has_completed, standing.streak, standing.refuted, standing.confirmed) =
            (true, 0, 0, 0);
        let refute = |other: PeerId| {
            let it = self.nodes.get_mut(&other).filter(|it| it.streak > 0)?;
            it.refuted += 1;
            let is_failing = !it.has_completed || it.streak >= LONGEST_STREAK;
            (is_failing && it.refuted >= REFUTATIONS).then(|| (other, it.reason.clone()))
        };
        self.failed_on.remove(path).into_iter().flatten().filter_map(refute).collect()
    }

    /// Returns whether the row has now failed on a sound node and on another, and so is at fault.
    pub fn on_failed(&mut self, node: PeerId, path: &Path, reason: String) -> bool {
        let earlier = self.failed_on.entry(path.clone()).or_default();
        let standing = self.nodes.entry(node).or_default();
        let is_confirmed = standing.has_completed && earlier.iter().any(|&other| other != node);
        if is_confirmed {
            earlier
                .iter()
                .for_each(|other| _ = self.nodes.entry(*other).and_modify(|it| it.confirmed += 1));
        } else {
            (standing.streak, standing.reason) = (standing.streak + 1, reason);
        }
        earlier.extend((!earlier.contains(&node)).then_some(node));
        is_confirmed
    }

    pub fn hold(&mut self, row: FailedRow) {
        self.nodes.entry(row.call.peer).or_default().held.push(row);
    }

    pub fn held(&self) -> impl Iterator<Item = &FailedRow> {
        self.nodes.values().flat_map(|standing| &standing.held)
    }

    pub fn take_held(&mut self) -> Vec<FailedRow> {
        self.nodes.values_mut().flat_map(|standing| standing.held.drain(..)).collect()
    }

    /// A row has its result.
    pub fn forget(&mut self, path: &Path) {
        self.failed_on.remove(path);
    }

    pub fn failed_on(&self, path: &Path) -> &[PeerId] {
        self.failed_on.get(path).map_or(&[], Vec::as_slice)
    }

    /// Whether `node` has failed so many rows that it is to get no more, if others may do better.
    pub fn has_failed_too_many(&self, node: PeerId) -> bool {
        self.nodes
            .get(&node)
            .is_some_and(|it| it.streak >= LONGEST_STREAK && it.confirmed < CONFIRMATIONS)
    }

    /// How many rows `node` has failed since it last completed one.
    pub fn streak(&self, node: PeerId) -> usize {
        self.nodes.get(&node).map_or(0, |standing| standing.streak)
    }

    /// Decides on the held failures that need wait no longer. The `able` nodes may take the job's
    /// rows, the `busy` ones are running some, and the job may have `unstarted` ones.
    pub fn decide(
        &mut self,
        able: &BTreeSet<PeerId>,
        busy: impl Fn(PeerId) -> bool,
        has_unstarted: bool,
    ) -> Vec<Verdict> {
        let has_completed =
            |node: &&PeerId| self.nodes.get(node).is_some_and(|it| it.has_completed);
        let hopeful: Vec<_> = able.iter().copied().filter(|&node| self.streak(node) == 0).collect();
        let sound: Vec<_> = hopeful.iter().filter(has_completed).copied().collect();
        let will_report = |node: PeerId| busy(node) || has_unstarted && able.contains(&node);
        let others_will_report = hopeful.iter().any(|&node| will_report(node));
        let mut verdicts = Vec::new();
        for (&node, it) in &mut self.nodes {
            let is_cleared = it.streak == 0
                || it.confirmed >= CONFIRMATIONS
                || able.iter().all(|&other| other == node);
            let is_doubtful = !is_cleared && (!it.has_completed || it.streak >= DOUBTFUL_STREAK);
            let goes_on = !is_cleared && it.streak < LONGEST_STREAK && will_report(node);
            let is_long = it.streak >= DOUBTFUL_STREAK;
            // With no node known to be sound, a long streak is put to those that have had no row.
            let witnesses =
                if sound.is_empty() && is_long && !others_will_report { &hopeful } else { &sound };
            let is_tried_elsewhere = is_doubtful && !witnesses.is_empty() && (is_long || !goes_on);
            // A node that drains must not be kept waiting for the others' first results.
            let is_leaving =
                is_doubtful && others_will_report && !able.contains(&node) && !busy(node);
            if is_tried_elsewhere || is_leaving || !(goes_on || is_doubtful && others_will_report) {
                verdicts.extend(it.held.drain(..).map(|row| {
                    let failed_on = self.failed_on.get(&row.call.path);
                    let is_untried = |node| failed_on.is_none_or(|nodes| !nodes.contains(node));
                    match is_leaving || is_tried_elsewhere && witnesses.iter().any(is_untried) {
                        true => Verdict::TryElsewhere(row),
                        false => Verdict::Accept(row),
                    }
                }));
            }
        }
        verdicts
    }
}
