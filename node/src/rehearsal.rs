//! Walks a job's tree on this machine, one call at a time, and makes every call twice.
//!
//! The second call of `compute` resumes from the first's first checkpoint. The sandbox leaves a
//! prototype hardly any other way to differ from itself.

use std::time::Duration;

use taskgrove_cluster::PULSE;
use taskgrove_protocol::limits::TREE_DEPTH;
use taskgrove_protocol::{
    AttemptId, Call, CallKind, JobId, Limits, Outcome, Path, Payload, PeerId, Prototype, Report,
    Row, Split, Task, Turn,
};

use crate::compute::{Employer, News, Pool, Runner, default_caps};
use crate::setup::folder;
use crate::store::Blobs;
use crate::text;

/// The outline shows this many children of a split, down to this depth, in this many lines.
const SHOWN_CHILDREN: u32 = 3;
const SHOWN_DEPTH: usize = 3;
const SHOWN_LINES: usize = 40;

/// A job may have any number of rounds, but a trial with this many is most likely stuck.
const ROUNDS: u32 = 10_000;

/// Where a walk begins, and the subtree that it is after.
pub struct Start {
    pub prototype: Prototype,
    pub path: Path,
    pub input: Payload,
    /// Whether the first vertex is known to be a leaf.
    pub is_leaf: bool,
    pub target: Path,
}

