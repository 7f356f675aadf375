//! The flags from which a scenario is generated.

use anyhow::{Context, Result, ensure};
use taskgrove_protocol::limits::SCENARIO_WORKERS;
use taskgrove_simulator::scenario::{NumberRange, Ranges, Scenario};

#[derive(clap::Args)]
#[command(next_help_heading = "What is drawn, where a range is such as 5..10")]
pub struct RangeArgs {
    /// Network segments
    #[arg(long, value_name = "N", default_value_t = Ranges::USUAL.segments, value_parser = clap::value_parser!(u16).range(1..))]
    segments: u16,
    /// Mbit/s of each machine
    #[arg(long, value_name = "RANGE", default_value_t = Ranges::USUAL.inner_mbit)]
    inner_mbit: NumberRange,
    /// Mbit/s between a segment and the others
    #[arg(long, value_name = "RANGE", default_value_t = Ranges::USUAL.outer_mbit)]
    outer_mbit: NumberRange,
    /// Workers in each segment
    #[arg(long, value_name = "RANGE", default_value_t = Ranges::USUAL.workers)]
    workers: NumberRange,
    /// A worker's MFLOP a second
    #[arg(long, value_name = "RANGE", default_value_t = Ranges::USUAL.mflops)]
    mflops: NumberRange,
    /// Its disk
    #[arg(long, value_name = "RANGE", default_value_t = Ranges::USUAL.disk_gb)]
    disk_gb: NumberRange,
    /// Its price for a tick
    #[arg(long, value_name = "RANGE", default_value_t = Ranges::USUAL.price)]
    price: NumberRange,
    /// Datasets
    #[arg(long, value_name = "N", default_value_t = Ranges::USUAL.datasets, value_parser = clap::value_parser!(u16).range(1..))]
    datasets: u16,
    /// The size of each
    #[arg(long, value_name = "RANGE", default_value_t = Ranges::USUAL.gb)]
    gb: NumberRange,
    /// Prototypes
    #[arg(long, value_name = "N", default_value_t = Ranges::USUAL.prototypes, value_parser = clap::value_parser!(u16).range(1..))]
    prototypes: u16,
    /// The work of each, for a MB of data
    #[arg(long, value_name = "RANGE", default_value_t = Ranges::USUAL.mflop_per_mb)]
    mflop_per_mb: NumberRange,
    /// Runs, each of any prototype on any dataset
    #[arg(long, value_name = "N", default_value_t = Ranges::USUAL.runs, value_parser = clap::value_parser!(u16).range(1..))]
    runs: u16,
    /// Ticks from one run to the next
    #[arg(long, value_name = "RANGE", default_value_t = Ranges::USUAL.gap)]
    gap: NumberRange,
}

impl RangeArgs {
    pub fn scenario(&self, seed: u64) -> Result<Scenario> {
        let most = f64::from(self.segments) * self.workers.1;
        ensure!(
            most <= SCENARIO_WORKERS as f64,
            "that could make {most} workers, and the limit is {SCENARIO_WORKERS}"
        );
        let ranges = Ranges {
            segments: self.segments,
            inner_mbit: self.inner_mbit,
            outer_mbit: self.outer_mbit,
            workers: self.workers,
            mflops: self.mflops,
            disk_gb: self.disk_gb,
            price: self.price,
            datasets: self.datasets,
            gb: self.gb,
            prototypes: self.prototypes,
            mflop_per_mb: self.mflop_per_mb,
            runs: self.runs,
            gap: self.gap,
        };
        let scenario = ranges.generate(seed);
        scenario.check().context("these ranges give no scenario")?;
        Ok(scenario)
    }
}
