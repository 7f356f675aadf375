//! Turns whatever ended a call into a message that says where, and what to do.

use rquickjs::{Ctx, Value};
use taskgrove_sdk::Error;

use crate::console;

const MAX_FRAMES: usize = 6;

const OUT_OF_MEMORY: &str = "InternalError: out of memory";

const ES_MODULE: &str = "a prototype is an ES module: write `export function compute(input) { … }`";
const ONE_FILE: &str =
    "a prototype is one file, and cannot load others; bundle them into it, as with esbuild";
const NO_WORLD: &str = "a prototype has no timers, network, files or Node.js functions";
const MORE_MEMORY: &str = "cut the work into smaller tasks, or raise the job's memory limit";

/// How the engine's messages begin, each with advice.
const ADVICE: [(&str, &str); 11] = [
    ("ReferenceError: module is not defined", ES_MODULE),
    ("ReferenceError: exports is not defined", ES_MODULE),
    ("ReferenceError: require is not defined", ONE_FILE),
    ("ReferenceError: could not load module", ONE_FILE),
    ("ReferenceError: setTimeout is not defined", NO_WORLD),
    ("ReferenceError: setInterval is not defined", NO_WORLD),
    ("ReferenceError: fetch is not defined", NO_WORLD),
    ("ReferenceError: process is not defined", NO_WORLD),
    ("ReferenceError: Buffer is not defined", NO_WORLD),
    ("RangeError: Maximum call stack size", "the recursion is endless or too deep; use a loop"),
    (OUT_OF_MEMORY, MORE_MEMORY),
];

pub(crate) type Result<T> = std::result::Result<T, Failure>;

/// Why a call has no reply.
pub(crate) enum Failure {
    /// The engine failed. If the script threw, the context holds what.
    Engine(rquickjs::Error),
    /// The script or the request breaks a rule.
    Mistake(Error),
}

impl Failure {
    pub(crate) fn mistake(message: impl std::fmt::Display) -> Self {
        Self::Mistake(Error::new(message))
    }

    pub(crate) fn explain(self, ctx: &Ctx) -> Error {
        match self {
            Self::Engine(rquickjs::Error::Exception) => Error::new(explain_thrown(&ctx.catch())),
            Self::Engine(rquickjs::Error::WouldBlock) => {
                Error::new("the script awaits a promise that nothing will ever settle")
            }
            Self::Engine(error) => error.into(),
            Self::Mistake(error) => error,
        }
    }
}

impl From<rquickjs::Error> for Failure {
    fn from(error: rquickjs::Error) -> Self {
        Self::Engine(error)
    }
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        Self::Mistake(error)
    }
}

fn explain_thrown(thrown: &Value) -> String {
    // With no room left for an error, QuickJS throws null.
    if thrown.is_null() {
        return format!("out of memory, unless the script threw null\n{MORE_MEMORY}");
    }
    // With room for an error but not for its message, it uses this one.
    let text = console::show(thrown).replace("InternalError: Invalid error message", OUT_OF_MEMORY);
    let Some(exception) = thrown.as_exception() else {
        return format!("the script threw {text}\nthrow `new Error(…)` to see the file and line");
    };
    let stack = exception.stack().unwrap_or_default();
    let mut frames: Vec<_> = stack.lines().filter(|frame| !frame.ends_with("(native)")).collect();
    frames.dedup();
    frames.truncate(MAX_FRAMES);
    let advice = ADVICE.iter().find(|(start, _)| text.starts_with(start));
    let lines = [text.as_str()].into_iter().chain(frames).chain(advice.map(|(_, advice)| *advice));
    lines.collect::<Vec<_>>().join("\n")
}
