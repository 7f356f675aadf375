//! The first lines of a report: how much faster more nodes are, what limits that, and what is in doubt.

use taskgrove_machine::text;

use super::findings::Series;
use super::row::ReportRow;
use super::{Report, factor, nodes, percent, time};

/// An efficiency from here up leaves nothing worth explaining.
const GOOD_EFFICIENCY: f64 = 0.9;

/// Noise alone may take an efficiency up to here.
const POSSIBLE_EFFICIENCY: f64 = 1.05;

/// Runs whose spread is above this are too unlike for their median to be relied on.
const NOISY: f64 = 0.1;

/// With fewer tasks than this for each thread, the last ones leave many threads idle.
const FEW_TASKS: u64 = 4;

/// Handing out a task that is shorter than this is a fair part of its cost.
const SHORT_TASK_SECONDS: f64 = 0.002;

impl Report<'_> {
    /// It is of the largest job, and has a sentence to a line.
    pub(super) fn verdict(&self) -> Vec<String> {
        let (findings, mut lines) = (self.findings(), self.plan.setting());
        let Some(job) = findings.largest() else { return lines };
        if findings.peak().is_some() {
            lines.insert(0, self.speedups(job));
            lines.extend(self.limit(job));
        }
        lines.extend([noise(job), self.excess(job), misfit(job)].into_iter().flatten());
        lines
    }

    fn speedups(&self, job: Series) -> String {
        let several = job.iter().filter(|row| row.nodes > 1);
        let each = several.map(|row| format!("{} on {}", factor(row.speedup), nodes(row.nodes)));
        let each = each.collect::<Vec<_>>().join(", ");
        format!("The speed-up over {} is {each}.", self.plan.baseline())
    }

    /// What the most nodes lose is either time with no task, or tasks that take longer. A figure
    /// that is too good to be true tells of neither.
    fn limit(&self, job: Series) -> Option<String> {
        let (base, peak) = (job.iter().find(|row| row.nodes == 1), &job[job.len() - 1]);
        let working = (1.0 - peak.idle_fraction) / base.map_or(1.0, |it| 1.0 - it.idle_fraction);
        let pace = peak.efficiency / working;
        let reached =
            format!("{} reach {} of the ideal", nodes(peak.nodes), percent(peak.efficiency));
        Some(if peak.efficiency > POSSIBLE_EFFICIENCY {
            return None;
        } else if peak.efficiency >= GOOD_EFFICIENCY {
            format!("{reached}, so little but their number limits them.")
        } else if working <= pace {
            let idle = percent(peak.idle_fraction);
            format!("{reached}. Their threads wait for {idle} of the time: {}.", wait(peak))
        } else {
            let cause = match self.plan.testbed.shared_cores {
                _ if peak.attempts_per_task * GOOD_EFFICIENCY > 1.0 => "some are computed twice",
                Some(_) => "the nodes slow each other on one machine",
                None => "the other nodes are slower than the first, or busy",
            };
            format!(
                "{reached}. The tasks take {} longer there: {cause}.",
                percent(1.0 / pace - 1.0)
            )
        })
    }

    fn excess(&self, job: Series) -> Option<String> {
        let row = job.iter().rfind(|row| row.efficiency > POSSIBLE_EFFICIENCY)?;
        let cause = match self.plan.testbed.shared_cores {
            Some(_) => "the baseline was slow, so every speed-up here is too high",
            None => "the other nodes are faster than the first, or the baseline was disturbed",
        };
        let (efficiency, count) = (percent(row.efficiency), nodes(row.nodes));
        Some(format!(
            "Equal nodes cannot reach {efficiency} of the ideal, as {count} did: {cause}."
        ))
    }
}

/// Why threads have no task.
fn wait(row: &ReportRow) -> String {
    let each = row.seconds * row.threads as f64 * (1.0 - row.idle_fraction) / row.tasks as f64;
    if row.planning_fraction > row.idle_fraction / 2.0 {
        format!("the master divides and merges for {} of it", percent(row.planning_fraction))
    } else if row.tasks < FEW_TASKS * row.threads {
        let (tasks, threads) = (text::count(row.tasks, "task"), text::count(row.threads, "thread"));
        format!("the job has only {tasks} for {threads}")
    } else if each < SHORT_TASK_SECONDS {
        format!("tasks of {} are too short to hand out in time", time(each))
    } else {
        "some tasks are much longer than others, or wait for data".to_owned()
    }
}

fn noise(job: Series) -> Option<String> {
    let worst = job.iter().max_by(|a, b| a.spread().total_cmp(&b.spread()))?;
    let (count, spread) = (nodes(worst.nodes), percent(worst.spread()));
    let advice = "stop other work, or raise --repeats";
    (worst.spread() > NOISY).then(|| {
        format!("These figures are rough, as runs on {count} differ by ±{spread}: {advice}.")
    })
}

fn misfit(job: Series) -> Option<String> {
    (job.len() > 1 && job[0].serial_fraction.is_none())
        .then(|| "The speed-ups do not follow Amdahl's law, so there is no serial fraction.".into())
}
