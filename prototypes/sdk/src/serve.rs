//! Answers one request of the ABI with a typed prototype, by way of JSON.

use crate::{
    Child, Context, Function, Host, Merged, Prototype, Result, Split,
    json::{from_json, to_json},
    wire::{Reply, Request},
};

/// Calls one of `P`'s functions, and returns the ABI's reply.
///
/// If `host` halts the call, the reply is an error.
pub fn serve<P: Prototype>(
    function: Function,
    request: &[u8],
    seed: u64,
    host: &mut dyn Host,
) -> Vec<u8> {
    let context = &mut Context::new(host, seed);
    let reply = match function {
        Function::Divide => divide::<P>(request, context),
        Function::Compute => compute::<P>(request, context),
        Function::Merge => merge::<P>(Request(request), context),
        Function::Validate => validate::<P>(Request(request), context),
    };
    reply.unwrap_or_else(Reply::Error).encode()
}

fn divide<P: Prototype>(input: &[u8], context: &mut Context) -> Result<Reply> {
    P::divide(from_json(input, "the input")?, context)?.map_or(Ok(Reply::Leaf), split_reply)
}

fn compute<P: Prototype>(input: &[u8], context: &mut Context) -> Result<Reply> {
    let output = P::compute(from_json(input, "the input")?, context)?;
    to_json(&output, "the output").map(Reply::Output)
}

fn merge<P: Prototype>(mut request: Request, context: &mut Context) -> Result<Reply> {
    let state = from_json(request.bytes()?, "the state")?;
    let outputs = request.list()?.into_iter().map(|output| from_json(output, "a child's output"));
    match P::merge(outputs.collect::<Result<_>>()?, state, context)? {
        Merged::Done(output) => to_json(&output, "the output").map(Reply::Output),
        Merged::Split(split) => split_reply(split),
    }
}

fn validate<P: Prototype>(mut request: Request, context: &mut Context) -> Result<Reply> {
    let input = from_json(request.bytes()?, "the input")?;
    let output = from_json(request.bytes()?, "the output")?;
    Ok(P::validate(input, output, context)?.map_or(Reply::Leaf, Reply::verdict))
}

fn split_reply<P: Prototype>(split: Split<P>) -> Result<Reply> {
    let children = split.children.iter().map(|Child { input, is_leaf }| {
        Ok(Child { input: to_json(input, "a child's input")?, is_leaf: *is_leaf })
    });
    let children = children.collect::<Result<_>>()?;
    Ok(Reply::Split { state: to_json(&split.state, "the state")?, children })
}
