//! Python environments with pinned packages, kept in the user's cache folder.

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result};

use crate::{cache_folder, install, run};

/// The `python` of a virtual environment that has these packages, each given as `NAME==VERSION`.
pub fn environment(packages: &[&str]) -> Result<PathBuf> {
    let folder = cache_folder().context("cannot find the home folder")?.join("python");
    fs::create_dir_all(&folder)?;
    // Several checkouts share the cache.
    let lock = File::create(folder.join("lock"))?;
    lock.lock()?;

    let root = folder.join(packages.join("+").replace("==", "-"));
    let (python, complete) = (root.join("bin/python"), root.join("complete"));
    // An install may have been interrupted, or the Python that it links to removed.
    if !(complete.exists() && python.exists()) {
        eprintln!("This needs {}, which will now be installed with pip.", packages.join(", "));
        create(&root)?;
        run(Command::new(&python).args(["-m", "pip", "install", "--quiet"]).args(packages))?;
        File::create(complete)?;
    }
    Ok(python)
}

fn create(root: &Path) -> Result<()> {
    // Debian's Python comes without the module that puts pip into an environment.
    let probe = Command::new("python3").args(["-c", "import ensurepip"]).output();
    if !probe.is_ok_and(|probe| probe.status.success()) {
        install::packages(&["python3-venv"])?;
    }
    run(Command::new("python3").args(["-m", "venv", "--clear"]).arg(root))
}
