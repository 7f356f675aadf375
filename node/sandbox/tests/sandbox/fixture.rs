//! Builds prototypes from text, and runs them on a host that records what it is asked.

use std::sync::Arc;
use std::sync::mpsc::Sender;

use taskgrove_protocol::BlobId;
use taskgrove_sandbox::{Call, Module, Sandbox, Stop, Trap};
use taskgrove_sdk::{BlobName, Function, Halt, Host};

pub const MIB: u64 = 1 << 20;
pub const FUNCTIONS: [Function; 3] = [Function::Divide, Function::Compute, Function::Merge];

/// A module with every import and these further items. Its functions reply with their request,
/// and first run `body` unless that request is "echo".
pub fn prototype(items: &str, body: &str) -> Vec<u8> {
    wasm(&format!(
        r#"(import "taskgrove_v1" "log" (func $log (param i32 i32)))
        (import "taskgrove_v1" "progress" (func $progress (param f64)))
        (import "taskgrove_v1" "checkpoint_save" (func $save (param i32 i32)))
        (import "taskgrove_v1" "checkpoint_load" (func $load (param i32 i32) (result i32)))
        (import "taskgrove_v1" "blob_write" (func $write (param i32 i32 i32)))
        (import "taskgrove_v1" "blob_read" (func $read (param i32 i64 i32 i32) (result i64)))
        (memory (export "memory") 1)
        {items}
        (func (export "taskgrove_v1_alloc") (param i32) (result i32) (i32.const 1024))
        (func $reply (param $at i32) (param $length i32) (result i64)
            (i64.or (i64.shl (i64.extend_i32_u (local.get $at)) (i64.const 32))
                    (i64.extend_i32_u (local.get $length))))
        (func $main (export "taskgrove_v1_divide") (export "taskgrove_v1_compute")
            (export "taskgrove_v1_merge")
            (param $at i32) (param $length i32) (param $seed i64) (result i64) (local $i i32)
            (if (i32.ne (i32.load (local.get $at)) (i32.const 0x6f686365)) (then {body}))
            (call $reply (local.get $at) (local.get $length)))"#
    ))
}

// The required exports.
pub const MEMORY: &str = r#"(memory (export "memory") 1)"#;
pub const ALLOC: &str =
    r#"(func (export "taskgrove_v1_alloc") (param i32) (result i32) i32.const 0)"#;
pub const COMPUTE: &str =
    r#"(func (export "taskgrove_v1_compute") (param i32 i32 i64) (result i64) i64.const 0)"#;

pub fn minimal(items: &str) -> Vec<u8> {
    wasm(&format!("{items} {MEMORY} {ALLOC} {COMPUTE}"))
}

pub fn wasm(items: &str) -> Vec<u8> {
    wat::parse_str(format!("(module {items})")).unwrap()
}

pub fn load(wasm: &[u8]) -> Arc<Module> {
    load_in(&Sandbox::new(None), wasm)
}

pub fn load_in(sandbox: &Sandbox, wasm: &[u8]) -> Arc<Module> {
    sandbox.load(BlobId::of(wasm), || Ok(wasm)).unwrap()
}

pub fn compute(request: &[u8]) -> Call<'_> {
    let (memory_bytes, reply_bytes) = (16 * MIB, 16 * MIB);
    Call { function: Function::Compute, script: None, request, seed: 0, memory_bytes, reply_bytes }
}

pub fn run(module: &Module, call: Call<'_>) -> Result<Vec<u8>, Trap> {
    module.call(call, Recorder::default(), &Stop::default()).1
}

#[track_caller]
pub fn assert_echoes(module: &Module) {
    assert_eq!(run(module, compute(b"echo")).unwrap(), b"echo");
}

#[derive(Default)]
pub struct Recorder {
    pub lines: Vec<String>,
    pub fractions: Vec<f64>,
    pub checkpoint: Option<Vec<u8>>,
    pub blobs: Vec<Vec<u8>>,
    /// Hears of every report of progress.
    pub listener: Option<Sender<()>>,
}

impl Host for Recorder {
    fn log(&mut self, line: &str) -> Result<(), Halt> {
        self.lines.push(line.to_owned());
        Ok(())
    }

    fn progress(&mut self, fraction: f64) -> Result<(), Halt> {
        self.fractions.push(fraction);
        self.listener.iter().try_for_each(|listener| listener.send(()).map_err(|_| Halt))
    }

    fn save_checkpoint(&mut self, bytes: &[u8]) -> Result<(), Halt> {
        self.checkpoint = Some(bytes.to_vec());
        Ok(())
    }

    fn load_checkpoint(&mut self) -> Result<Option<Vec<u8>>, Halt> {
        Ok(self.checkpoint.clone())
    }

    fn write_blob(&mut self, bytes: &[u8]) -> Result<BlobName, Halt> {
        self.blobs.push(bytes.to_vec());
        Ok(name_of(bytes))
    }

    fn read_blob(&mut self, name: &BlobName, offset: u64, buffer: &mut [u8]) -> Result<u64, Halt> {
        let blob = self.blobs.iter().find(|blob| name_of(blob) == *name).ok_or(Halt)?;
        buffer.iter_mut().zip(&blob[offset as usize..]).for_each(|(to, from)| *to = *from);
        Ok(blob.len() as u64)
    }
}

fn name_of(blob: &[u8]) -> BlobName {
    BlobId::of(blob).to_string().as_bytes().try_into().unwrap()
}
