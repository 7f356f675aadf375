//! A node's data folder: its identity and records in one database, and its blobs as files.

mod blobs;
mod database;

use std::path::{Path, PathBuf};
use std::{fs, io};

use taskgrove_protocol::Record;
use tracing::warn;

pub use self::blobs::Blobs;
pub use self::database::Database;

/// The layout of the folder and of its records. It stands in a file of its own, so that a newer
/// store is recognised without being opened.
const FORMAT: u32 = 1;

/// What a node finds when it starts.
pub struct Store {
    pub database: Database,
    pub blobs: Blobs,
    /// The node's ed25519 secret.
    pub secret: [u8; 32],
    pub records: Vec<Record>,
}

#[derive(Debug, thiserror::Error)]
pub enum OpenError {
    #[error("another node is using {0}; give this one its own --listen or --data-dir")]
    InUse(PathBuf),
    #[error(
        "{0} has format {1}, and this Taskgrove reads up to {FORMAT}; upgrade it, or give another --data-dir"
    )]
    Newer(PathBuf, u32),
    #[error("cannot use the data folder {0}")]
    Io(PathBuf, #[source] io::Error),
}

impl Store {
    pub fn open(folder: &Path) -> Result<Self, OpenError> {
        let failed = |error| OpenError::Io(folder.into(), error);
        create_folder(folder).map_err(failed)?;
        check_format(folder)?;
        warn_of_nfs(folder);
        let (database, secret, records) = Database::open(folder)?;
        let blobs = Blobs::open(folder.join("blobs")).map_err(failed)?;
        Ok(Self { database, blobs, secret, records })
    }
}

/// The folder holds the node's secret and its users' data, so only its owner may look inside.
pub fn create_folder(folder: &Path) -> io::Result<()> {
    use std::os::unix::fs::DirBuilderExt;
    fs::DirBuilder::new().recursive(true).mode(0o700).create(folder)
}

fn check_format(folder: &Path) -> Result<(), OpenError> {
    let path = folder.join("format");
    let found = fs::read_to_string(&path).ok().and_then(|text| text.trim().parse().ok());
    match found {
        Some(FORMAT) => Ok(()),
        Some(newer @ FORMAT..) => Err(OpenError::Newer(folder.into(), newer)),
        _ => fs::write(path, format!("{FORMAT}\n")).map_err(|e| OpenError::Io(folder.into(), e)),
    }
}

fn warn_of_nfs(folder: &Path) {
    #[cfg(target_os = "linux")]
    if rustix::fs::statfs(folder).is_ok_and(|found| found.f_type == rustix::fs::NFS_SUPER_MAGIC) {
        warn!(
            "{} is on NFS, where the nodes' copies share one server; give --data-dir on a local disk",
            folder.display()
        );
    }
}
