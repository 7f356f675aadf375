//! Python environments with pinned packages, kept in the user's cache folder.

use std::fs::{self, File};
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result};

use crate::{cache_folder, install, run};

/// What the package in `clients/python` depends on, and pytest.
pub const FOR_TESTING_OUR_PACKAGE: [&str; 5] =
    ["cloudpickle==3.1.3", "pytest==9.2.0", "tqdm==4.70.2", "urllib3==2.8.1", "xxhash==4.1.0"];

/// The `python` of a virtual environment that has these packages, each given as `NAME==VERSION`.
pub fn environment(packages: &[&str]) -> Result<PathBuf> {
    environment_of("python3", packages)
}

fn environment_of(base: &str, packages: &[&str]) -> Result<PathBuf> {
    let folder = cache_folder().context("cannot find the home folder")?.join("python");
    fs::create_dir_all(&folder)?;
    // Several checkouts share the cache.
    let lock = File::create(folder.join("lock"))?;
    lock.lock()?;

    // All the names together would be too long for a folder's.
    let hash = BuildHasherDefault::<DefaultHasher>::default().hash_one((base, packages));
    let root = folder.join(format!("{hash:016x}"));
    let (python, complete) = (root.join("bin/python"), root.join("complete"));
    // An install may have been interrupted, or the Python that it links to removed.
    if !(complete.exists() && python.exists()) {
        eprintln!("This needs {}, which will now be installed with pip.", packages.join(", "));
        create(base, &root)?;
        run(Command::new(&python).args(["-m", "pip", "install", "--quiet"]).args(packages))?;
        File::create(complete)?;
    }
    Ok(python)
}

/// The Python `base` with these `packages`, ours, and the modules in `folder`. It finds `binary` as
/// its `taskgrove` command.
pub fn with_our_package(
    base: &str,
    packages: &[&str],
    binary: &Path,
    folder: &Path,
) -> Result<Command> {
    let python = environment_of(base, &[packages, &FOR_TESTING_OUR_PACKAGE].concat())?;
    let folders = [binary, &python].map(|it| it.with_file_name("").display().to_string());
    let mut command = Command::new(python);
    command.env("PATH", format!("{}:{}", folders.join(":"), install::search_path()));
    command.env(
        "PYTHONPATH",
        std::env::join_paths([&std::path::absolute("clients/python/src")?, folder])?,
    );
    command.env("PYTHONPYCACHEPREFIX", cache_folder().unwrap_or_default().join("bytecode"));
    Ok(command)
}

fn create(base: &str, root: &Path) -> Result<()> {
    // Debian's Python comes without the module that puts pip into an environment.
    let probe = Command::new(base).args(["-c", "import ensurepip"]).output();
    if !probe.is_ok_and(|probe| probe.status.success()) {
        install::packages(&["python3-venv"])?;
    }
    run(Command::new(base).args(["-m", "venv", "--clear"]).arg(root))
}
