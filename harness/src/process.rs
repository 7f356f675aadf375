//! A child process that ends when it is dropped, and can say why it ended before that.

use std::io::{Read, Seek};
use std::path::Path;
use std::process::{Child, Command, Stdio};

use anyhow::{Context, Result, bail};
use tempfile::NamedTempFile;

/// A running node or volunteer. Dropping it kills the process.
pub struct Process {
    name: String,
    child: Child,
    log: NamedTempFile,
}

impl Process {
    /// Starts `command`, with its log in `folder`. Errors call the process `name`.
    pub fn spawn(name: &str, command: &mut Command, folder: &Path) -> Result<Self> {
        let log = NamedTempFile::new_in(folder)?;
        let child = command.stdout(Stdio::null()).stderr(log.reopen()?).spawn();
        let child = child.with_context(|| format!("cannot start {name}"))?;
        Ok(Self { name: name.to_owned(), child, log })
    }

    /// The operating system's id of the process.
    pub fn id(&self) -> u32 {
        self.child.id()
    }

    /// Whether the process has yet to end.
    pub fn is_running(&mut self) -> bool {
        matches!(self.child.try_wait(), Ok(None))
    }

    /// Fails with the last error in the log, if the process has ended.
    pub fn check(&mut self) -> Result<()> {
        let Some(status) = self.child.try_wait()? else { return Ok(()) };
        let mut log = String::new();
        self.log.rewind().and_then(|()| self.log.read_to_string(&mut log)).ok();
        let reason = log.rsplit_once("error: ").map(|(_, reason)| reason.trim().to_owned());
        bail!("{} has ended: {}", self.name, reason.unwrap_or_else(|| status.to_string()))
    }

    /// Kills the process, and does not wait for its end.
    pub fn kill(&mut self) {
        self.child.kill().ok();
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        self.kill();
        self.child.wait().ok();
    }
}
