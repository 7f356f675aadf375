//! `integrate`: one integral, or one for each row of a table.

use std::path::{Path, PathBuf};

use anyhow::Result;
use clap::builder::{PossibleValuesParser, TypedValueParser};
use taskgrove_integral::{Axis, MAX_DEPTH, Problem, constant};
use taskgrove_jobs::integration::{
    self, EVALUATIONS, IntegralTable, IntegralText, Method, MethodOptions,
};
use taskgrove_jobs::{JobRequest, Work};
use taskgrove_machine::Blobs;

use super::options::JobArgs;
use super::result::Destination;
use super::{ClusterArgs, Exit, OrUsage, Printer, notice, watch};

#[derive(clap::Args)]
pub struct Args {
    /// A function of x, as typed in mathematics, Python, Wolfram, MATLAB or Excel
    #[arg(allow_hyphen_values = true, value_parser = formula)]
    formula: String,
    #[arg(hide = true, value_parser = stray_word)]
    stray: Vec<String>,
    /// The lower bound: a number, or a constant formula such as pi/2 or -inf
    #[arg(long, allow_hyphen_values = true, value_name = "A")]
    #[arg(required_unless_present_any = ["over", "each"])]
    from: Option<String>,
    /// The upper bound
    #[arg(long, allow_hyphen_values = true, value_name = "B")]
    #[arg(required_unless_present_any = ["over", "each"])]
    to: Option<String>,
    /// A variable and its bounds, in place of x; repeat it for up to 16
    #[arg(long, value_name = "NAME=A..B", value_parser = axis, conflicts_with_all = ["from", "to"])]
    over: Vec<Axis>,
    /// Points at which the formula is singular or sharp
    #[arg(long, allow_hyphen_values = true, value_name = "X,…", value_delimiter = ',')]
    breaks: Vec<String>,
    /// Give a constant a name; repeat it for more
    #[arg(long = "let", value_name = "NAME=VALUE", value_parser = named_constant)]
    constants: Vec<(String, String)>,
    /// Integrate for each row of a CSV file, whose columns the formula and bounds name
    #[arg(long, value_name = "FILE")]
    each: Option<PathBuf>,
    /// Integrate a row of the file even if it looks like units or a total
    #[arg(long, requires = "each")]
    every_row: bool,
    #[command(flatten)]
    method: MethodArgs,
    /// List every task's subrange, result and peer in this file: as CSV if it ends in .csv. With
    /// --each, write the table there
    #[arg(long, value_name = "FILE", conflicts_with = "detach")]
    output: Option<PathBuf>,
    /// Draw the function, its area and each peer's subranges in this .svg file
    #[arg(long, value_name = "FILE", value_parser = svg, conflicts_with_all = ["detach", "each"])]
    plot: Option<PathBuf>,
    #[command(flatten)]
    job: JobArgs,
}

#[derive(clap::Args)]
pub struct MethodArgs {
    /// The error to reach, as a part of the value [default: 1e-10; 1e-4 by sampling]
    #[arg(long, value_name = "T")]
    tol: Option<f64>,
    /// An error that is small enough whatever the value
    #[arg(long, value_name = "E")]
    abs_tol: Option<f64>,
    /// Give up after about this many evaluations [default: 1.7e7; 1.3e8 in several variables; 2.7e8 by sampling]
    #[arg(long, value_name = "N", value_parser = evaluations)]
    max_evaluations: Option<u64>,
    /// Take 2^D points, for D up to 50, in place of a tolerance
    #[arg(long, value_name = "D", value_parser = depth)]
    #[arg(conflicts_with_all = ["tol", "abs_tol", "max_evaluations"])]
    depth: Option<u8>,
    /// Cut the range into this many equal tasks [default: 128]
    #[arg(long, value_name = "N")]
    tasks: Option<u64>,
    /// [default: adaptive; midpoint with --depth; sobol for over three variables, or with --seed]
    #[arg(long, ignore_case = true, value_parser = rule())]
    rule: Option<Method>,
    /// Choose other points to sample [default: 0]
    #[arg(long, value_name = "N")]
    seed: Option<u64>,
    /// Take Cauchy's principal value at the poles between the bounds
    #[arg(long)]
    principal_value: bool,
}

impl MethodArgs {
    pub fn options(&self) -> MethodOptions {
        let Self { tol, abs_tol, max_evaluations, depth, tasks, rule, seed, principal_value } =
            *self;
        MethodOptions { tol, abs_tol, max_evaluations, depth, tasks, rule, seed, principal_value }
    }
}

