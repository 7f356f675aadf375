//! The part of one job's tree that is in flight.
//!
//! Accepted results live in the ledger, and the tree only counts them down. So a result from a
//! worker, from the disk and from another master are one and the same event, and a new master
//! rebuilds a job by opening its root.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;
use std::sync::Arc;

use taskgrove_protocol::limits::{OPEN_CALLS, READY_TASKS, TREE_BYTES, TREE_DEPTH};
use taskgrove_protocol::{
    Attempts, Call, CallKind, Child, Edge, JobId, Path, Payload, Prototype, Provenance, Spec,
    Split, Tally, TaskProgress, TaskResult,
};

use super::state::{Queue, ReadyTasks, TaskState};
use super::vertex::{Branch, Load, Overgrown, Stage, Vertex, waiting_for};
use crate::ledger::Ledger;

pub struct Tree {
    job: JobId,
    /// Boxed, since the map shifts its values about as they come and go.
    vertices: BTreeMap<Path, Box<Vertex>>,
    /// The next child to open, of each branch that has one.
    frontier: BTreeSet<Path>,
    ready: ReadyTasks,
    load: Load,
}

impl Tree {
    pub fn new(job: JobId, spec: &Spec, ledger: &Ledger) -> Self {
        let (vertices, frontier, ready, load) = Default::default();
        let mut tree = Self { job, vertices, frontier, ready, load };
        let root = Vertex::new(spec.prototype.clone(), Stage::Divide(spec.input.clone()));
        if !spec.is_session() {
            tree.open(Path::root(), root, ledger.result(job, &Path::root()));
        }
        tree
    }

    /// Opens a call of a session. Such a tree has only leaves, and no root.
    pub fn open_call(&mut self, path: Path, prototype: Prototype, input: Payload, ledger: &Ledger) {
        let result = ledger.result(self.job, &path);
        self.open(path, Vertex::new(prototype, Stage::Compute(input)), result);
    }

    /// Whether the open tasks' inputs fill the tree.
    pub fn is_full(&self) -> bool {
        self.load.bytes >= TREE_BYTES
    }

    /// Opens children from the left until there is enough to do.
    pub fn expand(&mut self, ledger: &Ledger) -> Result<(), Overgrown> {
        while self.has_room()
            && let Some(path) = self.frontier.pop_first()
        {
            let (parent, edge) = path.parent().expect("the frontier holds only children");
            if path.edges().len() > TREE_DEPTH {
                let message =
                    format!("the tree is over {TREE_DEPTH} levels deep; does divide end?");
                return Err(Overgrown(parent, CallKind::Divide, message));
            }
            let child = self.take_child(&parent, edge, ledger)?;
            let result = ledger.result(self.job, &path);
            self.open(path, child, result);
        }
        Ok(())
    }

    /// With nothing in flight the leftmost path may always expand, so a full tree cannot deadlock.
    fn has_room(&self) -> bool {
        let (leaves, calls) = (self.ready.unchecked_count() + self.load.fused, self.load.calls);
        self.is_idle() || (leaves < READY_TASKS && calls < OPEN_CALLS && !self.is_full())
    }

    /// Whether every open task is waiting.
    pub fn is_idle(&self) -> bool {
        self.load.leaves + self.load.calls == 0
    }

    fn take_child(
        &mut self,
        parent: &Path,
        edge: Edge,
        ledger: &Ledger,
    ) -> Result<Vertex, Overgrown> {
        let (Child { input, prototype, leaf, mut after }, inherited, next) = self
            .change(parent, |vertex| {
                let inherited = vertex.prototype.clone();
                let branch = vertex.branch_mut();
                branch.check(parent)?;
                Ok((branch.take_child(), inherited, branch.next_child(parent)))
            })
            .expect("the frontier holds only children of open vertices")?;
        self.frontier.extend(next);
        let prototype = prototype.unwrap_or(inherited);
        // A split may come from a peer's records, and must not make a task wait for itself.
        after.retain(|&place| place < edge.index);
        if after.is_empty() {
            let stage = if leaf { Stage::Compute(input) } else { Stage::Divide(input) };
            return Ok(Vertex::new(prototype, stage));
        }
        let state = waiting_for(self.wait_for_siblings(parent, edge, &after, ledger));
        Ok(Vertex { state, after, ..Vertex::new(prototype, Stage::MergeSiblings(input)) })
    }

