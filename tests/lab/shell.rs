//! Commands as a user types them into a shell, with quotes, pipes and other programs.

use std::path::Path;
use std::process::Command;

use super::{Ended, Lab, Process};

impl Lab {
    /// Starts a shell in the lab's folder. Its path has `taskgrove`, and any Python that has the tests' packages.
    pub fn spawn_shell(&self, line: &str) -> Process {
        let (ours, python) = (self.command("", ""), std::env::var("TASKGROVE_PYTHON").ok());
        let programs =
            [Path::new(ours.get_program())].into_iter().chain(python.iter().map(Path::new));
        let path = std::env::var_os("PATH").unwrap();
        let path =
            programs.map(|it| it.parent().unwrap().into()).chain(std::env::split_paths(&path));
        let mut shell = Command::new("sh");
        shell
            .args(["-c", line])
            .current_dir(self.path(""))
            .env("PATH", std::env::join_paths(path).unwrap());
        for (name, value) in ours.get_envs() {
            match value {
                Some(value) => shell.env(name, value),
                None => shell.env_remove(name),
            };
        }
        Process::spawn(shell)
    }

    pub fn shell(&self, line: &str) -> Ended {
        self.spawn_shell(line).finish()
    }
}
