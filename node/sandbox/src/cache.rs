//! Loads each module once, and keeps those that were used last.

use std::io;
use std::path::PathBuf;
use std::sync::{Arc, OnceLock};

use parking_lot::Mutex;
use taskgrove_protocol::BlobId;
use taskgrove_protocol::limits::{LOADED_MODULE_BYTES, LOADED_MODULES};

use crate::compile::{self, compile};
use crate::disk::Disk;
use crate::{LoadError, Module, validate, validate_command};

/// Compiles modules, and caches them in memory and on disk.
#[derive(Debug)]
pub struct Sandbox {
    disk: Option<Disk>,
    recent: Mutex<Recent>,
}

impl Sandbox {
    /// Does no work until the first load. Only the node's user may be able to write to the folder.
    pub fn new(cache_folder: Option<PathBuf>) -> Self {
        Self { disk: cache_folder.map(Disk::new), recent: Mutex::default() }
    }

    /// The module whose hash is `id`. It calls `wasm` for the bytes only if neither cache has it.
    ///
    /// Threads that ask at once share one attempt. A failure is not remembered beyond them.
    pub fn load<B: AsRef<[u8]>>(
        &self,
        id: BlobId,
        wasm: impl FnOnce() -> io::Result<B>,
    ) -> Result<Arc<Module>, LoadError> {
        self.load_checked(id, wasm, |wasm| match BlobId::of(wasm) == id {
            true => Ok(validate(wasm)?),
            false => Err(LoadError::WrongHash(id)),
        })
    }

    /// Like [`Self::load`], for a WASI program. Its `key` stands for its bytes, and is no blob's hash.
    pub fn load_command<B: AsRef<[u8]>>(
        &self,
        key: BlobId,
        wasm: impl FnOnce() -> io::Result<B>,
    ) -> Result<Arc<Module>, LoadError> {
        self.load_checked(key, wasm, |wasm| Ok(validate_command(wasm)?))
    }

    fn load_checked<B: AsRef<[u8]>>(
        &self,
        id: BlobId,
        wasm: impl FnOnce() -> io::Result<B>,
        check: impl FnOnce(&[u8]) -> Result<(), LoadError>,
    ) -> Result<Arc<Module>, LoadError> {
        let slot = self.recent.lock().slot(id);
        if let Some(Ok(module)) = slot.get() {
            return Ok(module.clone());
        }
        let loaded = slot.get_or_init(|| self.build(id, wasm, check).map(Arc::new)).clone();
        self.recent.lock().evict();
        loaded
    }

    #[expect(unsafe_code)]
    fn build<B: AsRef<[u8]>>(
        &self,
        id: BlobId,
        wasm: impl FnOnce() -> io::Result<B>,
        check: impl FnOnce(&[u8]) -> Result<(), LoadError>,
    ) -> Result<Module, LoadError> {
        let key = compile::key(id);
        if let Some(code) = self.disk.as_ref().and_then(|disk| disk.read(&key))
            // SAFETY: the checksum shows that this is what `compile` once gave for the same key.
            && let Ok(module) = unsafe { Module::from_code(code) }
        {
            return Ok(module);
        }
        let wasm = wasm().map_err(|error| LoadError::Unreadable(Arc::new(error)))?;
        check(wasm.as_ref())?;
        let code = compile(wasm.as_ref())?;
        if let Some(disk) = &self.disk {
            // A failure only costs compiling again after a restart.
            let _ = disk.write(&key, &code);
        }
        // SAFETY: it comes straight from `compile`.
        unsafe { Module::from_code(code) }.map_err(LoadError::compiler)
    }
}

/// One module's place, which is empty while it is being loaded.
type Slot = OnceLock<Result<Arc<Module>, LoadError>>;

/// The modules in memory, with the one used last at the front.
#[derive(Debug, Default)]
struct Recent(Vec<(BlobId, Arc<Slot>)>);

impl Recent {
    fn slot(&mut self, id: BlobId) -> Arc<Slot> {
        let known = self.0.iter().position(|(other, _)| *other == id);
        let slot = known.map(|index| self.0.remove(index).1);
        let slot = slot.filter(|slot| !matches!(slot.get(), Some(Err(_)))).unwrap_or_default();
        self.0.insert(0, (id, slot.clone()));
        slot
    }

    /// Drops failures and whatever passes the limits. The latest module stays, however large.
    fn evict(&mut self) {
        let (mut count, mut bytes) = (0, 0);
        self.0.retain(|(_, slot)| match slot.get() {
            None => true,
            Some(Err(_)) => false,
            Some(Ok(module)) => {
                count += 1;
                bytes += module.code_bytes();
                count == 1 || (count <= LOADED_MODULES && bytes <= LOADED_MODULE_BYTES)
            }
        });
    }
}
