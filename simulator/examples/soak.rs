//! Plays out many seeds, or replays one and tells its faults.

use std::process::ExitCode;

use taskgrove_simulator::run_seed;

const USAGE: &str = "usage: cargo xtask soak [--seeds N] [--seed S]
  --seeds N   play N seeds (10000 unless --seed is given)
  --seed S    begin at seed S; alone, replay it and tell its faults";

fn main() -> ExitCode {
    let Some((first, count)) = seeds(std::env::args().skip(1)) else {
        eprintln!("{USAGE}");
        return ExitCode::from(2);
    };
    let report_action = match count {
        1 => |at, fault: &str| println!("{at:>12.3?}  {fault}"),
        _ => |_, _: &str| (),
    };
    let outcomes = (0..count).map(|offset| run_seed(first.wrapping_add(offset), report_action));
    let violations = outcomes.filter_map(Result::err).inspect(|broken| eprintln!("{broken}\n"));
    let violations = violations.count();
    println!("seeds: {count}, violations: {violations}");
    if violations == 0 { ExitCode::SUCCESS } else { ExitCode::FAILURE }
}

/// The first seed, and how many to play.
fn seeds(mut arguments: impl Iterator<Item = String>) -> Option<(u64, u64)> {
    let (mut first, mut count) = (None, None);
    while let Some(option) = arguments.next() {
        let value = Some(arguments.next()?.parse().ok()?);
        match option.as_str() {
            "--seed" => first = value,
            "--seeds" => count = value,
            _ => return None,
        }
    }
    Some((first.unwrap_or(0), count.unwrap_or(if first.is_some() { 1 } else { 10_000 })))
}
