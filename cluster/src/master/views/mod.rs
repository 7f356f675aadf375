//! What clients are shown. Nothing here changes the master.

mod jobs;
mod sketch;
mod status;
