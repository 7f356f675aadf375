//! The module's exports, and the script that the host hands over before a call.

#![allow(unsafe_code)]

use std::{slice, sync::OnceLock};

use taskgrove_sdk::{
    Error, Function, Host, Result,
    wire::{Reply, Request},
};

use crate::call::{Call, Script};

static SCRIPT: OnceLock<&[u8]> = OnceLock::new();

#[unsafe(no_mangle)]
extern "C" fn taskgrove_v1_script(address: *const u8, length: usize) {
    // SAFETY: the host wrote this where `taskgrove_v1_alloc` told it to, which is never freed.
    SCRIPT.get_or_init(|| unsafe { slice::from_raw_parts(address, length) });
}

taskgrove_sdk::export!(@server serve);

/// QuickJS's only clock, in microseconds. Defined here, it is no import, and time stands still.
#[unsafe(no_mangle)]
extern "C" fn __rquickjs_host_now_us() -> f64 {
    0.0
}

fn serve(function: Function, request: &[u8], seed: u64, _: &mut dyn Host) -> Vec<u8> {
    let reply = script().and_then(|script| Call { script, function, request, seed }.run());
    reply.unwrap_or_else(|error| Reply::Error(error).encode())
}

fn script() -> Result<Script<'static>> {
    let mut request = Request(SCRIPT.get().ok_or_else(|| Error::new("no script was given"))?);
    let (name, text) = (request.bytes()?, request.bytes()?);
    Ok(Script { name, text: text.strip_prefix("\u{feff}".as_bytes()).unwrap_or(text) })
}
