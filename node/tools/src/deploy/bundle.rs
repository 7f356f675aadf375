//! What each machine is sent: the binary, the peers file, the key and the node's flags.

use std::io;
use std::path::Path;

use taskgrove_machine::{ClusterKey, peers};

pub(super) const BINARY: &str = "taskgrove";
pub(super) const FLAGS: &str = "flags.json";

pub struct Bundle {
    pub(super) tar: Vec<u8>,
    /// Names its folder. Where homes are shared, replacing a file would end other machines' nodes.
    pub(super) stamp: String,
}

impl Bundle {
    pub fn new(peers_file: &Path, key: &ClusterKey, flags: &[String]) -> io::Result<Self> {
        let mut archive = tar::Builder::new(Vec::new());
        for (name, mode, bytes) in [
            (BINARY, 0o700, std::fs::read(std::env::current_exe()?)?),
            (peers::FILE_NAME, 0o600, std::fs::read(peers_file)?),
            (ClusterKey::FILE_NAME, 0o600, format!("{}\n", hex::encode(key.0)).into()),
            (FLAGS, 0o600, serde_json::to_vec(flags)?),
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
