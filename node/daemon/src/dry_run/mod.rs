//! Walks a job's tree on this machine, one call at a time, and makes every call twice.
//!
//! The second call of `compute` resumes from the first's first checkpoint. The sandbox leaves a
//! prototype hardly any other way to differ from itself.

mod outline;

use std::collections::BTreeSet;

use taskgrove_cluster::HEARTBEAT;
use taskgrove_machine::{Blobs, folder, text};
use taskgrove_protocol::limits::TREE_DEPTH;
use taskgrove_protocol::{
    AttemptId, Call, CallKind, Child, Edge, JobId, Limits, Outcome, Path, Payload, Prototype,
    Report, Resources, Split, Task, abi,
};

pub use self::outline::CallTimes;
use self::outline::{arguments, describe};
use crate::compute::{Pool, PoolEvent, Runner, RunnerMode, default_caps};

/// A job may have any number of rounds, but a trial with this many is most likely stuck.
const ROUNDS: u32 = 10_000;

/// How much of an input or an output an error quotes.
const QUOTED_CHARACTERS: usize = 500;

/// Where a walk begins, and the subtree that it is after.
pub struct Subtree {
    pub prototype: Prototype,
    pub path: Path,
    pub input: Payload,
    /// Whether the first vertex is known to be a leaf.
    pub is_leaf: bool,
    pub target: Path,
    /// The job's seed, which salts its calls.
    pub seed: Option<u64>,
}

