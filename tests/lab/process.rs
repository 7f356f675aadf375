//! A child process whose output can be read while it runs, and which ends with its test.

use std::process::{Child, Command, Stdio};

use rustix::process::{Pid, Signal, kill_process};
use serde_json::Value;
use tempfile::NamedTempFile;

use super::waiting::{TIMEOUT, eventually, within};

pub struct Process {
    child: Child,
    stdout: NamedTempFile,
    stderr: NamedTempFile,
}

#[derive(Debug)]
pub struct Ended {
    pub code: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

impl Process {
    pub fn spawn(mut command: Command) -> Self {
        let (stdout, stderr) = (NamedTempFile::new().unwrap(), NamedTempFile::new().unwrap());
        command
            .stdin(Stdio::null())
            .stdout(stdout.reopen().unwrap())
            .stderr(stderr.reopen().unwrap());
        Self { child: command.spawn().unwrap(), stdout, stderr }
    }

    pub fn id(&self) -> u32 {
        self.child.id()
    }

    pub fn signal(&self, signal: Signal) {
        kill_process(Pid::from_child(&self.child), signal).unwrap();
    }

    pub fn log(&self) -> String {
        std::fs::read_to_string(&self.stderr).unwrap()
    }

    #[track_caller]
    pub fn await_log(&self, text: &str) {
        eventually(&format!("{text:?} in the log"), || self.log().contains(text).then_some(()));
    }

    #[track_caller]
    pub fn finish(&mut self) -> Ended {
        self.finish_commands(1)
    }

    /// Waits for a script that runs `count` commands, each of which has the usual time.
    #[track_caller]
    pub fn finish_commands(&mut self, count: u32) -> Ended {
        let code =
            within(TIMEOUT * count, "the process to end", || self.child.try_wait().unwrap()).code();
        Ended { code, stdout: std::fs::read_to_string(&self.stdout).unwrap(), stderr: self.log() }
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        self.child.kill().ok();
        self.child.wait().ok();
        if std::thread::panicking() {
            eprintln!("--- process {}\n{}", self.child.id(), self.log());
        }
    }
}

impl Ended {
    #[track_caller]
    pub fn success(self) -> Self {
        assert_eq!(self.code, Some(0), "{self:#?}");
        self
    }

    /// Checks that it ended with `code`, no result, and `text` on standard error.
    #[track_caller]
    pub fn fails(&self, code: i32, text: &str) {
        let as_expected =
            self.code == Some(code) && self.stdout.is_empty() && self.stderr.contains(text);
        assert!(as_expected, "expected exit {code} and {text:?}: {self:#?}");
    }

    #[track_caller]
    pub fn json(self) -> Value {
        serde_json::from_str(&self.success().stdout).unwrap()
    }

    /// The JSON of a command that ended with `code`, and printed a result all the same.
    #[track_caller]
    pub fn json_with(&self, code: i32) -> Value {
        assert_eq!(self.code, Some(code), "{self:#?}");
        serde_json::from_str(&self.stdout).unwrap()
    }

    pub fn try_json(self) -> Option<Value> {
        (self.code == Some(0)).then(|| self.json())
    }
}
