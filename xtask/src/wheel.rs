//! Packs the Python package and the binary as one wheel.

use std::fs;
use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result};

use crate::{output, python, run};

const WHEEL: &str = "wheel==0.48.0";

/// Writes the wheel into `folder`.
pub fn pack(binary: &Path, folder: &Path) -> Result<()> {
    let (python, stage) = (python::environment(&[WHEEL])?, tempfile::tempdir()?);
    let module = |words: &str| {
        let mut command = Command::new(&python);
        command.arg("-m").args(words.split(' '));
        command
    };
    run(module("pip wheel --quiet --no-deps ./clients/python --wheel-dir").arg(stage.path()))?;
    let pure = fs::read_dir(&stage)?.next().context("pip has made no wheel")??;
    run(module("wheel unpack").arg(pure.path()).arg("--dest").arg(stage.path()))?;

    let name = pure.file_name().to_string_lossy().replace("-py3-none-any.whl", "");
    let tree = stage.path().join(&name);
    // pip puts what is in this folder beside the interpreter.
    let installed = tree.join(format!("{name}.data/scripts/taskgrove"));
    run(Command::new("install").arg("-Ds").arg(binary).arg(installed))?;
    let (glibc, machine) = (oldest_glibc(binary)?.replace('.', "_"), std::env::consts::ARCH);
    let tag = format!("py3-none-manylinux_{glibc}_{machine}");
    let facts =
        format!("Wheel-Version: 1.0\nGenerator: xtask\nRoot-Is-Purelib: false\nTag: {tag}\n");
    fs::write(tree.join(format!("{name}.dist-info/WHEEL")), facts)?;
    fs::create_dir_all(folder)?;
    run(module("wheel pack").arg(tree).arg("--dest-dir").arg(folder))
}

/// The oldest glibc that runs a binary, which is the latest version of any of its symbols.
pub fn oldest_glibc(binary: &Path) -> Result<String> {
    let headers = output(Command::new("objdump").arg("-p").arg(binary))?;
    let versions = headers.split_whitespace().filter_map(|word| word.strip_prefix("GLIBC_2."));
    let minor = versions.filter_map(|rest| rest.split('.').next()?.parse::<u32>().ok()).max();
    Ok(format!("2.{}", minor.context("the binary does not use glibc")?))
}
