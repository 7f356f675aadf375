//! The names and types that `docs/abi.md` fixes.

use taskgrove_sdk::Function;
use wasmer::wasmparser::FuncType;
use wasmer::wasmparser::ValType::{F64, I32, I64};

pub(crate) const VERSION: u32 = 1;

pub(crate) const IMPORT_MODULE: &str = "taskgrove_v1";
pub(crate) const MEMORY: &str = "memory";
pub(crate) const INITIALIZE: &str = "_initialize";
pub(crate) const ALLOC: &str = "taskgrove_v1_alloc";
pub(crate) const SCRIPT: &str = "taskgrove_v1_script";
pub(crate) const DIVIDE: &str = "taskgrove_v1_divide";
pub(crate) const COMPUTE: &str = "taskgrove_v1_compute";
pub(crate) const MERGE: &str = "taskgrove_v1_merge";
pub(crate) const VALIDATE: &str = "taskgrove_v1_validate";

pub(crate) const REQUIRED_EXPORTS: [&str; 3] = [MEMORY, ALLOC, COMPUTE];

/// What a module means by leaving out `divide` or `validate`.
pub(crate) const LEAF_REPLY: [u8; 1] = [0];
/// The first byte of a reply that is an error.
pub(crate) const ERROR_TAG: u8 = 3;

pub(crate) fn export_name(function: Function) -> &'static str {
    match function {
        Function::Divide => DIVIDE,
        Function::Compute => COMPUTE,
        Function::Merge => MERGE,
        Function::Validate => VALIDATE,
    }
}

/// The type of an exported function, if the ABI has one of this name.
pub(crate) fn export_type(name: &str) -> Option<FuncType> {
    match name {
        INITIALIZE => Some(FuncType::new([], [])),
        ALLOC => Some(FuncType::new([I32], [I32])),
        SCRIPT => Some(FuncType::new([I32, I32], [])),
        DIVIDE | COMPUTE | MERGE | VALIDATE => Some(FuncType::new([I32, I32, I64], [I64])),
        _ => None,
    }
}

/// The type of an import from [`IMPORT_MODULE`], if the ABI has one of this name.
pub(crate) fn import_type(name: &str) -> Option<FuncType> {
    match name {
        "log" | "checkpoint_save" => Some(FuncType::new([I32, I32], [])),
        "progress" => Some(FuncType::new([F64], [])),
        "checkpoint_load" => Some(FuncType::new([I32, I32], [I32])),
        "blob_write" => Some(FuncType::new([I32, I32, I32], [])),
        "blob_read" => Some(FuncType::new([I32, I64, I32, I32], [I64])),
        _ => None,
    }
}

/// The version of the ABI that an export's name or an import's module belongs to.
pub(crate) fn version_of(name: &str) -> Option<u32> {
    name.strip_prefix("taskgrove_v")?.split('_').next()?.parse().ok()
}
