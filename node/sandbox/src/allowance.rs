//! Gives one instance its memory, tables and stack, within the limits of its call.
#![expect(unsafe_code, reason = "wasmer hands over the parts of an instance as raw pointers")]

use std::ptr::NonNull;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicPtr, AtomicU32};

use taskgrove_protocol::limits::{WASM_STACK_BYTES, WASM_TABLE_ELEMENTS};
use wasmer::sys::vm::{
    self, LinearMemory, VMConfig, VMGlobal, VMGlobalDefinition, VMMemory, VMMemoryDefinition,
    VMOwnedMemory, VMTable, VMTableDefinition,
};
use wasmer::sys::{BaseTunables, Tunables};
use wasmer::{
    GlobalType, MemoryError, MemoryStyle, MemoryType, Pages, TableStyle, TableType, WASM_PAGE_SIZE,
};

/// What one instance may take, and what was learnt in giving it.
#[derive(Debug, Clone)]
pub(crate) struct Allowance(Arc<Shared>);

#[derive(Debug)]
struct Shared {
    memory: Pages,
    refused_memory: AtomicBool,
    lacks_address_space: AtomicBool,
    last_global: AtomicPtr<AtomicU32>,
}

impl Allowance {
    pub(crate) fn new(memory_bytes: u64) -> Self {
        let pages = u32::try_from(memory_bytes / WASM_PAGE_SIZE as u64).unwrap_or(u32::MAX);
        Self(Arc::new(Shared {
            memory: Pages(pages).min(Pages::max_value()),
            refused_memory: AtomicBool::new(false),
            lacks_address_space: AtomicBool::new(false),
            last_global: AtomicPtr::default(),
        }))
    }

    /// Whether the instance ever asked for memory that it did not get.
    pub(crate) fn refused_memory(&self) -> bool {
        self.0.refused_memory.load(Relaxed)
    }

    /// Whether the system would not reserve the addresses of the instance's memory.
    pub(crate) fn lacks_address_space(&self) -> bool {
        self.0.lacks_address_space.load(Relaxed)
    }

    /// Where the instance keeps its stop flag.
    pub(crate) fn stop_flag(&self) -> NonNull<AtomicU32> {
        NonNull::new(self.0.last_global.load(Relaxed)).expect("every instance has a stop flag")
    }

    fn note_refusal(&self) {
        self.0.refused_memory.store(true, Relaxed);
    }
}

impl Tunables for Allowance {
    fn memory_style(&self, memory: &MemoryType) -> MemoryStyle {
        BaseTunables::new().memory_style(memory)
    }

    fn table_style(&self, table: &TableType) -> TableStyle {
        BaseTunables::new().table_style(table)
    }

    fn create_host_memory(&self, _: &MemoryType, _: &MemoryStyle) -> Result<VMMemory, MemoryError> {
        Err(MemoryError::Generic("a prototype imports no memory".to_owned()))
    }

    fn create_host_table(&self, _: &TableType, _: &TableStyle) -> Result<VMTable, String> {
        Err("a prototype imports no table".to_owned())
    }

    unsafe fn create_vm_memory(
        &self,
        declared: &MemoryType,
        style: &MemoryStyle,
        location: NonNull<VMMemoryDefinition>,
    ) -> Result<VMMemory, MemoryError> {
        let maximum = declared.maximum.map_or(self.0.memory, |own| own.min(self.0.memory));
        let capped = MemoryType { maximum: Some(maximum), ..*declared };
        // SAFETY: our caller vouches for the location.
        let memory = unsafe { VMOwnedMemory::from_definition(&capped, style, location) };
        let memory = memory.inspect_err(|error| match error {
            MemoryError::Region(_) => self.0.lacks_address_space.store(true, Relaxed),
            _ => self.note_refusal(),
        })?;
        Ok(VMMemory(Box::new(WatchedMemory { memory, allowance: self.clone() })))
    }

    unsafe fn create_vm_table(
        &self,
        declared: &TableType,
        style: &TableStyle,
        location: NonNull<VMTableDefinition>,
    ) -> Result<VMTable, String> {
        let maximum = declared.maximum.unwrap_or(u32::MAX).min(WASM_TABLE_ELEMENTS);
        let capped = TableType { maximum: Some(maximum), ..*declared };
        // SAFETY: our caller vouches for the location.
        unsafe { VMTable::from_definition(&capped, style, location) }
    }

    unsafe fn create_vm_global(
        &self,
        global: GlobalType,
        location: NonNull<VMGlobalDefinition>,
    ) -> Result<VMGlobal, String> {
        self.0.last_global.store(location.as_ptr().cast(), Relaxed);
        // SAFETY: our caller vouches for the location.
        Ok(unsafe { VMGlobal::new_instance(global, location) })
    }

    fn vmconfig(&self) -> &VMConfig {
        &VMConfig { wasm_stack_size: Some(WASM_STACK_BYTES) }
    }
}

/// A memory that tells of a refused `memory.grow`, to explain the crash that tends to follow.
#[derive(Debug)]
struct WatchedMemory {
    memory: VMOwnedMemory,
    allowance: Allowance,
}

#[cfg(target_os = "linux")]
impl WatchedMemory {
    /// Maps the pages of a data segment at once. A fault for each would be most of a call's cost.
    fn populate(&self, start: usize, length: usize) {
        const MADV_POPULATE_WRITE: i32 = 23;
        const PAGE_BYTES: usize = 4096;
        unsafe extern "C" {
            fn madvise(address: *mut std::ffi::c_void, length: usize, advice: i32) -> i32;
        }
        // SAFETY: the definition lives as long as the instance, which is not running yet.
        let VMMemoryDefinition { base, current_length } = unsafe { self.vmmemory().read() };
        let (first, end) = (start - start % PAGE_BYTES, start.saturating_add(length));
        if length > PAGE_BYTES && end <= current_length {
            // SAFETY: the range is inside the memory, and this advice changes no byte. If the
            // kernel is too old or has larger pages it fails, and the faults happen after all.
            unsafe { madvise(base.add(first).cast(), end - first, MADV_POPULATE_WRITE) };
        }
    }
}

impl LinearMemory for WatchedMemory {
    fn grow(&mut self, delta: Pages) -> Result<Pages, MemoryError> {
        self.memory.grow(delta).inspect_err(|_| self.allowance.note_refusal())
    }

    unsafe fn initialize_with_data(&self, start: usize, data: &[u8]) -> Result<(), vm::Trap> {
        #[cfg(target_os = "linux")]
        self.populate(start, data.len());
        // SAFETY: our caller vouches that the instance is being made.
        unsafe { self.memory.initialize_with_data(start, data) }
    }

    fn ty(&self) -> MemoryType {
        self.memory.ty()
    }

    fn size(&self) -> Pages {
        self.memory.size()
    }

    fn style(&self) -> MemoryStyle {
        self.memory.style()
    }

    fn vmmemory(&self) -> NonNull<VMMemoryDefinition> {
        self.memory.vmmemory()
    }

    fn try_clone(&self) -> Result<Box<dyn LinearMemory + Send + Sync>, MemoryError> {
        self.memory.try_clone()
    }

    fn copy(&self) -> Result<Box<dyn LinearMemory + Send + Sync>, MemoryError> {
        LinearMemory::copy(&self.memory)
    }
}
