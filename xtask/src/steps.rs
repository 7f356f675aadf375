//! Runs named steps, some of them side by side, and sums up how they went.
//!
//! A step in the foreground prints as it goes. One in the background writes to a file, which is
//! printed whole between two foreground steps, so no two steps' lines are ever mixed.

use std::cell::RefCell;
use std::fs::File;
use std::io::{self, Read, Seek, Write};
use std::process::{Command, Stdio};
use std::sync::mpsc;
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};

thread_local! {
    /// The output of the step that this thread is running in the background, if it is.
    static LOG: RefCell<Option<File>> = const { RefCell::new(None) };
}

/// Something to check, with the name under which it is reported.
pub struct Step<'a> {
    name: String,
    work: Box<dyn FnOnce() -> Result<()> + Send + 'a>,
}

/// A step that has run.
struct Finished {
    name: String,
    took: Duration,
    result: Result<()>,
}

/// The steps that have run so far.
#[derive(Default)]
pub struct Summary(Vec<Finished>);

impl<'a> Step<'a> {
    pub fn new(name: impl Into<String>, work: impl FnOnce() -> Result<()> + Send + 'a) -> Self {
        Self { name: name.into(), work: Box::new(work) }
    }

    fn run(self) -> Finished {
        let started = Instant::now();
        let result = (self.work)();
        Finished { name: self.name, took: started.elapsed(), result }
    }

    /// Runs the step, and returns what its commands printed.
    fn run_quietly(self) -> (Finished, Vec<u8>) {
        let Self { name, work } = self;
        let logged = || {
            LOG.set(Some(tempfile::tempfile()?));
            work()
        };
        let (finished, mut output) = (Step::new(name, logged).run(), Vec::new());
        if let Some(mut log) = LOG.take() {
            log.rewind().and_then(|()| log.read_to_end(&mut output)).ok();
        }
        (finished, output)
    }
}

impl Summary {
    /// Runs two lists of steps beside each other, each in its order and whatever fails.
    pub fn run(&mut self, foreground: Vec<Step>, background: Vec<Step>) {
        let (sender, finished) = mpsc::channel();
        thread::scope(|scope| {
            scope.spawn(move || {
                background.into_iter().try_for_each(|step| sender.send(step.run_quietly()).ok())
            });
            for step in foreground {
                eprintln!("\n=== {}", step.name);
                self.0.push(step.run());
                self.print_background(finished.try_iter());
            }
            self.print_background(finished.iter());
        });
    }

    fn print_background(&mut self, steps: impl Iterator<Item = (Finished, Vec<u8>)>) {
        for (step, output) in steps {
            eprintln!("\n=== {}", step.name);
            io::stderr().write_all(&output).ok();
            self.0.push(step);
        }
    }

    /// Prints a line for each step, and then why any failed.
    pub fn finish(self) -> Result<()> {
        eprintln!("\n=== summary");
        for Finished { name, took, result } in &self.0 {
            let verdict = if result.is_ok() { "ok" } else { "FAILED" };
            eprintln!("{verdict:6} {:4} s  {name}", took.as_secs());
        }
        let explain =
            |step: &Finished| Some(format!("{}: {:#}", step.name, step.result.as_ref().err()?));
        let failures: Vec<_> = self.0.iter().filter_map(explain).collect();
        let (count, all) = (failures.len(), self.0.len());
        ensure!(count == 0, "{count} of {all} steps failed\n{}", failures.join("\n"));
        Ok(())
    }
}

/// Prints `line`, and sends `command`'s output the same way: to the terminal, or to the log of a
/// step in the background.
pub fn announce(line: &str, command: &mut Command) -> io::Result<()> {
    LOG.with_borrow_mut(|log| {
        let Some(log) = log else { return writeln!(io::stderr(), "{line}") };
        command.stdin(Stdio::null()).stdout(log.try_clone()?).stderr(log.try_clone()?);
        writeln!(log, "{line}")
    })
}

#[cfg(test)]
mod tests {
    use anyhow::bail;

    use super::*;

    #[test]
    fn a_failure_hides_no_other_step_and_all_are_named() {
        let steps = |lane: &str| {
            vec![Step::new(format!("{lane} 1"), || bail!("no")), Step::new(lane, || Ok(()))]
        };
        let mut summary = Summary::default();
        summary.run(steps("front"), steps("back"));
        let error = summary.finish().unwrap_err().to_string();
        assert_eq!(error, "2 of 4 steps failed\nfront 1: no\nback 1: no");
    }

    #[test]
    fn a_step_in_the_background_keeps_its_output() {
        let echo = || crate::run(Command::new("sh").args(["-c", "echo out; echo err >&2"]));
        let (_, output) = Step::new("echo", echo).run_quietly();
        assert_eq!(output, b"$ sh -c echo out; echo err >&2\nout\nerr\n");
    }
}
