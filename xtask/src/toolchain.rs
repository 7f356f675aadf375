//! Finds or installs the one Rust release that builds the committed WebAssembly.

use std::{
    env,
    path::{Path, PathBuf},
    process::Command,
};

use anyhow::{Context, Result};

use crate::{cache_folder, install, output, run};

const VERSION: &str = "1.96.0";
pub const TARGET: &str = "wasm32-unknown-unknown";
const WASI_TARGET: &str = "wasm32-wasip1";

/// An installation of Rust [`VERSION`] that can build for [`TARGET`].
pub struct Toolchain {
    root: PathBuf,
}

impl Toolchain {
    /// Takes it from rustup, or from conda-forge where rustup cannot add toolchains.
    pub fn find_or_install() -> Result<Self> {
        if let Some(found) = Self::of_rustup().or_else(Self::of_conda) {
            return Ok(found);
        }
        eprintln!("WebAssembly is built with Rust {VERSION}, which will now be installed.");
        Self::install_with_rustup().or_else(Self::install_with_micromamba).with_context(|| {
            format!("cannot install Rust {VERSION} for {TARGET}; it takes rustup or micromamba")
        })
    }

    /// The folder that holds its `cargo` and `rustc`.
    pub fn programs(&self) -> PathBuf {
        self.root.join("bin")
    }

    /// The toolchain's cargo with these arguments, and nothing inherited that changes a build.
    pub fn cargo(&self, words: &str) -> Result<Command> {
        let path = env::var_os("PATH").unwrap_or_default();
        let path = env::join_paths([self.programs()].into_iter().chain(env::split_paths(&path)))?;
        let mut command = Command::new(self.programs().join("cargo"));
        for (name, _) in env::vars_os().filter(|(name, _)| changes_builds(&name.to_string_lossy()))
        {
            command.env_remove(name);
        }
        command.env("PATH", path).env("RUSTC", self.programs().join("rustc"));
        command.args(words.split_whitespace());
        Ok(command)
    }

    /// The start of a command that compiles Rust for WASI. Only rustup can give this release that target,
    /// so without it the compiler is Debian's, which has an older name for it.
    pub fn wasi_compiler(&self) -> Result<String> {
        let has_target = || self.root.join("lib/rustlib").join(WASI_TARGET).is_dir();
        let add = ["target", "add", WASI_TARGET, "--toolchain", VERSION];
        if has_target() || run(Command::new("rustup").args(add)).is_ok() && has_target() {
            return Ok(format!(
                "{} --target {WASI_TARGET}",
                self.programs().join("rustc").display()
            ));
        }
        install::absent_packages(&["rustc", "libstd-rust-dev-wasm32"])?;
        Ok("/usr/bin/rustc --target wasm32-wasi".to_owned())
    }

    /// Where the standard library's source may be installed, and what it is called when it is not.
    pub fn library_source(&self) -> Result<(PathBuf, String)> {
        let about = output(Command::new(self.programs().join("rustc")).arg("-vV"))?;
        let commit = about.lines().find_map(|line| line.strip_prefix("commit-hash: "));
        let commit = commit.context("rustc does not tell its commit")?;
        Ok((self.root.join("lib/rustlib/src/rust"), format!("/rustc/{commit}")))
    }

    fn at(root: &Path) -> Option<Self> {
        root.join("lib/rustlib").join(TARGET).is_dir().then(|| Self { root: root.to_owned() })
    }

    fn of_rustup() -> Option<Self> {
        let mut rustup = Command::new("rustup");
        rustup
            .args(["run", VERSION, "rustc", "--print", "sysroot"])
            .env("RUSTUP_AUTO_INSTALL", "0");
        Self::at(Path::new(output(&mut rustup).ok()?.trim()))
    }

    fn of_conda() -> Option<Self> {
        Self::at(&conda_folder()?)
    }

    fn install_with_rustup() -> Option<Self> {
        let mut rustup = Command::new("rustup");
        rustup.args(["toolchain", "install", VERSION, "--no-self-update", "--profile", "minimal"]);
        run(rustup.args(["--component", "clippy", "--target", TARGET])).ok()?;
        Self::of_rustup()
    }

    fn install_with_micromamba() -> Option<Self> {
        let mut micromamba = Command::new("micromamba");
        micromamba.args(["create", "-y", "-c", "conda-forge", "-p"]).arg(conda_folder()?);
        micromamba.args([format!("rust={VERSION}"), format!("rust-std-{TARGET}={VERSION}")]);
        run(&mut micromamba).ok()?;
        Self::of_conda()
    }
}

fn changes_builds(variable: &str) -> bool {
    ["RUSTFLAGS", "CFLAGS", "CARGO_PROFILE_", "CARGO_INCREMENTAL"]
        .iter()
        .any(|part| variable.contains(part))
}

fn conda_folder() -> Option<PathBuf> {
    Some(cache_folder()?.join(format!("rust-{VERSION}")))
}
