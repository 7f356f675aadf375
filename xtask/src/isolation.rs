//! Runs a rival where it can reach only itself, and can leave nothing behind.

use std::fs::{self, File};
use std::path::Path;
use std::process::{Command, Stdio};

use anyhow::{Result, ensure};
use tempfile::TempDir;

use crate::install;

const PROGRAMS: [(&str, &str); 4] =
    [("hostname", "hostname"), ("ip", "iproute2"), ("mount", "mount"), ("unshare", "util-linux")];

const NAMESPACES: &str = "--net --uts --pid --fork --kill-child --mount-proc";

/// `timeout` is the first process of its namespace, so the kernel ends all others when it exits.
/// It stays in the foreground to hear Ctrl-C.
const DEADLINE: &str = "timeout --foreground --signal KILL 300";

/// Brings up loopback and nothing else, and keeps even the look-up of names on it.
const PRELUDE: &str = "set -e
    ip link set lo up
    hostname localhost
    echo nameserver 127.0.0.1 > resolv.conf
    mount --bind resolv.conf /etc/resolv.conf
    exec \"$@\"";

/// A scratch folder, which is the home and the working folder of the commands run in it.
pub struct Isolation {
    folder: TempDir,
}

impl Isolation {
    pub fn new() -> Result<Self> {
        install::programs(&PROGRAMS)?;
        Ok(Self { folder: TempDir::new()? })
    }

    /// Runs the program, arguments and variables of `rival` in namespaces of their own, and returns its log.
    pub fn run(&self, rival: &Command) -> Result<String> {
        // A pipe would stay open for as long as any daemon held it.
        let log = File::create(self.folder.path().join("log"))?;
        let mut command = self.confine(rival);
        let status = command.stdin(Stdio::null()).stdout(log.try_clone()?).stderr(log).status()?;
        let log = self.read("log")?;
        ensure!(status.success(), "{log}\n{:?} failed or ran out of time", rival.get_program());
        Ok(log)
    }

    pub fn read(&self, name: &str) -> Result<String> {
        Ok(String::from_utf8_lossy(&fs::read(self.folder.path().join(name))?).into_owned())
    }

    fn confine(&self, rival: &Command) -> Command {
        let mut command = Command::new("unshare");
        command.args(NAMESPACES.split(' '));
        command.args((!install::is_root()).then_some("--map-root-user"));
        command.args(DEADLINE.split(' ')).args(["sh", "-c", PRELUDE, "sh"]);
        command.arg(rival.get_program()).args(rival.get_args());

        let folder = self.folder.path();
        command.current_dir(folder).env_clear().env("HOME", folder).env("TMPDIR", folder);
        command.env("PATH", search_path(rival.get_program().as_ref()));
        command.env("LANG", "C.UTF-8").env("OMP_NUM_THREADS", "1");
        command.envs(rival.get_envs().filter_map(|(name, value)| Some((name, value?))));
        command
    }
}

/// The programs beside a Python are those of its environment.
fn search_path(program: &Path) -> String {
    match program.parent().filter(|_| program.is_absolute()) {
        Some(folder) => format!("{}:{}", folder.display(), install::search_path()),
        None => install::search_path(),
    }
}
