//! `sim`: scenarios, and what the policies make of them.

mod compare;
mod file;
mod output_file;
mod ranges;
mod record;
mod report;
mod timeline;

use std::fs::File;
use std::io::{BufWriter, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow};
use serde_json::json;
use taskgrove_jobs::JobOptions;
use taskgrove_machine::text;
use taskgrove_simulator::scenario::Scenario;
use taskgrove_simulator::{Totals, Trial};

use self::output_file::OutputFile;
use self::ranges::RangeArgs;
use super::options::{self, SharingArgs};
use super::{ClusterArgs, Exit, OrUsage, Printer, notice, table};

const TICK_SECONDS: f64 = 60.0;

#[derive(clap::Subcommand)]
pub enum Command {
    /// Make a scenario from a seed and ranges
    Generate {
        /// The source of all chance
        #[arg(long, default_value_t = 1)]
        seed: u64,
        #[command(flatten)]
        to: Destination,
        #[command(flatten)]
        ranges: Box<RangeArgs>,
    },
    /// Describe the cluster's online peers and finished jobs as a scenario
    Record(Destination),
    /// Run a scenario under one policy
    Run(RunArgs),
    /// Run every policy over several seeds, and write a report
    Compare(compare::Args),
}

#[derive(clap::Args)]
pub struct Destination {
    /// Write the scenario to this file instead
    #[arg(short, long, value_name = "FILE", alias = "out")]
    output: Option<PathBuf>,
}

#[derive(clap::Args)]
pub struct RunArgs {
    /// A YAML file, of Taskgrove's or of evergrid-go's
    scenario: PathBuf,
    /// What chooses the workers
    #[arg(long, value_name = "NAME", value_parser = options::policy(), default_value = "balanced")]
    policy: String,
    /// The source of all chance
    #[arg(long, default_value_t = 1)]
    seed: u64,
    /// Have every run end by this tick, as cheaply as that allows
    #[arg(long, value_name = "TICK", value_parser = clap::value_parser!(u32).range(1..))]
    deadline: Option<u32>,
    /// Where the events go, as a line of JSON each [default: events.jsonl]
    #[arg(long, value_name = "FILE")]
    log: Option<PathBuf>,
    #[command(flatten)]
    sharing: SharingArgs,
}

pub async fn run(command: Command, cluster: &ClusterArgs, out: Printer) -> Result<(), Exit> {
    match command {
        Command::Generate { seed, to, ranges } => to.write(&ranges.scenario(seed).or_usage()?, out),
        Command::Record(to) => to.write(&record::scenario(cluster.connect().await?).await?, out),
        Command::Run(args) => args.run(out),
        Command::Compare(args) => compare::run(&args, out),
    }
}

impl Destination {
    fn write(&self, scenario: &Scenario, out: Printer) -> Result<(), Exit> {
        out.print_or_save(&file::to_yaml(scenario)?, &json!(scenario), self.output.as_deref())
    }
}

impl RunArgs {
    fn run(self, out: Printer) -> Result<(), Exit> {
        let scenario = file::read(&self.scenario).or_usage()?;
        let log = OutputFile::new(self.log.as_deref(), output_file::LOG, Some(&self.scenario))?
            .make_room()?;
        let options = JobOptions { policy: Some(self.policy), ..self.sharing.options() };
        let scheduling = options.scheduling(Default::default());
        let trial = Trial { scheduling, deadline: self.deadline.map(f64::from), seed: self.seed };
        let totals = run_logged(&trial, &scenario, &log);
        let totals = totals.with_context(|| format!("cannot write {}", log.display()))?;
        notice(format_args!("The events are in {}", log.display()));
        out.print(&describe(&totals), &json!(totals))?;
        match totals.unfinished {
            0 => Ok(()),
            count => Err(anyhow!(
                "{} never ended; is there a worker that stays, with a disk for the data?",
                text::count(count, "run")
            )
            .into()),
        }
    }
}

fn run_logged(trial: &Trial, scenario: &Scenario, path: &Path) -> Result<Totals> {
    let (mut log, mut written) = (BufWriter::new(File::create(path)?), Ok(()));
    let totals = trial.run(scenario, &mut |line| {
        if written.is_ok() {
            written = serde_json::to_writer(&mut log, line)
                .map_err(Into::into)
                .and_then(|()| writeln!(log));
        }
    });
    Ok(written.and_then(|()| log.flush()).map(|()| totals)?)
}

/// The time until the last run ended, if any did.
fn elapsed_ticks(totals: &Totals) -> Option<u64> {
    (totals.done + totals.stopped > 0).then_some(totals.elapsed_ticks)
}

fn describe(totals: &Totals) -> String {
    let ticks = |count| text::count(count, "tick");
    let mishaps = [
        (totals.late, "of them late"),
        (totals.wrong, "of them wrong"),
        (totals.stopped, "stopped by a budget"),
    ];
    let mishaps = mishaps.into_iter().filter(|&(count, _)| count > 0);
    let runs = mishaps.fold(format!("{} done", totals.done), |text, (count, how)| {
        format!("{text}, {count} {how}")
    });
    let rows = [
        ("uploading", ticks(totals.uploading_ticks)),
        ("building", ticks(totals.building_ticks)),
        ("calculating", ticks(totals.calculating_ticks)),
        ("money", format!("{:.2}", totals.money)),
        ("elapsed", elapsed_ticks(totals).map_or("no run ended".to_owned(), ticks)),
        ("runs", runs),
    ];
    let unconfirmed = Some(("unconfirmed", text::count(totals.unconfirmed, "task")));
    let rows = rows.into_iter().chain(unconfirmed.filter(|_| totals.unconfirmed > 0));
    table(rows.map(|(label, value)| [label.to_owned(), value]))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_time_is_given_when_no_run_has_ended() {
        let stuck = Totals { unfinished: 1, ..Totals::default() };
        assert!(describe(&stuck).contains("no run ended"));
        assert!(describe(&Totals { stopped: 1, elapsed_ticks: 7, ..stuck }).contains("7 ticks"));
    }
}
