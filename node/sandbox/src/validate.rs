//! Checks a module against the ABI, without compiling it.

use taskgrove_protocol::limits::{WASM_BYTES, WASM_TABLE_ELEMENTS, WASM_TABLES};
use wasmer::wasmparser::types::{EntityType, Types, TypesRef};
use wasmer::wasmparser::{BinaryReaderError, FuncType, Parser, Payload, Validator, WasmFeatures};

use crate::abi;

const MAGIC: &[u8] = b"\0asm";

/// WebAssembly 2.0 is just what the ABI allows. Every browser runs it, and with the same results.
const ALLOWED: WasmFeatures = WasmFeatures::WASM2;

/// What to call the features beyond [`ALLOWED`]. One that builds on another comes before it.
const REFUSED: [(WasmFeatures, &str); 12] = [
    (WasmFeatures::THREADS, "threads (atomics or shared memory)"),
    (WasmFeatures::RELAXED_SIMD, "relaxed SIMD"),
    (WasmFeatures::LEGACY_EXCEPTIONS, "exceptions"),
    (WasmFeatures::EXCEPTIONS, "exceptions"),
    (WasmFeatures::TAIL_CALL, "tail calls"),
    (WasmFeatures::MEMORY64, "64-bit memory"),
    (WasmFeatures::MULTI_MEMORY, "several memories"),
    (WasmFeatures::GC, "garbage collection"),
    (WasmFeatures::FUNCTION_REFERENCES.union(WasmFeatures::GC), "typed function references"),
    (WasmFeatures::EXTENDED_CONST, "extended constant expressions"),
    (WasmFeatures::WIDE_ARITHMETIC, "wide arithmetic"),
    (WasmFeatures::CUSTOM_PAGE_SIZES, "custom page sizes"),
];

/// Why a module is no prototype.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum Invalid {
    /// The module has this many bytes.
    #[error(
        "the module has {0} bytes, and the limit is {WASM_BYTES}; \
         strip its debug information, and pass data as blobs"
    )]
    TooLarge(usize),
    /// The module does not begin as WebAssembly does.
    #[error("this is not a WebAssembly module; build one for wasm32 and give the .wasm file")]
    NotWasm,
    /// The module ends too early.
    #[error("the module is truncated; copy or build it again")]
    Truncated,
    /// The module breaks the rules of WebAssembly itself.
    #[error("the module is not valid WebAssembly: {0}; build it again")]
    Malformed(String),
    /// The module uses this feature.
    #[error("the module uses {0}, which sandboxed code may not; build it without that feature")]
    Feature(&'static str),
    /// The module has a start section.
    #[error("the module has a start section; export that function as `_initialize` instead")]
    Start,
    /// The module's tables pass the limits.
    #[error(
        "the module's tables are too large; \
         keep to {WASM_TABLES} tables of {WASM_TABLE_ELEMENTS} elements each"
    )]
    Tables,
    /// An import or export belongs to another version of the ABI.
    #[error(
        "`{name}` belongs to version {version} of the prototype ABI, and this Taskgrove has \
         version {}; build the module with the SDK or header of this Taskgrove",
        abi::VERSION
    )]
    Version {
        /// The import or export.
        name: String,
        /// The version of the ABI that the import or export belongs to.
        version: u32,
    },
    /// The module has this import from WASI.
    #[error(
        "the module imports `{0}`, but a prototype has no WASI: no files, clock, network or \
         entropy; build it for wasm32-unknown-unknown, or remove what calls that function. \
         `taskgrove exec` and `sweep` run WASI programs"
    )]
    Wasi(String),
    /// The module has this import, which the ABI lacks.
    #[error(
        "the module imports `{0}`, which Taskgrove does not provide; define it in the module. \
         The only imports are log, progress, checkpoint_save, checkpoint_load, blob_write and \
         blob_read, from `{module}`",
        module = abi::IMPORT_MODULE
    )]
    Import(String),
    /// A WASI program has this import, which is of threads or sockets.
    #[error(
        "the module needs {0} (it imports `{1}`), which the sandbox does not offer; build it without them"
    )]
    NotOffered(&'static str, String),
    /// A WASI program has this import, which WASI preview 1 lacks.
    #[error(
        "the module imports `{0}`, which is not in WASI preview 1; build it for wasm32-wasip1, \
         and leave no function undefined"
    )]
    NotWasi(String),
    /// The module lacks this export of a WASI program.
    #[error(
        "the module does not export `{0}`, so it is no WASI program; for a prototype, use `taskgrove run`"
    )]
    NotCommand(&'static str),
    /// The module lacks this export.
    #[error(
        "the module does not export `{0}`, as every prototype must; \
         `taskgrove prototype new` writes one that does"
    )]
    MissingExport(&'static str),
    /// An import or export has the wrong type.
    #[error("the module's `{name}` is {found}; make it {expected}")]
    Signature {
        /// The import or export.
        name: String,
        /// The type that the import or export has.
        found: String,
        /// The type that the ABI gives the import or export.
        expected: String,
    },
}

/// Checks that `wasm` is a prototype.
pub fn validate(wasm: &[u8]) -> Result<(), Invalid> {
    let types = parse_allowed(wasm)?;
    let types = types.as_ref();
    for (module, name, entity) in types.core_imports().into_iter().flatten() {
        check_import(types, module, name, entity)?;
    }
    for (name, entity) in types.core_exports().into_iter().flatten() {
        check_export(types, name, entity)?;
    }
    check_required_exports(types)?;
    check_tables(types)?;
    check_no_start(wasm)
}

