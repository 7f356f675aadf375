//! What a script finds besides the language: `taskgrove`, `console` and a seeded `Math.random`.

use rquickjs::{
    Ctx, Exception, Object, Result, Value,
    function::{Func, Opt},
};
use taskgrove_math::{GENERATOR, SPARE_BITS};
use taskgrove_sdk::{Host, wasm::Imports};

use crate::{blobs, console, json, random::WithGenerator, tag};

pub(crate) fn install(ctx: &Ctx, seed: u64) -> Result<()> {
    let globals = ctx.globals();
    globals.set("taskgrove", taskgrove(ctx, seed)?)?;
    globals.set("console", console::new(ctx)?)?;
    GENERATOR.set(seed);
    globals.get::<_, Object>("Math")?.set("random", Func::new(taskgrove_math::random))
}

fn taskgrove<'js>(ctx: &Ctx<'js>, seed: u64) -> Result<Object<'js>> {
    let object = Object::new(ctx.clone())?;
    object.set("seed", (seed >> SPARE_BITS) as f64)?;
    object.set("split", Func::new(split))?;
    object.set("leaf", Func::new(leaf))?;
    object.set("progress", Func::new(|fraction: f64| _ = Imports.progress(fraction)))?;
    object.set("saveCheckpoint", Func::new(save_checkpoint))?;
    object.set("loadCheckpoint", Func::new(load_checkpoint))?;
    object.set("writeBlob", Func::new(blobs::write))?;
    object.set("readBlob", Func::new(blobs::read))?;
    object.set("readText", Func::new(blobs::read_text))?;
    object.set("blobSize", Func::new(blobs::size))?;
    object.set("readFile", Func::new(blobs::read_file))?;
    object.set("readFileText", Func::new(blobs::read_file_text))?;
    Ok(object)
}

fn split<'js>(ctx: Ctx<'js>, children: Value<'js>, state: Opt<Value<'js>>) -> Result<Object<'js>> {
    if !children.is_array() {
        return Err(Exception::throw_type(&ctx, "taskgrove.split takes an array of children"));
    }
    let split = tag::mark(&ctx, tag::SPLIT)?;
    split.set("children", children)?;
    split.set("state", state.0)?;
    Ok(split)
}

fn leaf<'js>(ctx: Ctx<'js>, input: Value<'js>) -> Result<Object<'js>> {
    let leaf = tag::mark(&ctx, tag::LEAF)?;
    leaf.set("input", input)?;
    Ok(leaf)
}

fn save_checkpoint(value: Value) -> Result<()> {
    _ = WithGenerator.save_checkpoint(&json::write(value, "the checkpoint")?);
    Ok(())
}

fn load_checkpoint(ctx: Ctx) -> Result<Option<Value>> {
    let checkpoint = WithGenerator.load_checkpoint().unwrap_or_default();
    checkpoint.map(|json| ctx.json_parse(json)).transpose()
}
