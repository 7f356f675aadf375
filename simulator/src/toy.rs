//! Two prototypes that only hash, so that any slip in order, count or code changes the result.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use fastrand::Rng;
use serde::{Deserialize, Serialize};
use taskgrove_protocol::{
    BlobId, Body, Call, Child, Outcome, Payload, Prototype, Reference, Resources, Spec, Split,
    Task, frame,
};

use crate::disk::Files;

/// How long `divide` and `merge` take.
const PLANNING: Duration = Duration::from_micros(50);

const MODULES: [&[u8]; 2] = [b"one", b"two"];

/// Only the start of a value counts, since the rest is padding.
const HASHED_BYTES: usize = 128;

/// An output that makes `merge` fail.
pub(crate) const GARBAGE: &[u8] = b"garbage";

/// The output of a program that fails.
const FAILED: &[u8] = b"failed";

/// What the input of the built-in reference task begins with.
const REFERENCE: &str = "reference ";

/// A job, or one part of it.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Toy {
    /// Picks the shape and the values.
    pub seed: u64,
    /// The number of its first task.
    pub first: u64,
    /// How many leaves it has.
    pub tasks: u64,
    /// The most children of one split. With 1, `divide` never ends.
    pub fan_out: u64,
    /// How long one task takes on an ordinary machine.
    pub task_time: Duration,
    /// Whether it has parts of any size, empty ones, several rounds and both prototypes.
    pub uneven: bool,
    /// Whether some of its parts wait for the outputs of earlier siblings.
    pub chained: bool,
    /// Whether its input is a blob, and some of its parts' inputs and outputs are too.
    pub blobs: bool,
    /// Bytes added to each task's output.
    pub padding: usize,
    /// The task that fails.
    pub failing: Option<u64>,
    /// What each task takes, if the tasks are programs. One that fails is then only a failed row.
    pub program: Option<Resources>,
    /// The program that kills its node halfway.
    pub deadly: Option<u64>,
    /// Whether it has a `validate`.
    pub validates: bool,
    /// Whether its tasks give another output on every machine.
    pub varies: bool,
    /// See [`Spec::reassign_after`].
    pub reassign_after: Duration,
}

/// What a split keeps for `merge`.
#[derive(Serialize, Deserialize)]
struct State {
    hash: u64,
    /// The tasks that are held back for the next round.
    rest: Toy,
}

impl Toy {
    /// An even tree of `tasks` that take `task_time` each.
    pub fn new(tasks: u64, task_time: Duration) -> Self {
        Self {
            seed: 0,
            first: 0,
            tasks,
            fan_out: 16,
            task_time,
            uneven: false,
            chained: false,
            blobs: false,
            padding: 0,
            failing: None,
            program: None,
            deadly: None,
            validates: false,
            varies: false,
            reassign_after: Duration::from_mins(10),
        }
    }

    /// An even tree of programs that take one core each.
    pub fn sweep(tasks: u64, task_time: Duration) -> Self {
        Self { program: Some(Resources::one_core()), ..Self::new(tasks, task_time) }
    }

    /// A small job of any shape.
    pub fn random(rng: &mut Rng) -> Self {
        let tasks = [rng.u64(..3), rng.u64(..30), rng.u64(..200)][rng.usize(..3)];
        let task_time = match rng.u32(..10) {
            9 => Duration::from_micros(20),
            doublings => Duration::from_millis(1 << doublings),
        };
        Self {
            seed: rng.u64(..),
            fan_out: rng.u64(2..12),
            uneven: rng.u8(..4) > 0,
            chained: rng.u8(..3) == 0,
            blobs: rng.u8(..3) == 0,
            validates: rng.u8(..4) == 0,
            failing: (rng.u8(..8) == 0).then(|| rng.u64(..=tasks)),
            ..Self::new(tasks, task_time)
        }
    }

    /// The two prototypes, which every machine has built in.
    pub fn modules() -> [BlobId; 2] {
        MODULES.map(BlobId::of)
    }

