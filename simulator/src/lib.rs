//! A Taskgrove cluster on a virtual clock, network and disk.
//!
//! A [`Lab`] runs the same [`Node`](taskgrove_cluster::Node)s as real processes do, and gives them
//! [`Toy`] jobs whose results are known. [`run_seed`] has a seed pick the faults, and checks what the
//! cluster promises. A [`Trial`] runs a user's [`scenario`] under a policy, and tells what it costs.
//! Nothing here reads a real clock, so a seed always plays out the same.

mod behaviour;
pub mod checks;
mod cores;
mod disk;
mod event_queue;
mod lab;
mod network;
pub mod scenario;
mod seeded_run;
mod seeded_sweep;
mod session;
pub mod studies;
mod toy;
mod trial;

pub use behaviour::Behaviour;
pub use disk::Disk;
pub use lab::{Activity, CommandId, HistoryEntry, INVITATION, Lab, Setup, VolunteerSetup};
pub use network::LinkQuality;
pub use seeded_run::{Violation, run_seed};
pub use session::ToySession;
pub use toy::Toy;
pub use trial::{LogEvent, LogLine, Totals, Trial};
