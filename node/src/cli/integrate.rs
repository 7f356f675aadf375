//! `integrate`.

use std::fs::OpenOptions;
use std::path::{Path, PathBuf};

use anyhow::Context;
use taskgrove_integral::{Formula, Integral, Rule, constant};

use super::output::notice;
use super::watch::{self, JobArgs};
use super::{ClusterArgs, Exit, OrUsage, Printer};
use crate::client::Order;
use crate::integration;

#[derive(clap::Args)]
pub struct Args {
    /// A function of x, as typed in mathematics, Python, Wolfram, MATLAB or Excel
    #[arg(allow_hyphen_values = true)]
    formula: String,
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
    #[arg(long, value_name = "D", default_value_t = 20)]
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
    let spec = integration::spec(&integral, args.output.is_some(), args.job.reassign_after);
    let order = Order::new(spec.or_usage()?);
    args.output.as_deref().map(check_writable).transpose().or_usage()?;
    let (what, how) = (integration::describe(&integral), integration::method(&integral));
    notice(format_args!("Integrating {what} ({how})"));
    let mut client = cluster.connect_or_embed(args.job.detach).await?;
    let Some(job) = watch::start(&mut client, &order, args.job.detach, out).await? else {
        return Ok(());
    };
    watch::print_result(&job, out)?;
    if let Some(path) = &args.output {
        integration::write_listing(&mut client, &job, path).await?;
    }
    Ok(())
}

/// Finds out now, and not after hours of computing. The file is left as it was.
fn check_writable(path: &Path) -> anyhow::Result<()> {
    let existed = path.exists();
    let opened = OpenOptions::new().append(true).create(true).open(path);
    opened.with_context(|| format!("cannot write {}", path.display()))?;
    if !existed {
        std::fs::remove_file(path)?;
    }
    Ok(())
}
