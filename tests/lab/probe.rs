//! Builds `tests/programs/probe.c`, a program that tries what its arguments name.

use super::Lab;

/// The line of `docs/wasi.md` that begins with `compiler`.
pub fn documented_build(compiler: &str) -> String {
    let mut lines = include_str!("../../docs/wasi.md").lines();
    let line = lines.find(|line| line.starts_with(&format!("{compiler} --target"))).unwrap();
    match compiler {
        "rustc" => line.replace(
            "rustc --target wasm32-wasip1",
            &std::env::var("TASKGROVE_WASI_RUSTC").unwrap(),
        ),
        _ => line.replacen(' ', "-14 ", 1),
    }
}

impl Lab {
    /// Leaves `probe.wasm` and its source.
    pub fn build_probe(&self) {
        self.write("probe.c", include_str!("../programs/probe.c"));
        self.shell(&documented_build("clang").replace("model", "probe")).success();
    }
}