pub struct Rehearsal {
    /// The top of the target's tree.
    pub outline: Vec<String>,
    /// By function.
    pub totals: [(&'static str, Total); 3],
    pool: Pool,
    limits: Limits,
    target: Path,
    on_log: fn(&Row),
}

#[derive(Default, Clone, Copy)]
pub struct Total {
    pub calls: u64,
    pub time: Duration,
    pub longest: Duration,
}

impl Start {
    pub fn whole(prototype: Prototype, input: Payload) -> Self {
        Self { prototype, path: Path::root(), input, is_leaf: false, target: Path::root() }
    }
}

impl Rehearsal {
    pub fn new(blobs: Blobs, limits: Limits, on_log: fn(&Row)) -> Self {
        Self {
            outline: Vec::new(),
            totals: ["divide", "compute", "merge"].map(|function| (function, Total::default())),
            pool: Pool::new(
                Runner::new(Employer::Rehearsal, blobs, folder::module_cache(), default_caps()),
                1,
                100,
            ),
            limits,
            target: Path::root(),
            on_log,
        }
    }

    /// The target's output, or what went wrong.
    pub async fn run(&mut self, start: Start) -> Result<Payload, String> {
        self.target = start.target;
        self.visit(&start.prototype, &start.path, start.input, start.is_leaf).await
    }

    /// Says what is wrong with a script that does not even load. None of its functions is called.
    pub async fn load(&mut self, prototype: &Prototype) -> Result<(), String> {
        let call = Call::Validate { input: Payload::default(), output: Payload::default() };
        match self.once(self.task(prototype, call)).await.0.outcome {
            Outcome::Failed(message) | Outcome::Exhausted(message) => Err(message),
            _ => Ok(()),
        }
    }

    async fn visit(
        &mut self,
        prototype: &Prototype,
        path: &Path,
        input: Payload,
        is_leaf: bool,
    ) -> Result<Payload, String> {
        if path.turns().len() > TREE_DEPTH {
            return Err(format!("the tree is over {TREE_DEPTH} levels deep; does divide end?"));
        }
        let (mut kind, mut call) = match is_leaf {
            true => (CallKind::Compute, Call::Compute(input.clone())),
            false => (CallKind::Divide, Call::Divide(input.clone())),
        };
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
                    return self.validate(prototype, path, input, output).await;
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
            if let Some(turn) = self.way_down(path).filter(|turn| turn.round == round) {
                return self.visit_child(prototype, path, turn, &split).await;
            }
            let mut outputs = Vec::new();
            for index in 0..split.children.len() as u32 {
                outputs
                    .push(self.visit_child(prototype, path, Turn { round, index }, &split).await?);
            }
            (kind, call) = (CallKind::Merge(round), Call::Merge { state: split.state, outputs });
        }
    }

    async fn visit_child(
        &mut self,
        inherited: &Prototype,
        parent: &Path,
        turn: Turn,
        split: &Split,
    ) -> Result<Payload, String> {
        let child = split.children.get(turn.index as usize).ok_or_else(|| self.no_such_task())?;
        let path = parent.child(turn);
        if turn.index == SHOWN_CHILDREN && path != self.target {
            let more = split.children.len() as u32 - SHOWN_CHILDREN;
            self.show(&parent.child(Turn { index: 0, ..turn }), || format!("… and {more} more"));
        }
        let prototype = child.prototype.as_ref().unwrap_or(inherited);
        Box::pin(self.visit(prototype, &path, child.input.clone(), child.leaf)).await
    }

    /// The edge from `path` towards the target, if that lies below.
    fn way_down(&self, path: &Path) -> Option<Turn> {
        self.target.turns().get(path.turns().len()).copied().filter(|_| path.contains(&self.target))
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
        let mut task = self.task(prototype, call);
        let (first, checkpoint) = self.once(task.clone()).await;
        self.record(path, kind, &task.call, &first);
        let place =
            || format!("    in {kind} at {path}\n    input: {}", arguments(&task.call, 500));
        let outcome = first
            .outcome
            .check()
            .map_or_else(|e| Outcome::Failed(e.to_string()), |()| first.outcome);
        if let Outcome::Failed(message) | Outcome::Exhausted(message) = &outcome {
            return Err(format!("{}\n{}", message.trim_end(), place()));
        }
        let (place, second_run) = (place(), checkpoint.as_ref().map_or("again", |_| "resumed"));
        task.checkpoint = checkpoint;
        let (second, _) = self.once(task).await;
        if second.outcome != outcome {
            let [first, second] = [&outcome, &second.outcome].map(|outcome| describe(outcome, 500));
            return Err(format!(
                "two runs of one call differ\n{place}\n    first: {first}\n    {second_run}: {second}"
            ));
        }
        Ok(outcome)
    }

    /// A `validate` that refuses what `compute` gives would send every task back to the nodes.
    async fn validate(
        &mut self,
        prototype: &Prototype,
        path: &Path,
        input: Payload,
        output: Payload,
    ) -> Result<Payload, String> {
        let shown = format!(
            "input: {}\n    output: {}",
            text::payload(&input, 500),
            text::payload(&output, 500)
        );
        let task = self.task(prototype, Call::Validate { input, output: output.clone() });
        match self.once(task).await.0.outcome {
            Outcome::Failed(message) | Outcome::Exhausted(message) => {
                Err(format!("{}\n    in validate at {path}\n    {shown}", message.trim_end()))
            }
            _ => Ok(output),
        }
    }

    fn task(&self, prototype: &Prototype, call: Call) -> Task {
        let (attempt, job, prototype) = (AttemptId(0), JobId::NONE, prototype.clone());
        Task {
            attempt,
            job,
            prototype,
            call,
            limits: self.limits,
            checkpoint: None,
            is_batched: false,
        }
    }

    /// A call's report, and its first checkpoint.
    async fn once(&mut self, task: Task) -> (Report, Option<Payload>) {
        self.pool.run(vec![task]);
        let mut checkpoint = None;
        loop {
            tokio::time::timeout(PULSE, self.pool.ready()).await.ok();
            for news in self.pool.poll() {
                match news {
                    News::Ran(report) => return (report, checkpoint),
                    News::Noted(note) => checkpoint = note.checkpoint.or(checkpoint),
                    News::Stored(_) | News::Made(..) | News::Starved(..) => {}
                }
            }
        }
    }

    fn record(&mut self, path: &Path, kind: CallKind, call: &Call, report: &Report) {
        if !self.target.contains(path) {
            return;
        }
        let Report { took, outcome, log, .. } = report;
        let (job, peer) = (JobId::NONE, PeerId([0; 32]));
        let log = log.clone();
        (self.on_log)(&Row {
            job,
            path: path.clone(),
            call: kind,
            peer,
            took: *took,
            output: None,
            log,
        });
        if let Some((_, total)) = self.totals.iter_mut().find(|total| total.0 == kind.to_string()) {
            *total = Total {
                calls: total.calls + 1,
                time: total.time + *took,
                longest: total.longest.max(*took),
            };
        }
        if *outcome != Outcome::Leaf {
            let (from, took) = (arguments(call, 40), text::duration(*took));
            self.show(path, || {
                format!("{path} {kind} {from} → {}  ({took})", describe(outcome, 40))
            });
        }
    }

    fn show(&mut self, path: &Path, line: impl FnOnce() -> String) {
        let Some(below) = path.turns().strip_prefix(self.target.turns()) else { return };
        let is_near =
            below.len() <= SHOWN_DEPTH && below.iter().all(|turn| turn.index < SHOWN_CHILDREN);
        match self.outline.len() {
            ..SHOWN_LINES if is_near => self.outline.push("  ".repeat(below.len()) + &line()),
            SHOWN_LINES if is_near => self.outline.push("…".to_owned()),
            _ => {}
        }
    }
}

fn arguments(call: &Call, width: usize) -> String {
    match call {
        Call::Divide(input)
        | Call::Compute(input)
        | Call::Solve(input)
        | Call::Program(input)
        | Call::Validate { input, .. } => text::payload(input, width),
        Call::Merge { outputs, .. } => text::count(outputs.len() as u64, "output"),
    }
}

fn describe(outcome: &Outcome, width: usize) -> String {
    match outcome {
        Outcome::Leaf => "a leaf".to_owned(),
        Outcome::Split(split) => text::count(split.children.len() as u64, "part"),
        Outcome::Output(output) => text::payload(output, width),
        Outcome::Failed(message) | Outcome::Exhausted(message) => text::excerpt(message, width),
    }
}
