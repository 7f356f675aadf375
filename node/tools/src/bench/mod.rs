//! Measures how a job's time falls as nodes are added, and reports it.

mod calibration;
mod case;
mod grid;
mod local;
mod process;
mod reference;
mod report;
mod spinners;
mod statistics;
mod stopwatch;
mod testbed;
mod volunteers;

pub use taskgrove_harness::LocalCluster;

pub use self::calibration::depth_lasting;
pub use self::case::{Case, Workload};
pub use self::grid::{Bench, BenchPlan, Measurement, Step};
pub use self::local::{MOST_LOCAL_NODES, fair_share, start_local};
pub use self::process::follow_parent;
pub use self::report::{FILES, Report};
pub use self::testbed::Testbed;
pub use self::volunteers::Crowd;
