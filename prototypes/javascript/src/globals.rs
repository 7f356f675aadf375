//! What a script finds besides the language: `taskgrove`, `console` and a seeded `Math.random`.

use std::cell::Cell;

use rquickjs::{
    Ctx, Exception, Object, Result, Value,
    function::{Func, Opt},
};
use taskgrove_sdk::{BlobName, Halt, Host, wasm::Imports};

use crate::{blobs, console, json, tag};

/// How many of a word's bits a JavaScript number has no room for.
const SPARE_BITS: u32 = u64::BITS - f64::MANTISSA_DIGITS;

thread_local! {
    /// The state of `Math.random`. It is part of every checkpoint, or a resumed task would draw
    /// its first numbers again.
    static GENERATOR: Cell<u64> = const { Cell::new(0) };
}

pub(crate) fn install(ctx: &Ctx, seed: u64) -> Result<()> {
    let globals = ctx.globals();
    globals.set("taskgrove", taskgrove(ctx, seed)?)?;
    globals.set("console", console::new(ctx)?)?;
    GENERATOR.set(seed);
    globals.get::<_, Object>("Math")?.set("random", Func::new(|| GENERATOR.with(random)))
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

/// The host, with the state of `Math.random` added to its checkpoints.
pub(crate) struct WithGenerator;

type Halting<T> = std::result::Result<T, Halt>;

impl Host for WithGenerator {
    fn log(&mut self, line: &str) -> Halting<()> {
        Imports.log(line)
    }

    fn progress(&mut self, fraction: f64) -> Halting<()> {
        Imports.progress(fraction)
    }

    fn save_checkpoint(&mut self, bytes: &[u8]) -> Halting<()> {
        Imports.save_checkpoint(&[&GENERATOR.get().to_le_bytes(), bytes].concat())
    }

    fn load_checkpoint(&mut self) -> Halting<Option<Vec<u8>>> {
        let checkpoint = Imports.load_checkpoint()?.unwrap_or_default();
        let Some((generator, bytes)) = checkpoint.split_first_chunk() else { return Ok(None) };
        GENERATOR.set(u64::from_le_bytes(*generator));
        Ok(Some(bytes.to_vec()))
    }

    fn write_blob(&mut self, bytes: &[u8]) -> Halting<BlobName> {
        Imports.write_blob(bytes)
    }

    fn read_blob(&mut self, name: &BlobName, offset: u64, buffer: &mut [u8]) -> Halting<u64> {
        Imports.read_blob(name, offset, buffer)
    }
}

/// SplitMix64, scaled to [0, 1).
fn random(state: &Cell<u64>) -> f64 {
    state.update(|state| state.wrapping_add(0x9e37_79b9_7f4a_7c15));
    let mut bits = state.get();
    bits = (bits ^ (bits >> 30)).wrapping_mul(0xbf58_476d_1ce4_e5b9);
    bits = (bits ^ (bits >> 27)).wrapping_mul(0x94d0_49bb_1331_11eb);
    ((bits ^ (bits >> 31)) >> SPARE_BITS) as f64 / (1u64 << f64::MANTISSA_DIGITS) as f64
}