/// The contents of the first custom section of this name.
pub fn custom_section<'a>(wasm: &'a [u8], name: &str) -> Option<&'a [u8]> {
    payloads(wasm).find_map(|payload| match payload {
        Payload::CustomSection(section) if section.name() == name => Some(section.data()),
        _ => None,
    })
}

/// The parts of a module, as far as they can be read.
pub(crate) fn payloads(wasm: &[u8]) -> impl Iterator<Item = Payload<'_>> {
    Parser::new(0).parse_all(wasm).map_while(Result::ok)
}

/// Checks that `wasm` is a module with only the features that every peer has.
pub(crate) fn parse_allowed(wasm: &[u8]) -> Result<Types, Invalid> {
    check_envelope(wasm)?;
    parse(wasm, ALLOWED).map_err(|error| diagnose(wasm, &error))
}

fn check_envelope(wasm: &[u8]) -> Result<(), Invalid> {
    if !wasm.starts_with(MAGIC) {
        Err(Invalid::NotWasm)
    } else if wasm.len() > WASM_BYTES {
        Err(Invalid::TooLarge(wasm.len()))
    } else if Parser::is_component(wasm) {
        Err(Invalid::Feature("the component model"))
    } else {
        Ok(())
    }
}

fn parse(wasm: &[u8], features: WasmFeatures) -> Result<Types, BinaryReaderError> {
    Validator::new_with_features(features).validate_all(wasm)
}

/// The parser does not always say which feature it missed, so find one that the module needs.
fn diagnose(wasm: &[u8], error: &BinaryReaderError) -> Invalid {
    let known = REFUSED.iter().fold(ALLOWED, |known, (feature, _)| known | *feature);
    if let Err(error) = parse(wasm, known) {
        return damage(&error);
    }
    let needed = REFUSED.iter().find(|(feature, _)| parse(wasm, known - *feature).is_err());
    needed.map_or_else(|| damage(error), |(_, name)| Invalid::Feature(name))
}

fn damage(error: &BinaryReaderError) -> Invalid {
    // The second is what a cut between two sections looks like.
    let signs = ["unexpected end-of-file", "code section is absent"];
    match signs.iter().any(|sign| error.message().contains(sign)) {
        true => Invalid::Truncated,
        false => Invalid::Malformed(printable(&error.to_string())),
    }
}

fn check_import(
    types: TypesRef<'_>,
    module: &str,
    name: &str,
    entity: EntityType,
) -> Result<(), Invalid> {
    let full_name = printable(&format!("{module}.{name}"));
    check_version(&full_name, module)?;
    match abi::import_type(name) {
        Some(expected) if module == abi::IMPORT_MODULE => {
            check_function(types, &full_name, entity, &expected)
        }
        _ if module.starts_with("wasi") => Err(Invalid::Wasi(full_name)),
        _ => Err(Invalid::Import(full_name)),
    }
}

fn check_export(types: TypesRef<'_>, name: &str, entity: EntityType) -> Result<(), Invalid> {
    check_version(name, name)?;
    match abi::export_type(name) {
        Some(expected) => check_function(types, name, entity, &expected),
        None if name == abi::MEMORY && !matches!(entity, EntityType::Memory(_)) => {
            Err(mistyped(types, name, entity, "a memory".to_owned()))
        }
        None => Ok(()),
    }
}

fn check_version(name: &str, versioned_part: &str) -> Result<(), Invalid> {
    match abi::version_of(versioned_part) {
        None | Some(abi::VERSION) => Ok(()),
        Some(version) => Err(Invalid::Version { name: printable(name), version }),
    }
}

pub(crate) fn check_function(
    types: TypesRef<'_>,
    name: &str,
    entity: EntityType,
    expected: &FuncType,
) -> Result<(), Invalid> {
    match entity {
        EntityType::Func(id) if types[id].unwrap_func() == expected => Ok(()),
        _ => Err(mistyped(types, name, entity, expected.to_string())),
    }
}

fn mistyped(types: TypesRef<'_>, name: &str, entity: EntityType, expected: String) -> Invalid {
    let found = match entity {
        EntityType::Func(id) | EntityType::FuncExact(id) => printable(&types[id].to_string()),
        EntityType::Table(_) => "a table".to_owned(),
        EntityType::Memory(_) => "a memory".to_owned(),
        EntityType::Global(_) => "a global".to_owned(),
        EntityType::Tag(_) => "a tag".to_owned(),
    };
    Invalid::Signature { name: name.to_owned(), found, expected }
}

fn check_required_exports(types: TypesRef<'_>) -> Result<(), Invalid> {
    let exported =
        |wanted| types.core_exports().into_iter().flatten().any(|(name, _)| name == wanted);
    let missing = abi::REQUIRED_EXPORTS.into_iter().find(|&name| !exported(name));
    missing.map_or(Ok(()), |name| Err(Invalid::MissingExport(name)))
}

pub(crate) fn check_tables(types: TypesRef<'_>) -> Result<(), Invalid> {
    let count = types.table_count();
    let fits = |index| types.table_at(index).initial <= u64::from(WASM_TABLE_ELEMENTS);
    if count <= WASM_TABLES && (0..count).all(fits) { Ok(()) } else { Err(Invalid::Tables) }
}

/// A start function would run while the instance is made, before anything could stop it.
pub(crate) fn check_no_start(wasm: &[u8]) -> Result<(), Invalid> {
    match payloads(wasm).any(|payload| matches!(payload, Payload::StartSection { .. })) {
        true => Err(Invalid::Start),
        false => Ok(()),
    }
}

/// Makes text that a module chose short enough, and safe, for a terminal.
pub(crate) fn printable(text: &str) -> String {
    const CHARACTERS: usize = 200;
    text.chars().filter(|character| !character.is_control()).take(CHARACTERS).collect()
}
