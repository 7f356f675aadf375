//! The whole test suite, and the installing of what it needs.

use std::process::{Command, Stdio};

use anyhow::{Context, Result};

use crate::{cargo, run};

/// The programs that tests call, each with the Debian package that has it.
const PROGRAMS: [(&str, &str); 4] =
    [("faketime", "faketime"), ("ip", "iproute2"), ("nft", "nftables"), ("unshare", "util-linux")];

pub fn run_all() -> Result<()> {
    install_programs()?;
    run(&mut cargo("fmt --all --check"))?;
    run(&mut cargo("clippy --locked --workspace --all-targets -- --deny warnings"))?;
    run(&mut cargo("test --locked --workspace -- --include-ignored"))
}

fn install_programs() -> Result<()> {
    let missing = PROGRAMS.iter().filter(|(program, _)| !is_installed(program));
    let packages: Vec<_> = missing.map(|(_, package)| *package).collect();
    if packages.is_empty() {
        return Ok(());
    }
    let names = packages.join(", ");
    eprintln!("The tests need {names}, which will now be installed with apt-get.");
    run(apt_get().arg("update"))
        .and_then(|()| {
            run(apt_get().args(["install", "-y", "--no-install-recommends"]).args(packages))
        })
        .with_context(|| format!("install {names} by hand, and run this again"))
}

/// Network tools live in `sbin`, which is not on every user's path.
fn is_installed(program: &str) -> bool {
    let path = std::env::var("PATH").unwrap_or_default() + ":/usr/sbin:/sbin";
    std::env::split_paths(&path).any(|folder| folder.join(program).is_file())
}

fn apt_get() -> Command {
    let user = Command::new("id").arg("-u").stderr(Stdio::null()).output();
    let is_root = user.is_ok_and(|user| user.stdout == b"0\n");
    let mut command = Command::new(if is_root { "env" } else { "sudo" });
    command.args(["DEBIAN_FRONTEND=noninteractive", "apt-get"]);
    command
}
