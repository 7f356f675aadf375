//! The commands that the README and the tutorial show are run as they stand.

use std::path::Path;
use std::process::Command;

use crate::lab::{Lab, Process, isolated};

/// Runs a page's `sh` blocks in one shell, and returns what they print. No process outlives that.
fn follow(lab: &Lab, page: &str) -> String {
    let blocks = page.split("```sh\n").skip(1).map(|rest| rest.split("```").next().unwrap());
    let script = blocks.collect::<String>().replace("cargo run --release --", "taskgrove");
    let script = script.replace("cargo xtask test", "");
    let programs = Path::new(env!("CARGO_BIN_EXE_taskgrove")).parent().unwrap();
    let mut shell = Command::new("unshare");
    shell.args(["--pid", "--kill-child", "sh", "-ec", &script]).current_dir(lab.path(""));
    shell.env("PATH", format!("{}:{}", programs.display(), std::env::var("PATH").unwrap()));
    shell.env("HOME", lab.path("")).env_remove("XDG_DATA_HOME").env_remove("TASKGROVE_PEERS");
    shell.env("XDG_CACHE_HOME", env!("CARGO_TARGET_TMPDIR"));
    let commands = script.lines().filter(|line| line.contains("taskgrove")).count();
    Process::spawn(shell).finish_commands(commands as u32).success().stdout
}

/// (ln 1000 - Ci 2000 + Ci 2) / 2
const INTEGRAL: &str = "3.66513549818";

#[test]
#[ignore = "needs network namespaces and Python"]
fn the_readme_works_as_it_is_written() {
    isolated(|| {
        let lab = Lab::empty();
        lab.write("IP.txt", "127.0.0.2\n127.0.0.3\n");
        lab.write("books/a.txt", "to be or not to be");
        lab.write("sim.py", "import sys; print(int(sys.argv[1]) ** 2)");
        let printed = follow(&lab, include_str!("../README.md"));
        for expected in [INTEGRAL, "\n78498\n", r#""be":2"#, "\n100,0,10000,"] {
            assert!(printed.contains(expected), "{expected} in {printed}");
        }
    });
}

#[test]
#[ignore = "needs network namespaces"]
fn the_tutorial_works_as_it_is_written() {
    isolated(|| {
        let printed = follow(&Lab::empty(), include_str!("../docs/tutorial.md"));
        let count = |text| printed.matches(text).count();
        assert_eq!(
            [INTEGRAL, "started", "upgraded", "stopped"].map(count),
            [2, 3, 3, 3],
            "{printed}"
        );
    });
}