pub struct DryRun {
    /// The top of the target's tree.
    pub outline: Vec<String>,
    pub totals: [(&'static str, CallTimes); 3],
    pool: Pool,
    limits: Limits,
    target: Path,
    seed: Option<u64>,
    on_log: fn(String),
}

impl Subtree {
    pub fn whole(prototype: Prototype, input: Payload) -> Self {
        let (path, target) = (Path::root(), Path::root());
        Self { prototype, path, input, is_leaf: false, target, seed: Some(0) }
    }
}

impl DryRun {
    pub fn new(blobs: Blobs, limits: Limits, on_log: fn(String)) -> Self {
        let runner = Runner::new(RunnerMode::DryRun, blobs, folder::module_cache(), default_caps());
        Self {
            outline: Vec::new(),
            totals: ["divide", "compute", "merge"].map(|function| (function, CallTimes::default())),
            pool: Pool::new(runner, 1, 100),
            limits,
            target: Path::root(),
            seed: Some(0),
            on_log,
        }
    }

    /// The target's output, or what went wrong.
    pub async fn run(&mut self, start: Subtree) -> Result<Payload, String> {
        (self.target, self.seed) = (start.target, start.seed);
        self.visit(&start.prototype, &start.path, first_call(start.input, start.is_leaf)).await
    }

    /// Says what is wrong with a script that does not even load. None of its functions is called.
    pub async fn load(&mut self, prototype: &Prototype) -> Result<(), String> {
        self.validate(prototype, &Path::root(), Default::default()).await
    }

    async fn visit(
        &mut self,
        prototype: &Prototype,
        path: &Path,
        (mut kind, mut call): (CallKind, Call),
    ) -> Result<Payload, String> {
        if path.edges().len() > TREE_DEPTH {
            return Err(format!("the tree is over {TREE_DEPTH} levels deep; does divide end?"));
        }
        let input = call.payloads().next().cloned().unwrap_or_default();
        loop {
            let split = match self.twice(prototype, path, kind, call).await? {
                Outcome::Split(split) if kind != CallKind::Compute => split,
                Outcome::Leaf if kind == CallKind::Divide => {
                    (kind, call) = (CallKind::Compute, Call::Compute(input.clone()));
                    continue;
                }
                Outcome::Output(_) if self.way_down(path).is_some() => {
                    return Err(self.no_such_task());
                }
                Outcome::Output(output) if kind == CallKind::Compute => {
                    let [from, to] =
                        [&input, &output].map(|it| text::payload(it, QUOTED_CHARACTERS));
                    let place =
                        format!("    in validate at {path}\n    input: {from}\n    output: {to}");
                    // A refusal of what `compute` gives would send every task back to the nodes.
                    let checked = self.validate(prototype, path, [input, output.clone()]).await;
                    return checked
                        .map(|()| output)
                        .map_err(|why| format!("{}\n{place}", why.trim_end()));
                }
                Outcome::Output(output) if kind != CallKind::Divide => return Ok(output),
                _ => return Err(format!("{kind} may not give that reply\n    at {path}")),
            };
            if kind == CallKind::Merge(ROUNDS) {
                return Err(format!(
                    "merge has split again {ROUNDS} times; does it end?\n    at {path}"
                ));
            }
            let round = if let CallKind::Merge(round) = kind { round + 1 } else { 0 };
            let target = self.way_down(path).filter(|edge| edge.round == round);
            let needed = needed_children(&split, target).ok_or_else(|| self.no_such_task())?;
            let mut outputs = vec![Payload::default(); split.children.len()];
            for index in needed {
                let edge = Edge { round, index };
                let output = self.visit_child(prototype, path, edge, &split, &outputs).await?;
                if target == Some(edge) {
                    return Ok(output);
                }
                outputs[index as usize] = output;
            }
            (kind, call) = (CallKind::Merge(round), Call::Merge { state: split.state, outputs });
        }
    }

    async fn visit_child(
        &mut self,
        inherited: &Prototype,
        parent: &Path,
        edge: Edge,
        split: &Split,
        earlier: &[Payload],
    ) -> Result<Payload, String> {
        let Child { input, prototype, leaf, after } = &split.children[edge.index as usize];
        self.show_omitted(parent, edge, split);
        let outputs: Vec<_> = after.iter().map(|&place| earlier[place as usize].clone()).collect();
        let call = match outputs.is_empty() {
            true => first_call(input.clone(), *leaf),
            false => (CallKind::Merge(0), Call::Merge { state: input.clone(), outputs }),
        };
        Box::pin(self.visit(prototype.as_ref().unwrap_or(inherited), &parent.child(edge), call))
            .await
    }

    /// The edge from `path` towards the target, if that lies below.
    fn way_down(&self, path: &Path) -> Option<Edge> {
        self.target.edges().get(path.edges().len()).copied().filter(|_| path.contains(&self.target))
    }

    fn no_such_task(&self) -> String {
        format!("the job has no task {}", self.target)
    }

    async fn twice(
        &mut self,
        prototype: &Prototype,
        path: &Path,
        kind: CallKind,
        call: Call,
    ) -> Result<Outcome, String> {
        let mut task = self.task(prototype, path, kind, call);
        let (first, checkpoint) = self.once(task.clone()).await;
        self.record(path, kind, &task.call, &first);
        let input = arguments(&task.call, QUOTED_CHARACTERS);
        let place = format!("    in {kind} at {path}\n    input: {input}");
        let outcome = match first.outcome.check() {
            Ok(()) => first.outcome,
            Err(oversized) => Outcome::Failed(oversized.to_string()),
        };
        if let Outcome::Failed(message) | Outcome::Exhausted(message) = &outcome {
            return Err(format!("{}\n{place}", message.trim_end()));
        }
        let second_run = if checkpoint.is_some() { "resumed" } else { "again" };
        task.checkpoint = checkpoint;
        let (second, _) = self.once(task).await;
        if second.outcome != outcome {
            let [first, second] =
                [&outcome, &second.outcome].map(|outcome| describe(outcome, QUOTED_CHARACTERS));
            return Err(format!(
                "two runs of one call differ\n{place}\n    first: {first}\n    {second_run}: {second}"
            ));
        }
        Ok(outcome)
    }

    async fn validate(
        &mut self,
        code: &Prototype,
        path: &Path,
        [input, output]: [Payload; 2],
    ) -> Result<(), String> {
        let task = self.task(code, path, CallKind::Compute, Call::Validate { input, output });
        match self.once(task).await.0.outcome {
            Outcome::Failed(message) | Outcome::Exhausted(message) => Err(message),
            _ => Ok(()),
        }
    }

    fn task(&self, prototype: &Prototype, path: &Path, kind: CallKind, call: Call) -> Task {
        Task {
            attempt: AttemptId(0),
            job: JobId::NONE,
            body: prototype.clone().into(),
            call,
            salt: self.seed.map_or(0, |seed| abi::salt(seed, path, kind)),
            limits: self.limits,
            checkpoint: None,
            is_batched: false,
            path: path.clone(),
            resources: Resources::one_core(),
            is_alone: false,
            is_part: false,
        }
    }

    /// A call's report, and its first checkpoint.
    async fn once(&mut self, task: Task) -> (Report, Option<Payload>) {
        self.pool.run(vec![task]);
        let mut checkpoint = None;
        loop {
            tokio::time::timeout(HEARTBEAT, self.pool.ready()).await.ok();
            for event in self.pool.poll() {
                match event {
                    PoolEvent::Ran(report) => return (report, checkpoint),
                    PoolEvent::Noted(note) => checkpoint = note.checkpoint.or(checkpoint),
                    PoolEvent::Stored(_)
                    | PoolEvent::Made(..)
                    | PoolEvent::Starved(..)
                    | PoolEvent::Printed(..) => {}
                }
            }
        }
    }
}

fn first_call(input: Payload, is_leaf: bool) -> (CallKind, Call) {
    match is_leaf {
        true => (CallKind::Compute, Call::Compute(input)),
        false => (CallKind::Divide, Call::Divide(input)),
    }
}

/// The places of all the children, or else of the `target` and the siblings that it waits for.
fn needed_children(split: &Split, target: Option<Edge>) -> Option<BTreeSet<u32>> {
    let Some(Edge { index, .. }) = target else {
        return Some((0..split.children.len() as u32).collect());
    };
    let (mut needed, mut unread) = (BTreeSet::new(), vec![index]);
    while let Some(place) = unread.pop() {
        if needed.insert(place) {
            unread.extend(&split.children.get(place as usize)?.after);
        }
    }
    Some(needed)
}
