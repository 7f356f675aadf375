//! What this machine tells a cluster of itself: no more than its cgroup and its Slurm job allow.

use std::env;

use taskgrove_protocol::limits::NAME_BYTES;
use taskgrove_protocol::{Kind, Profile};

use crate::platform;

pub fn cores() -> usize {
    let allowed = std::thread::available_parallelism().map_or(1, usize::from);
    let of_slurm = number("SLURM_CPUS_PER_TASK").or_else(|| number("SLURM_CPUS_ON_NODE"));
    of_slurm.map_or(allowed, |cores| allowed.min(cores as usize))
}

/// The memory that tasks may have together, or 0 if there is no telling.
fn memory_bytes() -> u64 {
    let installed = sysinfo::System::new().map(|mut system| {
        system.refresh_memory();
        system.total_memory()
    });
    let by_cores = || Some(number("SLURM_MEM_PER_CPU")?.saturating_mul(cores() as u64));
    let of_slurm =
        number("SLURM_MEM_PER_NODE").or_else(by_cores).map(|it| it.saturating_mul(1 << 20));
    [installed.ok(), platform::cgroup_memory_bytes(), of_slurm]
        .into_iter()
        .flatten()
        .min()
        .unwrap_or(0)
}

/// What `CUDA_VISIBLE_DEVICES` calls each GPU that tasks may have. There are `count`, if that is given.
pub fn gpus(count: Option<u16>) -> Vec<String> {
    let numbers = (0..).map(|number: usize| number.to_string());
    let found: Vec<_> = match env::var("CUDA_VISIBLE_DEVICES") {
        Ok(listed) => {
            let is_gpu = |name: &&str| {
                name.parse::<u16>().is_ok() || name.starts_with("GPU-") || name.starts_with("MIG-")
            };
            listed.split(',').map(str::trim).take_while(is_gpu).map(String::from).collect()
        }
        // Slurm lists a job's GPUs, if it has any.
        Err(_) if env::var_os("SLURM_JOB_ID").is_some() => Vec::new(),
        Err(_) => numbers.clone().take(platform::nvidia_devices()).collect(),
    };
    let others = numbers.filter(|name| !found.contains(name));
    found.iter().cloned().chain(others).take(count.map_or(found.len(), usize::from)).collect()
}

/// A number in the environment, unless that is 0, which Slurm takes for "all".
fn number(variable: &str) -> Option<u64> {
    env::var(variable).ok()?.parse().ok().filter(|&number| number > 0)
}

/// The name of whoever runs this process.
pub fn login() -> Option<String> {
    let mut names =
        ["TASKGROVE_USER", "USER", "LOGNAME"].into_iter().filter_map(|it| env::var(it).ok());
    let name = names.find(|name| !name.is_empty()).or_else(platform::user_name)?;
    Some(name[..name.floor_char_boundary(NAME_BYTES)].to_owned())
}

/// A profile that offers no GPU.
pub fn of_this_machine(kind: Kind) -> Profile {
    Profile {
        memory_bytes: memory_bytes(),
        system: env::consts::OS.to_owned(),
        ..Profile::new(kind, cores().try_into().unwrap_or(u16::MAX))
    }
}
