//! Sweeps: an ordinary program, run once for each row of a table.

mod command;
mod range;
mod vary;

pub use self::command::CommandTemplate;
pub use self::vary::Vary;
