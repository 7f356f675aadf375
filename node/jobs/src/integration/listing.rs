//! Which peer integrated which subrange of a finished job.

use std::io::Write;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use taskgrove_client::Client;
use taskgrove_integral::{Answer, Coverage, Problem, Solution, Subrange};
use taskgrove_machine::text;
use taskgrove_protocol::api::JobDetails;

pub struct SubrangeListing {
    pub problem: Problem,
    pub answer: Answer,
    /// The subranges from the first bound to the second, each with its peer's name.
    pub subranges: Vec<(Subrange, String)>,
}

impl SubrangeListing {
    pub async fn of(client: &mut Client, job: &JobDetails) -> Result<Self> {
        let (problem, answer) = super::result(job).context("the job has no subranges to list")?;
        ensure!(
            job.spec.history,
            "the job was started without --output, and so kept no list of tasks"
        );
        let rows = client.history(job.summary.id).await?;
        let (found, tasks) = (rows.len() as u64, job.summary.tasks());
        ensure!(found >= tasks, "the history of {} of its {tasks} tasks is lost", tasks - found);

        let (mut subranges, mut later) = (Vec::new(), Coverage::default());
        for (row, peer) in rows.into_iter().rev() {
            let subrange =
                match serde_json::from_slice(&row.output.context("a task has no output")?.bytes)? {
                    Solution::Sum(sum) => {
                        Some(Subrange { from: sum.from, to: sum.to, value: sum.value })
                    }
                    Solution::Findings(findings) => findings.supersede(&mut later),
                    _ => None,
                };
            subranges.extend(subrange.map(|subrange| (subrange, peer)));
        }
        subranges.reverse();
        if let Problem::Adaptive(integral) = &problem {
            let [from, to] = integral.check()?;
            arrange(&mut subranges, to < from);
        }
        Ok(Self { problem, answer, subranges })
    }

    /// Writes CSV to a `.csv` file, and to any other tabs under a line that gives the total.
    pub async fn write(&self, path: &Path) -> Result<()> {
        let is_csv =
            path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("csv"));
        let mut bytes = Vec::new();
        if !is_csv {
            let integral = super::describe(&self.problem);
            match &self.answer.reason {
                None => writeln!(bytes, "# {integral} = {}", super::value(&self.answer))?,
                Some(reason) => {
                    writeln!(bytes, "# {integral}: not converged: {}", text::line(reason))?
                }
            }
        }
        self.write_rows(&mut bytes, if is_csv { b',' } else { b'\t' })?;
        tokio::fs::write(path, bytes)
            .await
            .with_context(|| format!("cannot write {}", path.display()))
    }

    fn write_rows(&self, out: impl Write, delimiter: u8) -> Result<()> {
        let mut table = csv::WriterBuilder::new().delimiter(delimiter).from_writer(out);
        table.write_record(["task", "from", "to", "result", "peer"])?;
        for (task, (subrange, peer)) in self.subranges.iter().enumerate() {
            let [from, to, value] = [subrange.from, subrange.to, subrange.value].map(text::number);
            table.write_record([task.to_string(), from, to, value, text::cell(peer)])?;
        }
        Ok(table.flush()?)
    }
}

/// An adaptive integral's tasks come by round, and always run upwards.
fn arrange(subranges: &mut [(Subrange, String)], is_reversed: bool) {
    subranges.sort_by(|(a, _), (b, _)| a.from.total_cmp(&b.from).then(a.to.total_cmp(&b.to)));
    if is_reversed {
        subranges.reverse();
        for (subrange, _) in subranges {
            *subrange = Subrange { from: subrange.to, to: subrange.from, value: -subrange.value };
        }
    }
}
