//! The flags that say which jobs are measured.

use std::path::PathBuf;

use anyhow::Context;
use taskgrove_client::Client;
use taskgrove_integral::{BENCHMARK_FORMULA, Formula, Integral, MAX_DEPTH, Rule, constant};
use taskgrove_jobs::{catalogue, usual_limits};
use taskgrove_machine::Blobs;
use taskgrove_protocol::{Limits, Payload, Prototype};
use taskgrove_tools::bench::Workload;

use super::list::{self, List};
use crate::cli::options::LimitArgs;
use crate::cli::{Exit, OrUsage};

#[derive(clap::Args)]
pub struct WorkArgs {
    #[command(flatten)]
    integral: IntegralArgs,
    #[command(flatten)]
    prototype: PrototypeArgs,
    #[command(flatten)]
    limits: LimitArgs,
}

#[derive(clap::Args)]
#[command(next_help_heading = "An integral")]
#[group(conflicts_with = "prototype")]
struct IntegralArgs {
    /// Sample 2^D points, for each D
    #[arg(long, value_name = "LIST", default_value = "10..20", alias = "depth")]
    #[arg(value_parser = list::of::<u8>(0..=MAX_DEPTH.into()))]
    depths: List<u8>,
    /// Cut the range into each of these numbers of tasks
    #[arg(long, value_name = "LIST", default_value = "8,16,32,64,128,256")]
    #[arg(value_parser = list::of::<u64>(1..=1 << MAX_DEPTH))]
    tasks: List<u64>,
    /// The function of x
    #[arg(long, allow_hyphen_values = true, default_value = BENCHMARK_FORMULA)]
    formula: String,
    /// The lower bound
    #[arg(long, allow_hyphen_values = true, value_name = "A", default_value = "1")]
    from: String,
    /// The upper bound
    #[arg(long, allow_hyphen_values = true, value_name = "B", default_value = "1000")]
    to: String,
    /// midpoint, simpson or gauss
    #[arg(long, default_value_t)]
    rule: Rule,
}

#[derive(clap::Args)]
#[command(next_help_heading = "Or a prototype")]
struct PrototypeArgs {
    /// A .js or .wasm file, or a name from `taskgrove prototype list`
    #[arg(long)]
    prototype: Option<String>,
    /// An input to measure it on. Give several, to see from what size more nodes pay
    #[arg(long, value_name = "JSON", allow_hyphen_values = true, requires = "prototype")]
    input: Vec<String>,
    /// A file that holds such an input
    #[arg(long, value_name = "FILE", requires = "prototype")]
    input_file: Vec<PathBuf>,
}

impl WorkArgs {
    /// All that the sequential reference needs goes in `blobs`.
    pub async fn workload(
        &self,
        cluster: Option<&mut Client>,
        blobs: &Blobs,
    ) -> Result<Workload, Exit> {
        let Some(name) = &self.prototype.prototype else {
            return self.integral.workload(self.limits.or(Limits::default())).or_usage();
        };
        let inputs = self.prototype.inputs(blobs).or_usage()?;
        let code = find(name, cluster, blobs).await?;
        Ok(Workload::prototype(name, &code, inputs, self.limits.or(usual_limits(false))))
    }
}

impl IntegralArgs {
    fn workload(&self, limits: Limits) -> anyhow::Result<Workload> {
        let whole = Integral {
            formula: self.formula.parse::<Formula>()?.to_string(),
            from: constant(&self.from).context("--from")?,
            to: constant(&self.to).context("--to")?,
            rule: self.rule,
            depth: 0,
            tasks: 1,
            part: None,
        };
        Workload::integrals(&whole, &self.depths.0, &self.tasks.0, limits)
    }
}

impl PrototypeArgs {
    fn inputs(&self, blobs: &Blobs) -> anyhow::Result<Vec<Payload>> {
        let typed =
            self.input.iter().map(|json| taskgrove_jobs::input::payload(json, "--input", blobs));
        let filed = self.input_file.iter().map(|path| {
            taskgrove_jobs::input::pack(
                taskgrove_jobs::input::read(path)?.into(),
                Vec::new(),
                blobs,
            )
        });
        let inputs: Vec<_> = typed.chain(filed).collect::<anyhow::Result<_>>()?;
        anyhow::ensure!(!inputs.is_empty(), "give an input, as --input JSON or --input-file FILE");
        Ok(inputs)
    }
}

async fn find(name: &str, cluster: Option<&mut Client>, blobs: &Blobs) -> Result<Prototype, Exit> {
    if let Some(prototype) = catalogue::local(name, blobs).or_usage()? {
        return Ok(prototype);
    }
    let advice = "with no cluster, give a built-in one, or a .js or .wasm file";
    let client =
        cluster.with_context(|| format!("there is no prototype called {name:?}; {advice}"));
    let client = client.or_usage()?;
    let prototype = catalogue::resolve(name, client).await.or_usage()?;
    for blob in prototype.blobs() {
        blobs.put(client.fetch(blob).await?)?;
    }
    Ok(prototype)
}