    /// Returns how many of the siblings at `places` the child at `edge` has to wait for.
    fn wait_for_siblings(
        &mut self,
        parent: &Path,
        edge: Edge,
        places: &[u32],
        ledger: &Ledger,
    ) -> u32 {
        let mut unmet = 0;
        for &index in places {
            let sibling = ledger.result(self.job, &parent.child(Edge { index, ..edge }));
            if sibling.and_then(output).is_none() {
                unmet += 1;
                self.change(parent, |parent| {
                    parent.branch_mut().waiters.entry(index).or_default().push(edge.index);
                });
            }
        }
        unmet
    }

    /// Begins a vertex from as far as the ledger has it.
    fn open(&mut self, path: Path, vertex: Vertex, result: Option<&TaskResult>) {
        match result.map(|result| &result.progress) {
            Some(TaskProgress::Tried(Attempts { running_on: Some(_), .. }))
                if matches!(vertex.stage, Stage::Compute(_)) =>
            {
                self.insert(path, Vertex { state: TaskState::Orphaned, ..vertex })
            }
            None
            | Some(TaskProgress::Saved { .. } | TaskProgress::Tried(_) | TaskProgress::Freed(_)) => {
                self.insert(path, vertex)
            }
            Some(TaskProgress::Again { round, split }) => {
                let branch = Branch::new(*round, Split::clone(split));
                self.insert(path, vertex.at(Stage::Merge(branch)));
            }
            Some(TaskProgress::Done(output)) => self.on_done(&path, output),
        }
    }

    /// Counts down the parent of a finished task, and the siblings that wait for it.
    fn on_done(&mut self, path: &Path, output: &Payload) {
        let Some((parent, edge)) = path.parent() else { return };
        let waiters = self.change(&parent, |vertex| {
            vertex.count_down();
            let branch = vertex.branch_mut();
            branch.output_bytes += output.size();
            branch.waiters.remove(&edge.index)
        });
        for index in waiters.flatten().into_iter().flatten() {
            self.change(&parent.child(Edge { index, ..edge }), |sibling| {
                // Another master's result may have taken it further.
                if matches!(sibling.stage, Stage::MergeSiblings(_)) {
                    sibling.count_down();
                }
            });
        }
    }

    /// The ledger has a new result, which makes whatever was under way there needless.
    pub fn on_accepted(&mut self, result: &TaskResult) {
        if let Some(vertex) = self.prune(&result.path) {
            self.open(result.path.clone(), vertex, Some(result));
        }
    }

    /// Gives a vertex up. Whatever waits for it will wait for good.
    pub fn abandon(&mut self, path: &Path) {
        self.prune(path);
    }

    /// Removes a vertex and all below it.
    fn prune(&mut self, path: &Path) -> Option<Vertex> {
        let vertex = self.remove(path)?;
        while vertex.branch().is_some()
            && let Some((below, _)) = self.vertices.range(path..).next()
            && path.contains(below)
        {
            self.remove(&below.clone());
        }
        Some(vertex)
    }

    pub fn on_progress(&mut self, path: &Path, percent: u8) {
        self.change(path, |vertex| vertex.percent = percent.min(100));
    }