/// An integral of x.
pub fn problem(formula: &str, from: &str, to: &str, method: &MethodArgs) -> Result<Problem> {
    IntegralText {
        formula,
        over: &[over_x(from, to)],
        breaks: &[],
        constants: &[],
        method: &method.options(),
    }
    .problem()
}

pub async fn run(args: Args, cluster: &ClusterArgs, out: Printer) -> Result<(), Exit> {
    let is_listed = args.each.is_none() && (args.output.is_some() || args.plot.is_some());
    let (problem, integrals) = args.read().or_usage()?;
    integration::check(&problem, is_listed).or_usage()?;
    let formula = integrals.as_ref().map(|it| format!("{} for ", it.formula)).unwrap_or_default();
    let (what, how) = (integration::describe(&problem), integration::method(&problem));
    notice(format_args!("Integrating {formula}{what} ({how})"));
    if let Some(convention) = integration::convention(&problem) {
        notice(format_args!("Note: {convention}"));
    }
    let Args { output, plot, each, job, .. } = args;
    let request = JobRequest::new(Work::Integrate { problem, is_listed }, job.options());
    let to = Destination { out, output, plot, trace: job.trace, integrals, ..Default::default() };
    watch::submit(request, (Blobs::in_memory(), &[each]), job.detach, to, cluster).await
}

impl Args {
    fn read(&self) -> Result<(Problem, Option<IntegralTable>)> {
        // A table may give the bounds in columns of these names.
        let x =
            [over_x(self.from.as_deref().unwrap_or("from"), self.to.as_deref().unwrap_or("to"))];
        let over = if self.over.is_empty() { &x[..] } else { &self.over };
        let (formula, method) = (&self.formula, &self.method.options());
        let text = IntegralText {
            formula,
            over,
            breaks: &self.breaks,
            constants: &self.constants,
            method,
        };
        match &self.each {
            Some(file) => {
                text.problems(file, self.every_row).map(|(all, table)| (all, Some(table)))
            }
            None => Ok((text.problem()?, None)),
        }
    }
}

fn over_x(from: &str, to: &str) -> Axis {
    Axis { name: "x".into(), from: from.into(), to: to.into() }
}

fn axis(text: &str) -> Result<Axis, &'static str> {
    let parts =
        text.split_once('=').and_then(|(name, range)| Some((name, range.split_once("..")?)));
    let (name, (from, to)) = parts.ok_or("write a name and two bounds, as in y=0..2")?;
    // `0...5` may end at .5 or at 5.
    match to.starts_with('.') {
        true => Err("write two dots between the bounds, and a digit before a decimal point"),
        false => Ok(Axis { name: name.trim().into(), from: from.into(), to: to.into() }),
    }
}

fn named_constant(text: &str) -> Result<(String, String), &'static str> {
    let (name, value) = text.split_once('=').ok_or("write a name and a value, as in a=2")?;
    Ok((name.trim().into(), value.into()))
}

fn svg(text: &str) -> Result<PathBuf, &'static str> {
    let is_svg = Path::new(text).extension().is_none_or(|kind| kind.eq_ignore_ascii_case("svg"));
    is_svg.then(|| text.into()).ok_or("a plot is SVG; give a name that ends in .svg")
}

/// A formula may begin with a minus sign, so a mistyped flag would be taken for one.
fn formula(text: &str) -> Result<String, &'static str> {
    let is_flag = text
        .strip_prefix("--")
        .is_some_and(|name| name.len() > 1 && name.chars().all(char::is_alphabetic));
    if is_flag { Err("there is no such flag") } else { Ok(text.to_owned()) }
}

fn stray_word(_: &str) -> Result<String, &'static str> {
    Err("a formula with spaces needs quotes around it, as in 'x + 1'")
}

fn rule() -> impl TypedValueParser<Value = Method> {
    PossibleValuesParser::new(["adaptive", "midpoint", "simpson", "gauss", "sobol", "monte-carlo"])
        .try_map(|name| serde_json::from_value(name.to_lowercase().into()))
}

fn depth(text: &str) -> Result<u8, String> {
    let depth = text.parse().ok().filter(|depth| *depth <= MAX_DEPTH);
    depth.ok_or_else(|| {
        format!("choose a depth from 0 to {MAX_DEPTH}; 20 gives about a million points")
    })
}

fn evaluations(text: &str) -> Result<u64, &'static str> {
    let count = constant(text).ok().filter(|count| EVALUATIONS.contains(count));
    count.map(|count| count as u64).ok_or("choose a number from 1e3 to 1e15")
}
