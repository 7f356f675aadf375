//! What each machine is sent: the binary, the peers file, the key and the node's flags.

use std::io;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};
use taskgrove_machine::{ClusterKey, peers};

use super::Target;

pub(super) const BINARY: &str = "taskgrove";
pub(super) const FLAGS: &str = "flags.json";

/// What each node is started with.
#[derive(Serialize, Deserialize)]
pub struct NodeSettings {
    pub flags: Vec<String>,
    /// Its data folder, if not the default. A relative path leads from the home folder.
    pub data_dir: Option<PathBuf>,
}

pub struct Bundle {
    pub(super) tar: Vec<u8>,
    /// Names its folder. Where homes are shared, replacing a file would end other machines' nodes.
    pub(super) stamp: String,
}

impl Bundle {
    pub fn new(targets: &[Target], key: &ClusterKey, settings: &NodeSettings) -> io::Result<Self> {
        let list: String = targets.iter().map(|target| format!("{}\n", target.entry)).collect();
        let mut archive = tar::Builder::new(Vec::new());
        for (name, mode, bytes) in [
            (BINARY, 0o700, std::fs::read(std::env::current_exe()?)?),
            (peers::FILE_NAME, 0o600, list.into()),
            (ClusterKey::FILE_NAME, 0o600, format!("{}\n", hex::encode(key.0)).into()),
            (FLAGS, 0o600, serde_json::to_vec(settings)?),
        ] {
            let mut header = tar::Header::new_ustar();
            header.set_mode(mode);
            header.set_size(bytes.len() as u64);
            archive.append_data(&mut header, name, &bytes[..])?;
        }
        let tar = archive.into_inner()?;
        Ok(Self { stamp: blake3::hash(&tar).to_hex()[..16].to_owned(), tar })
    }
}
