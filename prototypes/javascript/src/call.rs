//! One call of a script's function, from starting the engine to the reply.

use std::{hint, mem};

use rquickjs::{Array, Context, Ctx, Module, Object, Runtime, Value, allocator::RustAllocator};
use taskgrove_sdk::{
    Child, Function, Host,
    wasm::Imports,
    wire::{Reply, Request},
};

use crate::{
    exports::{call, export},
    failure::{Failure, Result},
    globals, json, mapreduce, tag,
};

/// Small enough that recursion stops here, at the same depth everywhere, and not in a browser.
const STACK_BYTES: usize = 256 << 10;

/// Held back while the script runs, so that there is room to say that memory ran out.
const RESERVE_BYTES: usize = 64 << 10;

const NO_COMPUTE: &str = "the file must export a function named compute, as in \
                          `export function compute(input) { … }`, or one named map";

/// The user's file.
pub(crate) struct Script<'a> {
    pub(crate) name: &'a [u8],
    pub(crate) text: &'a [u8],
}

pub(crate) struct Call<'a> {
    pub(crate) script: Script<'a>,
    pub(crate) function: Function,
    pub(crate) request: &'a [u8],
    pub(crate) seed: u64,
}

impl Call<'_> {
    pub(crate) fn run(&self) -> taskgrove_sdk::Result<Vec<u8>> {
        let reserve = hint::black_box(Vec::<u8>::with_capacity(RESERVE_BYTES));
        // One allocator for C and Rust, so that either can use what the other frees.
        let runtime = Runtime::new_with_alloc(RustAllocator)?;
        runtime.set_max_stack_size(STACK_BYTES);
        runtime.set_interrupt_handler(Some(Box::new(|| Imports.progress(f64::NAN).is_err())));
        let context = Context::full(&runtime)?;
        let reply = context.with(|ctx| {
            let reply = self.reply(&ctx);
            drop(reserve);
            reply.map_err(|failure| failure.explain(&ctx))
        });
        // The instance ends with the call, so taking the engine apart would only cost time.
        mem::forget((context, runtime));
        reply
    }

    fn reply(&self, ctx: &Ctx) -> Result<Vec<u8>> {
        globals::install(ctx, self.seed)?;
        let exports = self.script.evaluate(ctx)?;
        check_spelling(&exports, &["divide", "compute", "merge", "validate"])?;
        // Looked for in every call, so that a job without it fails at its root.
        let Some(compute) = export(&exports, "compute")? else {
            check_spelling(&exports, &["read", "map", "combine", "reduce"])?;
            let map = export(&exports, "map")?.ok_or_else(|| Failure::mistake(NO_COMPUTE))?;
            return mapreduce::serve(&exports, map, self.function, self.request, self.seed);
        };
        let reply = match self.function {
            Function::Divide => divide(&exports, self.request),
            Function::Compute => {
                let output = call(&compute, (json::read(ctx, self.request)?,))?;
                output_reply(output, "the result of compute")
            }
            Function::Merge => merge(&exports, Request(self.request)),
            Function::Validate => validate(&exports, Request(self.request)),
        };
        Ok(reply?.encode())
    }
}

impl Script<'_> {
    /// Runs the file's top level, and returns its exports.
    fn evaluate<'js>(&self, ctx: &Ctx<'js>) -> Result<Object<'js>> {
        let (module, evaluated) = Module::declare(ctx.clone(), self.name, self.text)?.eval()?;
        evaluated.finish::<()>()?;
        Ok(module.namespace()?)
    }
}

/// A job would run without the function that was meant, and give another result.
fn check_spelling(exports: &Object, functions: &[&str]) -> Result<()> {
    for name in exports.keys::<String>() {
        let name = name?;
        let meant = name.to_ascii_lowercase();
        if functions.contains(&&*meant) && !exports.contains_key(&meant)? {
            return Err(Failure::mistake(format_args!("write the export {name} as {meant}")));
        }
    }
    Ok(())
}

fn divide(exports: &Object, input: &[u8]) -> Result<Reply> {
    let Some(divide) = export(exports, "divide")? else { return Ok(Reply::Leaf) };
    let result = call(&divide, (json::read(exports.ctx(), input)?,))?;
    if result.is_null() || result.is_undefined() {
        Ok(Reply::Leaf)
    } else if let Some(children) = result.as_array() {
        split_reply(children, None)
    } else if let Some(split) = tag::marked(&result, tag::SPLIT) {
        split_reply(&split.get("children")?, split.get("state")?)
    } else {
        Err(Failure::mistake(
            "divide must return null for a leaf, an array of children, \
             or taskgrove.split(children, state)",
        ))
    }
}

fn merge(exports: &Object, mut request: Request) -> Result<Reply> {
    let (state, outputs) = (request.bytes()?, request.list()?);
    let outputs = [b"[", outputs.join(&b',').as_slice(), b"]"].concat();
    let Some(merge) = export(exports, "merge")? else { return Ok(Reply::Output(outputs)) };
    let ctx = exports.ctx();
    let result = call(&merge, (ctx.json_parse(outputs)?, ctx.json_parse(state)?))?;
    match tag::marked(&result, tag::SPLIT) {
        Some(split) => split_reply(&split.get("children")?, split.get("state")?),
        None => output_reply(result, "the result of merge"),
    }
}

fn validate(exports: &Object, mut request: Request) -> Result<Reply> {
    let Some(validate) = export(exports, "validate")? else { return Ok(Reply::Leaf) };
    let (ctx, input, output) = (exports.ctx(), request.bytes()?, request.bytes()?);
    // No JSON is empty, so this is how a host asks only whether the file loads.
    if input.is_empty() {
        return Ok(Reply::Leaf);
    }
    let result = call(&validate, (json::read(ctx, input)?, json::read(ctx, output)?))?;
    let mistake = || Failure::mistake("validate must return true or false");
    result.as_bool().map(Reply::verdict).ok_or_else(mistake)
}

fn output_reply(output: Value, what: &'static str) -> Result<Reply> {
    Ok(Reply::Output(json::write(output, what)?))
}

fn split_reply(children: &Array, state: Option<Value>) -> Result<Reply> {
    let state = state.map_or(Ok(b"null".into()), |state| json::write(state, "the state"))?;
    let children = children.iter().map(|value| child(value?)).collect::<Result<_>>()?;
    Ok(Reply::Split { state, children })
}

fn child(value: Value) -> Result<Child<Vec<u8>>> {
    let (input, is_leaf) = match tag::marked(&value, tag::LEAF) {
        Some(leaf) => (leaf.get("input")?, true),
        None => (value, false),
    };
    Ok(Child { input: json::write(input, "a child's input")?, is_leaf })
}
