//! Child processes that cannot outlive the bench, however it ends.
//!
//! Each child's standard input is a pipe that only the bench holds open, and the child ends when
//! that closes. Unlike a signal on the parent's death, this needs neither Linux nor `unsafe`.

use std::ffi::OsStr;
use std::io;
use std::path::Path;
use std::process::{Command, Stdio};
use std::time::Duration;

use anyhow::{Context, Result};
use taskgrove_harness::{POLL, Process};
use taskgrove_machine::platform;
use tempfile::TempDir;
use tokio::time::{sleep, timeout};

/// Set for a child, to the folder that it is to clear away if the bench no longer can.
const MARKER: &str = "TASKGROVE_BENCH_FOLDER";

const FOLDER_PREFIX: &str = "taskgrove-bench-";

/// How long a child has to tell the cluster that it is leaving.
const LEAVING: Duration = Duration::from_secs(2);

/// A folder for children's files, which goes when they do.
pub fn folder() -> Result<TempDir> {
    let folder = tempfile::Builder::new().prefix(FOLDER_PREFIX).tempdir();
    folder.context("cannot make a temporary folder; set TMPDIR to one that can be written")
}

/// Has the child that `command` starts end with this process, and then clear `folder` away.
pub fn tie_to_bench(command: &mut Command, folder: &Path) {
    // Ctrl-C is for the bench alone, which needs its nodes until it has cancelled their job.
    platform::in_own_group(command).env(MARKER, folder).stdin(Stdio::piped());
}

/// Ends a child, and lets it tell the cluster that it is going, so that nobody waits for it.
pub async fn terminate(mut child: Process) {
    if child.is_running() && platform::terminate(child.id()).is_ok() {
        let gone = async {
            while child.is_running() {
                sleep(POLL).await;
            }
        };
        timeout(LEAVING, gone).await.ok();
    }
}

/// If a bench started this process, ends it when that bench is gone.
pub fn follow_parent() {
    let Some(folder) = std::env::var_os(MARKER) else { return };
    std::thread::spawn(move || {
        io::copy(&mut io::stdin(), &mut io::sink()).ok();
        let name = Path::new(&folder).file_name().and_then(OsStr::to_str);
        if name.is_some_and(|name| name.starts_with(FOLDER_PREFIX)) {
            std::fs::remove_dir_all(&folder).ok();
        }
        std::process::exit(1);
    });
}
