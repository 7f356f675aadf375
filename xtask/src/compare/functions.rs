//! Python functions, beside Dask, Ray and the standard library, each with two workers.

use std::path::Path;

use anyhow::{Result, anyhow};

use super::comparison::{Comparison, Target, Unit};
use super::rivals::{DASK, RAY, baseline};
use crate::isolation::Isolation;
use crate::python;

const SCIKIT_LEARN: &str = "1.9.1";
const PROCESS_POOL: &str = "`ProcessPoolExecutor`, on one machine";

const ARRAY_MEGABYTES: f64 = 400.0;
/// The master and two workers.
const NODES: f64 = 3.0;

pub fn calls(binary: &Path) -> Result<Vec<Comparison>> {
    let [rate, trip] = measure(binary, "calls", "taskgrove")?;
    let rivals = [
        ("dask", format!("Dask {DASK}"), Target::AtLeast(10.0), Target::None),
        ("ray", format!("Ray {RAY}"), Target::AtLeast(3.0), Target::AtMost(1.0)),
        ("processes", PROCESS_POOL.to_owned(), Target::None, Target::None),
    ];
    let (mut rates, mut trips) = (Vec::new(), Vec::new());
    for (system, rival, for_rate, for_trip) in rivals {
        let [their_rate, their_trip] = measure(binary, "calls", system)?;
        let row = seconds("empty Python calls, by `submit`", rate, &rival, their_rate, for_rate);
        rates.push(Comparison { unit: Unit::PerSecond, ..row });
        trips.push(seconds("one Python call's round trip", trip, &rival, their_trip, for_trip));
    }
    Ok(rates.into_iter().chain(trips).collect())
}

pub fn first_result(binary: &Path) -> Result<Vec<Comparison>> {
    let what = "from `Executor()` to a result, with no cluster";
    let [ours] = measure(binary, "first", "taskgrove")?;
    let [dask] = measure(binary, "first", "dask")?;
    let [processes] = measure(binary, "first", "processes")?;
    Ok(vec![
        seconds(what, ours, &format!("Dask {DASK}"), dask, Target::AtMost(1.0 / 3.0)),
        seconds(what, ours, PROCESS_POOL, processes, Target::None),
    ])
}

pub fn shared_array(binary: &Path) -> Result<Vec<Comparison>> {
    let [put, _] = measure(binary, "array", "taskgrove-put")?;
    let [plain, bytes] = measure(binary, "array", "taskgrove")?;
    let [dask, _] = measure(binary, "array", "dask")?;
    let [slow, _] = measure(binary, "array_on_a_gigabit", "taskgrove-put")?;
    let [slow_dask, _] = measure(binary, "array_on_a_gigabit", "dask")?;
    let rival = format!("Dask {DASK}, with `scatter`");
    let (what, once_each) = ("the same, bytes on the network", NODES * ARRAY_MEGABYTES);
    let sent = seconds(what, bytes / 1e6, "one copy for each node", once_each, Target::AtMost(1.1));
    Ok(vec![
        seconds("100 calls on a 400 MB array, with `put`", put, &rival, dask, Target::AtMost(1.0)),
        seconds("the same, passed to each `submit`", plain, &rival, dask, Target::AtMost(1.0)),
        Comparison { unit: Unit::Megabytes, ..sent },
        seconds("the same with `put`, at 1 Gbit/s", slow, &rival, slow_dask, Target::AtMost(1.0)),
    ])
}

pub fn grid_search(binary: &Path) -> Result<Vec<Comparison>> {
    let [ours] = measure(binary, "search", "taskgrove")?;
    let [loky] = measure(binary, "search", "loky")?;
    let what = format!("`GridSearchCV`, scikit-learn {SCIKIT_LEARN}");
    Ok(vec![seconds(&what, ours, "joblib's `loky`", loky, Target::AtMost(1.1))])
}

fn seconds(what: &str, ours: f64, rival: &str, theirs: f64, target: Target) -> Comparison {
    Comparison { what: what.into(), unit: Unit::Seconds, ours, rival: rival.into(), theirs, target }
}

/// The figures of one function of `functions.py`.
fn measure<const N: usize>(binary: &Path, function: &str, system: &str) -> Result<[f64; N]> {
    let rivals = format!("distributed=={DASK} ray=={RAY} scikit-learn=={SCIKIT_LEARN}");
    let packages = Vec::from_iter(rivals.split(' '));
    let mut command = python::with_our_package("python3", &packages, binary, &baseline("")?)?;
    let isolation = Isolation::new()?;
    isolation.run(command.args(["-m", "functions", function, system]))?;
    let figures: Vec<_> =
        isolation.read("figures.txt")?.split(' ').map(str::parse).collect::<Result<_, _>>()?;
    figures.try_into().map_err(|figures| anyhow!("expected {N} figures, and got {figures:?}"))
}
