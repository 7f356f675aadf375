//! The part of one job's tree that is in flight.
//!
//! Accepted results live in the ledger, and the tree only notes which it has seen. So a result
//! from a worker, from the disk and from another master are one and the same event, and a new
//! master rebuilds a job by opening its root.

mod vertex;

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

use taskgrove_protocol::limits::{OPEN_CALLS, READY_TASKS, TREE_BYTES, TREE_DEPTH};
use taskgrove_protocol::{
    Call, CallKind, Edge, JobId, Path, Payload, Prototype, Provenance, Spec, Split, Tally,
    TaskProgress, TaskResult,
};

use self::vertex::{Branch, Load, Stage, Vertex};
use crate::ledger::Ledger;

pub(super) struct Tree {
    pub job: JobId,
    /// Boxed, since the map shifts its values about as they come and go.
    vertices: BTreeMap<Path, Box<Vertex>>,
    /// The next child to open, of each branch that has one.
    frontier: BTreeSet<Path>,
    /// Leaves that need a peer. The leftmost goes first, since most waits on it.
    ready: BTreeSet<Path>,
    /// Vertices whose `divide` or `merge` has yet to be started.
    calls: BTreeSet<Path>,
    load: Load,
}

/// A tree has outgrown a limit at this vertex.
pub(super) struct Overgrown(pub Path, pub CallKind, pub String);

