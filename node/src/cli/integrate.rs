//! `integrate`.

use std::path::PathBuf;

use anyhow::Context;
use taskgrove_integral::{Formula, Integral, MAX_DEPTH, Rule, constant};

use super::output::notice;
use super::watch::JobArgs;
use super::{ClusterArgs, Exit, OrUsage, Printer, result};
use crate::integration;

#[derive(clap::Args)]
pub struct Args {
    /// A function of x, as typed in mathematics, Python, Wolfram, MATLAB or Excel
    #[arg(allow_hyphen_values = true, value_parser = formula)]
    formula: String,
    #[arg(hide = true, value_parser = stray_word)]
    stray: Vec<String>,
    /// The lower bound: a number, or a constant formula such as pi/2
    #[arg(long, allow_hyphen_values = true, value_name = "A")]
    from: String,
    /// The upper bound
    #[arg(long, allow_hyphen_values = true, value_name = "B")]
    to: String,
    #[command(flatten)]
    method: MethodArgs,
    /// List every task's subrange, result and peer in this file: as CSV if it ends in .csv
    #[arg(long, value_name = "FILE", conflicts_with = "detach")]
    output: Option<PathBuf>,
    #[command(flatten)]
    job: JobArgs,
}

#[derive(clap::Args)]
pub struct MethodArgs {
    /// Sample 2^D points, for D up to 50
    #[arg(long, value_name = "D", default_value_t = 20, value_parser = depth)]
    depth: u8,
    /// Cut the range into this many equal tasks
    #[arg(long, value_name = "N", default_value_t = 128)]
    tasks: u64,
    /// midpoint, simpson or gauss
    #[arg(long, default_value_t)]
    rule: Rule,
}

impl MethodArgs {
    pub fn integral(&self, formula: &str, from: &str, to: &str) -> Result<Integral, Exit> {
        let integral = Integral {
            formula: formula.parse::<Formula>().or_usage()?.to_string(),
            from: constant(from).context("--from").or_usage()?,
            to: constant(to).context("--to").or_usage()?,
            rule: self.rule,
            depth: self.depth,
            tasks: self.tasks,
            part: None,
        };
        integral.check().or_usage()?;
        Ok(integral)
    }
}

pub async fn run(args: Args, cluster: &ClusterArgs, out: Printer) -> Result<(), Exit> {
    let integral = args.method.integral(&args.formula, &args.from, &args.to)?;
    let spec = integration::spec(&integral, args.output.is_some()).or_usage()?;
    result::check_writable(args.output.as_deref())?;
    let (what, how) = (integration::describe(&integral), integration::method(&integral));
    notice(format_args!("Integrating {what} ({how})"));
    let mut client = cluster.connect_or_embed(args.job.detach).await?;
    match args.job.start(&mut client, spec, out).await? {
        Some(job) => result::deliver(&mut client, &job, args.output.as_deref(), out).await,
        None => Ok(()),
    }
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

fn depth(text: &str) -> Result<u8, String> {
    let depth = text.parse().ok().filter(|depth| *depth <= MAX_DEPTH);
    depth.ok_or_else(|| {
        format!("choose a depth from 0 to {MAX_DEPTH}; 20 gives about a million points")
    })
}