    /// `divide` has cut the vertex, or found it to be a leaf.
    pub fn on_divided(&mut self, path: &Path, split: Option<Split>, ledger: &Ledger) {
        let Some(Vertex { prototype, stage: Stage::Divide(input), .. }) = self.remove(path) else {
            unreachable!("a lease ends with its vertex");
        };
        let stage =
            split.map_or(Stage::Compute(input), |split| Stage::Merge(Branch::new(0, split)));
        let tried = ledger.result(self.job, path).filter(|it| it.progress.is_interim());
        self.open(path.clone(), Vertex::new(prototype, stage), tried);
    }

    /// `divide` has cut the vertex into leaves, which are to be one task.
    pub fn fuse(&mut self, path: &Path, split: Split) {
        let vertex = self.remove(path).expect("a lease ends with its vertex");
        self.insert(path.clone(), vertex.at(Stage::fused(split)));
    }

    /// Makes a fused task an ordinary branch.
    pub fn unfuse(&mut self, path: &Path) {
        let Some(Vertex { prototype, stage: Stage::Fused(split, _), .. }) = self.remove(path)
        else {
            unreachable!("only a fused task is taken apart");
        };
        let branch = Branch::new(0, Arc::unwrap_or_clone(split));
        self.insert(path.clone(), Vertex::new(prototype, Stage::Merge(branch)));
    }

    /// How many leaves a task has, if it is fused.
    pub fn fused_width(&self, path: &Path) -> Option<u32> {
        match &self.vertices.get(path)?.stage {
            Stage::Fused(split, _) => Some(split.children.len() as u32),
            _ => None,
        }
    }

    /// How many leaves an open task stands for, and the bytes of its input.
    pub fn size(&self, path: &Path) -> (u32, usize) {
        let bytes = self.vertices.get(path).map_or(0, |vertex| vertex.load().bytes);
        (self.fused_width(path).unwrap_or(1), bytes)
    }

    /// The state of a task, if it is open.
    pub fn state(&self, path: &Path) -> Option<TaskState> {
        Some(self.vertices.get(path)?.state)
    }

    /// Moves an open task on. One that is waiting is moved only by the outputs that it waits for.
    pub fn set_state(&mut self, path: &Path, state: TaskState) {
        self.change(path, |vertex| match (vertex.state, state, &vertex.stage) {
            (TaskState::Waiting { .. }, ..) => {}
            (_, _, Stage::Compute(_) | Stage::Fused(..)) => vertex.state = state,
            (_, TaskState::Ready(_), _) => vertex.state = TaskState::Ready(Queue::Master),
            _ => vertex.state = state,
        });
    }

    /// Makes a booked task a shared one again.
    pub fn unbook(&mut self, path: &Path) {
        if matches!(self.state(path), Some(TaskState::Ready(Queue::Booked(_)))) {
            self.set_state(path, TaskState::Ready(Queue::Shared));
        }
    }

    pub fn ready(&self) -> &ReadyTasks {
        &self.ready
    }

    /// The next vertex to divide or merge.
    pub fn next_call(&self) -> Result<Option<Path>, Overgrown> {
        let Some(path) = self.ready.master.first() else { return Ok(None) };
        self.vertices[path].branch().map_or(Ok(()), |branch| branch.check(path))?;
        Ok(Some(path.clone()))
    }

    /// What is to be run for an open vertex, in a job with this `seed`.
    pub fn call(&self, path: &Path, seed: Option<u64>, ledger: &Ledger) -> (&Prototype, Call) {
        let vertex = &self.vertices[path];
        let call = match &vertex.stage {
            Stage::Divide(input) => Call::Divide(input.clone()),
            Stage::Compute(input) => Call::Compute(input.clone()),
            Stage::Fused(split, _) => Call::Fused { split: split.clone(), seed },
            Stage::MergeSiblings(state) | Stage::Merge(Branch { state, .. }) => {
                let outputs = self.merged(path, ledger).into_iter().filter_map(output).cloned();
                Call::Merge { state: state.clone(), outputs: outputs.collect() }
            }
        };
        (&vertex.prototype, call)
    }

