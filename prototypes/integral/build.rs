//! Hashes the source that decides an integral's bits, for `SOURCE_HASH`.

use std::{env, fs, io, path::Path};

const FOLDERS: [&str; 2] = ["src", "../sdk/src"];

fn main() -> io::Result<()> {
    let mut hasher = blake3::Hasher::new();
    for folder in FOLDERS {
        println!("cargo::rerun-if-changed={folder}");
        hash_folder(folder, &mut hasher)?;
    }
    let out = env::var_os("OUT_DIR").expect("cargo sets it for build scripts");
    fs::write(Path::new(&out).join("source_hash"), hasher.finalize().as_bytes())
}

/// Names are relative and sorted, and line ends are made alike, so that all checkouts agree.
fn hash_folder(folder: &str, hasher: &mut blake3::Hasher) -> io::Result<()> {
    let names = fs::read_dir(folder)?.map(|entry| Ok(entry?.file_name().display().to_string()));
    let mut names = names.collect::<io::Result<Vec<_>>>()?;
    names.sort();
    for name in names.iter().filter(|name| !name.starts_with('.')) {
        let path = format!("{folder}/{name}");
        if Path::new(&path).is_dir() {
            hash_folder(&path, hasher)?;
        } else if name.ends_with(".rs") && name != "tests.rs" {
            let text = fs::read_to_string(&path)?.replace("\r\n", "\n");
            hasher.update(format!("{path}\0{text}\0").as_bytes());
        }
    }
    Ok(())
}
