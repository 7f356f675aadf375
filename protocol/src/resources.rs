//! Cores, memory and GPUs: what a task takes while it runs, and what a peer has.

use std::fmt;
use std::ops::{Add, Sub};

use serde::{Deserialize, Serialize};

/// An amount of each resource. Sums and differences saturate.
#[derive(Debug, Default, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Resources {
    /// Cores, each of which is one of a peer's threads.
    pub cores: u32,
    /// Memory. A task that states none has none set aside for it.
    pub memory_bytes: u64,
    /// Whole GPUs.
    pub gpus: u32,
}

impl Resources {
    /// Nothing of any resource.
    pub const NONE: Self = Self { cores: 0, memory_bytes: 0, gpus: 0 };

    /// What a task takes unless its job asks for more.
    pub fn one_core() -> Self {
        Self { cores: 1, ..Self::NONE }
    }

    /// Whether `room` has at least this much of every resource.
    pub fn fits_in(self, room: Self) -> bool {
        self.cores <= room.cores && self.memory_bytes <= room.memory_bytes && self.gpus <= room.gpus
    }

    /// How many such tasks fit in `room` together.
    pub fn count_in(self, room: Self) -> u64 {
        let amounts = |it: Self| [it.cores.into(), it.memory_bytes, it.gpus.into()];
        let counts = amounts(room)
            .into_iter()
            .zip(amounts(self))
            .filter_map(|(all, each)| all.checked_div(each));
        counts.min().unwrap_or(0)
    }

    /// Whether a peer of this `capacity` can run such a task on each of its threads at once.
    pub fn is_small_for(self, capacity: Self) -> bool {
        let on_all_threads = self.memory_bytes.saturating_mul(capacity.cores.into());
        self.cores <= 1 && self.gpus == 0 && on_all_threads <= capacity.memory_bytes
    }
}

impl Add for Resources {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self {
            cores: self.cores.saturating_add(other.cores),
            memory_bytes: self.memory_bytes.saturating_add(other.memory_bytes),
            gpus: self.gpus.saturating_add(other.gpus),
        }
    }
}

impl Sub for Resources {
    type Output = Self;

    fn sub(self, other: Self) -> Self {
        Self {
            cores: self.cores.saturating_sub(other.cores),
            memory_bytes: self.memory_bytes.saturating_sub(other.memory_bytes),
            gpus: self.gpus.saturating_sub(other.gpus),
        }
    }
}

impl std::iter::Sum for Resources {
    fn sum<I: Iterator<Item = Self>>(amounts: I) -> Self {
        amounts.fold(Self::NONE, Add::add)
    }
}

impl fmt::Display for Resources {
    /// Shows the flags that ask for this much.
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "--cores {}", self.cores)?;
        match self.memory_bytes.div_ceil(1 << 20) {
            0 => {}
            mib if mib.is_multiple_of(1024) => write!(f, " --memory {}G", mib / 1024)?,
            mib => write!(f, " --memory {mib}M")?,
        }
        if self.gpus > 0 { write!(f, " --gpus {}", self.gpus) } else { Ok(()) }
    }
}
