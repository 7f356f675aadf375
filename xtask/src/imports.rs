//! Checks that imports point one way, between crates and within each, and that I/O stays where it belongs.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result, ensure};
use serde_json::Value;

use crate::{cargo, output};

/// Which of our packages each may import, all without their `taskgrove-`. The binary may import any,
/// and a package that is not listed only the SDK.
const LAYERS: [(&str, &str); 20] = [
    ("protocol", ""),
    ("sdk", ""),
    ("harness", ""),
    ("cluster", "protocol"),
    ("simulator", "protocol cluster"),
    ("browser-peer", "protocol cluster"),
    ("gateway", "protocol"),
    ("javascript", "sdk math"),
    ("program", "protocol sdk workflow"),
    ("wasi", "protocol sdk program"),
    ("sandbox", "protocol sdk wasi"),
    ("workflow", "sdk rows"),
    ("machine", "protocol sdk program workflow"),
    ("daemon", "protocol sdk machine cluster gateway sandbox integral wasi workflow"),
    ("client", "protocol machine cluster daemon"),
    ("jobs", "protocol sdk machine client sandbox integral javascript rows workflow"),
    ("http", "protocol sdk machine cluster gateway daemon client jobs sandbox integral"),
    ("tools", "protocol machine gateway daemon client jobs integral harness"),
    ("fuzz", "protocol integral"),
    ("xtask", "harness"),
];

/// Libraries that belong to one face, each with the only packages that may import it.
const FACES: [(&str, &str); 3] =
    [("clap", "taskgrove tools"), ("axum", "taskgrove http"), ("ratatui", "taskgrove")];

/// What no source of the core may name.
const IMPURE: &str =
    r"tokio|std::(fs|env|process|thread)|(Tcp|Udp)[A-Z]|(Instant|SystemTime)::now|Hash(Map|Set)";
/// What no source in `node` but the `platform` module may name. The sandbox lies below that module, and has
/// each such call behind a `cfg`.
const UNIX: &str = r#"os::(unix|linux|fd)|signal::unix|rustix|libc::|"/(proc|dev)/|target_os"#;

/// A crate's source files, by their paths below its `src`.
type Sources = BTreeMap<String, String>;

pub fn check() -> Result<()> {
    let metadata = output(&mut cargo("metadata --locked --no-deps --format-version 1"))?;
    let metadata: Value = serde_json::from_str(&metadata)?;
    let mut faults = Vec::new();
    for package in metadata["packages"].as_array().context("cargo lists no packages")? {
        let name = short_name(package);
        let imports = package["dependencies"].as_array().into_iter().flatten();
        let forbidden = imports.filter(|it| it["kind"] != "dev" && !may_import(name, it));
        faults.extend(forbidden.map(|import| format!("{name} imports {}", short_name(import))));

        let folder = Path::new(package["manifest_path"].as_str().unwrap_or_default());
        let sources = read_sources(&folder.with_file_name("src"), "")?;
        let pairs = mutual_imports(&sources).into_iter();
        faults.extend(pairs.map(|[a, b]| format!("in {name}, {a} and {b} import each other")));
    }
    let impure = grep(IMPURE, &["protocol/src", "cluster/src"])?;
    faults.extend(impure.lines().map(|line| format!("I/O, a clock or chance in the core: {line}")));
    let unix = grep(UNIX, &["--exclude-dir=platform", "--exclude-dir=sandbox", "node"])?;
    faults.extend(unix.lines().map(|line| format!("a Unix-only call outside `platform`: {line}")));
    ensure!(faults.is_empty(), "{}\nSee docs/architecture.md", faults.join("\n"));
    Ok(())
}

fn short_name(package: &Value) -> &str {
    package["name"].as_str().unwrap_or_default().trim_start_matches("taskgrove-")
}

fn may_import(package: &str, import: &Value) -> bool {
    let is_listed = |table: &[(&str, &str)], key, name| {
        let (_, names) = table.iter().find(|row| row.0 == key)?;
        Some(names.split(' ').any(|listed| listed == name))
    };
    let (is_ours, import) = (import["path"].is_string(), short_name(import));
    match is_ours {
        true => {
            is_listed(&LAYERS, package, import).unwrap_or(package == "taskgrove" || import == "sdk")
        }
        false => is_listed(&FACES, import, package).unwrap_or(true),
    }
}

/// The lines of Rust that match `pattern`.
fn grep(pattern: &str, arguments: &[&str]) -> Result<String> {
    let mut grep = Command::new("grep");
    let found = grep.args(["-rnE", "--include=*.rs", pattern]).args(arguments).output()?;
    ensure!(found.status.code() < Some(2), "grep: {}", String::from_utf8_lossy(&found.stderr));
    Ok(String::from_utf8(found.stdout)?)
}

