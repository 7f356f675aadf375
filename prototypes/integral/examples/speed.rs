//! Sums a formula on one thread, for `cargo xtask compare kernel` to time.
//!
//! `speed` lists this CPU's vector widths, and `speed WIDTH DEPTH [FORMULA]` prints the integral
//! over [1, 1000] and the seconds of CPU time that it took.

use std::{env, error::Error, fs, thread, time::Instant};

use taskgrove_integral::{BENCHMARK_FORMULA, Integral, Rule, VectorWidth};

fn main() -> Result<(), Box<dyn Error>> {
    let mut arguments = env::args().skip(1);
    let Some(name) = arguments.next() else {
        VectorWidth::available().for_each(|width| println!("{width}"));
        return Ok(());
    };
    let width = VectorWidth::available().find(|width| width.to_string() == name);
    let width = width.ok_or("this CPU lacks that width; run with no arguments for a list")?;
    let depth = arguments.next().ok_or("give a depth after the width")?.parse()?;
    let formula = arguments.next().unwrap_or(BENCHMARK_FORMULA.into());
    let integral = Integral {
        formula,
        from: 1.0,
        to: 1000.0,
        rule: Rule::Midpoint,
        depth,
        tasks: 1,
        part: None,
    };
    let (started, used_before) = (Instant::now(), cpu_seconds());
    let value = integral.compute_with(width, &mut |_| true)?.value;
    let used = cpu_seconds().zip(used_before).map(|(after, before)| after - before);
    println!(
        "{value} {}",
        used.filter(|&used| used > 0.0).unwrap_or(started.elapsed().as_secs_f64())
    );
    Ok(())
}

/// How long this thread has run, where Linux tells it. Elsewhere, elapsed time has to do.
fn cpu_seconds() -> Option<f64> {
    thread::yield_now(); // Otherwise the count is as old as the scheduler's last tick.
    let statistics = fs::read_to_string("/proc/thread-self/schedstat").ok()?;
    Some(statistics.split(' ').next()?.parse::<f64>().ok()? / 1e9)
}
