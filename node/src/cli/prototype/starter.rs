//! `prototype new`: a working prime count in each language, that needs nothing from this repository.

use std::fs;
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use anyhow::Context;
use serde_json::json;

use crate::cli::{Exit, OrUsage, Printer};

const INPUT: &str = r#"--input '{"from": 0, "to": 100000}'"#;

#[derive(clap::Args)]
pub struct Args {
    /// The file to make, or for all but JavaScript the folder
    name: PathBuf,
    #[arg(long, alias = "language", value_enum, default_value = "js")]
    lang: Language,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Language {
    /// Needs no toolchain
    #[value(alias = "javascript")]
    Js,
    /// Needs Rust's wasm32-unknown-unknown target
    Rust,
    /// Needs clang, lld and make
    C,
    /// An ordinary C program, to sweep in the sandbox. Needs clang, lld, wasi-libc and make
    Wasi,
}

/// Each file's name in the starter, with its text from `prototypes/`. The SDK's sources keep their names.
macro_rules! files {
    ($($name:literal = $source:literal),*; $($sdk:literal),*) => {&[
        $(($name, include_str!(concat!("../../../../prototypes/", $source))),)*
        $((concat!("sdk/src/", $sdk), include_str!(concat!("../../../../prototypes/sdk/src/", $sdk))),)*
    ]};
}

const JAVASCRIPT: &str = include_str!("../../../../prototypes/starters/javascript/prototype.js");

/// The SDK is on no registry, so the starter carries a copy.
const RUST: &[(&str, &str)] = files! {
    "Cargo.toml" = "starters/rust/Cargo.toml.template",
    "src/lib.rs" = "starters/rust/lib.rs",
    "sdk/Cargo.toml" = "starters/rust/sdk.toml.template";
    "context.rs", "data.rs", "error.rs", "finite.rs", "host.rs", "lib.rs", "json.rs", "local.rs",
    "mapreduce/emitter.rs", "mapreduce/mapper.rs", "mapreduce/merge.rs", "mapreduce/mod.rs",
    "mapreduce/plan.rs", "mapreduce/run.rs", "mapreduce/tree.rs", "prototype.rs", "serve.rs",
    "text.rs", "wasm.rs", "wire.rs", "zstd.rs"
};

const C: &[(&str, &str)] = files! {
    "Makefile" = "starters/c/Makefile",
    "prototype.c" = "starters/c/prototype.c",
    "taskgrove.h" = "c/taskgrove.h";
};

const WASI: &[(&str, &str)] = files! {
    "Makefile" = "starters/wasi/Makefile",
    "model.c" = "starters/wasi/model.c";
};

/// Never replaces a file.
pub fn write(Args { name, lang }: &Args, out: Printer) -> Result<(), Exit> {
    let is_script =
        name.extension().is_some_and(|extension| extension == "js" || extension == "mjs");
    let path = match lang {
        Language::Js if !is_script => name.with_added_extension("js"),
        _ => name.clone(),
    };
    let shown = path.display();
    let prototype = |build: &str, module: &str| {
        format!(
            "counts primes. Next:\n  {build}taskgrove prototype test {module} {INPUT}\n  taskgrove run {module} {INPUT}"
        )
    };
    let (written, advice) = match lang {
        Language::Js => (write_file(&path, JAVASCRIPT), prototype("", &shown.to_string())),
        Language::C => (
            write_folder(&path, C),
            prototype(&format!("cd {shown}\n  make\n  "), "prototype.wasm"),
        ),
        Language::Rust => {
            let build = format!(
                "cd {shown}\n  rustup target add wasm32-unknown-unknown\n  cargo build --release --target wasm32-unknown-unknown\n  "
            );
            (
                write_folder(&path, RUST),
                prototype(&build, "target/wasm32-unknown-unknown/release/prototype.wasm"),
            )
        }
        Language::Wasi => {
            let sweep = "taskgrove sweep --vary rate=2.5..4..0.5 --columns -- ./model.wasm {rate}";
            (
                write_folder(&path, WASI),
                format!("iterates the logistic map. Next:\n  cd {shown}\n  make\n  {sweep}"),
            )
        }
    };
    written.with_context(|| format!("cannot make {shown}")).or_usage()?;
    let text = format!("Made {shown}, which {advice}");
    out.print(&text, &json!({ "path": shown.to_string() }))
}

fn write_file(path: &Path, text: &str) -> io::Result<()> {
    fs::File::create_new(path)?.write_all(text.as_bytes())
}

fn write_folder(folder: &Path, files: &[(&str, &str)]) -> io::Result<()> {
    fs::create_dir(folder)?;
    files.iter().try_for_each(|(name, text)| {
        let path = folder.join(name);
        fs::create_dir_all(path.parent().unwrap_or(folder))?;
        write_file(&path, text)
    })
}
