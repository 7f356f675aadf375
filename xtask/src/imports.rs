//! Checks that imports point one way, and that the core has no I/O.

use anyhow::{Context, Result, ensure};
use serde_json::Value;

use crate::{cargo, output};

/// Which of our packages each may import. The binary may import any, and a prototype only the SDK.
const IMPORTS: [(&str, &[&str]); 9] = [
    ("taskgrove-protocol", &[]),
    ("taskgrove-cluster", &["taskgrove-protocol"]),
    ("taskgrove-simulator", &["taskgrove-protocol", "taskgrove-cluster"]),
    ("taskgrove-browser-peer", &["taskgrove-protocol", "taskgrove-cluster"]),
    ("taskgrove-gateway", &["taskgrove-protocol"]),
    ("taskgrove-sandbox", &["taskgrove-protocol", "taskgrove-sdk"]),
    ("taskgrove-sdk", &[]),
    ("taskgrove-fuzz", &["taskgrove-protocol", "taskgrove-integral"]),
    ("xtask", &[]),
];

/// What no source of these folders may name.
const PURE: [&str; 2] = ["protocol/src", "cluster/src"];
const IMPURE: &str =
    r"tokio|std::(fs|env|process|thread)|(Tcp|Udp)[A-Z]|(Instant|SystemTime)::now|Hash(Map|Set)";

pub fn check() -> Result<()> {
    let metadata = output(&mut cargo("metadata --locked --no-deps --format-version 1"))?;
    let metadata: Value = serde_json::from_str(&metadata)?;
    for package in metadata["packages"].as_array().context("cargo lists no packages")? {
        let name = package["name"].as_str().unwrap_or_default();
        let dependencies = package["dependencies"].as_array().into_iter().flatten();
        let ours = dependencies.filter(|it| it["path"].is_string() && it["kind"] != "dev");
        for import in ours.filter_map(|dependency| dependency["name"].as_str()) {
            ensure!(may_import(name, import), "{name} imports {import}; see docs/architecture.md");
        }
    }
    let found = std::process::Command::new("grep").args(["-rnE", IMPURE]).args(PURE).output()?;
    let lines = String::from_utf8_lossy(&found.stdout);
    ensure!(found.status.code() == Some(1), "the core has I/O, a clock or chance:\n{lines}");
    Ok(())
}

fn may_import(package: &str, import: &str) -> bool {
    match IMPORTS.iter().find(|(name, _)| *name == package) {
        Some((_, allowed)) => allowed.contains(&import),
        None => package == "taskgrove" || import == "taskgrove-sdk",
    }
}
