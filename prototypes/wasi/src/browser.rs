//! This crate as a prototype, whose `compute` has the browser run the program as a second instance.
//! `web/wasi.js` is the other side.

#![expect(unsafe_code, reason = "this is the Wasm ABI")]

use std::cell::RefCell;

use taskgrove_sdk::wasm::Imports;
use taskgrove_sdk::wire::Reply;
use taskgrove_sdk::{Context, Error, Function, Host, Result};

use crate::{End, FUNCTIONS, Memory, Process};

#[link(wasm_import_module = "taskgrove_wasi")]
unsafe extern "C" {
    /// Chooses the module with this key of 32 bytes, and returns whether it has been compiled before.
    fn choose(key: &[u8; 32]) -> bool;
    fn compile(wasm: *const u8, length: usize);
    /// Runs it to its end, with the functions whose names are in this text, between spaces.
    fn run(names: *const u8, length: usize);
    fn read(address: u32, bytes: *mut u8, length: usize) -> bool;
    fn write(address: u32, bytes: *const u8, length: usize) -> bool;
}

thread_local! {
    /// The running program, and its end once one of its calls has brought that.
    static RUNNING: RefCell<Option<(Process, End)>> = const { RefCell::new(None) };
}

taskgrove_sdk::export!(@function taskgrove_v1_compute, Compute, serve);

fn serve(_: Function, request: &[u8], _: u64, host: &mut dyn Host) -> Vec<u8> {
    compute(request, host).map_or_else(Reply::Error, Reply::Output).encode()
}

/// A run that fails is left to a node, which can tell a browser's limits from the program's faults.
fn compute(request: &[u8], host: &mut dyn Host) -> Result<Vec<u8>> {
    let process =
        Process::new(serde_json::from_slice(request)?, serde_json::from_slice(request)?, host)?;
    // SAFETY: the host only reads the key.
    if !unsafe { choose(&process.module_key().0) } {
        let wasm = process.module.read(&mut Context::new(host, 0))?;
        // SAFETY: the host only reads the module.
        unsafe { compile(wasm.as_ptr(), wasm.len()) };
    }
    RUNNING.set(Some((process, End::Exited(0))));
    let names = FUNCTIONS.map(|(name, _)| name).join(" ");
    // SAFETY: the host only reads the names, and nothing is borrowed while it calls back.
    unsafe { run(names.as_ptr(), names.len()) };
    let (process, end) = RUNNING.take().expect("it was set above");
    let result = (end == End::Exited(0)).then(|| process.finish(end, host)).transpose()?;
    let result =
        result.filter(|it| it.exit == 0).ok_or_else(|| Error::new("the program has failed"))?;
    Ok(serde_json::to_vec(&result)?)
}

/// Answers one of the program's calls with an error number, or with -1 if the program is to end.
#[unsafe(no_mangle)]
extern "C" fn taskgrove_wasi_call(
    function: usize,
    a: u64,
    b: u64,
    c: u64,
    d: u64,
    e: u64,
    f: u64,
    g: u64,
    h: u64,
    i: u64,
) -> i32 {
    RUNNING.with_borrow_mut(|running| {
        let (process, end) = running.as_mut().expect("only a running program calls");
        let answer =
            process.call(function, [a, b, c, d, e, f, g, h, i], &mut OtherInstance, &mut Imports);
        answer.map_err(|ended| *end = ended).map_or(-1, i32::from)
    })
}

struct OtherInstance;

impl Memory for OtherInstance {
    fn read(&self, address: u32, bytes: &mut [u8]) -> bool {
        // SAFETY: the host writes no more than `bytes` holds.
        unsafe { read(address, bytes.as_mut_ptr(), bytes.len()) }
    }

    fn write(&mut self, address: u32, bytes: &[u8]) -> bool {
        // SAFETY: the host only reads `bytes`.
        unsafe { write(address, bytes.as_ptr(), bytes.len()) }
    }
}
