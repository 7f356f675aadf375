//! Shows how a bench is getting on: a bar on a terminal, and a line a row elsewhere.

use std::cell::Cell;
use std::time::Duration;

use indicatif::ProgressBar;
use taskgrove_machine::text;
use taskgrove_tools::bench::{BenchPlan, Step};

use crate::cli::output::{notice, progress_bar};

pub struct BenchProgress {
    bar: ProgressBar,
    rows: u64,
    measured: Cell<u64>,
}

impl BenchProgress {
    pub fn new(plan: &BenchPlan) -> Self {
        let bar = progress_bar(plan.jobs(), "{pos}/{len} {wide_msg}");
        Self { bar, rows: plan.cells(), measured: Cell::new(0) }
    }

    pub fn show(&self, step: Step) {
        match step {
            Step::Began(what) => self.bar.set_message(what.to_owned()),
            Step::Ran => self.bar.inc(1),
            Step::Measured(seconds) if self.bar.is_hidden() => {
                self.measured.update(|measured| measured + 1);
                let (row, rows, what) = (self.measured.get(), self.rows, self.bar.message());
                let took = text::duration(Duration::from_secs_f64(seconds));
                notice(format_args!("[{row}/{rows}] {what}: {took}"));
            }
            Step::Measured(_) => {}
        }
    }
}
