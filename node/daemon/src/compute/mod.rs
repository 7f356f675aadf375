//! Runs tasks off the network thread. Each kind of task has a launcher: `prototype`, `program` or `python`.

mod host;
mod native;
mod pool;
mod program;
mod prototype;
mod python;
mod runner;
mod slot;
mod throttle;
mod wasi;

pub use self::host::RunnerMode;
pub use self::native::{Monitor, NativeHost, reap_if_asked};
pub use self::pool::Pool;
pub use self::program::LiveOutput;
pub use self::python::PythonSettings;
pub use self::runner::{Runner, default_caps};
pub use self::slot::PoolEvent;
