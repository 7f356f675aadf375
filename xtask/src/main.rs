//! Taskgrove's development commands: `cargo xtask COMMAND`.

mod assets;
mod browsers;
mod compare;
mod crowd;
mod dist;
mod fuzz;
mod imports;
mod install;
mod isolation;
mod kernel;
mod measure;
mod nodes;
mod public_suites;
mod python;
mod servers;
mod steps;
mod suite;
mod toolchain;
mod wheel;

use std::env;
use std::path::PathBuf;
use std::process::Command;

use anyhow::{Context, Result, bail, ensure};

const USAGE: &str = "\
usage: cargo xtask COMMAND

  test     install what the suite needs, then check formatting and lints, and run every test
  assets   build the WebAssembly in node/assets, or compare it with its source: [--check | NAME...]
  imports  check that crates and modules import only what they may
  dist     make a tarball, a Debian package and a wheel, in target/dist
  compare  measure the figures of docs/performance.md, or some: [kernel] [cluster] [crowd] [browsers]
           [dispatch] [python] [cubature] [start] [scaling] [data] [sweep] [large] [waiting] [growth]
  suites   run the tests of CPython, joblib and Dask on the Python executor
  fuzz     feed the parsers with what libFuzzer makes up: [SECONDS for each]
  trust    count the lies that pass in the simulator, and what checking costs: [SEEDS]
  soak     run the fault simulator on many seeds: [--seeds N] [--seed S]

TASKGROVE_BINARY names a ready binary to measure or pack, in place of a release build.";

fn main() -> Result<()> {
    let own_folder = env::var("CARGO_MANIFEST_DIR").context("run this as `cargo xtask`")?;
    env::set_current_dir(format!("{own_folder}/.."))?;
    let mut args = env::args().skip(1);
    match args.next().as_deref() {
        Some("test") => suite::run_all(),
        Some("assets") => assets::run_command(&args.collect::<Vec<_>>()),
        Some("imports") => imports::check(),
        Some("dist") => dist::run(),
        Some("fuzz") => fuzz::run_command(args.next()),
        Some("compare") => compare::run_command(&args.collect::<Vec<_>>()),
        Some("suites") => public_suites::run(),
        Some("trust") => run(cargo("run --release --example trust --").args(args)),
        Some("soak") => run(cargo("run --release --example soak --").args(args)),
        _ => bail!(USAGE),
    }
}

/// The cargo that runs us, with these words as its arguments.
fn cargo(words: &str) -> Command {
    let mut command = Command::new(env::var_os("CARGO").unwrap_or("cargo".into()));
    command.args(words.split_whitespace());
    forget_own_package(&mut command);
    command
}

/// `cargo run` describes xtask in these variables. Some build scripts watch them, and would
/// rebuild their crates at every change between a cargo started here and one started by hand.
fn forget_own_package(cargo: &mut Command) {
    for (name, _) in env::vars_os() {
        let text = name.to_string_lossy();
        if text.starts_with("CARGO_MANIFEST_") || text.starts_with("CARGO_PKG_") {
            cargo.env_remove(name);
        }
    }
}

/// Where downloads are kept from one run, and one checkout, to the next.
fn cache_folder() -> Option<PathBuf> {
    let cache = env::var_os("XDG_CACHE_HOME").filter(|cache| !cache.is_empty()).map(PathBuf::from);
    Some(cache.or_else(|| Some(env::home_dir()?.join(".cache")))?.join("taskgrove"))
}

fn run(command: &mut Command) -> Result<()> {
    let words = [command.get_program()].into_iter().chain(command.get_args());
    let words = words.map(|word| word.to_string_lossy()).collect::<Vec<_>>().join(" ");
    steps::announce(&format!("$ {words}"), command)?;
    let status = command.status().with_context(|| format!("cannot run `{words}`"))?;
    ensure!(status.success(), "`{words}` failed");
    Ok(())
}

/// What a command prints.
fn output(command: &mut Command) -> Result<String> {
    let program = command.get_program().display().to_string();
    let output = command.output().with_context(|| format!("cannot run `{program}`"))?;
    ensure!(output.status.success(), "`{program}`: {}", String::from_utf8_lossy(&output.stderr));
    Ok(String::from_utf8(output.stdout)?)
}
