//! Measures Taskgrove beside its rivals, and prints the tables of `docs/performance.md`.

mod comparison;
mod cubature;
mod data;
mod dispatch;
mod functions;
mod growth;
mod large;
mod rivals;
mod scaling;
mod start;
mod sweep;
mod waiting;

use std::path::Path;

use anyhow::{Context, Result, ensure};

use self::comparison::Comparison;
use crate::{browsers, crowd, kernel, measure, nodes};

/// The benchmark integral.
const INTEGRATE: &str =
    "integrate 0.5*cos(x)^2*sin(sqrt(x))+sin(3*x)*exp(-x/500)+ln(1+x^2)/x --from 1 --to 1000";

/// Measures a part, and prints its table.
type Print = fn() -> Result<()>;

/// The parts that have tables of their own.
const TABLES: [(&str, Print); 5] = [
    ("kernel", kernel::run),
    ("cluster", measure::run),
    ("crowd", crowd::run),
    ("browsers/volunteers", browsers::measure_volunteers),
    ("browsers/engines", browsers::measure_engines),
];

/// Measures the binary at this path.
type Measure = fn(&Path) -> Result<Vec<Comparison>>;

const PARTS: [(&str, Measure); 20] = [
    ("dispatch/tiny", dispatch::tiny_tasks),
    ("dispatch/wasm", dispatch::empty_tasks),
    ("dispatch/trip", dispatch::round_trip),
    ("python/calls", functions::calls),
    ("python/first", functions::first_result),
    ("python/array", functions::shared_array),
    ("python/search", functions::grid_search),
    ("cubature", cubature::beside_scipy),
    ("start", start::whole_process),
    ("scaling/pair", scaling::pair),
    ("scaling/capped", scaling::capped),
    ("scaling/uneven", scaling::uneven),
    ("data/growth", data::word_count),
    ("data/upload", data::with_upload),
    ("sweep", sweep::empty_programs),
    ("large/files", large::collected),
    ("large/printing", large::printing),
    ("large/million", large::million),
    ("waiting", waiting::beside_waiting_jobs),
    ("growth", growth::up_to_limits),
];

/// `cargo xtask compare [PART…]`
pub fn run_command(args: &[String]) -> Result<()> {
    check_names(args)?;
    let is_chosen = |part| args.is_empty() || args.iter().any(|arg| selects(arg, part));
    for (name, print) in TABLES.into_iter().filter(|(name, _)| is_chosen(name)) {
        print().with_context(|| format!("cannot measure {name}"))?;
        println!();
    }
    let parts: Vec<_> = PARTS.into_iter().filter(|(name, _)| is_chosen(name)).collect();
    if parts.is_empty() { Ok(()) } else { print_table(&parts, &nodes::build()?) }
}

fn check_names(args: &[String]) -> Result<()> {
    let names: Vec<_> =
        TABLES.map(|(name, _)| name).into_iter().chain(PARTS.map(|(name, _)| name)).collect();
    for arg in args {
        ensure!(
            names.iter().any(|name| selects(arg, name)),
            "there is no part `{arg}`; choose from {}, or a group such as dispatch",
            names.join(", ")
        );
    }
    Ok(())
}

fn selects(arg: &str, part: &str) -> bool {
    arg == part || part.split_once('/').is_some_and(|(group, _)| arg == group)
}

/// The rows are held back so that no log comes between them. A failure keeps those before it.
fn print_table(parts: &[(&str, Measure)], binary: &Path) -> Result<()> {
    let mut rows = Vec::new();
    let outcome = parts.iter().try_for_each(|(name, measure)| {
        eprintln!("Measuring {name}.");
        rows.extend(measure(binary).with_context(|| format!("cannot measure {name}"))?);
        Ok(())
    });
    println!("{}", Comparison::HEADING);
    rows.iter().for_each(|row| println!("{row}"));
    outcome
}
