//! Finds OpenSSH's server for the tests. It is never installed, since that would open port 22.

use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result};

use crate::{cache_folder, install, output, run};

const INSTALLED: &str = "/usr/sbin/sshd";

/// The words that run it.
pub fn find_or_unpack() -> Result<String> {
    if Path::new(INSTALLED).exists() {
        return Ok(INSTALLED.to_owned());
    }
    let root = cache_folder().context("there is no cache folder")?.join("openssh");
    if !root.join("usr/sbin/sshd").exists() {
        eprintln!(
            "Deployment is tested with sshd, which will now be unpacked in {}.",
            root.display()
        );
        unpack(&root).context("install openssh-server by hand, and run this again")?;
    }
    let machine = output(Command::new("cc").arg("-print-multiarch"))?;
    let (root, machine) = (root.display(), machine.trim());
    Ok(format!("env LD_LIBRARY_PATH={root}/usr/lib/{machine} {root}{INSTALLED}"))
}

fn unpack(root: &Path) -> Result<()> {
    let downloads = tempfile::tempdir()?;
    run(install::apt_get().arg("update"))?;
    let words = ["download", "libwrap0", "openssh-server"];
    run(Command::new("apt-get").args(words).current_dir(&downloads))?;
    std::fs::create_dir_all(root)?;
    for package in downloads.path().read_dir()? {
        run(Command::new("dpkg-deb").arg("--extract").arg(package?.path()).arg(root))?;
    }
    Ok(())
}
