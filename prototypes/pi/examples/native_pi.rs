//! Prints the seconds that one task takes as native code, to compare the sandbox with.

use std::{env, hint::black_box, time::Instant};

use taskgrove_pi::Pi;
use taskgrove_sdk::{Function, Local, serve};

fn main() {
    let input = env::args().nth(1).unwrap_or_default();
    let time = |_| {
        let start = Instant::now();
        black_box(serve::<Pi>(Function::Compute, input.as_bytes(), 0, &mut Local::default()));
        start.elapsed().as_secs_f64()
    };
    println!("{}", (0..5).map(time).fold(f64::MAX, f64::min));
}
