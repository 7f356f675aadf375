//! Installs the Debian packages of programs that are missing.

use std::process::{Command, Stdio};

use anyhow::{Context, Result};

use crate::run;

/// What clang needs to build C and C++ for WASI.
pub const WASI_LIBRARIES: [&str; 4] =
    ["libc++-14-dev-wasm32", "libc++abi-14-dev-wasm32", "libclang-rt-14-dev-wasm32", "wasi-libc"];

/// Installs the packages of those programs that are missing.
pub fn programs(programs: &[(&str, &str)]) -> Result<()> {
    let missing = programs.iter().filter(|(program, _)| !is_installed(program));
    let packages: Vec<_> = missing.map(|(_, package)| *package).collect();
    if packages.is_empty() {
        return Ok(());
    }
    self::packages(&packages)
}

/// Installs those of the `packages` that are not installed.
pub fn absent_packages(packages: &[&str]) -> Result<()> {
    let is_absent = |package: &&str| {
        let status = Command::new("dpkg-query").args(["-Wf${db:Status-Status}", package]).output();
        !status.is_ok_and(|status| status.stdout == b"installed")
    };
    let absent: Vec<_> = packages.iter().copied().filter(is_absent).collect();
    if absent.is_empty() { Ok(()) } else { self::packages(&absent) }
}

pub fn packages(packages: &[&str]) -> Result<()> {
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

/// `apt-get`, as root. Its output is kept out of the tables that the benchmarks print.
pub fn apt_get() -> Command {
    let mut command = Command::new(if is_root() { "env" } else { "sudo" });
    command.args(["DEBIAN_FRONTEND=noninteractive", "apt-get"]).stdout(std::io::stderr());
    command
}
