//! Where a node keeps its data, and how a command finds a node that runs on this machine.

use std::fs::{File, TryLockError};
use std::io;
use std::net::SocketAddr;
use std::path::{Path, PathBuf};

use anyhow::Context;
use etcetera::BaseStrategy;
use serde::{Deserialize, Serialize};

/// Says how to reach the folder's node. It is locked for as long as that node runs.
const RUNNING_FILE: &str = "running.json";

/// How to reach a node on this machine.
#[derive(Serialize, Deserialize)]
pub struct RunningNode {
    pub address: SocketAddr,
    pub key_file: PathBuf,
    pub pid: u32,
}

pub fn host_name() -> String {
    sysinfo::System::host_name().unwrap_or_else(|_| "localhost".to_owned())
}

/// Labs share home folders, so each host has a folder of its own, with one inside for each node.
fn of_host() -> anyhow::Result<PathBuf> {
    let home = etcetera::choose_base_strategy().context("no home folder; give --data-dir")?;
    Ok(home.data_dir().join("taskgrove").join(host_name()))
}

/// The default data folder of a node that listens at `address`.
pub fn of_node(address: SocketAddr) -> anyhow::Result<PathBuf> {
    Ok(of_host()?.join(format!("{}-{}", address.ip(), address.port()).replace(':', "_")))
}

/// The default data folder of a volunteer, which is the `number`th that runs here under this name.
pub fn of_volunteer(name: &str, number: usize) -> anyhow::Result<PathBuf> {
    let name = name.replace(|c: char| !c.is_alphanumeric(), "-");
    Ok(of_host()?.join(format!("volunteer-{name}-{number}")))
}

/// Where a command that computes by itself keeps compiled modules.
pub fn module_cache() -> Option<PathBuf> {
    Some(cache()?.join("modules"))
}

/// Where a command that computes by itself keeps the Python environments that it builds.
pub fn environment_cache() -> Option<PathBuf> {
    Some(cache()?.join("environments"))
}

fn cache() -> Option<PathBuf> {
    Some(etcetera::choose_base_strategy().ok()?.cache_dir().join("taskgrove"))
}

impl RunningNode {
    /// Shows this in `folder` until the process ends, and so until its ports are free.
    pub fn publish(&self, folder: &Path) -> io::Result<()> {
        let file = File::create(folder.join(RUNNING_FILE))?;
        file.lock()?;
        serde_json::to_writer(&file, self)?;
        std::mem::forget(file);
        Ok(())
    }

    /// The node that runs in `folder`, or else the first in this user's default folders.
    pub fn find(folder: Option<&Path>) -> Option<Self> {
        if let Some(folder) = folder {
            return Self::read(folder);
        }
        let folders = of_host().ok()?.read_dir().ok()?.flatten();
        folders.filter_map(|folder| Self::read(&folder.path())).min_by_key(|plate| plate.address)
    }

    fn read(folder: &Path) -> Option<Self> {
        let file = File::open(folder.join(RUNNING_FILE)).ok()?;
        let is_running = matches!(file.try_lock_shared(), Err(TryLockError::WouldBlock));
        serde_json::from_reader(&file).ok().filter(|_| is_running)
    }
}
