//! Runs several jobs as one. Its children are the roots of other prototypes' trees.

mod chain;
mod each;
mod template;

use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use taskgrove_sdk::wire::{Reply, Request};
use taskgrove_sdk::{Error, Function, Host, Result};

pub use self::chain::{Chain, Step};
pub use self::each::{Each, Row};
pub use self::template::{Source, Template};

/// JSON that is passed on as it came, so that no number in it is rounded.
pub type Json = Box<RawValue>;

/// The input of a job.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Workflow {
    /// Steps that take earlier ones' results.
    Chain(Chain),
    /// One job for each row.
    Each(Each),
}

#[derive(Serialize, Deserialize)]
enum State {
    /// The outputs are those of the steps that this one waits for.
    Step(Box<chain::PendingStep>),
    /// The last output is the result.
    Last,
    Each(each::Progress),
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
    match serde_json::from_slice(input)? {
        Workflow::Chain(chain) => chain.begin(),
        Workflow::Each(each) => each.begin(),
    }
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
        State::Each(progress) => progress.finish(outputs),
    }
}

/// One object with the members of two. They are kept in order, so the second's come last.
pub fn join(first: &str, second: &str) -> Result<String> {
    fn members(object: &str) -> Option<&str> {
        object.strip_prefix('{')?.strip_suffix('}')
    }
    let both = members(first).zip(members(second));
    let (first, second) = both.ok_or_else(|| Error::new("the input must be a JSON object"))?;
    let comma = if first.trim().is_empty() || second.trim().is_empty() { "" } else { "," };
    Ok(format!("{{{first}{comma}{second}}}"))
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    #[test]
    fn an_empty_object_may_hold_white_space() {
        for (first, second) in [("{ }", r#"{"a":1}"#), (r#"{"a":1}"#, "{\n}")] {
            let joined = super::join(first, second).unwrap();
            assert_eq!(serde_json::from_str::<Value>(&joined).unwrap(), json!({"a": 1}));
        }
    }
}
