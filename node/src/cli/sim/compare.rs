//! `sim compare`: every policy on the same scenarios.

use std::path::PathBuf;

use indicatif::ProgressBar;
use serde_json::{Value, json};
use taskgrove_cluster::policy_names;
use taskgrove_jobs::JobOptions;
use taskgrove_simulator::scenario::Ranges;
use taskgrove_simulator::{Totals, Trial};

use super::output_file::{self, OutputFile};
use super::timeline::Timeline;
use super::{elapsed_ticks, file, report};
use crate::cli::options::SharingArgs;
use crate::cli::{Exit, OrUsage, Printer, disk, notice, table};

/// The last contender is the default policy, with the time that this one took as its deadline.
const DEADLINE_POLICY: &str = "fastest";

#[derive(clap::Args)]
pub struct Args {
    /// A YAML file [default: for each seed, what `sim generate` makes of it]
    scenario: Option<PathBuf>,
    /// Run with the seeds from 1 to this
    #[arg(long, value_name = "N", default_value_t = 5)]
    #[arg(value_parser = clap::value_parser!(u64).range(1..=1000))]
    seeds: u64,
    /// The report [default: compare.html]
    #[arg(short, long, value_name = "FILE", alias = "out")]
    output: Option<PathBuf>,
    #[command(flatten)]
    sharing: SharingArgs,
}

pub struct PolicyTrials {
    policy: &'static str,
    has_deadline: bool,
    /// The totals of each seed's trial.
    pub totals: Vec<Totals>,
    /// The timeline of the first seed's trial.
    pub timeline: Timeline,
}

pub fn run(args: &Args, out: Printer) -> Result<(), Exit> {
    let given = args.scenario.as_deref().map(file::read).transpose().or_usage()?;
    let output_file =
        OutputFile::new(args.output.as_deref(), output_file::REPORT, args.scenario.as_deref())?;
    let plain = policy_names().map(|policy| PolicyTrials::new(policy, false));
    let hurried = policy_names().take(1).map(|policy| PolicyTrials::new(policy, true));
    let mut trials: Vec<_> = plain.chain(hurried).collect();
    let bar = ProgressBar::new(args.seeds * trials.len() as u64);
    for seed in 1..=args.seeds {
        let scenario = given.clone().unwrap_or_else(|| Ranges::USUAL.generate(seed));
        let mut pace = None;
        for PolicyTrials { policy, has_deadline, totals, timeline } in &mut trials {
            let options = JobOptions { policy: Some((*policy).into()), ..args.sharing.options() };
            let scheduling = options.scheduling(Default::default());
            let trial = Trial { scheduling, deadline: pace.filter(|_| *has_deadline), seed };
            let total = trial.run(&scenario, &mut |line| {
                if seed == 1 {
                    timeline.add(line)
                }
            });
            if *policy == DEADLINE_POLICY && total.elapsed_ticks > 0 {
                pace = Some(total.elapsed_ticks as f64);
            }
            totals.push(total);
            bar.inc(1);
        }
    }
    bar.finish_and_clear();

    let title = given.map_or("generated scenarios".to_owned(), |scenario| scenario.name);
    let path = output_file.make_room()?;
    disk::write(&path, &report::render(&title, &trials))?;
    notice(format_args!("The report is in {}", path.display()));
    let policies: Value = trials.iter().map(PolicyTrials::json).collect();
    out.print(&table(rows(&trials)), &json!({ "policies": policies }))
}

/// A heading, a number of decimals, and the figure under them, if a trial has it.
type Column = (&'static str, usize, fn(&Totals) -> Option<f64>);

/// The means over the seeds, under their headings.
pub fn rows(trials: &[PolicyTrials]) -> Vec<Vec<String>> {
    let mut columns: Vec<Column> = vec![
        ("UPLOADING", 0, |totals| Some(totals.uploading_ticks as f64)),
        ("BUILDING", 0, |totals| Some(totals.building_ticks as f64)),
        ("CALCULATING", 0, |totals| Some(totals.calculating_ticks as f64)),
        ("MONEY", 2, |totals| Some(totals.money)),
        ("ELAPSED", 0, |totals| elapsed_ticks(totals).map(|ticks| ticks as f64)),
    ];
    let mishaps: [Column; 4] = [
        ("LATE", 1, |totals| Some(totals.late as f64)),
        ("WRONG", 1, |totals| Some(totals.wrong as f64)),
        ("STOPPED", 1, |totals| Some(totals.stopped as f64)),
        ("UNFINISHED", 1, |totals| Some(totals.unfinished as f64)),
    ];
    let has_any = |&(.., figure): &Column| trials.iter().any(|one| one.mean(figure) > Some(0.0));
    columns.extend(mishaps.into_iter().filter(has_any));
    let head = ["POLICY"].into_iter().chain(columns.iter().map(|column| column.0));
    let row = |one: &PolicyTrials| {
        let means = columns.iter().map(|&(_, decimals, figure)| {
            one.mean(figure).map_or("-".to_owned(), |mean| format!("{mean:.decimals$}"))
        });
        [one.name()].into_iter().chain(means).collect()
    };
    [head.map(String::from).collect()].into_iter().chain(trials.iter().map(row)).collect()
}

impl PolicyTrials {
    fn new(policy: &'static str, has_deadline: bool) -> Self {
        Self { policy, has_deadline, totals: Vec::new(), timeline: Timeline::default() }
    }

    pub fn name(&self) -> String {
        match self.has_deadline {
            true => format!("{}, in {DEADLINE_POLICY}'s time", self.policy),
            false => self.policy.to_owned(),
        }
    }

    fn mean(&self, figure: fn(&Totals) -> Option<f64>) -> Option<f64> {
        let sum: Option<f64> = self.totals.iter().map(figure).sum();
        Some(sum? / self.totals.len() as f64)
    }

    fn json(&self) -> Value {
        let deadline = self.has_deadline.then_some(DEADLINE_POLICY);
        json!({ "policy": self.policy, "deadline_of": deadline, "seeds": self.totals })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_seed_in_which_no_run_ends_does_not_lower_the_mean_time() {
        let ended = |elapsed_ticks| Totals { done: 1, elapsed_ticks, ..Totals::default() };
        let stuck = Totals { unfinished: 1, ..Totals::default() };
        let trials = [vec![ended(10), ended(20)], vec![ended(10), stuck]]
            .map(|totals| PolicyTrials { totals, ..PolicyTrials::new("random", false) });
        let elapsed: Vec<_> = rows(&trials).into_iter().map(|row| row[5].clone()).collect();
        assert_eq!(elapsed, ["ELAPSED", "15", "-"]);
    }
}
