//! Finds a node's key, or waits for it.

use std::path::{Path, PathBuf};
use std::time::Duration;

use taskgrove_machine::{ClusterKey, KeyError};

use super::background;
use crate::cli::notice;

const POLL: Duration = Duration::from_millis(250);

/// Waits for a `named` key, which may still be on its way here. Without one the node keeps its own.
pub async fn find(
    named: Option<PathBuf>,
    folder: &Path,
) -> Result<(ClusterKey, PathBuf), KeyError> {
    let Some(path) = named else {
        let path = folder.join(ClusterKey::FILE_NAME);
        return Ok((ClusterKey::read_or_create(&path)?.0, path));
    };
    let mut found = ClusterKey::read(&path);
    if let Err(missing @ KeyError::Missing(_)) = &found {
        let word = format!("Waiting for the cluster key: {missing}");
        notice(&word);
        background::report(&word);
        while matches!(found, Err(KeyError::Missing(_))) || is_empty(&path) {
            tokio::time::sleep(POLL).await;
            found = ClusterKey::read(&path);
        }
        found = ClusterKey::read(&path);
    }
    Ok((found?, path))
}

/// A file that is being copied is empty at first.
fn is_empty(path: &Path) -> bool {
    path.metadata().is_ok_and(|file| file.len() == 0)
}
