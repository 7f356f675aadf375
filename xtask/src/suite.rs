//! The whole test suite, and the installing of what it needs.

use std::path::Path;
use std::process::{Command, Stdio};

use anyhow::{Context, Result};

use crate::{assets::Builder, cargo, imports, python, run, sshd};

/// The programs that tests call, each with the Debian package that has it.
const PROGRAMS: [(&str, &str); 16] = [
    ("chromium", "chromium"),
    ("clang++-14", "clang-14"),
    ("curl", "curl"),
    ("faketime", "faketime"),
    ("firefox-esr", "firefox-esr"),
    ("g++", "g++"),
    ("ip", "iproute2"),
    ("llvm-ar-14", "llvm-14"),
    ("make", "make"),
    ("nft", "nftables"),
    ("npm", "npm"),
    ("openssl", "openssl"),
    ("python3", "python3-venv"),
    ("ssh", "openssh-client"),
    ("unshare", "util-linux"),
    ("wasm-ld-14", "lld-14"),
];

/// With what gives the Python client's dependencies their types.
const PYTHON_CHECKERS: [&str; 4] =
    ["mypy==2.4.1", "ruff==0.17.5", "types-tqdm==4.70.0.20261217", "urllib3==2.8.1"];

pub fn run_all() -> Result<()> {
    install(&PROGRAMS)?;
    let assets = Builder::new()?;
    run(&mut cargo("fmt --all --check"))?;
    imports::check()?;
    check_python()?;
    check_javascript()?;
    assets.check()?;
    assets.clippy()?;
    run(&mut cargo("clippy --locked --workspace --all-targets -- --deny warnings"))?;
    run(cargo("test --locked --workspace --no-fail-fast -- --include-ignored")
        .env("TASKGROVE_SSHD", sshd::find_or_unpack()?)
        .env("TASKGROVE_WASM_TOOLCHAIN", assets.toolchain.programs()))?;
    test_in_browsers()
}

/// Uses the binary that `cargo test` has just built.
fn test_in_browsers() -> Result<()> {
    let target = std::env::var_os("CARGO_TARGET_DIR").unwrap_or("target".into());
    let binary = Path::new(&target).join("debug/taskgrove");
    run(Command::new("npm").args(["run", "test:browser"]).env("TASKGROVE_BINARY", binary))
}

/// `pyproject.toml` has the settings.
fn check_python() -> Result<()> {
    let python = python::environment(&PYTHON_CHECKERS)?;
    let module = |words: &str| run(Command::new(&python).arg("-m").args(words.split_whitespace()));
    module("ruff check")?;
    module("ruff format --check")?;
    module("mypy")
}

fn check_javascript() -> Result<()> {
    eprintln!("JavaScript is checked by the packages in package.json, which npm will now install.");
    let npm = |words: &str| run(Command::new("npm").args(words.split_whitespace()));
    npm("ci --prefer-offline --ignore-scripts --no-audit --no-fund")?;
    npm("run check")?;
    npm("test")
}

/// Installs the packages of those programs that are missing.
pub fn install(programs: &[(&str, &str)]) -> Result<()> {
    let missing = programs.iter().filter(|(program, _)| !is_installed(program));
    let packages: Vec<_> = missing.map(|(_, package)| *package).collect();
    if packages.is_empty() {
        return Ok(());
    }
    install_packages(&packages)
}

pub fn install_packages(packages: &[&str]) -> Result<()> {
    let names = packages.join(", ");
    eprintln!("This needs {names}, which will now be installed with apt-get.");
    run(apt_get().arg("update"))
        .and_then(|()| {
            run(apt_get().args(["install", "-y", "--no-install-recommends"]).args(packages))
        })
        .with_context(|| format!("install {names} by hand, and run this again"))
}

fn is_installed(program: &str) -> bool {
    std::env::split_paths(&search_path()).any(|folder| folder.join(program).is_file())
}

/// Network tools live in `sbin`, which is not on every user's path.
pub fn search_path() -> String {
    std::env::var("PATH").unwrap_or_default() + ":/usr/sbin:/sbin"
}

pub fn is_root() -> bool {
    let user = Command::new("id").arg("-u").stderr(Stdio::null()).output();
    user.is_ok_and(|user| user.stdout == b"0\n")
}

/// Its chatter is kept out of the tables that the benchmarks print.
pub fn apt_get() -> Command {
    let mut command = Command::new(if is_root() { "env" } else { "sudo" });
    command.args(["DEBIAN_FRONTEND=noninteractive", "apt-get"]).stdout(std::io::stderr());
    command
}
