//! Prints the seconds that one task takes as native code, to compare the sandbox with.

fn main() {
    let input = std::env::args().nth(1).unwrap_or_default();
    let time = |_| {
        let (start, host) = (std::time::Instant::now(), &mut taskgrove_sdk::Local::default());
        let compute = taskgrove_sdk::Function::Compute;
        std::hint::black_box(taskgrove_sdk::serve::<taskgrove_determinant::Determinant>(
            compute,
            input.as_bytes(),
            0,
            host,
        ));
        start.elapsed().as_secs_f64()
    };
    println!("{}", (0..5).map(time).fold(f64::MAX, f64::min));
}
