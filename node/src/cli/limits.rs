//! The flags that limit each call of a prototype.

use std::time::Duration;

use taskgrove_jobs::input::{self, MOST_MEMORY_MIB};
use taskgrove_protocol::Limits;
use taskgrove_protocol::limits::{DATA_OUTPUT_BYTES, LOG_CAP_BYTES, OUTPUT_CAP_BYTES};

use super::units::seconds;

#[derive(clap::Args)]
#[command(next_help_heading = "What each call of divide, compute or merge may use")]
pub struct LimitArgs {
    /// Time [default: 600]
    #[arg(long, value_name = "SECONDS", value_parser = seconds)]
    timeout: Option<Duration>,
    /// Memory [default: 512]
    #[arg(long, value_name = "MIB")]
    #[arg(value_parser = clap::value_parser!(u64).range(1..=MOST_MEMORY_MIB))]
    memory: Option<u64>,
    /// Its output and the blobs that it writes [default: 16, or 1024 with data]
    #[arg(long, value_name = "MIB")]
    #[arg(value_parser = clap::value_parser!(u64).range(1..=OUTPUT_CAP_BYTES >> 20))]
    max_output: Option<u64>,
    /// Its log, past which lines are dropped [default: 16]
    #[arg(long, value_name = "KIB")]
    #[arg(value_parser = clap::value_parser!(u64).range(0..=LOG_CAP_BYTES >> 10))]
    max_log: Option<u64>,
}

impl LimitArgs {
    /// The limits of a new job.
    pub fn limits(&self) -> Limits {
        self.or(input::usual_limits())
    }

    /// The same for one that may have data, whose calls write about as much as they read.
    pub fn limits_for(&self, has_data: bool) -> Limits {
        let usual = input::usual_limits();
        self.or(if has_data { Limits { output_bytes: DATA_OUTPUT_BYTES, ..usual } } else { usual })
    }

    /// Those that were given, and the `others`.
    pub fn or(&self, others: Limits) -> Limits {
        Limits {
            memory_bytes: self.memory.map_or(others.memory_bytes, |mib| mib << 20),
            time: self.timeout.unwrap_or(others.time),
            output_bytes: self.max_output.map_or(others.output_bytes, |mib| mib << 20),
            log_bytes: self.max_log.map_or(others.log_bytes, |kib| kib << 10),
        }
    }
}
