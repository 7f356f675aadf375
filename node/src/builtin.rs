//! The modules that every binary carries. `cargo xtask assets` builds them from `prototypes/`.

use std::sync::LazyLock;

use bytes::Bytes;
use taskgrove_protocol::BlobId;

pub struct BuiltIn {
    pub name: &'static str,
    wasm: &'static [u8],
    hash: LazyLock<BlobId>,
}

macro_rules! built_in {
    ($name:literal) => {{
        static WASM: &[u8] = include_bytes!(concat!("../assets/", $name, ".wasm"));
        BuiltIn { name: $name, wasm: WASM, hash: LazyLock::new(|| BlobId::of(WASM)) }
    }};
}

pub static INTEGRAL: BuiltIn = built_in!("integral");
static DETERMINANT: BuiltIn = built_in!("determinant");
static PI: BuiltIn = built_in!("pi");

/// The interpreter of JavaScript prototypes.
pub static JAVASCRIPT: BuiltIn = built_in!("javascript");

/// Those that can be run by name.
pub static PROTOTYPES: [&BuiltIn; 3] = [&INTEGRAL, &DETERMINANT, &PI];

pub fn all() -> impl Iterator<Item = &'static BuiltIn> {
    PROTOTYPES.into_iter().chain([&JAVASCRIPT])
}

/// The module of this hash.
pub fn find(blob: BlobId) -> Option<Bytes> {
    all().find(|module| module.hash() == blob).map(BuiltIn::wasm)
}

impl BuiltIn {
    pub fn hash(&self) -> BlobId {
        *self.hash
    }

    pub fn wasm(&self) -> Bytes {
        Bytes::from_static(self.wasm)
    }
}
