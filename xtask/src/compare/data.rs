//! Counting words: against Python on one machine, and on nodes.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use serde_json::Value;
use taskgrove_harness::{LocalCluster, medians, time};
use tempfile::TempDir;

use super::comparison::{Comparison, Target, Unit};
use crate::nodes::{self, ON_DISK, megabytes};

const FILES: usize = 400;
const VOCABULARY: f64 = 100_000.0;
const ROUNDS: usize = 3;
const NODES: usize = 3;

const UPLOAD_MEGABYTES: usize = 400;
const UPLOAD_ROUNDS: usize = 5;

const COUNTER: &str = "
import collections, json, pathlib
counts = collections.Counter()
for file in pathlib.Path('texts').iterdir():
    counts.update(file.read_text().split())
pathlib.Path('theirs.json').write_text(json.dumps(counts))";

pub fn word_count(binary: &Path) -> Result<Vec<Comparison>> {
    let (small, large) = (Corpus::new(100)?, Corpus::new(1000)?);
    small.count_in_python()?;
    let [ours, python] =
        medians(ROUNDS, || Ok([large.count_here(binary)?, large.count_in_python()?]))?;
    let [small_time, small_memory, _] = medians(ROUNDS, || small.count_on_nodes(binary))?;
    let [time, memory, resent] = medians(ROUNDS, || large.count_on_nodes(binary))?;

    let row = |what: &str, unit, ours, rival: &str, theirs, most| Comparison {
        what: what.into(),
        unit,
        ours,
        rival: rival.into(),
        theirs,
        target: Target::AtMost(most),
    };
    let (seconds, megabytes) = (Unit::Seconds, Unit::Megabytes);
    Ok(vec![
        row("1 GB, `--local`", seconds, ours, "`collections.Counter`", python, 1.0 / 3.0),
        row("1 GB on three nodes, upload included", seconds, time, "100 MB", small_time, 10.0),
        row("the largest node's peak memory", megabytes, memory, "100 MB", small_memory, 10.0),
        row("the same", megabytes, memory, "its limit", 300.0, 1.0),
        row("traffic to submit a second job", megabytes, resent, "its data", 1000.0, 0.01),
    ])
}

/// What it costs that the data must first reach the nodes.
///
/// A virtual machine may give free memory back to its host, and then pays for each page that it
/// touches again. Only the nodes need new pages, for their copies, so a second row leaves that out.
pub fn with_upload(binary: &Path) -> Result<Vec<Comparison>> {
    let (corpus, sample) = (Corpus::new(UPLOAD_MEGABYTES)?, Corpus::new(10)?);
    corpus.count_in_python()?;
    let on_nodes = |prepare: fn()| {
        // Deleting one round's files would slow down the making of the next one's.
        let folder = tempfile::Builder::new().disable_cleanup(true).tempdir_in(&corpus.0)?;
        let nodes = LocalCluster::start(binary, folder, &["--threads 1"; 2], |_| {})?;
        // `--local` finds the module compiled, and so must the nodes.
        time(&mut sample.count_command(&nodes, "--output sample.json"))?;
        prepare();
        corpus.count_and_check(&nodes)
    };
    let round = || Ok([on_nodes(|| ())?, on_nodes(touch_memory)?, corpus.count_here(binary)?]);
    let [plain, touched, theirs] = medians(UPLOAD_ROUNDS, round)?;
    let row = |what: &str, ours| Comparison {
        what: what.into(),
        unit: Unit::Seconds,
        ours,
        rival: "two threads, with `--local`".into(),
        theirs,
        target: Target::AtMost(1.4),
    };
    Ok(vec![
        row("400 MB on two one-thread nodes, upload included", plain),
        row("the same, with free memory touched just before", touched),
    ])
}

/// Leaves enough free pages for two copies of the data and of its counts. Linux gives pages back
/// 2 s after the first of them were freed, so any such round that is due is let pass first.
fn touch_memory() {
    let _held = std::hint::black_box(vec![1u8; (4 * UPLOAD_MEGABYTES) << 20]);
    std::thread::sleep(Duration::from_secs(3));
}

/// A folder whose `texts` have words as frequent as Zipf's law has them.
struct Corpus(TempDir);

impl Corpus {
    fn new(megabytes: usize) -> Result<Self> {
        let (corpus, mut random) = (Self(TempDir::new_in(ON_DISK)?), fastrand::Rng::with_seed(1));
        let words: Vec<_> = (0..=VOCABULARY as usize).map(|rank| word(rank, &mut random)).collect();
        fs::create_dir(corpus.path("texts"))?;
        for file in 0..FILES {
            let mut text = String::new();
            while text.len() < megabytes * 1_000_000 / FILES {
                text += &words[VOCABULARY.powf(random.f64()) as usize];
                text.push(if random.u8(..12) == 0 { '\n' } else { ' ' });
            }
            fs::write(corpus.path(&format!("texts/{file}.txt")), text)?;
        }
        Ok(corpus)
    }

    fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    fn count_in_python(&self) -> Result<f64> {
        time(Command::new("python3").args(["-c", COUNTER]).current_dir(&self.0))
    }

    fn count_here(&self, binary: &Path) -> Result<f64> {
        let words = "run wordcount --local --threads 2 --data texts --output ours.json".split(' ');
        time(Command::new(binary).args(words).current_dir(&self.0))
    }

    fn count_command(&self, nodes: &LocalCluster, flags: &str) -> Command {
        let mut command = nodes.command(&format!("run wordcount {flags} --data"));
        command.arg(self.path("texts"));
        command
    }

    fn count_and_check(&self, nodes: &LocalCluster) -> Result<f64> {
        let seconds = time(&mut self.count_command(nodes, "--output ours.json"))?;
        let (ours, theirs) = (nodes.path("ours.json"), self.path("theirs.json"));
        ensure!(read_json(&ours)? == read_json(&theirs)?, "the counts differ from Python's");
        Ok(seconds)
    }

    /// Gives the seconds, the most memory of any node, and the megabytes of a second submission.
    fn count_on_nodes(&self, binary: &Path) -> Result<[f64; 3]> {
        let nodes = nodes::start(binary, NODES, "--threads 1")?;
        let seconds = self.count_and_check(&nodes)?;
        let memory = (0..NODES)
            .try_fold(0.0, |most, n| anyhow::Ok(megabytes(nodes.node(n), "VmHWM")?.max(most)))?;
        let before = loopback_megabytes()?;
        time(&mut self.count_command(&nodes, "--detach"))?;
        Ok([seconds, memory, loopback_megabytes()? - before])
    }
}

/// The rarer, the longer.
fn word(rank: usize, random: &mut fastrand::Rng) -> String {
    let letters = 2 + rank.max(1).ilog10() + random.u32(..3);
    (0..letters).map(|_| random.lowercase()).collect()
}

fn read_json(path: &Path) -> Result<Value> {
    Ok(serde_json::from_slice(&fs::read(path)?)?)
}

/// All that has passed, between the nodes too.
fn loopback_megabytes() -> Result<f64> {
    let devices = fs::read_to_string("/proc/net/dev")?;
    let counts = devices.lines().find_map(|line| line.trim_start().strip_prefix("lo:"));
    let bytes = counts.and_then(|counts| counts.split_whitespace().next());
    Ok(bytes.context("there is no loopback")?.parse::<f64>()? / 1e6)
}
