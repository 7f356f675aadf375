//! Runs libFuzzer on each parser. What it has learnt is kept in `target/fuzz`, and so is any finding.

use std::process::Command;

use anyhow::{Context, Result};

use crate::{cargo, output, run};

const PARSERS: [&str; 4] = ["abi", "formula", "frames", "peers"];
const FOLDER: &str = "target/fuzz";

/// Has the compiler tell the fuzzer which branches an input takes, and what it is compared with.
const FLAGS: &str = "-Cpasses=sancov-module -Cllvm-args=-sanitizer-coverage-level=4 \
    -Cllvm-args=-sanitizer-coverage-inline-8bit-counters -Cllvm-args=-sanitizer-coverage-pc-table \
    -Cllvm-args=-sanitizer-coverage-trace-compares -Cdebug-assertions -Coverflow-checks";

pub fn run_command(seconds: Option<String>) -> Result<()> {
    let seconds: u32 = seconds.map_or(Ok(180), |text| text.parse()).context("give SECONDS")?;
    // Naming the target keeps the flags from build scripts.
    let target = output(Command::new("rustc").args(["--print", "host-tuple"]))?;
    let mut build = cargo("build --release --package taskgrove-fuzz --target");
    run(build.args([target.trim(), "--target-dir", FOLDER]).env("RUSTFLAGS", FLAGS))?;
    for parser in PARSERS {
        let corpus = format!("{FOLDER}/corpus/{parser}");
        std::fs::create_dir_all(&corpus)?;
        let mut fuzzer = Command::new(format!("{FOLDER}/{}/release/fuzz", target.trim()));
        fuzzer.env("TASKGROVE_PARSER", parser).arg(corpus).args([
            format!("-max_total_time={seconds}"),
            format!("-artifact_prefix={FOLDER}/{parser}-"),
        ]);
        run(fuzzer.args([
            "-timeout=5",
            "-rss_limit_mb=1024",
            "-verbosity=0",
            "-print_funcs=0",
            "-print_final_stats=1",
        ]))?;
    }
    Ok(())
}