    /// The code of an open vertex.
    pub fn prototype(&self, path: &Path) -> &Prototype {
        &self.vertices[path].prototype
    }

    /// Whether a task is open, and is to be computed.
    pub fn is_leaf(&self, path: &Path) -> bool {
        self.vertices.get(path).is_some_and(|vertex| matches!(vertex.stage, Stage::Compute(_)))
    }

    /// Whether any task is ready, or may yet become so without another one ending.
    pub fn has_unstarted(&self) -> bool {
        self.ready.has_leaves() || !self.frontier.is_empty() || self.load.calls > 0
    }

    /// The input of a vertex that is to be divided or computed.
    pub fn input(&self, path: &Path) -> Option<&Payload> {
        match &self.vertices.get(path)?.stage {
            Stage::Divide(input) | Stage::Compute(input) => Some(input),
            Stage::Fused(..) | Stage::MergeSiblings(_) | Stage::Merge(_) => None,
        }
    }

    /// Which call an open vertex is at.
    pub fn kind(&self, path: &Path) -> CallKind {
        match &self.vertices[path].stage {
            Stage::Divide(_) => CallKind::Divide,
            Stage::Compute(_) | Stage::Fused(..) => CallKind::Compute,
            Stage::MergeSiblings(_) => CallKind::Merge(0),
            Stage::Merge(branch) => CallKind::Merge(branch.round),
        }
    }

    /// Whose results the merge at `path` rests on, and how far those were checked. Siblings'
    /// results are counted by their parent, so only their volunteers are named here.
    pub fn tally(&self, path: &Path, ledger: &Ledger) -> (Tally, Provenance) {
        let mut results = self.merged(path, ledger);
        results.extend(ledger.result(self.job, path));
        let provenance: Provenance = results.iter().map(|result| &result.provenance).sum();
        if self.vertices[path].branch().is_none() {
            let attestations = provenance.attestations;
            return (Tally::default(), Provenance { attestations, ..Provenance::default() });
        }
        (results.iter().flat_map(|result| result.tally.iter()).collect(), provenance)
    }

    /// The results whose outputs the merge at `path` is given.
    fn merged<'a>(&self, path: &'a Path, ledger: &'a Ledger) -> Vec<&'a TaskResult> {
        let vertex = &self.vertices[path];
        let Some(&Branch { round, width, .. }) = vertex.branch() else {
            let sibling = |&index: &u32| {
                let (parent, edge) = path.parent()?;
                ledger.result(self.job, &parent.child(Edge { index, ..edge }))
            };
            return vertex.after.iter().filter_map(sibling).collect();
        };
        // One pass over the ledger costs less than looking each child up.
        let is_child = |result: &&TaskResult| match result.path.edges()[path.edges().len()..] {
            [edge] => edge.round == round && edge.index < width,
            _ => false,
        };
        ledger.results(self.job, path).filter(is_child).collect()
    }

    /// The top of the smallest subtree that holds `path`, and every sibling whose output led there.
    pub fn with_sources(&self, path: &Path) -> Path {
        let has_sources = |(parent, edge): &(Path, Edge)| {
            self.vertices.get(&parent.child(*edge)).is_some_and(|it| !it.after.is_empty())
        };
        path.ancestors().find(has_sources).map_or_else(|| path.clone(), |(parent, _)| parent)
    }

    /// The finished part of the tree, taking siblings to be of equal size.
    pub fn fraction(&self) -> f64 {
        let mut above: Vec<f64> = Vec::new();
        let mut fraction = 0.0;
        for (path, vertex) in &self.vertices {
            above.truncate(path.edges().len());
            let whole = above.last().copied().unwrap_or(1.0);
            fraction += whole * f64::from(vertex.percent) / 100.0;
            if let Some(branch) = vertex.branch() {
                let unmet = if let TaskState::Waiting { unmet } = vertex.state { unmet } else { 0 };
                let each = whole / f64::from(branch.width.max(1));
                fraction += each * f64::from(branch.width - unmet);
                above.push(each);
            }
        }
        fraction.min(1.0)
    }

