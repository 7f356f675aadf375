//! The guest's side of the ABI: its imports, and how requests and replies cross the boundary.

#![allow(unsafe_code)]

use std::panic::{self, PanicHookInfo};

use crate::{BlobName, Halt, Host};

#[link(wasm_import_module = "taskgrove_v1")]
unsafe extern "C" {
    // Rust knows an import by its module too, so this does not clash with the logarithm in libm.
    fn log(text: *const u8, length: usize);
    safe fn progress(fraction: f64);
    fn checkpoint_save(data: *const u8, length: usize);
    fn checkpoint_load(buffer: *mut u8, capacity: usize) -> isize;
    fn blob_write(data: *const u8, length: usize, name: &mut BlobName);
    fn blob_read(name: &BlobName, offset: u64, buffer: *mut u8, capacity: usize) -> u64;
}

/// The host behind the module's imports. It halts a call by a trap, so these never fail.
pub struct Imports;

impl Host for Imports {
    fn log(&mut self, line: &str) -> Result<(), Halt> {
        // SAFETY: the host only reads the line.
        unsafe { log(line.as_ptr(), line.len()) };
        Ok(())
    }

    fn progress(&mut self, fraction: f64) -> Result<(), Halt> {
        progress(fraction);
        Ok(())
    }

    fn save_checkpoint(&mut self, bytes: &[u8]) -> Result<(), Halt> {
        // SAFETY: the host only reads the bytes.
        unsafe { checkpoint_save(bytes.as_ptr(), bytes.len()) };
        Ok(())
    }

    fn load_checkpoint(&mut self) -> Result<Option<Vec<u8>>, Halt> {
        // SAFETY: the host writes no more than the buffer holds.
        let load =
            |buffer: &mut [u8]| unsafe { checkpoint_load(buffer.as_mut_ptr(), buffer.len()) };
        let Ok(length) = usize::try_from(load(&mut [])) else { return Ok(None) };
        let mut bytes = vec![0; length];
        load(&mut bytes);
        Ok(Some(bytes))
    }

    fn write_blob(&mut self, bytes: &[u8]) -> Result<BlobName, Halt> {
        let mut name = [0; size_of::<BlobName>()];
        // SAFETY: the host only reads the bytes, and writes exactly one name.
        unsafe { blob_write(bytes.as_ptr(), bytes.len(), &mut name) };
        Ok(name)
    }

    fn read_blob(&mut self, name: &BlobName, offset: u64, buffer: &mut [u8]) -> Result<u64, Halt> {
        // SAFETY: the host writes no more than the buffer holds.
        Ok(unsafe { blob_read(name, offset, buffer.as_mut_ptr(), buffer.len()) })
    }
}

/// Makes one call, and packs its reply's address and length.
///
/// Neither requests nor replies are freed, since the instance ends with the call.
pub fn answer(call: impl FnOnce(&mut dyn Host) -> Vec<u8>) -> u64 {
    panic::set_hook(Box::new(log_panic));
    let reply = call(&mut Imports).leak();
    (reply.as_ptr() as u64) << 32 | reply.len() as u64
}

/// A panic ends in a trap that says nothing, so its story has to reach the log first.
fn log_panic(panic: &PanicHookInfo) {
    let place = panic.location().map(|place| format!(" at {place}")).unwrap_or_default();
    let message = panic.payload_as_str().unwrap_or("no message");
    _ = Imports.log(&format!("panicked{place}: {message}"));
}

#[unsafe(no_mangle)]
extern "C" fn taskgrove_v1_alloc(length: usize) -> *mut u8 {
    Box::leak(Box::<[u8]>::new_uninit_slice(length)).as_mut_ptr().cast()
}