fn read_sources(folder: &Path, prefix: &str) -> Result<Sources> {
    let mut sources = Sources::new();
    for entry in folder.read_dir()? {
        let entry = entry?;
        let name = format!("{prefix}{}", entry.file_name().display());
        if entry.file_type()?.is_dir() {
            sources.extend(read_sources(&entry.path(), &format!("{name}/"))?);
        } else if name.ends_with(".rs") {
            sources.insert(name, fs::read_to_string(entry.path())?);
        }
    }
    Ok(sources)
}

/// The pairs of a crate's top-level modules that import each other, directly or by way of a name that
/// the crate's root imports. Tests do not count.
fn mutual_imports(sources: &Sources) -> Vec<[&str; 2]> {
    let is_root = |path: &str| matches!(path, "lib.rs" | "main.rs");
    let files = sources.iter().filter(|(path, _)| !is_root(path) && !path.contains("tests"));
    let top = |path| words(path).next().unwrap_or_default();
    let mut owners: BTreeMap<_, _> =
        files.clone().map(|(path, _)| (top(path), top(path))).collect();
    let root = sources.iter().find(|(path, _)| is_root(path)).map(|(_, text)| code(text));
    for statement in root.iter().flat_map(|root| root.split(';')) {
        let mut path = words(statement).skip_while(|word| *word != "use").skip(1);
        let module = path.find(|word| !matches!(*word, "self" | "crate"));
        if let Some(&module) = module.and_then(|module| owners.get(module)) {
            path.for_each(|name| _ = owners.entry(name).or_insert(module));
        }
    }
    let mut imports = BTreeSet::new();
    for (path, text) in files {
        let (text, depth) = (code(text), path.trim_end_matches("/mod.rs").split('/').count());
        for to_root in ["crate::".to_owned(), "super::".repeat(depth)] {
            let names = text.split(&to_root).skip(1).flat_map(first_names);
            imports.extend(names.filter_map(|name| Some([top(path), *owners.get(name)?])));
        }
    }
    imports.iter().copied().filter(|&[a, b]| a < b && imports.contains(&[b, a])).collect()
}

/// A file without its comments and its tests.
fn code(text: &str) -> String {
    let lines = text.lines().take_while(|line| *line != "mod tests {");
    lines.filter(|line| !line.trim_start().starts_with("//")).collect::<Vec<_>>().join("\n")
}

/// The first name of each path that `text` begins with: `a` of `a::b`, and `a` and `c` of `{a::b, c}`.
fn first_names(text: &str) -> Vec<&str> {
    let (mut starts, mut depth) = (vec![0], 0);
    for (at, c) in text.char_indices() {
        depth += i32::from(c == '{') - i32::from(c == '}');
        match (depth, c) {
            (..=0, _) => break,
            (1, ',') => starts.push(at),
            _ => {}
        }
    }
    starts.into_iter().filter_map(|at| words(text[at..].split(';').next()?).next()).collect()
}

fn words(text: &str) -> impl Iterator<Item = &str> {
    text.split(|c: char| !c.is_alphanumeric() && c != '_').filter(|word| !word.is_empty())
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn modules_that_import_each_other_are_found_by_any_path() {
        for (file, text, is_found) in [
            ("b.rs", "use crate::a::A;", true),
            ("b/mod.rs", "use super::{c::{C, D}, a};", true),
            ("b/inner.rs", "fn f() -> super::super::A {}", true),
            ("b/inner.rs", "use super::a;", false),
            ("b.rs", "use crate::{c::{C, a},};\na();\n/// [`crate::a`]", false),
            ("b.rs", "#[cfg(test)]\nmod tests {\n    use crate::a;\n}", false),
        ] {
            let files = [("lib.rs", "pub use a::A;"), ("a.rs", "use crate::b;"), (file, text)];
            let sources = files.map(|(path, text)| (path.to_owned(), text.to_owned())).into();
            assert_eq!(mutual_imports(&sources), Vec::from_iter(is_found.then_some(["a", "b"])));
        }
    }

    #[test]
    fn jobs_may_import_neither_a_face_nor_its_library() {
        assert!(may_import("jobs", &json!({ "name": "taskgrove-client", "path": "" })));
        assert!(!may_import("jobs", &json!({ "name": "taskgrove-http", "path": "" })));
        assert!(!may_import("jobs", &json!({ "name": "clap" })));
    }
}
