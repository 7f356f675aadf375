//! Runs several jobs as one. Its children are the roots of other prototypes' trees.

mod chain;
mod template;

use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use taskgrove_sdk::wire::{Reply, Request};
use taskgrove_sdk::{Error, Function, Host, Result};

pub use self::chain::{Chain, Step};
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
pub fn serve(function: Function, request: &[u8], _: u64, _: &mut dyn Host) -> Vec<u8> {
    let reply = match function {
        Function::Divide => divide(request),
        Function::Compute => Err(Error::new("a workflow computes nothing itself")),
        Function::Merge => merge(Request(request)),
        Function::Validate => Ok(Reply::Leaf.encode()),
    };
    reply.unwrap_or_else(|error| Reply::Error(error).encode())
}

taskgrove_sdk::export!(@server serve);

fn divide(input: &[u8]) -> Result<Vec<u8>> {
    serde_json::from_slice::<Workflow>(input)?.chain.begin()
}

fn merge(mut request: Request) -> Result<Vec<u8>> {
    let state = serde_json::from_slice(request.bytes()?)?;
    let outputs = request.list()?.into_iter().map(serde_json::from_slice);
    let outputs = outputs.collect::<Result<Vec<Json>, _>>();
    let outputs = outputs.map_err(|e| Error::new(format_args!("a result is not JSON: {e}")))?;
    match state {
        State::Step(step) => step.start(&outputs),
        State::Last => {
            let result = outputs.last().ok_or(Error::new("a workflow needs a step"))?;
            Ok(Reply::Output(result.get().into()).encode())
        }
    }
}
