//! The flags by which a machine's owner says what a node or a volunteer may take of it.

use std::time::Duration;

use taskgrove_daemon::default_caps;
use taskgrove_jobs::MOST_MEMORY_MIB;
use taskgrove_machine::text;
use taskgrove_protocol::limits::{MEMORY_CAP_BYTES, NAME_BYTES};
use taskgrove_protocol::{Limits, Money};

use super::units::{percent, seconds};

#[derive(clap::Args)]
pub struct MachineArgs {
    /// What to call this machine [default: the host's name]
    #[arg(long, value_parser = name)]
    pub name: Option<String>,
    /// Let each thread work only this share of the time, on a machine that people also use
    #[arg(long, value_name = "PERCENT", default_value_t = 100, value_parser = percent)]
    pub cpu: u8,
    /// What a minute of all its threads costs a job. This is accounting only
    #[arg(long, value_name = "AMOUNT", default_value = "0")]
    pub price: Money,
    /// The most memory that one task may have here, whatever its job asks for
    #[arg(long, value_name = "MIB", default_value_t = MEMORY_CAP_BYTES >> 20)]
    #[arg(value_parser = clap::value_parser!(u64).range(1..=MOST_MEMORY_MIB))]
    max_memory: u64,
    /// The most time that one task may have here [default: whatever its job asks for]
    #[arg(long, value_name = "SECONDS", value_parser = seconds)]
    max_time: Option<Duration>,
}

impl MachineArgs {
    pub fn caps(&self) -> Limits {
        let time = self.max_time.unwrap_or(Duration::MAX);
        Limits { memory_bytes: self.max_memory << 20, time, ..default_caps() }
    }
}

fn name(text: &str) -> Result<String, String> {
    match text.len() {
        1..=NAME_BYTES if text::line(text) == text => Ok(text.to_owned()),
        _ => Err(format!("a name is 1 to {NAME_BYTES} bytes of text on one line")),
    }
}
