//! Times the integral's kernel against the same sums in C and Python, on one thread.

mod contender;
mod programs;

use anyhow::Result;

use contender::Contender;
use programs::{LIBMVEC_FLAGS, PLAIN_FLAGS, Programs};

/// Each formula's function in `baselines/integral.c`, and the formula as Taskgrove is given it.
const VARIED: [(&str, &str); 8] = [
    ("polynomial", "3*x^5 - 2*x^4 + x^3/7 - 5*x^2 + 4*x - 1"),
    ("gaussian", "exp(-(x - 400)^2/(2*120^2))/(120*sqrt(2*pi))"),
    ("rational", "(x^2 + 3*x + 1)/(x^3 + 2*x + 5)"),
    ("oscillating", "sin(5*x)*cos(3*x)*sin(2*x + 1)"),
    ("arctangent", "atan(x/100)/(1 + x)"),
    ("power", "x^1.7/sinh(x/100)"),
    ("root", "sqrt(1 + x^2)/(1 + sqrt(x))"),
    ("logarithm", "ln(1 + x)*ln(x)/x"),
];

/// Prints two Markdown tables of times and ratios.
pub fn run() -> Result<()> {
    let programs = Programs::new()?;
    time_benchmark(&programs)?;
    println!();
    time_varied(&programs)
}

fn time_benchmark(programs: &Programs) -> Result<()> {
    eprintln!("timing the benchmark formula");
    let mut rivals = [
        Contender::new("`gcc -O2`", programs.c("benchmark", PLAIN_FLAGS)?),
        Contender::new("`gcc -O3 -ffast-math`, libmvec", programs.c("benchmark", LIBMVEC_FLAGS)?),
        Contender::new("NumPy", programs.python("numpy")),
        Contender::new("Numba", programs.python("numba")),
    ];
    let ours = |width| Contender::new(&format!("Taskgrove, {width}"), programs.ours(width, None));
    let mut widths: Vec<_> = programs.widths().map(ours).collect();
    contender::race(&mut rivals, &mut widths)?;

    println!("| build | seconds | speed against `gcc -O2` | against libmvec | value |");
    println!("| --- | ---: | ---: | ---: | --- |");
    for contender @ Contender { name, value, .. } in rivals.iter().chain(&widths) {
        let best_seconds = contender.best_seconds();
        let [plain, libmvec] = [0, 1].map(|rival| rivals[rival].best_seconds() / best_seconds);
        println!("| {name} | {best_seconds:.3} | {plain:.2} | {libmvec:.2} | {value} |");
    }
    Ok(())
}

fn time_varied(programs: &Programs) -> Result<()> {
    eprintln!("timing {} other formulas", VARIED.len());
    let seconds = VARIED.iter().map(|(function, formula)| time_one(programs, function, formula));
    let seconds = seconds.collect::<Result<Vec<_>>>()?;

    let width = programs.widest();
    println!("| formula | libmvec, seconds | Taskgrove, {width} | speed against libmvec |");
    println!("| --- | ---: | ---: | ---: |");
    for ((_, formula), [libmvec, ours]) in VARIED.iter().zip(&seconds) {
        println!("| `{formula}` | {libmvec:.3} | {ours:.3} | {:.2} |", libmvec / ours);
    }
    let product: f64 = seconds.iter().map(|[libmvec, ours]| libmvec / ours).product();
    println!("| geometric mean | | | {:.2} |", product.powf(1.0 / seconds.len() as f64));
    Ok(())
}

/// The seconds that libmvec takes, and that the widest vectors do.
fn time_one(programs: &Programs, function: &str, formula: &str) -> Result<[f64; 2]> {
    let mut rival = [Contender::new(function, programs.c(function, LIBMVEC_FLAGS)?)];
    let mut ours = [Contender::new(formula, programs.ours(programs.widest(), Some(formula)))];
    contender::race(&mut rival, &mut ours)?;
    Ok([rival[0].best_seconds(), ours[0].best_seconds()])
}
