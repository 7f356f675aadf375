//! The master's state, in parts. Each keeps its fields to itself, and none knows of the master.

pub mod adoptions;
pub mod blobs;
pub mod exams;
pub mod jobs;
pub mod leases;
pub mod placements;
pub mod ratings;
pub mod ready;
pub mod receipts;
pub mod replicas;
pub mod requests;
pub mod reservations;
pub mod rosters;
pub mod scores;
#[cfg(test)]
mod testing;
pub mod verifier;
pub mod workers;
