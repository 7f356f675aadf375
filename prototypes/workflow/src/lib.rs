//! Runs several jobs as one. Its children are the roots of other prototypes' trees.
//!
//! A step that runs programs keeps this module's code, which hands its calls to `rows`.

mod chain;
mod program;
mod template;

use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use taskgrove_sdk::wire::{Reply, Request};
use taskgrove_sdk::{Error, Function, Host, Result};

pub use self::chain::{Chain, Step};
pub use self::program::{FinishedStep, Parameters, ProgramStep, StepKind};
pub use self::template::{Source, Template};

/// JSON that is passed on as it came, so that no number in it is rounded.
pub type Json = Box<RawValue>;

/// The input of a job.
#[derive(Serialize, Deserialize)]
pub struct Workflow {
    /// Steps that take earlier ones' results.
    pub chain: Chain,
}

#[derive(Serialize, Deserialize)]
enum State {
    /// The outputs are those of the steps that this one waits for.
    Step(Box<chain::PendingStep>),
    /// The last output is the result.
    Last,
}

/// Calls one of the ABI's functions.
pub fn serve(function: Function, request: &[u8], seed: u64, host: &mut dyn Host) -> Vec<u8> {
    let reply = match function {
        Function::Divide if let Ok(Workflow { chain }) = serde_json::from_slice(request) => {
            chain.begin()
        }
        Function::Merge if let Some((state, rest)) = read_state(request) => merge(state, rest),
        _ => return taskgrove_rows::serve(function, request, seed, host),
    };
    reply.unwrap_or_else(|error| Reply::Error(error).encode())
}

#[cfg(feature = "export")]
taskgrove_sdk::export!(@server serve);

/// The state of a merge and the rest of its request, unless the merge is one of rows.
fn read_state(request: &[u8]) -> Option<(State, Request<'_>)> {
    let mut request = Request(request);
    Some((serde_json::from_slice(request.bytes().ok()?).ok()?, request))
}

fn merge(state: State, mut request: Request) -> Result<Vec<u8>> {
    let outputs = request.list()?.into_iter().map(serde_json::from_slice);
    let outputs = outputs.collect::<Result<Vec<Json>, _>>();
    let outputs = outputs.map_err(|e| Error::new(format_args!("a result is not JSON: {e}")))?;
    match state {
        State::Step(step) => step.start(outputs),
        State::Last => {
            let result = outputs.last().ok_or(Error::new("a workflow needs a step"))?;
            Ok(Reply::Output(result.get().into()).encode())
        }
    }
}
