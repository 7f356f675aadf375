//! What clients are shown. Nothing here changes the master.

mod jobs;
mod outputs;
mod peers;
mod sketch;
mod status;
