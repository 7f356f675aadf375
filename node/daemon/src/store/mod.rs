//! A node's data folder: its identity and records in one database, and its blobs as files.

mod database;
mod log;
mod migration;

use std::path::{Path, PathBuf};
use std::{fs, io};

use taskgrove_cluster::Write;
use taskgrove_machine::{Blobs, builtin, platform};
use taskgrove_protocol::Record;

pub use self::database::Database;

/// The layout of the folder and of its records. It stands in a file of its own, so that a newer
/// store is recognised without being opened.
const FORMAT: u32 = 2;
const FORMAT_FILE: &str = "format";

/// What a node finds in its data folder when it starts.
pub struct Store {
    pub database: Database,
    pub blobs: Blobs,
    /// The node's ed25519 secret.
    pub secret: [u8; 32],
    pub records: Vec<Record>,
    /// Where compiled modules are kept.
    pub module_cache: PathBuf,
    /// Where Python environments are built.
    pub environments: PathBuf,
    /// Where the gateway's certificate is kept.
    pub certificate: PathBuf,
    pub warnings: Vec<String>,
}

#[derive(Debug, thiserror::Error)]
pub enum OpenError {
    #[error("another node is using {0}; give this one its own --listen or --data-dir")]
    InUse(PathBuf),
    #[error(
        "{0} has format {1}, and this Taskgrove reads up to {FORMAT}; upgrade it, or give another --data-dir"
    )]
    Newer(PathBuf, u32),
    #[error("{0} is there already, and no node wrote it; give a --data-dir of the node's own")]
    Foreign(PathBuf),
    #[error("cannot use the data folder {0}")]
    Io(PathBuf, #[source] io::Error),
}

impl Store {
    pub fn open(folder: &Path) -> Result<Self, OpenError> {
        let failed = |error| OpenError::Io(folder.into(), error);
        platform::create_private_folder(folder).map_err(failed)?;
        let format = read_format(folder)?;
        let mut warnings = Vec::from_iter(nfs_warning(folder));
        let is_format_1 = format < Some(2);
        let decode = if is_format_1 { migration::decode } else { database::decode };
        let (mut database, secret, mut records) = Database::open(folder, decode, &mut warnings)?;
        let blobs = Blobs::open(folder.join("blobs")).map_err(failed)?;
        // On disk they are still there for this release's jobs after an upgrade.
        builtin::all().try_for_each(|module| blobs.put(module.wasm()).map(drop)).map_err(failed)?;
        if format != Some(FORMAT) {
            if is_format_1 {
                migration::add_counts(&mut records, &blobs);
            }
            let all = Write { put: records.clone(), remove: Vec::new() };
            database.write(&all).map_err(io::Error::other).map_err(failed)?;
            fs::write(folder.join(FORMAT_FILE), format!("{FORMAT}\n")).map_err(failed)?;
        }
        let [module_cache, environments, certificate] =
            ["modules", "environments", "gateway.pem"].map(|name| folder.join(name));
        Ok(Self {
            database,
            blobs,
            secret,
            records,
            module_cache,
            environments,
            certificate,
            warnings,
        })
    }
}

/// A new folder has none. One of a newer format is refused.
fn read_format(folder: &Path) -> Result<Option<u32>, OpenError> {
    let path = folder.join(FORMAT_FILE);
    let text = String::from_utf8_lossy(&fs::read(&path).unwrap_or_default()).into_owned();
    // A node's own file may be damaged, but then its records lie beside it.
    let is_foreign = !text.is_empty() && !folder.join("records.redb").exists();
    match text.trim().parse().ok() {
        Some(newer) if newer > FORMAT => Err(OpenError::Newer(folder.into(), newer)),
        None if is_foreign => Err(OpenError::Foreign(path)),
        format => Ok(format),
    }
}

fn nfs_warning(folder: &Path) -> Option<String> {
    platform::is_on_nfs(folder).then(|| {
        let folder = folder.display();
        format!("{folder} is on NFS, where all copies share one server; give a local --data-dir")
    })
}
