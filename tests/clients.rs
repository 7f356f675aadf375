//! Installs each client from its built package, and runs its tests in `clients/` on real nodes.

use std::process::Command;

use crate::lab::{Lab, sh};

const ROOT: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/..");

/// The tests are told one node's URL, and each node's process, so that they can kill a master.
fn run(lab: &Lab, script: &str) {
    let master = lab.master();
    let user = lab.user(master, "a --max-jobs 4");
    let output = Command::new("sh")
        .args(["-ec", script])
        .current_dir(lab.path(""))
        .envs([("TASKGROVE_URL", user.url), ("TASKGROVE_TOKEN", user.token)])
        .env("OTHER_TOKEN", lab.user(master, "b").token)
        .env("NODE_PROCESSES", lab.processes())
        .output()
        .unwrap();
    let text = String::from_utf8_lossy(&output.stdout) + String::from_utf8_lossy(&output.stderr);
    assert!(output.status.success(), "{text}");
}

#[test]
#[ignore = "needs Python and pip"]
fn the_python_client_works_from_its_wheel() {
    let lab = Lab::with_nodes(3, "--cpu 20");
    sh(&format!(
        "cd {}; python3 -m venv venv
         venv/bin/pip wheel --quiet --no-deps '{ROOT}/clients/python'
         venv/bin/pip install --quiet taskgrove-*.whl",
        lab.path("").display()
    ));
    run(&lab, &format!("venv/bin/python '{ROOT}/tests/clients/client.py'"));
}

#[test]
#[ignore = "needs Node.js, npm and clang"]
fn the_javascript_client_works_from_its_package() {
    let lab = Lab::with_nodes(3, "--cpu 20");
    lab.build_probe();
    lab.write("package.json", r#"{"type": "module"}"#);
    sh(&format!(
        "cd {}; npm pack '{ROOT}/clients/javascript'
         npm install --offline --no-audit --no-fund ./taskgrove-*.tgz
         cp '{ROOT}/tests/clients/client.js' .",
        lab.path("").display()
    ));
    run(&lab, "node client.js");
}
