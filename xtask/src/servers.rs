//! Finds the servers that tests start. None is ever installed, since that would open its port.

use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result};

use crate::{cache_folder, install, output, run};

/// The words that run the server called `program`, which is in these Debian `packages`.
pub fn find_or_unpack(program: &str, packages: &[&str]) -> Result<String> {
    let installed = format!("/usr/sbin/{program}");
    if Path::new(&installed).exists() {
        return Ok(installed);
    }
    let root = cache_folder().context("there is no cache folder")?.join(program);
    if !root.join(&installed[1..]).exists() {
        eprintln!("Tests need {program}, which will now be unpacked in {}.", root.display());
        unpack(packages, &root)
            .with_context(|| format!("install {program} by hand, and run this again"))?;
    }
    let machine = output(Command::new("cc").arg("-print-multiarch"))?;
    let (root, machine) = (root.display(), machine.trim());
    Ok(format!("env LD_LIBRARY_PATH={root}/usr/lib/{machine} {root}{installed}"))
}

fn unpack(packages: &[&str], root: &Path) -> Result<()> {
    let downloads = tempfile::tempdir()?;
    run(install::apt_get().arg("update"))?;
    run(Command::new("apt-get").arg("download").args(packages).current_dir(&downloads))?;
    std::fs::create_dir_all(root)?;
    for package in downloads.path().read_dir()? {
        run(Command::new("dpkg-deb").arg("--extract").arg(package?.path()).arg(root))?;
    }
    Ok(())
}
