//! Turns a valid module into machine code, in the form that the caches keep.

use std::num::NonZero;
use std::{panic, thread};

use taskgrove_protocol::BlobId;
use taskgrove_protocol::limits::COMPILER_THREADS;
use wasmer::sys::{CompilerConfig, Cranelift, Features, NativeEngineExt, Target};
use wasmer::{Engine, Module};

use crate::LoadError;
use crate::instrument::Instrumentation;

/// The source stands in for a version number, which someone would forget to raise.
const RULES: [&str; 4] = [
    include_str!("abi.rs"),
    include_str!("compile.rs"),
    include_str!("instrument.rs"),
    include_str!("validate.rs"),
];

/// Names a module's machine code by everything that it depends on.
pub(crate) fn key(id: BlobId) -> blake3::Hash {
    let target = Target::default();
    let (version, triple, cpu) = (wasmer::sys::vm::VERSION, target.triple(), target.cpu_features());
    let mut hasher = blake3::Hasher::new();
    hasher.update(format!("{id} {version} {triple} {cpu:?}").as_bytes());
    for source in RULES {
        hasher.update(source.as_bytes());
    }
    hasher.finalize()
}

/// Compiles `wasm`. The compiler's threads and memory go with its engine, when this returns.
pub(crate) fn compile(wasm: &[u8]) -> Result<Vec<u8>, LoadError> {
    // Cranelift panics on some valid modules that pass its own limits.
    panic::catch_unwind(|| {
        let engine = engine_for(wasm);
        let module = Module::from_binary(&engine, wasm).map_err(LoadError::compiler)?;
        Ok(module.serialize().map_err(LoadError::compiler)?.into())
    })
    .unwrap_or_else(|_| Err(LoadError::compiler("the compiler gave up")))
}

/// NaNs are not canonicalised: that takes twice the time, and browsers would not do the same.
fn engine_for(wasm: &[u8]) -> Engine {
    let cores = thread::available_parallelism().map_or(1, NonZero::get);
    let threads = NonZero::new(cores.min(COMPILER_THREADS)).expect("neither is zero");
    let mut compiler = Cranelift::new();
    compiler.num_threads(threads);
    compiler.push_middleware(Instrumentation::of(wasm));
    Engine::new(Box::new(compiler), Target::default(), features())
}

fn features() -> Features {
    let mut features = Features::none();
    features.simd(true).bulk_memory(true).reference_types(true).multi_value(true);
    features
}
