//! Runs prototypes' functions, off the network thread.

mod imports;
mod pool;
mod program;
mod runner;
mod seat;
mod throttle;

pub use self::pool::Pool;
pub use self::program::reap_if_asked;
pub use self::runner::{Employer, Runner, default_caps};
pub use self::seat::News;
