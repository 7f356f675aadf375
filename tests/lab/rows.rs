//! Sweeps whose rows note their starts, and run until the test lets them end.

use super::{Lab, Process, eventually};

pub const ALLOW: &str = "--allow-programs";

impl Lab {
    /// Writes `row.sh`, which notes its argument, runs `script` in the lab's folder, and prints that
    /// argument once the file `go` is there.
    pub fn write_row(&self, script: &str) {
        let here = self.path("").display().to_string();
        let wait = "until test -e go; do sleep 0.05; done";
        self.write("row.sh", format!("cd {here}; echo $1 >> starts\n{script}\n{wait}; echo $1"));
    }

    /// Starts a sweep of `row.sh` over 1 to `count`.
    pub fn spawn_rows(&self, count: u32, flags: &str) -> Process {
        self.spawn(&format!("sweep --json --vary n=1..{count} {flags} -- sh row.sh {{n}}"))
    }

    /// The arguments of the rows that have been started, in the order of their values.
    pub fn starts(&self) -> Vec<u32> {
        let mut starts: Vec<_> = self.read("starts").lines().flat_map(str::parse).collect();
        starts.sort_unstable();
        starts
    }

    pub fn await_starts(&self, count: usize) {
        eventually(&format!("{count} starts"), || (self.starts().len() >= count).then_some(()));
    }

    pub fn let_rows_end(&self) {
        self.write("go", "");
    }
}
