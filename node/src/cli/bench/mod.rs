//! `bench`: finds or starts a cluster, measures it, and writes the report.

mod list;
mod peers;
mod progress;
mod work;

use std::path::{Path, PathBuf};

use anyhow::Context;
use taskgrove_client::Client;
use taskgrove_machine::{Blobs, text};
use taskgrove_tools::bench::{
    Bench, BenchPlan, FILES, LocalCluster, Measurement, Report, Step, Testbed, start_local,
};

use self::peers::PeerArgs;
use self::progress::BenchProgress;
use self::work::WorkArgs;
use super::interruption::Interruption;
use super::output::{notice, table};
use super::{ClusterArgs, Exit, OrUsage, Printer, disk};

/// Every run's figures are kept until the report is made.
const MOST_RUNS: i64 = 100_000;

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// The folder for report.html, bench.csv and bench.json. Earlier ones get a number in their names
    #[arg(long, value_name = "DIR", default_value = "bench-results")]
    out: PathBuf,
    /// Time each job this often [default: 5, or 3 for a sweep]
    #[arg(long, value_name = "N")]
    #[arg(value_parser = clap::value_parser!(u32).range(1..=MOST_RUNS))]
    repeats: Option<u32>,
    /// Run it this often before that [default: 1, or 0 for a sweep]
    #[arg(long, value_name = "N")]
    #[arg(value_parser = clap::value_parser!(u32).range(0..=MOST_RUNS))]
    warmups: Option<u32>,
    #[command(flatten)]
    who: PeerArgs,
    #[command(flatten)]
    work: WorkArgs,
}

const EXAMPLES: &str = "\
A LIST holds numbers and ranges, such as 1,2,4..8. A range includes both its ends.

Examples:
  taskgrove bench
  taskgrove bench --vary seed=1..64 -- ./sim {seed}
  taskgrove bench --depths 10..20
  taskgrove bench --prototype pi --input '{\"samples\": 1e8}' --input '{\"samples\": 1e9}'
  taskgrove bench --nodes 1 --depths 28 --tasks 256 --volunteers 4 --volunteer-stay 1,5,forever";

/// The cluster that is measured.
struct BenchCluster {
    client: Client,
    testbed: Testbed,
    node_counts: Vec<usize>,
    local: Option<LocalCluster>,
}

pub async fn run(args: Args, cluster: &ClusterArgs, out: Printer) -> Result<(), Exit> {
    if cluster.threads.is_some_and(|threads| threads != 1) {
        return Err(Exit::usage(
            "the nodes that bench starts have one thread; leave --threads out",
        ));
    }
    let (mut live, blobs) = (cluster.find().await?, Blobs::temporary());
    args.who.check(live.is_some())?;
    let subject = args.work.read(live.as_mut(), &blobs).await?;
    let is_sweep = subject.is_sweep();

    let mut interruption = Interruption::listen()?;
    let BenchCluster { client, testbed, node_counts, local } = match live {
        Some(client) => interruption.ends(BenchCluster::live(client, &args.who, cluster)).await?,
        None => interruption.ends(BenchCluster::local(&args.who, is_sweep)).await?,
    };
    prepare_folder(&args.out)?;
    let crowds = args.who.crowds(local.as_ref().map_or(0, |_| testbed.nodes.len()));
    let (mut client, search) = (client.bringing(blobs), cluster.file_search().excluding(&args.out));
    let workload = async { subject.workload(&testbed, &search, &mut client).await.or_usage() };
    let workload = interruption.ends(workload).await?;
    // A sweep may be long, and its reference warms the nodes up.
    let (warmups, repeats) = if is_sweep { (0, 3) } else { (1, 5) };
    let (warmups, repeats) = (args.warmups.unwrap_or(warmups), args.repeats.unwrap_or(repeats));
    let plan = BenchPlan { workload, testbed, node_counts, crowds, warmups, repeats };
    announce(&plan);
    let (measured, ended) = measure(&plan, client, &mut interruption).await;
    drop(local);
    if !measured.is_empty() {
        deliver(&Report::new(&plan, &measured), &args.out, out)?;
    }
    ended
}

impl BenchCluster {
    async fn live(mut client: Client, who: &PeerArgs, cluster: &ClusterArgs) -> Result<Self, Exit> {
        let listed =
            cluster.peers_file().map(|file| taskgrove_machine::peers::read(&file)).transpose()?;
        let mut testbed =
            Testbed::survey(&client.status().await?, &listed.unwrap_or_default()).await;
        let node_counts = who.live_counts(&testbed)?;
        testbed.nodes.truncate(node_counts.last().copied().unwrap_or(1));
        Ok(Self { client, testbed, node_counts, local: None })
    }

    async fn local(who: &PeerArgs, allows_programs: bool) -> Result<Self, Exit> {
        let (node_counts, shares) = who.local_counts()?;
        let nodes = text::count(shares.len() as u64, "node");
        notice(format_args!("Starting {nodes} on this machine"));
        let (local, client, testbed) = start_local(&shares, allows_programs, notice).await?;
        Ok(Self { client, testbed, node_counts, local: Some(local) })
    }
}

fn prepare_folder(folder: &Path) -> Result<(), Exit> {
    let made = std::fs::create_dir_all(folder);
    made.with_context(|| format!("cannot make the folder {}", folder.display())).or_usage()?;
    FILES.iter().try_for_each(|(name, mark)| disk::check_ours(&folder.join(name), mark, "--out"))
}

fn announce(plan: &BenchPlan) {
    plan.setting().iter().for_each(notice);
    notice(format_args!(
        "Measuring {}, each with {} and {}: {}. Ctrl-C keeps what is done",
        text::count(plan.cells(), "row"),
        text::count(plan.warmups.into(), "warm-up"),
        text::count(plan.repeats.into(), "timed run"),
        text::count(plan.jobs(), "job"),
    ));
}

async fn measure(
    plan: &BenchPlan,
    client: Client,
    interruption: &mut Interruption,
) -> (Vec<Measurement>, Result<(), Exit>) {
    let progress = BenchProgress::new(plan);
    let on_step = |step: Step| progress.show(step);
    let mut bench = Bench::new(plan, client, &on_step);
    let ended = interruption.ends(async { Ok(bench.run().await?) }).await;
    let (measured, cleared) = bench.finish().await;
    drop(progress);
    // Local nodes take their jobs with them.
    if let (Err(warning), None) = (cleared, plan.testbed.shared_cores) {
        notice(warning);
    }
    (measured, ended)
}

/// If either the files or the text cannot be written, the other still is.
fn deliver(report: &Report, folder: &Path, out: Printer) -> Result<(), Exit> {
    let paths = FILES.map(|(name, _)| folder.join(name));
    let written = disk::keep_earlier(&paths).and_then(|()| report.write(folder));
    out.print(&report.text(table), &report.json())?;
    written?;
    let [(page, _), (csv, _), (json, _)] = FILES;
    notice(format_args!("Wrote {}, with {csv} and {json} beside it", folder.join(page).display()));
    Ok(())
}
