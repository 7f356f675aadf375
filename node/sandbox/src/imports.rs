//! Carries the module's imports to a [`Host`], checking every address on the way.

use std::ops::Range;

use taskgrove_protocol::limits::WASM_LINE_BYTES;
use taskgrove_sdk::{BlobName, Host};
use wasmer::{Extern, Function, FunctionEnv, FunctionEnvMut, Memory, Store};

use crate::Trap;

const NAME_BYTES: u32 = size_of::<BlobName>() as u32;

/// The host, while it is lent to an instance.
pub(crate) struct Imports<H>(FunctionEnv<Context<H>>);

struct Context<H> {
    host: Option<H>,
    memory: Option<Memory>,
}

type Env<'a, H> = FunctionEnvMut<'a, Context<H>>;

impl<H: Host + Send + 'static> Imports<H> {
    pub(crate) fn new(store: &mut Store, host: H) -> Self {
        Self(FunctionEnv::new(store, Context { host: Some(host), memory: None }))
    }

    /// The import of this name, if the ABI has one.
    pub(crate) fn get(&self, store: &mut Store, name: &str) -> Option<Extern> {
        let env = &self.0;
        Some(Extern::Function(match name {
            "log" => Function::new_typed_with_env(store, env, log),
            "progress" => Function::new_typed_with_env(store, env, progress),
            "checkpoint_save" => Function::new_typed_with_env(store, env, checkpoint_save),
            "checkpoint_load" => Function::new_typed_with_env(store, env, checkpoint_load),
            "blob_write" => Function::new_typed_with_env(store, env, blob_write),
            "blob_read" => Function::new_typed_with_env(store, env, blob_read),
            _ => return None,
        }))
    }

    pub(crate) fn attach(&self, store: &mut Store, memory: Memory) {
        self.0.as_mut(store).memory = Some(memory);
    }

    pub(crate) fn into_host(self, store: &mut Store) -> H {
        self.0.as_mut(store).host.take().expect("only this takes the host")
    }
}

fn log<H: Host + Send + 'static>(env: Env<'_, H>, text: u32, length: u32) -> Result<(), Trap> {
    enter(env, |host, memory| {
        let text = span(memory, text, length, "the text of `log`")?;
        let text = &text[..text.len().min(WASM_LINE_BYTES)];
        Ok(host.log(&String::from_utf8_lossy(text))?)
    })
}

fn progress<H: Host + Send + 'static>(env: Env<'_, H>, fraction: f64) -> Result<(), Trap> {
    enter(env, |host, _| Ok(host.progress(fraction)?))
}

fn checkpoint_save<H: Host + Send + 'static>(
    env: Env<'_, H>,
    data: u32,
    length: u32,
) -> Result<(), Trap> {
    enter(env, |host, memory| {
        Ok(host.save_checkpoint(span(memory, data, length, "the data of `checkpoint_save`")?)?)
    })
}

fn checkpoint_load<H: Host + Send + 'static>(
    env: Env<'_, H>,
    buffer: u32,
    capacity: u32,
) -> Result<i32, Trap> {
    enter(env, |host, memory| {
        let buffer = span(memory, buffer, capacity, "the buffer of `checkpoint_load`")?;
        let Some(checkpoint) = host.load_checkpoint()? else { return Ok(-1) };
        let fitting = checkpoint.len().min(buffer.len());
        buffer[..fitting].copy_from_slice(&checkpoint[..fitting]);
        i32::try_from(checkpoint.len()).map_err(|_| Trap::OutOfMemory)
    })
}

fn blob_write<H: Host + Send + 'static>(
    env: Env<'_, H>,
    data: u32,
    length: u32,
    name: u32,
) -> Result<(), Trap> {
    enter(env, |host, memory| {
        let place = range(memory, name, NAME_BYTES, "the name of `blob_write`")?;
        let name = host.write_blob(span(memory, data, length, "the data of `blob_write`")?)?;
        memory[place].copy_from_slice(&name);
        Ok(())
    })
}

fn blob_read<H: Host + Send + 'static>(
    env: Env<'_, H>,
    name: u32,
    offset: u64,
    buffer: u32,
    capacity: u32,
) -> Result<u64, Trap> {
    enter(env, |host, memory| {
        let mut blob: BlobName = [0; _];
        blob.copy_from_slice(span(memory, name, NAME_BYTES, "the name of `blob_read`")?);
        let buffer = span(memory, buffer, capacity, "the buffer of `blob_read`")?;
        Ok(host.read_blob(&blob, offset, buffer)?)
    })
}

/// Lends the memory itself, so that no length that the module gives is ever allocated.
#[expect(unsafe_code)]
fn enter<H: Send + 'static, T>(
    mut env: Env<'_, H>,
    import: impl FnOnce(&mut H, &mut [u8]) -> T,
) -> T {
    let (Context { host: Some(host), memory: Some(memory) }, store) = env.data_and_store_mut()
    else {
        unreachable!("without a start section, a module runs only once it is attached");
    };
    let view = memory.view(&store);
    // SAFETY: the memory is not shared, and the module waits for this import to return.
    import(host, unsafe { view.data_unchecked_mut() })
}

fn span<'a>(memory: &'a mut [u8], at: u32, length: u32, what: &str) -> Result<&'a mut [u8], Trap> {
    let range = range(memory, at, length, what)?;
    Ok(&mut memory[range])
}

fn range(memory: &[u8], at: u32, length: u32, what: &str) -> Result<Range<usize>, Trap> {
    let start = at as usize;
    let end = start.checked_add(length as usize).filter(|&end| end <= memory.len());
    end.map(|end| start..end).ok_or_else(|| Trap::outside_memory(what, at, length))
}
