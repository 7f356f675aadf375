//! Installs the Debian packages of programs that are missing.

use std::process::{Command, Stdio};

use anyhow::{Context, Result};

use crate::run;

/// Installs the packages of those programs that are missing.
pub fn programs(programs: &[(&str, &str)]) -> Result<()> {
    let missing = programs.iter().filter(|(program, _)| !is_installed(program));
    let packages: Vec<_> = missing.map(|(_, package)| *package).collect();
    if packages.is_empty() {
        return Ok(());
    }
    self::packages(&packages)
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
