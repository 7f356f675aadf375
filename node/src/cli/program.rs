//! The flags that `sweep` and `exec` share: the program, its files, and what each run has.

use std::path::PathBuf;
use std::time::Duration;

use taskgrove_jobs::JobOptions;
use taskgrove_jobs::sweep::{self, ChangePolicy, Program, Variable};

use super::options::{CheckingArgs, ProgramArgs, SchedulingArgs};
use super::units::{seconds, size};

#[derive(clap::Args)]
pub struct CommandArgs {
    /// Put these in each run's folder too: files, folders, or @NAME for a dataset
    #[arg(long, value_name = "PATH", num_args = 1..)]
    data: Vec<PathBuf>,
    /// Set a variable for each run. Without a value, it has the one that it has here
    #[arg(long, value_name = "NAME[=VALUE]")]
    env: Vec<Variable>,
    /// Bring back only these, such as plots or '*.png' [default: every file that a run makes or changes]
    #[arg(long, value_name = "PATTERN", num_args = 1.., value_parser = sweep::check_pattern)]
    collect: Vec<String>,
    /// Bring back no files
    #[arg(long, conflicts_with = "collect")]
    no_collect: bool,
    /// End a run that takes longer, and all that it has started
    #[arg(long, value_name = "SECONDS", value_parser = seconds)]
    timeout: Option<Duration>,
    /// Set this much memory aside for each run, such as 512M or 8G, and end one that uses more
    #[arg(long, value_name = "SIZE", value_parser = size)]
    memory: Option<u64>,
    /// Print the job's id and return; `taskgrove job wait ID` then does the rest
    #[arg(long)]
    pub detach: bool,
    /// The program and its arguments. A .wasm file runs in the sandbox, on nodes and volunteers alike
    #[arg(value_name = "PROGRAM", last = true, required = true)]
    command: Vec<String>,
    #[command(flatten)]
    program: ProgramArgs,
    #[command(flatten)]
    checking: CheckingArgs,
    #[command(flatten)]
    scheduling: SchedulingArgs,
}

/// What a sweep, or its retry, does with rows that ran before.
#[derive(clap::Args)]
#[group(multiple = false)]
pub struct ChangeArgs {
    /// If the program or its files have changed, keep the rows that are done, and run the rest
    #[arg(long)]
    keep_done: bool,
    /// Run every row again
    #[arg(long)]
    afresh: bool,
}

impl CommandArgs {
    pub fn read(self, templates: Vec<PathBuf>) -> (Program, JobOptions) {
        let Self { command, collect, no_collect, env, data, timeout: time, memory, .. } = self;
        let options = self.checking.with(self.program.with(self.scheduling.options()));
        let options = JobOptions { time, memory_bytes: memory, ..options };
        (Program { command, collect, no_collect, env, data, templates }, options)
    }
}

impl ChangeArgs {
    pub fn policy(&self) -> ChangePolicy {
        match (self.keep_done, self.afresh) {
            (_, true) => ChangePolicy::Afresh,
            (true, _) => ChangePolicy::KeepDone,
            _ => ChangePolicy::Ask,
        }
    }
}