    /// The specification that submits this job.
    pub fn spec(&self) -> Arc<Spec> {
        let title = format!("{} toy tasks", self.tasks);
        let input = self.input(self.files().into_keys().collect());
        let spec = Spec::new(title, Self::modules()[0].into(), input);
        let stages = if self.uneven { vec![Self::modules()[1].into()] } else { Vec::new() };
        let (leaf_body, resources) =
            (self.program.map(|_| Body::Program), self.program.unwrap_or(spec.resources));
        Arc::new(Spec { reassign_after: self.reassign_after, stages, leaf_body, resources, ..spec })
    }

    /// The blobs that a client uploads with it.
    pub(crate) fn files(&self) -> Files {
        let mut files = Files::new();
        if self.blobs {
            store(&mut files, frame::encode(self));
        }
        files
    }

    /// The job's output or failure, from one call after another with no cluster involved.
    pub(crate) fn in_sequence(&self) -> Result<Payload, String> {
        let spec = self.spec();
        evaluate(&spec.prototype, Call::Divide(spec.input.clone()), &mut self.files())
    }

    /// One of its tasks as the call of a session: the input, and the output that it should have.
    pub(crate) fn call(
        &self,
        task: u64,
        blobs: Vec<BlobId>,
        files: &mut Files,
    ) -> (Payload, Payload) {
        let input = self.part(task, task + 1).input(blobs);
        let output = evaluate(&Self::modules()[0].into(), Call::Compute(input.clone()), files);
        (input, output.expect("a program has an output even if it fails"))
    }

    fn input(&self, blobs: Vec<BlobId>) -> Payload {
        Payload { blobs, ..frame::encode(self).into() }
    }

    fn part(&self, from: u64, to: u64) -> Self {
        Self { first: self.first + from, tasks: to - from, ..self.clone() }
    }

    fn rng(&self) -> Rng {
        Rng::with_seed(mix(mix(self.seed, self.first), self.tasks))
    }

    fn split(&self, hash: u64, blobs: &[BlobId], files: &mut Files) -> Outcome {
        let mut rng = self.rng();
        let cuts = self.cuts(&mut rng);
        let parts = cuts.windows(2).map(|cut| self.part(cut[0], cut[1]));
        let child = |(place, part): (u32, Self)| match self.chained && place > 0 && rng.bool() {
            true => part.waiting_child(&mut rng, place),
            false => part.child(&mut rng, blobs, files),
        };
        let children = (0..).zip(parts).map(child).collect();
        let rest = self.part(cuts[cuts.len() - 1], self.tasks);
        let state = frame::encode(&State { hash, rest }).into();
        Outcome::Split(Split { state, children })
    }

    /// Where the children begin and end. What lies past the last cut waits for the next round.
    fn cuts(&self, rng: &mut Rng) -> Vec<u64> {
        let width = self.fan_out.min(self.tasks);
        if !self.uneven || self.tasks < 2 {
            return (0..=width).map(|part| self.tasks * part / width.max(1)).collect();
        }
        let end = if rng.u8(..3) == 0 { rng.u64(2..=self.tasks) } else { self.tasks };
        let mut cuts = vec![0, rng.u64(1..end), end];
        cuts.extend((2..rng.u64(2..=width)).map(|_| rng.u64(..=end)));
        cuts.sort_unstable();
        cuts
    }

    fn child(&self, rng: &mut Rng, inherited: &[BlobId], files: &mut Files) -> Child {
        let blobs = match self.blobs && rng.u8(..8) == 0 {
            true => vec![store(files, frame::encode(self))],
            false => inherited.to_vec(),
        };
        // Where the root's code stands for programs, no child may name it.
        let nameable = usize::from(self.program.is_some())..2;
        let module =
            (self.uneven && rng.u8(..4) == 0).then(|| Self::modules()[rng.usize(nameable)]);
        Child {
            input: self.input(blobs),
            prototype: module.map(Prototype::from),
            after: Vec::new(),
            leaf: self.tasks == 1 && (!self.uneven || rng.bool()),
        }
    }

