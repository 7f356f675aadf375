//! The whole test suite: what it needs, its steps, and which of them run side by side.
//!
//! Whatever compiles runs in the foreground, so only one cargo compiles at a time, and none while
//! tests with timeouts are running.

use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::thread;

use anyhow::{Context, Result, ensure};
use serde_json::Value;

use crate::assets::Builder;
use crate::steps::{Step, Summary};
use crate::{cargo, imports, install, python, run, servers, wheel};

/// The programs that tests call, each with the Debian package that has it.
pub const PROGRAMS: [(&str, &str); 19] = [
    ("WebKitWebDriver", "webkit2gtk-driver"),
    ("Xvfb", "xvfb"),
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
    ("zstd", "zstd"),
];

/// The checkers of Python, and the packages that give the client's dependencies their types.
const PYTHON_CHECKERS: [&str; 5] = [
    "mypy==2.4.1",
    "ruff==0.17.5",
    "types-tqdm==4.70.0.20261217",
    "urllib3==2.8.1",
    "xxhash==4.1.0",
];

/// The packages that tests use as a scientist would.
const PYTHON_TOOLS: [&str; 6] = [
    "dask==2026.8.0",
    "joblib==1.6.0",
    "pandas==3.1.2",
    "snakemake==9.27.2",
    "snakemake-executor-plugin-cluster-sync==0.1.5",
    "uv==0.14.0",
];

/// The suite that runs real nodes.
const PROCESS_SUITE: &str = "processes";

/// A test of real nodes waits for about half of its time, so two keep a core busy. More would only
/// bring each test nearer to its timeouts.
const PROCESS_TESTS_PER_CORE: usize = 2;

/// A test program that cargo has built.
struct RustSuite {
    name: String,
    program: PathBuf,
    /// The folder of its package, in which cargo would run it.
    folder: PathBuf,
}

/// `cargo xtask test`
pub fn run_all() -> Result<()> {
    // Installing may ask for a password, so it comes first and has the terminal to itself.
    install::programs(&PROGRAMS)?;
    install::absent_packages(&install::WASI_LIBRARIES)?;
    let assets = Builder::new()?;
    let wasi_rustc = assets.toolchain.wasi_compiler()?;
    let sshd = servers::find_or_unpack("sshd", &["libwrap0", "openssh-server"])?;
    let nginx = servers::find_or_unpack("nginx", &["nginx"])?;
    let python = python::environment(&PYTHON_CHECKERS)?;
    let tools =
        python::environment(&[&PYTHON_TOOLS[..], &python::FOR_TESTING_OUR_PACKAGE].concat())?;
    install_javascript_packages()?;

    let (mut summary, mut suites) = (Summary::default(), Vec::new());
    summary.run(compiling_steps(&assets, &mut suites), script_steps(&python));
    // With no suite built, the binary that the browsers would test is stale or missing.
    if !suites.is_empty() {
        let (toolchain, wheels) = (assets.toolchain.programs(), tempfile::tempdir()?);
        let variables = [
            ("TASKGROVE_PYTHON", tools.as_path()),
            ("TASKGROVE_SSHD", sshd.as_ref()),
            ("TASKGROVE_WASI_RUSTC", wasi_rustc.as_ref()),
            ("TASKGROVE_WASM_TOOLCHAIN", &toolchain),
            ("TASKGROVE_WHEELS", wheels.path()),
        ];
        let mut steps =
            vec![Step::new("the wheel", || wheel::pack(&tested_binary(), wheels.path()))];
        for suite in &suites {
            steps.push(suite.step(&variables));
        }
        summary.run(steps, vec![browser_step(&nginx)]);
    }
    summary.finish()
}

