//! The modules that every binary carries. `cargo xtask assets` builds them from `prototypes/`.

use std::sync::LazyLock;

use bytes::Bytes;
use taskgrove_protocol::{BlobId, Reference};

pub struct BuiltIn {
    pub name: &'static str,
    wasm: &'static [u8],
    hash: LazyLock<BlobId>,
}

macro_rules! built_in {
    ($name:literal) => {{
        static WASM: &[u8] = include_bytes!(concat!("../../assets/", $name, ".wasm"));
        BuiltIn { name: $name, wasm: WASM, hash: LazyLock::new(|| BlobId::of(WASM)) }
    }};
}

pub static INTEGRAL: BuiltIn = built_in!("integral");
static DETERMINANT: BuiltIn = built_in!("determinant");
static PI: BuiltIn = built_in!("pi");
static WORDCOUNT: BuiltIn = built_in!("wordcount");

/// The root of a job that runs something for each row of a table.
pub static ROWS: BuiltIn = built_in!("rows");
/// The root of a job that is made of steps.
pub static WORKFLOW: BuiltIn = built_in!("workflow");

/// The interpreter of JavaScript prototypes.
pub static JAVASCRIPT: BuiltIn = built_in!("javascript");

/// The interpreter's `Math`, for a script that runs on a browser's own engine. It goes inside that script's blob.
pub static MATH: BuiltIn = built_in!("math");

/// What browsers run WASI programs with. Nodes have the same code natively.
pub static WASI: BuiltIn = built_in!("wasi");

/// The built-in modules that can be run by name.
pub static PROTOTYPES: [&BuiltIn; 4] = [&INTEGRAL, &DETERMINANT, &PI, &WORDCOUNT];

pub fn all() -> impl Iterator<Item = &'static BuiltIn> {
    PROTOTYPES.into_iter().chain([&JAVASCRIPT, &ROWS, &WASI, &WORKFLOW])
}

/// A millisecond or two of arithmetic, in which any wrong bit reaches the output.
pub fn reference() -> Reference {
    let formula = "sin(3*x)*exp(-x/9) + ln(1 + x^2)/sqrt(x)";
    let seed = Reference::SEED;
    Reference {
        name: "built-in".to_owned(),
        version: 1,
        prototype: INTEGRAL.hash().into(),
        input: format!(r#"{{"formula":"{formula}","from":1,"to":50.{seed},"depth":16,"tasks":1}}"#),
    }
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
