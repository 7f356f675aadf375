//! Runs prototypes' functions, off the network thread.

mod imports;
mod pool;
mod program;
mod runner;
mod slot;
mod throttle;

pub use self::pool::Pool;
pub use self::program::reap_if_asked;
pub use self::runner::{Runner, RunnerMode, default_caps};
pub use self::slot::PoolEvent;