    /// The open tasks, each with its state and whether it has children.
    pub fn tasks(&self) -> impl Iterator<Item = (&Path, TaskState, bool)> {
        self.vertices.iter().map(|(path, vertex)| (path, vertex.state, vertex.branch().is_some()))
    }

    /// The part of 0 to 1 that a vertex stands for, taking siblings to be of equal size. There is
    /// none unless all above it are open.
    pub fn extent(&self, path: &Path) -> Option<Range<f64>> {
        path.ancestors().try_fold(0.0..1.0, |Range { start, end }, (above, edge)| {
            let branch = self.vertices.get(&above)?.branch()?;
            let bound = |index| start + (end - start) * f64::from(index) / f64::from(branch.width);
            let is_child = edge.round == branch.round && edge.index < branch.width;
            is_child.then(|| bound(edge.index)..bound(edge.index + 1))
        })
    }

    /// The fraction of the job that lies at or below `path`.
    pub fn share(&self, path: &Path) -> f64 {
        self.extent(path).map_or(1.0, |extent| extent.end - extent.start).max(f64::EPSILON)
    }

    fn insert(&mut self, path: Path, vertex: Vertex) {
        self.load += vertex.load();
        self.frontier.extend(vertex.branch().and_then(|branch| branch.next_child(&path)));
        self.ready.insert(&path, vertex.state);
        self.vertices.insert(path, Box::new(vertex));
    }

    fn remove(&mut self, path: &Path) -> Option<Vertex> {
        let vertex = *self.vertices.remove(path)?;
        self.load -= vertex.load();
        self.ready.remove(path, vertex.state);
        if let Some(child) = vertex.branch().and_then(|branch| branch.next_child(path)) {
            self.frontier.remove(&child);
        }
        Some(vertex)
    }

    /// Changes an open vertex, and keeps the load and the index of ready tasks in step.
    fn change<T>(&mut self, path: &Path, change: impl FnOnce(&mut Vertex) -> T) -> Option<T> {
        let vertex = self.vertices.get_mut(path)?;
        let before = vertex.state;
        self.load -= vertex.load();
        let result = change(vertex);
        self.load += vertex.load();
        if vertex.state != before {
            self.ready.remove(path, before);
            self.ready.insert(path, vertex.state);
        }
        Some(result)
    }

    /// Panics unless the indexes match the vertices, and each count of unmet outputs the ledger.
    pub fn check_consistency(&self, ledger: &Ledger) {
        let (mut ready, mut load) = (ReadyTasks::default(), Load::default());
        for (path, vertex) in &self.vertices {
            ready.insert(path, vertex.state);
            load += vertex.load();
            let needed = match &vertex.stage {
                Stage::Divide(_) | Stage::Compute(_) | Stage::Fused(..) => continue,
                Stage::MergeSiblings(_) => vertex.after.len(),
                Stage::Merge(branch) => branch.width as usize - branch.unopened.len(),
            };
            let unopened = vertex.branch().map_or(0, |branch| branch.unopened.len());
            let is_opened = |result: &&TaskResult| {
                result.path.edges().last().is_some_and(|edge| (edge.index as usize) < needed)
            };
            let merged = self.merged(path, ledger).into_iter();
            let merged = merged.filter(|result| vertex.branch().is_none() || is_opened(result));
            let lacking = needed + unopened - merged.filter_map(output).count();
            let unmet = if let TaskState::Waiting { unmet } = vertex.state { unmet } else { 0 };
            assert_eq!(unmet as usize, lacking, "{path} has miscounted what it waits for");
        }
        assert_eq!((&ready, load), (&self.ready, self.load));
    }
}

fn output(result: &TaskResult) -> Option<&Payload> {
    match &result.progress {
        TaskProgress::Done(output) => Some(output),
        _ => None,
    }
}
