//! What a peer says that it is, and what a cluster or a job may ask of that.

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

use crate::limits::{FEATURES, NAME_BYTES};
use crate::{Money, Resources};

/// A peer's configuration, on its own word.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Profile {
    /// What runs the peer's tasks.
    pub kind: Kind,
    /// The number of the machine's cores.
    pub cores: u16,
    /// The machine's memory, or 0 if the peer cannot tell.
    pub memory_bytes: u64,
    /// The number of GPUs that the peer offers.
    pub gpus: u16,
    /// The peer's operating system, in lower case.
    pub system: String,
    /// The WebAssembly proposals that the peer runs.
    pub features: Vec<String>,
    /// What a minute of all the peer's threads costs.
    pub price: Money,
}

impl Profile {
    /// The proposals that a prototype may use.
    pub const FEATURES: [&str; 4] = ["simd", "bulk-memory", "reference-types", "multi-value"];

    /// A machine of which nothing else is known, and which runs any prototype.
    pub fn new(kind: Kind, cores: u16) -> Self {
        let features = Self::FEATURES.map(String::from).into();
        let (memory_bytes, gpus, system, price) = Default::default();
        Self { kind, cores, memory_bytes, gpus, system, features, price }
    }

    /// What the peer's tasks may take together, if it has this many `threads`. One that offers none
    /// still has a core for checking results.
    pub fn capacity(&self, threads: u16) -> Resources {
        let memory_bytes = if self.memory_bytes == 0 { u64::MAX } else { self.memory_bytes };
        Resources { cores: threads.max(1).into(), memory_bytes, gpus: self.gpus.into() }
    }

    /// Whether the profile is small enough to keep.
    pub fn is_within_limits(&self) -> bool {
        let mut names = self.features.iter().chain([&self.system]);
        self.features.len() <= FEATURES && names.all(|name| name.len() <= NAME_BYTES)
    }
}

/// What runs a peer's tasks.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Kind {
    /// `taskgrove node`.
    Node,
    /// `taskgrove join`.
    Native,
    /// A page.
    Browser,
}

impl fmt::Display for Kind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Node => "node",
            Self::Native => "native",
            Self::Browser => "browser",
        })
    }
}

/// One demand on a [`Profile`], written as in `cores>=4`.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Criterion {
    /// At least this many cores.
    Cores(u16),
    /// At least this many MiB of memory.
    Memory(u64),
    /// Any of these kinds of peer.
    Kind(Vec<Kind>),
    /// Any of these operating systems.
    System(Vec<String>),
    /// Support for this WebAssembly proposal.
    Feature(String),
}

impl fmt::Display for Criterion {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Cores(cores) => write!(f, "cores>={cores}"),
            Self::Memory(mib) if mib.is_multiple_of(1024) => write!(f, "memory>={}G", mib / 1024),
            Self::Memory(mib) => write!(f, "memory>={mib}M"),
            Self::Kind(kinds) => {
                write!(
                    f,
                    "kind={}",
                    kinds.iter().map(Kind::to_string).collect::<Vec<_>>().join("/")
                )
            }
            Self::System(systems) => write!(f, "system={}", systems.join("/")),
            Self::Feature(feature) => write!(f, "feature={feature}"),
        }
    }
}

/// Text that is no [`Criterion`].
#[derive(Debug, Clone, Copy, PartialEq, Eq, thiserror::Error)]
pub enum BadCriterion {
    /// The text names nothing that a peer reports.
    #[error(
        "write 'cores>=4', 'memory>=8G', kind=node, system=linux or feature=simd, and quote any >"
    )]
    Unknown,
    /// The number of cores is missing or too large.
    #[error("cores are a whole number, as in 'cores>=4'")]
    Cores,
    /// The amount of memory or its unit is wrong.
    #[error("memory needs a unit, as in 'memory>=512M' or 'memory>=1.5G'")]
    Memory,
    /// There is no such kind of peer.
    #[error("the kinds are node, native, browser and volunteer; allow several as in node/native")]
    Kind,
    /// There is no such WebAssembly proposal.
    #[error("the features are {}", Profile::FEATURES.join(", "))]
    Feature,
}

impl FromStr for Criterion {
    type Err = BadCriterion;

    fn from_str(text: &str) -> Result<Self, BadCriterion> {
        let text = text.to_lowercase().replace(char::is_whitespace, "");
        let (name, value) = text.split_once('=').ok_or(BadCriterion::Unknown)?;
        let choices = value.split('/');
        match name {
            "cores" | "cores>" => value.parse().map(Self::Cores).or(Err(BadCriterion::Cores)),
            "memory" | "memory>" => mebibytes(value).map(Self::Memory).ok_or(BadCriterion::Memory),
            "kind" => Ok(Self::Kind(choices.map(kinds).collect::<Result<Vec<_>, _>>()?.concat())),
            "system" | "os" if !value.is_empty() => {
                Ok(Self::System(choices.map(String::from).collect()))
            }
            "feature" if Profile::FEATURES.contains(&value) => Ok(Self::Feature(value.into())),
            "feature" => Err(BadCriterion::Feature),
            _ => Err(BadCriterion::Unknown),
        }
    }
}

fn kinds(name: &str) -> Result<&'static [Kind], BadCriterion> {
    match name {
        "node" => Ok(&[Kind::Node]),
        "native" => Ok(&[Kind::Native]),
        "browser" => Ok(&[Kind::Browser]),
        "volunteer" => Ok(&[Kind::Native, Kind::Browser]),
        _ => Err(BadCriterion::Kind),
    }
}

/// Reads an amount of memory that has a unit and is in lower case, such as `1.5g`.
pub fn mebibytes(text: &str) -> Option<u64> {
    let (number, unit) = text.split_at(text.find(char::is_alphabetic)?);
    let scale = match unit {
        "m" | "mb" | "mib" => 1.0,
        "g" | "gb" | "gib" => 1024.0,
        "t" | "tb" | "tib" => 1024.0 * 1024.0,
        _ => return None,
    };
    number.parse().ok().filter(|&number: &f64| number >= 0.0).map(|n| (n * scale).ceil() as u64)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn criteria_read_as_people_type_them() {
        for (typed, understood) in [
            ("cores>=4", Ok("cores>=4")),
            (" Cores >= 4", Ok("cores>=4")),
            ("memory>=1.5GB", Ok("memory>=1536M")),
            ("memory=8g", Ok("memory>=8G")),
            ("kind=volunteer", Ok("kind=native/browser")),
            ("OS=Linux/macOS", Ok("system=linux/macos")),
            ("feature=simd", Ok("feature=simd")),
            ("cores", Err(BadCriterion::Unknown)),
            ("cores<=4", Err(BadCriterion::Unknown)),
            ("cores>=many", Err(BadCriterion::Cores)),
            ("memory>=8", Err(BadCriterion::Memory)),
            ("memory>=-1G", Err(BadCriterion::Memory)),
            ("kind=phone", Err(BadCriterion::Kind)),
            ("feature=threads", Err(BadCriterion::Feature)),
        ] {
            let read = typed.parse::<Criterion>().map(|criterion| criterion.to_string());
            assert_eq!(read, understood.map(String::from), "{typed}");
        }
    }
}
