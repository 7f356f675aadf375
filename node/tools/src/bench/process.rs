//! Child processes that cannot outlive the bench, however it ends.
//!
//! Each child's standard input is a pipe that only the bench holds open, and the child ends when
//! that closes. Unlike a signal on the parent's death, this needs neither Linux nor `unsafe`.

use std::ffi::OsStr;
use std::io::{self, Read, Seek};
use std::path::Path;
use std::process::{Child, Command, Stdio};
use std::time::Duration;

use anyhow::{Context, Result, bail};
use taskgrove_machine::platform;
use tempfile::{NamedTempFile, TempDir};
use tokio::time::{sleep, timeout};

/// Set for a child, to the folder that it is to clear away if the bench no longer can.
const MARKER: &str = "TASKGROVE_BENCH_FOLDER";

const FOLDER_PREFIX: &str = "taskgrove-bench-";

/// Between two looks at something that is about to happen.
pub const POLL: Duration = Duration::from_millis(10);

/// How long a child has to come online, on a machine that may be very busy.
pub const STARTING: Duration = Duration::from_secs(30);

/// How long it has to say goodbye.
const LEAVING: Duration = Duration::from_secs(2);

/// Killed when dropped.
pub struct Process {
    name: String,
    child: Child,
    log: NamedTempFile,
}

/// A folder for children's files, which goes when they do.
pub fn folder() -> Result<TempDir> {
    let folder = tempfile::Builder::new().prefix(FOLDER_PREFIX).tempdir();
    folder.context("cannot make a temporary folder; set TMPDIR to one that can be written")
}

impl Process {
    /// Runs `taskgrove` with these arguments in `folder`, as a peer with one thread.
    pub fn spawn(name: &str, cpu_percent: u8, arguments: &[&str], folder: &Path) -> Result<Self> {
        let log = NamedTempFile::new_in(folder)?;
        let mut command = Command::new(std::env::current_exe()?);
        command.args(arguments).args(["--name", name, "--threads", "1"]);
        command.args(["--cpu", &cpu_percent.to_string()]).current_dir(folder).env(MARKER, folder);
        command.stdin(Stdio::piped()).stdout(Stdio::null()).stderr(log.reopen()?);
        // Ctrl-C is for the bench alone, which needs its nodes until it has cancelled their job.
        let child = platform::in_own_group(&mut command).spawn();
        let child = child.with_context(|| format!("cannot start {name}"))?;
        Ok(Self { name: name.to_owned(), child, log })
    }

    /// Fails with the child's last words if it has ended.
    pub fn check(&mut self) -> Result<()> {
        let Some(status) = self.child.try_wait()? else { return Ok(()) };
        let mut log = String::new();
        self.log.rewind().and_then(|()| self.log.read_to_string(&mut log)).ok();
        let reason = log.rsplit_once("error: ").map(|(_, reason)| reason.trim().to_owned());
        bail!("{} has ended: {}", self.name, reason.unwrap_or_else(|| status.to_string()))
    }

    /// Lets it tell the cluster that it is going, so that nobody waits for it.
    pub async fn dismiss(mut self) {
        if self.is_running() && platform::terminate(self.child.id()).is_ok() {
            let gone = async {
                while self.is_running() {
                    sleep(POLL).await;
                }
            };
            timeout(LEAVING, gone).await.ok();
        }
    }

    fn is_running(&mut self) -> bool {
        matches!(self.child.try_wait(), Ok(None))
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        self.child.kill().ok();
        self.child.wait().ok();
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
