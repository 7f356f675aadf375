//! The cluster key: the one secret that makes a machine a member.

use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};

use taskgrove_protocol::limits::GREETING_BYTES;

#[derive(Clone)]
pub struct ClusterKey(pub [u8; 32]);

#[derive(Debug, thiserror::Error)]
pub enum KeyError {
    #[error(
        "there is no key at {0}; copy cluster.key there from the machine where `taskgrove init` was run, or run that to begin a new cluster"
    )]
    Missing(PathBuf),
    #[error("{0} is not a cluster key, which is 64 hexadecimal digits; copy it again")]
    Malformed(PathBuf),
    #[error("cannot use the key at {0}")]
    Io(PathBuf, #[source] io::Error),
}

impl ClusterKey {
    pub const FILE_NAME: &str = "cluster.key";

    pub fn read(path: &Path) -> Result<Self, KeyError> {
        let mut bytes = Vec::new();
        let file = std::fs::File::open(path);
        match file.and_then(|file| file.take(GREETING_BYTES as u64).read_to_end(&mut bytes)) {
            Err(e) if e.kind() == io::ErrorKind::NotFound => Err(KeyError::Missing(path.into())),
            Err(e) => Err(KeyError::Io(path.into(), e)),
            Ok(_) => {
                let (text, ..) = encoding_rs::UTF_8.decode(&bytes);
                let key = hex::FromHex::from_hex(text.trim());
                key.map(Self).map_err(|_| KeyError::Malformed(path.into()))
            }
        }
    }

    /// Reads the key at `path`, making one first if there is none. Also tells whether it is new.
    pub fn read_or_create(path: &Path) -> Result<(Self, bool), KeyError> {
        match Self::read(path) {
            Err(KeyError::Missing(_)) => match Self::create(path) {
                Ok(key) => Ok((key, true)),
                Err(e) => Err(KeyError::Io(path.into(), e)),
            },
            found => Ok((found?, false)),
        }
    }

    /// A temporary file is private to its owner, and a waiting node never sees half of it.
    fn create(path: &Path) -> io::Result<Self> {
        let key = crate::random::bytes();
        let mut file = tempfile::NamedTempFile::new_in(path.with_file_name("."))?;
        writeln!(file, "{}", hex::encode(key))?;
        file.as_file().sync_all()?;
        file.persist_noclobber(path)?;
        Ok(Self(key))
    }
}