/// The steps that compile. Building the tests fills `suites`.
fn compiling_steps<'a>(assets: &'a Builder, suites: &'a mut Vec<RustSuite>) -> Vec<Step<'a>> {
    vec![
        Step::new("WebAssembly modules", || assets.check()),
        Step::new("clippy for WebAssembly", || assets.clippy()),
        step("clippy", cargo("clippy --locked --workspace --all-targets -- --deny warnings")),
        Step::new("building the tests", || build_suites().map(|built| *suites = built)),
        step(
            "examples in Rust docs",
            cargo("test --locked --workspace --no-fail-fast --doc -- --include-ignored"),
        ),
    ]
}

/// The checks that compile no Rust. `pyproject.toml` has the settings of Python's.
fn script_steps(python: &Path) -> Vec<Step<'static>> {
    let module = |words: &str| {
        let mut command = Command::new(python);
        command.arg("-m").args(words.split_whitespace());
        step(words, command)
    };
    vec![
        step("rustfmt", cargo("fmt --all --check")),
        Step::new("imports", imports::check),
        module("ruff check"),
        module("ruff format --check"),
        module("mypy"),
        step("eslint and tsc", npm("run check")),
        step("prototypes in Node.js", npm("test")),
    ]
}

/// The binary that was built with the suites.
fn tested_binary() -> PathBuf {
    let target = std::env::var_os("CARGO_TARGET_DIR").unwrap_or("target".into());
    Path::new(&target).join("debug/taskgrove")
}

fn browser_step(nginx: &str) -> Step<'static> {
    let mut command = npm("run test:browser");
    command.env("TASKGROVE_BINARY", tested_binary()).env("TASKGROVE_NGINX", nginx);
    step("browsers", command)
}

/// Builds every test program, and lists them with [`PROCESS_SUITE`] last, so that it shares the
/// cores with the browsers as little as it can.
fn build_suites() -> Result<Vec<RustSuite>> {
    let mut build = cargo("test --locked --workspace --no-run");
    build.arg("--message-format=json-render-diagnostics").stderr(Stdio::inherit());
    let output = build.output().context("cannot run cargo")?;
    ensure!(output.status.success(), "the tests do not compile, so none was run");
    let messages = serde_json::Deserializer::from_slice(&output.stdout).into_iter().flatten();
    let mut suites: Vec<_> = messages.filter_map(RustSuite::from_message).collect();
    ensure!(!suites.is_empty(), "cargo named no test program");
    suites.sort_by_key(|suite| (suite.name == PROCESS_SUITE, suite.name.clone()));
    Ok(suites)
}

impl RustSuite {
    /// The suite that one of cargo's JSON messages announces, if it announces one.
    fn from_message(message: Value) -> Option<Self> {
        let program = message["executable"].as_str().filter(|_| message["profile"]["test"] == true);
        Some(Self {
            name: message["target"]["name"].as_str()?.to_owned(),
            program: program?.into(),
            folder: Path::new(message["manifest_path"].as_str()?).parent()?.to_owned(),
        })
    }

    fn step(&self, variables: &[(&str, &Path)]) -> Step<'static> {
        let mut command = Command::new(&self.program);
        command.current_dir(&self.folder).arg("--include-ignored");
        command.envs(variables.iter().copied());
        if self.name == PROCESS_SUITE && std::env::var_os("RUST_TEST_THREADS").is_none() {
            let cores = thread::available_parallelism().map_or(1, usize::from);
            command.arg(format!("--test-threads={}", PROCESS_TESTS_PER_CORE * cores));
        }
        step(&format!("tests of {}", self.name), command)
    }
}

fn step(name: &str, mut command: Command) -> Step<'static> {
    Step::new(name, move || run(&mut command))
}

pub fn install_javascript_packages() -> Result<()> {
    eprintln!("JavaScript is checked by the packages in package.json, which npm will now install.");
    run(&mut npm("ci --prefer-offline --ignore-scripts --no-audit --no-fund"))
}

pub fn npm(words: &str) -> Command {
    let mut command = Command::new("npm");
    command.args(words.split_whitespace());
    command
}
