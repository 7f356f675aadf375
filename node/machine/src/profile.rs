//! What this machine tells a cluster of itself.

use taskgrove_protocol::{Kind, Profile};

pub fn cores() -> usize {
    std::thread::available_parallelism().map_or(1, usize::from)
}

pub fn of_this_machine(kind: Kind) -> Profile {
    let memory = sysinfo::System::new().map(|mut system| {
        system.refresh_memory();
        system.total_memory()
    });
    Profile {
        memory_bytes: memory.unwrap_or(0),
        system: std::env::consts::OS.to_owned(),
        ..Profile::new(kind, cores().try_into().unwrap_or(u16::MAX))
    }
}
