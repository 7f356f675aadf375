//! Sums the benchmark formula on one thread, for `cargo xtask kernel` to time.
//!
//! `speed` lists this CPU's vector widths, and `speed WIDTH DEPTH [FORMULA]` prints the integral
//! over [1, 1000].

use std::{env, error::Error};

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
    println!("{}", integral.compute_with(width, &mut |_| true)?.value);
    Ok(())
}
