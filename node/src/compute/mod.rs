//! Runs prototypes' functions, off the network thread.

mod integral;
mod pool;
mod throttle;

use taskgrove_protocol::{Outcome, Prototype, Task};

pub use self::integral::NAME as INTEGRAL;
pub use self::pool::Pool;

/// Runs a task on this thread. `proceed` is called often, and stops the task by answering false.
fn run(task: &Task, proceed: &mut dyn FnMut() -> bool) -> Outcome {
    let Prototype::BuiltIn(name) = &task.prototype;
    let outcome = match &**name {
        INTEGRAL => integral::run(&task.call, proceed),
        _ => Err(anyhow::anyhow!("there is no prototype called {name:?}")),
    };
    outcome.unwrap_or_else(|error| Outcome::Failed(error.to_string()))
}