    /// The child at `place` among its siblings, which waits for one or two of those before it.
    fn waiting_child(self, rng: &mut Rng, place: u32) -> Child {
        let after = Vec::from_iter(BTreeSet::from([rng.u32(..place), rng.u32(..place)]));
        let input = frame::encode(&State { hash: 0, rest: self }).into();
        Child { input, prototype: None, leaf: false, after }
    }

    fn output(&self, hash: u64, padding: usize, files: &mut Files) -> Outcome {
        let mut bytes = hash.to_le_bytes().to_vec();
        bytes.resize(bytes.len() + padding, 0);
        Outcome::Output(match self.blobs && hash.is_multiple_of(3) {
            true => Payload { blobs: vec![store(files, bytes)], ..Payload::default() },
            false => bytes.into(),
        })
    }
}

/// How long a call takes on an ordinary machine.
pub(crate) fn duration(call: &Call) -> Duration {
    match call {
        Call::Compute(input) if !is_reference(input) => {
            read(input).map_or(PLANNING, |toy: Toy| toy.task_time)
        }
        Call::Fused { split, .. } => {
            split.children.iter().map(|child| duration(&Call::Compute(child.input.clone()))).sum()
        }
        _ => PLANNING,
    }
}

/// The modules, as blobs.
pub(crate) fn built_in() -> Files {
    MODULES.into_iter().map(|bytes| (BlobId::of(bytes), bytes.to_vec())).collect()
}

/// The built-in reference task, which gives the hash of its input.
pub(crate) fn reference() -> Reference {
    let (prototype, input) = (Toy::modules()[0].into(), format!("{REFERENCE}{}", Reference::SEED));
    Reference { name: "toy".to_owned(), version: 1, prototype, input }
}

fn is_reference(input: &Payload) -> bool {
    input.bytes.starts_with(REFERENCE.as_bytes())
}

/// Makes a task's call on this `machine`, which has `files`, and adds the blobs that it makes to
/// `made`. No toy saves a checkpoint, so one that is resumed from spoils the output.
pub(crate) fn attempt(task: &Task, files: &Files, made: &mut Files, machine: usize) -> Outcome {
    match &task.call {
        _ if task.checkpoint.is_some() => Outcome::Output(Payload::default()),
        Call::Compute(input)
            if !is_reference(input) && read(input).is_ok_and(|toy: Toy| toy.varies) =>
        {
            Outcome::Output(machine.to_le_bytes().to_vec().into())
        }
        call => run(task.body.prototype().unwrap_or(&Toy::modules()[0].into()), call, files, made),
    }
}

/// What a program that fails gives.
fn failed_row(reason: &str) -> Outcome {
    Outcome::FailedRow(FAILED.to_vec().into(), reason.to_owned())
}

/// What a program or a session's call gives on a broken machine.
pub(crate) fn lacking_library(task: &Task) -> Outcome {
    match task.body.is_streamed() {
        true => Outcome::Unfit(FAILED.to_vec().into(), "a library is missing".to_owned()),
        false => failed_row("exit 127: a library is missing"),
    }
}

/// Whether a task kills its node.
pub(crate) fn is_deadly(task: &Task) -> bool {
    matches!(&task.call, Call::Compute(it) if read(it).is_ok_and(|toy: Toy| toy.deadly == Some(toy.first)))
}

fn run(prototype: &Prototype, call: &Call, files: &Files, made: &mut Files) -> Outcome {
    try_run(prototype, call, files, made).unwrap_or_else(Outcome::Failed)
}

