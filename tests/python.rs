//! Runs the tests in `python/`, of Python functions, on real nodes.

use std::ffi::OsStr;
use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::Command;

use crate::lab::{ALLOW, Lab, Process, sh};

const ROOT: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/..");

/// The time that one run of Python has, in units of a command's.
const PATIENCE: u32 = 5;

/// An interpreter that has the packages which these tests use.
fn python() -> PathBuf {
    std::env::var_os("TASKGROVE_PYTHON").expect("`cargo xtask test` sets it").into()
}

/// A `python` that finds the command in `programs`, and the lab's cluster.
fn in_lab(lab: &Lab, python: impl AsRef<OsStr>, programs: &Path) -> Command {
    let mut command = Command::new(python);
    let path = format!("{}:{}", programs.display(), std::env::var("PATH").unwrap());
    command.current_dir(lab.path("")).env("PATH", path).env("NODE_PROCESSES", lab.processes());
    command.env("HOME", lab.path("")).env("XDG_DATA_HOME", lab.path("data"));
    command.env_remove("TASKGROVE_PEERS").env_remove("TASKGROVE_URL");
    command
}

fn pytest(lab: &Lab, file: &str, variables: &[(&str, &str)]) {
    let binary = Path::new(env!("CARGO_BIN_EXE_taskgrove"));
    let mut command = in_lab(lab, python(), binary.parent().unwrap());
    command.args(["-B", "-m", "pytest", "-p", "no:cacheprovider", "--tb=short"]);
    command.arg(format!("{ROOT}/tests/python/{file}")).envs(variables.iter().copied());
    command.env("PYTHONPATH", format!("{ROOT}/clients/python/src"));
    let ended = Process::spawn(command).finish_commands(PATIENCE);
    assert_eq!(ended.code, Some(0), "{}{}", ended.stdout, ended.stderr);
}

/// Three nodes of two threads, which cannot see the lab's folder `hidden`.
fn lab() -> Lab {
    let mut lab = Lab::listing(3);
    lab.write("hide.sh", "mkdir -p hidden; mount -t tmpfs none hidden; exec \"$@\"");
    for n in 1..=3 {
        lab.start_through("unshare -rm sh -e hide.sh", n, &format!("{ALLOW} --threads 2"));
    }
    lab.await_qualified(3);
    lab
}

#[test]
#[ignore = "needs Python packages"]
fn an_executor_works_with_no_cluster() {
    pytest(&Lab::empty(), "test_calls.py", &[]);
}

#[test]
#[ignore = "needs Python packages and namespaces"]
fn an_executor_works_alike_on_a_cluster() {
    pytest(&lab(), "test_calls.py", &[]);
}

#[test]
#[ignore = "needs Python packages and namespaces"]
fn a_cluster_keeps_values_near_the_calls_and_outlives_its_master() {
    let lab = lab();
    let [programs, admin] = ["p --role programs", "a --role admin"].map(|words| lab.user(1, words));
    let variables = [
        ("NODE_URL", &*programs.url),
        ("PROGRAMS_TOKEN", &programs.token),
        ("ADMIN_TOKEN", &admin.token),
    ];
    pytest(&lab, "test_cluster.py", &variables);
}

#[test]
#[ignore = "needs Python packages"]
fn nodes_that_lack_what_a_call_needs_say_so_or_install_it() {
    let (mut lab, python) = (Lab::listing(3), python().display().to_string());
    let here = lab.path("").display().to_string();
    sh(&format!("{python} -m venv --without-pip {here}/bare"));
    lab.write("old/sitecustomize.py", "import sys; sys.version_info = (3, 6, 0)");
    lab.write("old/python", format!("#!/bin/sh\nPYTHONPATH={here}/old exec {python} \"$@\""));
    fs::set_permissions(lab.path("old/python"), Permissions::from_mode(0o755)).unwrap();
    lab.write("uv.toml", format!("no-index = true\nfind-links = ['{here}/wheels']"));
    let wrapper = format!("env UV_CONFIG_FILE={here}/uv.toml XDG_CACHE_HOME={here}/cache");
    for (n, flags) in [(1, ""), (2, "--python bare/bin/python"), (3, "--python old/python")] {
        lab.start_through(&wrapper, n, &format!("{ALLOW} {flags}"));
    }
    lab.await_qualified(3);
    pytest(&lab, "test_environments.py", &[]);
}

#[test]
#[ignore = "needs the wheel and pip"]
fn a_notebook_with_only_the_wheel_does_a_grid_search_while_its_master_is_killed() {
    let mut lab = Lab::listing(3);
    let (folder, wheels) = (lab.path("venv"), std::env::var("TASKGROVE_WHEELS").unwrap());
    let packages = "ipykernel==7.4.0 nbclient==0.11.0 scikit-learn==1.9.1";
    sh(&format!(
        "python3 -m venv {0}; {0}/bin/pip install --quiet --no-compile {wheels}/*.whl {packages}",
        folder.display()
    ));
    lab.write("installed.sh", "shift; exec venv/bin/taskgrove \"$@\"");
    (1..=3).for_each(|n| lab.start_through("sh installed.sh", n, ALLOW));
    lab.await_qualified(3);
    let mut command = in_lab(&lab, folder.join("bin/python"), &folder.join("bin"));
    command.arg(format!("{ROOT}/tests/python/notebook.py"));
    let ended = Process::spawn(command).finish_commands(PATIENCE).success();
    assert_eq!(ended.stdout, "(True, 9, True)\n");
}
