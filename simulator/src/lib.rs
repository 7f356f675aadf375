//! A Taskgrove cluster on a virtual clock, network and disk.
//!
//! A [`Lab`] runs the same [`Node`](taskgrove_cluster::Node)s as real processes do, and gives them
//! [`Toy`] jobs whose results are known. [`ordeal`] has a seed pick the faults, and checks what the
//! cluster promises. A [`Trial`] runs a user's [`scenario`] under a policy, and tells what it costs.
//! Nothing here reads a real clock, so a seed always plays out the same.

mod agenda;
pub mod checks;
mod conduct;
mod cores;
mod disk;
mod lab;
mod network;
mod ordeal;
pub mod scenario;
pub mod studies;
mod toy;
mod trial;

pub use conduct::Conduct;
pub use disk::Disk;
pub use lab::{Character, Command, Entry, Event, INVITATION, Lab, Setup};
pub use network::Weather;
pub use ordeal::{Violation, ordeal};
pub use toy::Toy;
pub use trial::{Happening, Line, Totals, Trial};
