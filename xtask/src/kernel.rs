//! Times the integral's kernel against the same sum in C, on one thread.

use std::{
    env,
    path::{Path, PathBuf},
    process::{Command, Stdio},
    time::{Duration, Instant},
};

use anyhow::{Context, Result, ensure};

const DEPTH: &str = "26";

/// The contenders take turns and keep their best time, since other load only ever slows them.
const ROUNDS: usize = 9;

/// How far apart the values may be, relatively. C's plain sum of 2^26 terms drifts by about 1e-13.
const TOLERANCE: f64 = 1e-10;

const PLAIN_FLAGS: &str = "-O2 -lm";
const LIBMVEC_FLAGS: &str =
    "-O3 -march=native -mprefer-vector-width=512 -ffast-math -fopenmp-simd -lmvec -lm";

/// Prints a Markdown table of times and ratios.
pub fn run() -> Result<()> {
    let folder = tempfile::tempdir()?;
    let mut contenders = vec![
        Contender::in_c("`gcc -O2`", PLAIN_FLAGS, &folder.path().join("plain"))?,
        Contender::in_c(
            "`gcc -O3 -ffast-math`, libmvec",
            LIBMVEC_FLAGS,
            &folder.path().join("mvec"),
        )?,
    ];
    let example = build_example()?;
    for width in output(&mut Command::new(&example))?.lines() {
        contenders.push(Contender::new(format!("Taskgrove, {width}"), &example, &[width, DEPTH]));
    }
    for round in 1..=ROUNDS {
        eprintln!("round {round} of {ROUNDS}");
        contenders.iter_mut().try_for_each(Contender::time)?;
    }
    check_values(&contenders)?;
    print_table(&contenders);
    Ok(())
}

struct Contender {
    name: String,
    command: Command,
    best: Duration,
    value: f64,
}

impl Contender {
    fn new(name: String, program: &Path, arguments: &[&str]) -> Self {
        let mut command = Command::new(program);
        command.args(arguments);
        Self { name, command, best: Duration::MAX, value: f64::NAN }
    }

    fn in_c(name: &str, flags: &str, program: &Path) -> Result<Self> {
        let source = Path::new(env!("CARGO_MANIFEST_DIR")).join("baselines/integral.c");
        output(Command::new("gcc").arg(source).arg("-o").arg(program).args(flags.split(' ')))
            .context("the baselines need gcc and glibc's libmvec, on x86-64")?;
        Ok(Self::new(name.into(), program, &[DEPTH]))
    }

    /// Counts CPU time where the system tells it, and elapsed time elsewhere.
    fn time(&mut self) -> Result<()> {
        let (started, used_before) = (Instant::now(), children_cpu_time());
        let printed = output(&mut self.command)?;
        let elapsed = started.elapsed();
        let used = children_cpu_time().zip(used_before).map(|(after, before)| after - before);
        // CPU time comes in coarse ticks. An elapsed time within one of it is the finer measure.
        let time = used.filter(|&used| used + TICK < elapsed).unwrap_or(elapsed);
        self.best = self.best.min(time);
        self.value =
            printed.trim().parse().with_context(|| format!("{}: {printed:?}", self.name))?;
        Ok(())
    }
}

/// The unit of times in Linux's `/proc`.
const TICK: Duration = Duration::from_millis(10);

/// The CPU time of the children that have ended: `cutime` and `cstime` in proc(5).
fn children_cpu_time() -> Option<Duration> {
    let stat = std::fs::read_to_string("/proc/self/stat").ok()?;
    let after_name = stat.rsplit_once(')')?.1.split_whitespace();
    after_name.skip(13).take(2).map(|ticks| Some(TICK * ticks.parse().ok()?)).sum()
}

/// Builds the integral's `speed` example, and returns where cargo put it.
fn build_example() -> Result<PathBuf> {
    let messages = output(
        Command::new(env::var_os("CARGO").unwrap_or("cargo".into()))
            .current_dir(env!("CARGO_MANIFEST_DIR"))
            .args(["build", "--release", "--package", "taskgrove-integral", "--example", "speed"])
            .arg("--message-format=json-render-diagnostics"),
    )?;
    let executable = |line| {
        let message: serde_json::Value = serde_json::from_str(line).ok()?;
        message["executable"].as_str().map(PathBuf::from)
    };
    messages.lines().find_map(executable).context("cargo named no executable")
}

fn output(command: &mut Command) -> Result<String> {
    let output = command.stderr(Stdio::inherit()).output();
    let output = output.with_context(|| format!("cannot start {command:?}"))?;
    ensure!(output.status.success(), "{command:?} failed with {}", output.status);
    Ok(String::from_utf8(output.stdout)?)
}

fn check_values(contenders: &[Contender]) -> Result<()> {
    let (baselines, widths) = contenders.split_at(2);
    let ours = widths.first().context("the example listed no vector width")?.value;
    for Contender { name, value, .. } in baselines {
        ensure!((value / ours - 1.0).abs() < TOLERANCE, "{name} gave {value}, not {ours}");
    }
    for Contender { name, value, .. } in widths {
        ensure!(value.to_bits() == ours.to_bits(), "{name} gave {value}, not exactly {ours}");
    }
    Ok(())
}

fn print_table(contenders: &[Contender]) {
    println!("| build | seconds | speed against `gcc -O2` | against libmvec | value |");
    println!("| --- | ---: | ---: | ---: | --- |");
    for Contender { name, best, value, .. } in contenders {
        let [plain, libmvec] = [0, 1].map(|rival| contenders[rival].best.div_duration_f64(*best));
        println!("| {name} | {:.3} | {plain:.2} | {libmvec:.2} | {value} |", best.as_secs_f64());
    }
}
