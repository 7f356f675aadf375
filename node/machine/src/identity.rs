//! Keeps a volunteer's identity from one start to the next, and with it its admission and points.

use std::fs::{self, File, TryLockError};
use std::io;
use std::path::Path;

use anyhow::{Context, Result};
use hex::FromHex;
use taskgrove_protocol::limits::GATEWAY_CONNECTIONS;

use crate::{files, folder, platform, random};

const SECRET: &str = "volunteer.key";
const LOCK: &str = "volunteer.lock";

/// The ed25519 secret that is kept in `folder`, which is made if there is none.
pub fn in_folder(folder: &Path) -> Result<[u8; 32]> {
    let shown = folder.display();
    claim(folder)?.with_context(|| {
        format!("another volunteer uses {shown}; give this one its own --data-dir")
    })
}

/// The secret of the volunteer of this name. Of several that run at once, each has its own.
pub fn of_name(name: &str) -> Result<[u8; 32]> {
    let mut claims =
        (1..=GATEWAY_CONNECTIONS).map(|number| claim(&folder::of_volunteer(name, number)?));
    claims.find_map(Result::transpose).context("too many volunteers have this name")?
}

/// Takes a folder's identity until the process ends, unless another process has it.
fn claim(folder: &Path) -> Result<Option<[u8; 32]>> {
    let failed = || format!("cannot keep an identity in {}", folder.display());
    let lock =
        platform::create_private_folder(folder).and_then(|()| File::create(folder.join(LOCK)));
    let lock = lock.with_context(failed)?;
    match lock.try_lock() {
        Err(TryLockError::WouldBlock) => return Ok(None),
        locked => locked.with_context(failed)?,
    }
    std::mem::forget(lock);
    read_or_make(&folder.join(SECRET)).with_context(failed).map(Some)
}

fn read_or_make(path: &Path) -> Result<[u8; 32]> {
    match fs::read_to_string(path) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => {
            let secret = random::bytes();
            files::write_private(path, hex::encode(secret).as_bytes())?;
            Ok(secret)
        }
        text => FromHex::from_hex(text?.trim())
            .with_context(|| format!("{SECRET} is damaged; delete it to start as a newcomer")),
    }
}
