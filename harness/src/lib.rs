//! The benchmark harness of `taskgrove bench` and `cargo xtask`.
//!
//! A [`LocalCluster`] is nodes on this machine, [`time`] is the clock, and [`rounds`] repeats a
//! measurement and gives its [`Spread`]. The harness knows the binary only by its command line, so
//! it can measure any release, and it builds in seconds.

mod cluster;
mod process;
mod timing;

pub use cluster::{LocalCluster, POLL, STARTING};
pub use process::Process;
pub use timing::{Spread, medians, rounds, time};