impl Tree {
    pub fn new(job: JobId, spec: &Spec, ledger: &Ledger) -> Self {
        let mut tree = Self {
            job,
            vertices: BTreeMap::new(),
            frontier: BTreeSet::new(),
            ready: BTreeSet::new(),
            calls: BTreeSet::new(),
            load: Load::default(),
        };
        let stage = Stage::Dividing(spec.input.clone());
        let (root, vertex) = (Path::root(), Vertex::new(spec.prototype.clone(), stage));
        tree.open(Path::root(), vertex, ledger.result(job, &root));
        tree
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
            let child = self.take_child(&parent, edge)?;
            let result = ledger.result(self.job, &path);
            self.open(path, child, result);
        }
        Ok(())
    }

    /// With nothing in flight the leftmost path may always expand, so a full tree cannot deadlock.
    fn has_room(&self) -> bool {
        let Load { calls, bytes, .. } = self.load;
        self.is_idle()
            || (self.ready.len() < READY_TASKS && calls < OPEN_CALLS && bytes < TREE_BYTES)
    }

    /// Whether nothing is in flight.
    pub fn is_idle(&self) -> bool {
        self.load.leaves + self.load.calls == 0
    }

    fn take_child(&mut self, parent: &Path, edge: Edge) -> Result<Vertex, Overgrown> {
        let inherited = self.vertices[parent].prototype.clone();
        let (child, is_last) = self.change_branch(parent, |branch| {
            branch.check(parent)?;
            Ok((branch.take_child(), branch.unopened.is_empty()))
        })?;
        if !is_last {
            self.frontier.insert(parent.child(Edge { index: edge.index + 1, ..edge }));
        }
        let stage = match child.leaf {
            true => Stage::Computing(child.input),
            false => Stage::Dividing(child.input),
        };
        Ok(Vertex::new(child.prototype.unwrap_or(inherited), stage))
    }

    /// Begins a vertex from as far as the ledger has it.
    fn open(&mut self, path: Path, vertex: Vertex, result: Option<&TaskResult>) {
        match result.map(|result| &result.progress) {
            None | Some(TaskProgress::Saved { .. }) => self.insert(path, vertex),
            Some(TaskProgress::Again { round, split }) => {
                let stage = Stage::Branch(Branch::new(*round, Split::clone(split)));
                self.insert(path, Vertex { stage, ..vertex });
            }
            Some(TaskProgress::Done(output)) => self.hand_up(&path, output),
        }
    }

    fn hand_up(&mut self, path: &Path, output: &Payload) {
        let Some((parent, _)) = path.parent() else { return };
        let is_complete = self.change_branch(&parent, |branch| {
            branch.output_bytes += output.size();
            branch.missing -= 1;
            branch.missing == 0
        });
        if is_complete {
            self.calls.insert(parent);
        }
    }

    /// The ledger has a new step, which makes whatever was under way there needless.
    pub fn on_accepted(&mut self, result: &TaskResult) {
        if let Some(vertex) = self.prune(&result.path) {
            self.open(result.path.clone(), vertex, Some(result));
        }
    }

    /// Gives a vertex up. Its parent will never merge.
    pub fn abandon(&mut self, path: &Path) {
        self.prune(path);
    }

    /// Removes a vertex and all below it.
    fn prune(&mut self, path: &Path) -> Option<Vertex> {
        let vertex = self.remove(path)?;
        while matches!(vertex.stage, Stage::Branch(_))
            && let Some((below, _)) = self.vertices.range(path..).next()
            && path.contains(below)
        {
            self.remove(&below.clone());
        }
        Some(vertex)
    }

    pub fn on_progress(&mut self, path: &Path, percent: u8) {
        if let Some(vertex) = self.vertices.get_mut(path) {
            vertex.percent = percent.min(100);
        }
    }

    /// `divide` has cut the vertex, or found it to be a leaf.
    pub fn on_divided(&mut self, path: &Path, split: Option<Split>) {
        let Some(Vertex { prototype, stage: Stage::Dividing(input), .. }) = self.remove(path)
        else {
            unreachable!("a lease ends with its vertex");
        };
        let stage = split.map_or(Stage::Computing(input), |s| Stage::Branch(Branch::new(0, s)));
        self.insert(path.clone(), Vertex::new(prototype, stage));
    }

    /// The next vertex to divide or merge.
    pub fn poll_call(&mut self) -> Result<Option<Path>, Overgrown> {
        let Some(path) = self.calls.pop_first() else { return Ok(None) };
        if let Stage::Branch(branch) = &self.vertices[&path].stage {
            branch.check(&path)?;
        }
        Ok(Some(path))
    }

    /// The leaves that need a peer, the most urgent first.
    pub fn ready(&self) -> &BTreeSet<Path> {
        &self.ready
    }

    /// The leaf needs no further peer for now.
    pub fn on_leased(&mut self, path: &Path) {
        self.ready.remove(path);
    }

    /// The vertex needs another attempt.
    pub fn put_back(&mut self, path: Path) {
        if let Some(vertex) = self.remove(&path) {
            self.insert(path, vertex);
        }
    }

    /// What is to be run for an open vertex.
    pub fn call(&self, path: &Path, ledger: &Ledger) -> (Prototype, Call) {
        let vertex = &self.vertices[path];
        let call = match &vertex.stage {
            Stage::Dividing(input) => Call::Divide(input.clone()),
            Stage::Computing(input) => Call::Compute(input.clone()),
            Stage::Branch(branch) => {
                let results = self.children(path, branch, ledger);
                let outputs = results.filter_map(|result| match &result.progress {
                    TaskProgress::Done(output) => Some(output.clone()),
                    TaskProgress::Saved { .. } | TaskProgress::Again { .. } => None,
                });
                Call::Merge { state: branch.state.clone(), outputs: outputs.collect() }
            }
        };
        (vertex.prototype.clone(), call)
    }

    /// The code of an open vertex.
    pub fn prototype(&self, path: &Path) -> &Prototype {
        &self.vertices[path].prototype
    }

    /// The input of a vertex that is dividing or computing.
    pub fn input(&self, path: &Path) -> Option<&Payload> {
        match &self.vertices.get(path)?.stage {
            Stage::Dividing(input) | Stage::Computing(input) => Some(input),
            Stage::Branch(_) => None,
        }
    }

    /// Which call an open vertex is at.
    pub fn kind(&self, path: &Path) -> CallKind {
        match &self.vertices[path].stage {
            Stage::Dividing(_) => CallKind::Divide,
            Stage::Computing(_) => CallKind::Compute,
            Stage::Branch(branch) => CallKind::Merge(branch.round),
        }
    }

    /// Whose results the merge at `path` rests on, and how far those were checked.
    pub fn tally(&self, path: &Path, ledger: &Ledger) -> (Tally, Provenance) {
        let Stage::Branch(branch) = &self.vertices[path].stage else { return Default::default() };
        let earlier_rounds = ledger.result(self.job, path);
        let results: Vec<_> = self.children(path, branch, ledger).chain(earlier_rounds).collect();
        let tally = results.iter().flat_map(|result| result.tally.iter()).collect();
        (tally, results.iter().map(|result| &result.provenance).sum())
    }

    /// One pass over the ledger costs less than looking each child up.
    fn children<'a>(
        &self,
        path: &'a Path,
        branch: &Branch,
        ledger: &'a Ledger,
    ) -> impl Iterator<Item = &'a TaskResult> + use<'a> {
        let (depth, round, width) = (path.edges().len(), branch.round, branch.width);
        ledger.results(self.job, path).filter(move |result| match result.path.edges()[depth..] {
            [edge] => edge.round == round && edge.index < width,
            _ => false,
        })
    }

    /// The finished part of the tree, taking siblings to be of equal size.
    pub fn fraction(&self) -> f64 {
        let mut above: Vec<f64> = Vec::new();
        let mut fraction = 0.0;
        for (path, vertex) in &self.vertices {
            above.truncate(path.edges().len());
            let whole = above.last().copied().unwrap_or(1.0);
            fraction += whole * f64::from(vertex.percent) / 100.0;
            if let Stage::Branch(branch) = &vertex.stage {
                let each = whole / f64::from(branch.width.max(1));
                fraction += each * f64::from(branch.width - branch.missing);
                above.push(each);
            }
        }
        fraction.min(1.0)
    }

    /// The vertices in flight, each with whether it is a branch.
    pub fn open_vertices(&self) -> impl Iterator<Item = (&Path, bool)> {
        self.vertices.iter().map(|(path, vertex)| (path, matches!(vertex.stage, Stage::Branch(_))))
    }

    /// The part of 0 to 1 that a vertex stands for, likewise, if all above it are open.
    pub fn stretch(&self, path: &Path) -> Option<Range<f64>> {
        path.ancestors().try_fold(0.0..1.0, |Range { start, end }, (above, edge)| {
            let Stage::Branch(branch) = &self.vertices.get(&above)?.stage else { return None };
            let bound = |index| start + (end - start) * f64::from(index) / f64::from(branch.width);
            let is_child = edge.round == branch.round && edge.index < branch.width;
            is_child.then(|| bound(edge.index)..bound(edge.index + 1))
        })
    }

    /// The length of that.
    pub fn share(&self, path: &Path) -> f64 {
        self.stretch(path).map_or(1.0, |stretch| stretch.end - stretch.start).max(f64::EPSILON)
    }

    fn insert(&mut self, path: Path, vertex: Vertex) {
        self.load += vertex.stage.load();
        self.frontier.extend(vertex.stage.next_child(&path));
        if let Some(queue) = self.queue_of(&vertex.stage) {
            queue.insert(path.clone());
        }
        self.vertices.insert(path, Box::new(vertex));
    }

    fn remove(&mut self, path: &Path) -> Option<Vertex> {
        let vertex = *self.vertices.remove(path)?;
        self.load -= vertex.stage.load();
        if let Some(queue) = self.queue_of(&vertex.stage) {
            queue.remove(path);
        }
        if let Some(child) = vertex.stage.next_child(path) {
            self.frontier.remove(&child);
        }
        Some(vertex)
    }

    /// Where a vertex waits for its next attempt. A branch that waits for outputs needs none.
    fn queue_of(&mut self, stage: &Stage) -> Option<&mut BTreeSet<Path>> {
        match stage {
            Stage::Computing(_) => Some(&mut self.ready),
            Stage::Dividing(_) | Stage::Branch(Branch { missing: 0, .. }) => Some(&mut self.calls),
            Stage::Branch(_) => None,
        }
    }

    fn change_branch<T>(&mut self, path: &Path, change: impl FnOnce(&mut Branch) -> T) -> T {
        let Some(Stage::Branch(branch)) = self.vertices.get_mut(path).map(|it| &mut it.stage)
        else {
            unreachable!("a vertex is removed before its parent");
        };
        self.load -= branch.load();
        let result = change(branch);
        self.load += branch.load();
        result
    }
}
