//! The one blob in which a run of a program sends back what is too large for its row: a tar file.

use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use super::Ran;
use crate::data;

const STDOUT: &str = "stdout";
const STDERR: &str = "stderr";
const FILES: &str = "files/";

/// Moves what `ran` printed to `bundle`, and adds the files of these `names` in `folder`.
pub fn pack(ran: &mut Ran, folder: &Path, names: &[PathBuf], bundle: impl Write) -> io::Result<()> {
    let mut archive = tar::Builder::new(bundle);
    archive.mode(tar::HeaderMode::Deterministic);
    archive.sparse(false);
    for (name, printed) in [(STDOUT, &mut ran.stdout), (STDERR, &mut ran.stderr)] {
        let (mut header, printed) = (tar::Header::new_gnu(), std::mem::take(printed));
        header.set_size(printed.len() as u64);
        archive.append_data(&mut header, name, printed.as_bytes())?;
    }
    for name in names {
        archive.append_path_with_name(folder.join(name), Path::new(FILES).join(name))?;
    }
    archive.finish()
}

/// Gives `ran` back what it printed, and writes its files in `folder`. Returns their paths.
pub fn unpack(bundle: &[u8], ran: &mut Ran, folder: &Path) -> Result<Vec<PathBuf>> {
    let mut paths = Vec::new();
    for entry in tar::Archive::new(bundle).entries()? {
        let mut entry = entry?;
        match &*String::from_utf8_lossy(&entry.path_bytes()).into_owned() {
            STDOUT => _ = entry.read_to_string(&mut ran.stdout)?,
            STDERR => _ = entry.read_to_string(&mut ran.stderr)?,
            name => {
                let name = name.strip_prefix(FILES).unwrap_or(name);
                data::create(folder, name, entry.header().mode()? & 0o100 != 0)
                    .and_then(|mut file| io::copy(&mut entry, &mut file))
                    .with_context(|| format!("cannot write {name:?} in {}", folder.display()))?;
                paths.push(folder.join(name));
            }
        }
    }
    Ok(paths)
}
