//! Runs the studies of trust on many seeds, and prints the tables for `docs/security.md`.

use std::process::ExitCode;

use taskgrove_protocol::Replicas;
use taskgrove_simulator::studies::{self, JobVerdict, LiarStrategy, VolunteerAccess};

const ALWAYS: LiarStrategy =
    LiarStrategy { share: 1.0, colludes: false, earns_trust: false, returns: false };
const TOGETHER: LiarStrategy = LiarStrategy { colludes: true, ..ALWAYS };
const RARELY: LiarStrategy = LiarStrategy { share: 0.01, ..TOGETHER };

const STRATEGIES: [(&str, LiarStrategy, Option<u8>); 8] = [
    ("lie always, each by itself", ALWAYS, None),
    ("lie always, all alike", TOGETHER, None),
    ("earn trust, then lie always", LiarStrategy { earns_trust: true, ..TOGETHER }, None),
    ("lie always, and come back under new keys", LiarStrategy { returns: true, ..TOGETHER }, None),
    ("lie half of the time", LiarStrategy { share: 0.5, ..TOGETHER }, None),
    ("lie 1 time in 100", RARELY, None),
    ("earn trust, then lie 1 time in 100", LiarStrategy { earns_trust: true, ..RARELY }, None),
    ("the same, with `--check 100`", LiarStrategy { earns_trust: true, ..RARELY }, Some(100)),
];

/// The largest job takes about a second, so it is tried with this many times fewer seeds.
const FEWER: u64 = 10;

fn main() -> ExitCode {
    let Ok(seeds) = std::env::args().nth(1).map_or(Ok(100), |seeds| seeds.parse::<u64>()) else {
        eprintln!("usage: cargo xtask trust [SEEDS]");
        return ExitCode::from(2);
    };
    print_costs(seeds);
    let strangers = print_lies(seeds, VolunteerAccess::Strangers, "strangers, by default")
        + print_lies(seeds, VolunteerAccess::Public, "strangers, with `--open`");
    print_lies(seeds, VolunteerAccess::Admitted, "admitted volunteers");
    if strangers == 0 { ExitCode::SUCCESS } else { ExitCode::FAILURE }
}

fn print_costs(seeds: u64) {
    println!("| over {seeds} seeds | least | mean | most |");
    println!("| --- | ---: | ---: | ---: |");
    let costs = each(seeds, |seed| studies::cost(seed, None));
    let of_job = |job: usize| costs.iter().map(|cost| cost[job]).collect();
    spread("computations a task, on new volunteers' first 2,000", of_job(0));
    spread("the same, on their next 10,000", of_job(1));
    let voting = Some(Replicas { least: 3, most: 3 });
    let costs = each(2, |seed| studies::cost(seed, voting)[1]);
    spread("the same, with `--replicas 3`, over 2 seeds", costs);
    spread("times sooner than dealing 10,000 in turn", each(seeds, studies::speedup));
}

/// Returns the number of wrong results.
fn print_lies(seeds: u64, access: VolunteerAccess, who: &str) -> usize {
    let mut wrong = 0;
    println!("\n| wrong results from {who}, who | 1 task | 8 tasks | 1,000 tasks | 10,000 tasks |");
    println!("| --- | ---: | ---: | ---: | ---: |");
    for (name, strategy, check) in STRATEGIES {
        let cells = [1, 8, 1000, 10_000].map(|tasks| {
            let seeds = if tasks == 10_000 { seeds.div_ceil(FEWER) } else { seeds };
            let verdicts =
                each(seeds, |seed| studies::run_with_liars(seed, access, strategy, tasks, check));
            let count = |verdict| verdicts.iter().filter(|&&other| other == verdict).count();
            wrong += verdicts.len() - count(JobVerdict::Right);
            match (count(JobVerdict::Marked), count(JobVerdict::Wrong)) {
                (0, 0) => format!("0 of {seeds}"),
                (marked, unmarked) => format!("{} of {seeds}, {marked} marked", marked + unmarked),
            }
        });
        println!("| {name} | {} |", cells.join(" | "));
    }
    wrong
}

/// Plays the seeds on every core.
fn each<T: Send>(seeds: u64, trial: impl Fn(u64) -> T + Sync) -> Vec<T> {
    let threads = std::thread::available_parallelism().map_or(1, usize::from);
    let play = |first| (first..seeds).step_by(threads).map(&trial).collect::<Vec<_>>();
    std::thread::scope(|scope| {
        let players: Vec<_> = (0..threads as u64).map(|n| scope.spawn(move || play(n))).collect();
        players.into_iter().flat_map(|player| player.join().expect("a promise is broken")).collect()
    })
}

fn spread(name: &str, mut values: Vec<f64>) {
    values.sort_by(f64::total_cmp);
    let mean = values.iter().sum::<f64>() / values.len() as f64;
    if let (Some(least), Some(most)) = (values.first(), values.last()) {
        println!("| {name} | {least:.2} | {mean:.2} | {most:.2} |");
    }
}
