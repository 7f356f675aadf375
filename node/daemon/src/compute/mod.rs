//! Runs tasks off the network thread. Each kind of task has a launcher: `prototype` or `program`.

mod host;
mod pool;
mod program;
mod prototype;
mod runner;
mod slot;
mod throttle;

pub use self::host::RunnerMode;
pub use self::pool::Pool;
pub use self::program::{LiveOutput, Monitor, ProgramLauncher, reap_if_asked};
pub use self::runner::{Runner, default_caps};
pub use self::slot::PoolEvent;
