//! Runs other projects' tests on the Python executor, from their installed packages.

use std::path;

use anyhow::Result;

use crate::isolation::Isolation;
use crate::{install, nodes, python};

/// Only Debian's own Python has a package of CPython's tests.
const PYTHON: &str = "/usr/bin/python3";
const TESTS: &str = "/usr/lib/python3.11/test/test_concurrent_futures.py";

const PACKAGES: [&str; 3] = ["dask==2026.8.0", "joblib==1.6.0", "numpy==2.4.6"];

const PYTEST: &str = "-m pytest -p no:cacheprovider --quiet --tb=line -rfE --pyargs";

/// `cargo xtask suites`. Each suite ends with its count, and `docs/python.md` explains the failures.
pub fn run() -> Result<()> {
    if !path::Path::new(TESTS).exists() {
        install::packages(&["libpython3.11-testsuite", "python3-venv"])?;
    }
    let (binary, ours) = (nodes::build()?, path::absolute("xtask/suites")?);
    let suites = [
        "-m cpython".to_owned(),
        format!("{PYTEST} -p joblib_plugin joblib.test.test_parallel"),
        format!("{PYTEST} -p dask_plugin dask.tests.test_delayed dask.array.tests.test_routines"),
    ];
    for words in suites {
        let mut command = python::with_our_package(PYTHON, &PACKAGES, &binary, &ours)?;
        match Isolation::new()?.run(command.args(words.split(' '))) {
            Ok(log) => println!("{log}"),
            Err(failures) => println!("{failures}"),
        }
    }
    Ok(())
}
