//! Scenarios as YAML files.

use std::path::Path;

use anyhow::{Context, Result, anyhow};
use serde::Deserialize;
use serde::de::{DeserializeOwned, IgnoredAny};
use taskgrove_machine::files;
use taskgrove_protocol::limits::SCENARIO_BYTES;
use taskgrove_simulator::scenario::{Scenario, evergrid};

use crate::cli::notice;

/// Only evergrid-go's files name a workload.
#[derive(Deserialize)]
struct Head {
    workload: Option<IgnoredAny>,
}

pub fn read(path: &Path) -> Result<Scenario> {
    let text = text(path)?;
    let scenario = match parse::<Head>(&text, path)?.workload {
        Some(_) => from_evergrid(parse(&text, path)?, path)?,
        None => parse(&text, path)?,
    };
    scenario.check().with_context(|| path.display().to_string())?;
    if let idle @ 1.. = scenario.idle_strangers() {
        notice(format_args!(
            "Strangers take no part, since no request is open: true. The scenario has {idle}; admitted: true admits a group"
        ));
    }
    Ok(scenario)
}

fn from_evergrid(index: evergrid::Index, path: &Path) -> Result<Scenario> {
    let network = load(&path.with_file_name("networks").join(&index.network))?;
    let workloads = path.with_file_name("workloads");
    let workload: evergrid::Workload = load(&workloads.join(&index.workload))?;
    let data = load(&workloads.join("data").join(&workload.data))?;
    Ok(evergrid::scenario(index, network, workload, data))
}

fn load<T: DeserializeOwned>(path: &Path) -> Result<T> {
    parse(&text(path)?, path)
}

fn text(path: &Path) -> Result<String> {
    files::read_text(path, SCENARIO_BYTES as u64)
}

fn parse<T: DeserializeOwned>(text: &str, path: &Path) -> Result<T> {
    serde_saphyr::from_str(text).map_err(|error| anyhow!("{}: {error}", path.display()))
}

pub fn to_yaml(scenario: &Scenario) -> Result<String> {
    Ok(serde_saphyr::to_string(scenario)?)
}