fn try_run(
    code: &Prototype,
    call: &Call,
    files: &Files,
    made: &mut Files,
) -> Result<Outcome, String> {
    // A program is the same whichever prototype has asked for it.
    let is_program =
        matches!(call, Call::Compute(it) if read(it).is_ok_and(|toy: Toy| toy.program.is_some()));
    let mut hash = if is_program { 0 } else { absorb(0, &frame::encode(code)) };
    for payload in call.payloads() {
        hash = absorb(hash, &payload.bytes);
        for blob in &payload.blobs {
            hash = absorb(hash, files.get(blob).ok_or("a blob was not at hand")?);
        }
    }
    Ok(match call {
        Call::Divide(input) => match read::<Toy>(input)? {
            Toy { tasks: 1, .. } => Outcome::Leaf,
            toy => toy.split(hash, &input.blobs, made),
        },
        Call::Compute(input) | Call::Solve(input) if is_reference(input) => {
            Outcome::Output(hash.to_le_bytes().to_vec().into())
        }
        Call::Fused { .. } => return Err("a fused task is no one call".to_owned()),
        Call::GiveUp(_) => failed_row("it was given up"),
        Call::Validate { input, .. } if !read::<Toy>(input)?.validates => Outcome::Leaf,
        Call::Validate { input, output } => {
            match try_run(code, &Call::Compute(input.clone()), files, &mut Files::new())? {
                Outcome::Output(right) if right == *output => Outcome::Output(Payload::default()),
                _ => return Err("that is not the output".to_owned()),
            }
        }
        Call::Compute(input) | Call::Solve(input) => match read::<Toy>(input)? {
            toy if toy.program.is_some()
                && [toy.failing, toy.deadly].contains(&Some(toy.first)) =>
            {
                failed_row("exit 1")
            }
            toy if toy.failing == Some(toy.first) => {
                return Err(format!("task {} fails", toy.first));
            }
            toy => toy.output(hash, toy.padding, made),
        },
        Call::Merge { outputs, .. } if outputs.iter().any(|output| output.bytes == GARBAGE) => {
            return Err("an output cannot be read".to_owned());
        }
        Call::Merge { state, .. } => match read::<State>(state)?.rest {
            rest if rest.tasks > 0 => rest.split(hash, &[], made),
            rest => rest.output(hash, 0, made),
        },
    })
}

fn evaluate(prototype: &Prototype, mut call: Call, files: &mut Files) -> Result<Payload, String> {
    let input = call.payloads().next().cloned().unwrap_or_default();
    loop {
        let mut made = Files::new();
        let outcome = run(prototype, &call, files, &mut made);
        files.extend(made);
        call = match outcome {
            Outcome::Output(output) | Outcome::FailedRow(output, _) | Outcome::Unfit(output, _) => {
                return Ok(output);
            }
            Outcome::Failed(message) | Outcome::Exhausted(message) => return Err(message),
            Outcome::Leaf => Call::Compute(input.clone()),
            Outcome::Split(Split { state, children }) => {
                let mut outputs: Vec<Payload> = Vec::new();
                for Child { input, prototype: own, after, .. } in children {
                    let awaited = after.iter().map(|&place| outputs[place as usize].clone());
                    let first = match after.is_empty() {
                        true => Call::Divide(input),
                        false => Call::Merge { state: input, outputs: awaited.collect() },
                    };
                    outputs.push(evaluate(own.as_ref().unwrap_or(prototype), first, files)?);
                }
                Call::Merge { state, outputs }
            }
        };
    }
}

fn read<T: serde::de::DeserializeOwned>(payload: &Payload) -> Result<T, String> {
    frame::decode(&payload.bytes).map_err(|malformed| malformed.to_string())
}

fn store(files: &mut Files, bytes: Vec<u8>) -> BlobId {
    let blob = BlobId::of(&bytes);
    files.insert(blob, bytes);
    blob
}

fn absorb(hash: u64, bytes: &[u8]) -> u64 {
    bytes.iter().take(HASHED_BYTES).fold(hash, |hash, &byte| mix(hash, byte.into()))
}

/// The multiplier is the golden ratio's fraction, which spreads bits well.
fn mix(hash: u64, value: u64) -> u64 {
    (hash.rotate_left(23) ^ value).wrapping_add(1).wrapping_mul(0x9e37_79b9_7f4a_7c15)
}
