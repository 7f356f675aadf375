//! What a job may be told besides its work. The command line and HTTP fill the same options.

use std::time::Duration;

use anyhow::{Result, ensure};
use taskgrove_protocol::api::RetryChanges;
use taskgrove_protocol::limits::DATA_OUTPUT_BYTES;
use taskgrove_protocol::{
    Batch, Choice, Criterion, Limits, Money, Precedence, Replicas, Resources, SchedulingOptions,
    Spec,
};

/// Users' code may loop for ever, so it has a limit where the integral has none.
const DEFAULT_TIMEOUT: Duration = Duration::from_secs(600);
/// A 32-bit module can address no more.
pub const MOST_MEMORY_MIB: u64 = 4096;

/// Each sets the field of the same name in a job's [`Spec`], which stays as it is if none is given.
#[derive(Default)]
pub struct JobOptions {
    pub time: Option<Duration>,
    pub memory_bytes: Option<u64>,
    pub output_bytes: Option<u64>,
    pub log_bytes: Option<u64>,

    pub cores: Option<u32>,
    pub gpus: Option<u32>,
    pub retries: Option<u8>,

    pub replicas: Option<Replicas>,
    pub check_percent: Option<u8>,
    pub nodes_only: bool,
    pub is_open: bool,
    pub require: Vec<Criterion>,
    pub choice: Option<Choice>,

    pub policy: Option<String>,
    pub priority: Option<i16>,
    pub precedence: Option<Precedence>,
    pub batch: Option<Batch>,
    pub budget: Option<Money>,
    pub deadline: Option<Duration>,
    pub start_by: Option<Duration>,
    pub estimate: Option<Duration>,

    pub reassign_after: Option<Duration>,
    pub trace: bool,
    pub keep_going: bool,
    pub seed: Option<u64>,
    /// Whether browsers may run the job's JavaScript on their own engines.
    pub has_native_engine: bool,
}

impl JobOptions {
    pub fn apply(self, spec: Spec) -> Result<Spec> {
        ensure!(
            !(spec.has_programs()
                && spec.nodes_only
                && (self.is_open || self.check_percent.is_some())),
            "only nodes run native programs and workflows of programs, so these take no --open or --check"
        );
        let spec = self.changes(&spec)?.apply(&spec);
        Ok(Spec {
            replicas: self.replicas.or(spec.replicas),
            check_percent: self.check_percent.or(spec.check_percent),
            nodes_only: self.nodes_only || spec.nodes_only,
            is_open: self.is_open || spec.is_open,
            require: [spec.require, self.require].concat(),
            choice: self.choice.or(spec.choice),
            reassign_after: self.reassign_after.unwrap_or(spec.reassign_after),
            trace: self.trace || spec.trace,
            keep_going: self.keep_going || spec.keep_going,
            seed: self.seed.or(spec.seed),
            ..spec
        })
    }

    /// These options, and for the rest those of the `old` job, for a job that takes its place.
    pub fn over(self, old: &Spec) -> Result<Self> {
        let RetryChanges { limits, scheduling, resources, retries, .. } = self.changes(old)?;
        let SchedulingOptions {
            policy,
            priority,
            precedence,
            batch,
            budget,
            deadline,
            start_by,
            estimate,
        } = scheduling;
        Ok(Self {
            time: Some(limits.time),
            memory_bytes: Some(resources.memory_bytes).filter(|&bytes| bytes > 0),
            output_bytes: Some(limits.output_bytes),
            log_bytes: Some(limits.log_bytes),
            cores: Some(resources.cores),
            gpus: Some(resources.gpus),
            retries: Some(retries),
            require: old.require.clone(),
            replicas: old.replicas,
            check_percent: old.check_percent,
            nodes_only: old.nodes_only,
            is_open: old.is_open,
            choice: old.choice,
            policy,
            priority: Some(priority),
            precedence: Some(precedence),
            batch: Some(batch),
            budget,
            deadline,
            start_by,
            estimate,
            keep_going: old.keep_going,
            seed: old.seed,
            ..self
        })
    }

    /// The options that a retry may change too, as they are to be for `spec`.
    pub fn changes(&self, spec: &Spec) -> Result<RetryChanges> {
        let is_for_programs = self.cores > Some(1) || self.gpus > Some(0) || self.retries > Some(0);
        ensure!(
            !spec.is_pure() || !is_for_programs,
            "--cores, --gpus and --retries are only for programs outside the sandbox"
        );
        ensure!(
            !spec.is_pure() || self.memory_bytes <= Some(MOST_MEMORY_MIB << 20),
            "--memory may be {MOST_MEMORY_MIB} MiB at most for a prototype or a WASI program"
        );
        Ok(RetryChanges {
            limits: self.limits(spec.limits),
            scheduling: self.scheduling(spec.scheduling.clone()),
            resources: Resources {
                cores: self.cores.unwrap_or(spec.resources.cores),
                memory_bytes: self.memory_bytes.unwrap_or(spec.resources.memory_bytes),
                gpus: self.gpus.unwrap_or(spec.resources.gpus),
            },
            retries: self.retries.unwrap_or(spec.retries),
            input: None,
            mended: Vec::new(),
        })
    }

    /// The limits that were given, and for the rest the `others`.
    pub fn limits(&self, others: Limits) -> Limits {
        Limits {
            time: self.time.unwrap_or(others.time),
            memory_bytes: self.memory_bytes.unwrap_or(others.memory_bytes),
            output_bytes: self.output_bytes.unwrap_or(others.output_bytes),
            log_bytes: self.log_bytes.unwrap_or(others.log_bytes),
        }
    }

    /// The scheduling options that were given, and for the rest the `others`.
    pub fn scheduling(&self, others: SchedulingOptions) -> SchedulingOptions {
        SchedulingOptions {
            policy: self.policy.clone().or(others.policy),
            priority: self.priority.unwrap_or(others.priority),
            precedence: self.precedence.unwrap_or(others.precedence),
            batch: self.batch.unwrap_or(others.batch),
            budget: self.budget.or(others.budget),
            deadline: self.deadline.or(others.deadline),
            start_by: self.start_by.or(others.start_by),
            estimate: self.estimate.or(others.estimate),
        }
    }
}

/// The limits of users' code. The calls of a job that `has_data` write about as much as they read.
pub fn usual_limits(has_data: bool) -> Limits {
    let usual = Limits { time: DEFAULT_TIMEOUT, ..Limits::default() };
    if has_data { Limits { output_bytes: DATA_OUTPUT_BYTES, ..usual } } else { usual }
}
