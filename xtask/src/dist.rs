//! Packs a release build, with its completions and manual, as a tarball and a Debian package, and as a wheel.

use std::fs;
use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result};

use crate::{nodes, output, run as run_command, wheel};

const FOLDER: &str = "target/dist";

const COMPLETIONS: [(&str, &str); 3] = [
    ("bash", "share/bash-completion/completions/taskgrove"),
    ("fish", "share/fish/vendor_completions.d/taskgrove.fish"),
    ("zsh", "share/zsh/vendor-completions/_taskgrove"),
];

const DOCUMENTS: [&str; 5] = ["README.md", "LICENSE-APACHE", "LICENSE-MIT", "docs", "deploy"];

pub fn run() -> Result<()> {
    let (binary, stage) = (nodes::build()?, tempfile::tempdir()?);
    let version = output(Command::new(&binary).arg("--version"))?;
    let version = version.split_whitespace().last().context("the binary names no version")?;
    let name = format!("taskgrove-{version}-{}-linux", std::env::consts::ARCH);
    let (tree, glibc) = (stage.path().join(&name), wheel::oldest_glibc(&binary)?);
    lay_out(&binary, &tree)?;
    fs::create_dir_all(FOLDER)?;

    let mut tar = Command::new("tar");
    tar.args(["--owner=0", "--group=0", "--sort=name", "-czf", &format!("{FOLDER}/{name}.tar.gz")]);
    run_command(tar.arg("-C").arg(stage.path()).arg(&name))?;
    pack_for_debian(&tree, &stage.path().join("debian"), version, &glibc)?;
    wheel::pack(&binary, FOLDER.as_ref())?;
    println!("The packages are in {FOLDER}, and need glibc {glibc} or later.");
    Ok(())
}

/// Lays the files out in `tree`, as they are to lie under `/usr` or `~/.local`.
fn lay_out(binary: &Path, tree: &Path) -> Result<()> {
    let (installed, man) = (tree.join("bin/taskgrove"), tree.join("share/man/man1"));
    run_command(Command::new("install").arg("-Ds").arg(binary).arg(installed))?;
    for (shell, path) in COMPLETIONS {
        write(&tree.join(path), &output(Command::new(binary).args(["completions", shell]))?)?;
    }
    run_command(Command::new(binary).arg("man-pages").arg(&man))?;
    run_command(Command::new("gzip").arg("-9nr").arg(man))?;
    let documents = tree.join("share/doc/taskgrove");
    fs::create_dir_all(&documents)?;
    run_command(Command::new("cp").arg("-r").args(DOCUMENTS).arg(documents))?;
    run_command(Command::new("chmod").args(["-R", "u=rwX,go=rX"]).arg(tree))
}

/// The unit is there to be enabled, once there is a key.
fn pack_for_debian(tree: &Path, root: &Path, version: &str, glibc: &str) -> Result<()> {
    let architecture = output(Command::new("dpkg").arg("--print-architecture"))?;
    let control = format!(
        "Package: taskgrove\nVersion: {version}\nArchitecture: {architecture}\
         Maintainer: The Taskgrove project\nSection: science\nPriority: optional\n\
         Depends: libc6 (>= {glibc}), libgcc-s1\nSuggests: openssh-client\n\
         Description: turns a lab's machines and browsers into one computer\n"
    );
    write(&root.join("DEBIAN/control"), &control)?;
    fs::rename(tree, root.join("usr"))?;
    let unit = fs::read_to_string("deploy/taskgrove.service")?;
    write(&root.join("usr/lib/systemd/system/taskgrove.service"), &unit)?;
    run_command(Command::new("chmod").args(["-R", "u=rwX,go=rX"]).arg(root))?;
    run_command(
        Command::new("dpkg-deb").args(["--root-owner-group", "--build"]).arg(root).arg(FOLDER),
    )
}

fn write(path: &Path, text: &str) -> Result<()> {
    fs::create_dir_all(path.parent().context("it is in a folder")?)?;
    Ok(fs::write(path, text)?)
}
