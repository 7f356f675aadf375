//! Unpacks an experiment into the files that `taskgrove run` takes.

use std::io::Write;
use std::path::Path;

use anyhow::{Context, Result};
use taskgrove_client::Client;
use taskgrove_machine::{blobs, builtin, files};
use taskgrove_sdk::wire::Code;
use taskgrove_sdk::{Blob, File};
use taskgrove_workflow::Chain;

use super::{Experiment, ExperimentRecord, Structure};
use crate::rows::{self, Rows};
use crate::workflow::{StepDefinition, WorkflowFile};
use crate::{data, input};

/// Holds the id of the experiment that a folder was cloned from.
const PARENT_FILE: &str = ".taskgrove-parent";
const UNSALTED: &str =
    "It is of format 1: if it draws random numbers, only `verify` draws the same ones";

/// The experiment that this folder was cloned from.
pub fn parent() -> Option<Blob> {
    std::fs::read_to_string(PARENT_FILE).ok()?.trim().parse().ok()
}

/// Writes the files into `folder`, and returns the command that runs the experiment there.
pub async fn write(
    Experiment { id, record, .. }: &Experiment,
    folder: &Path,
    client: Client,
) -> Result<String> {
    let mut checkout = Checkout { folder, client };
    let mut command = format!("taskgrove run {}", checkout.job(record).await?);
    let mut result = checkout.create("result.json")?;
    checkout.client.stream(&record.result.payload(), |page| result.write_all(page)).await?;
    checkout.write(PARENT_FILE, format!("{id}\n"))?;
    match record.seed() {
        None => checkout.client.notify(UNSALTED.into()),
        Some(0) => {}
        Some(seed) => command += &format!(" --seed {seed}"),
    }
    Ok(command)
}

/// Each method writes one part of a job, and returns the words by which a command names that.
struct Checkout<'a> {
    folder: &'a Path,
    client: Client,
}

impl Checkout<'_> {
    async fn job(&mut self, record: &ExperimentRecord) -> Result<String> {
        let bytes = self.client.read(&record.input.payload()).await?;
        let text = String::from_utf8_lossy(&bytes);
        let (what, input) = match record.structure(&text) {
            Structure::Steps(chain) => (self.chain(&chain).await?, chain.input.to_string()),
            Structure::Rows(each) => (self.each(&each).await?, each.common.to_string()),
            Structure::Prototype => (self.code(&record.prototype, "").await?, text.into_owned()),
        };
        let (input, files) = input::split_data(&input);
        self.write("input.json", input + "\n")?;
        let data = self.data(files.as_deref(), "").await?.map(|path| format!(" --data {path}"));
        Ok(format!("{what} --input-file input.json{}", data.unwrap_or_default()))
    }

    async fn chain(&mut self, chain: &Chain) -> Result<String> {
        let mut plan = WorkflowFile { steps: Vec::new() };
        for step in &chain.steps {
            let within = format!("{}/", step.name);
            let data = self.data(step.data.as_deref(), &within).await?;
            plan.steps.push(StepDefinition {
                name: step.name.clone(),
                run: self.code(&step.code, &within).await?,
                data: Vec::from_iter(data.map(Into::into)),
                input: Some(plan.written(&step.input)?),
            });
        }
        self.write("workflow.toml", toml::to_string(&plan)?)
    }

    async fn each(&mut self, each: &Rows) -> Result<String> {
        let table = rows::table_of_inputs(each)?;
        let flag = if table.check_rows().is_ok() { "" } else { " --every-row" };
        let rows =
            self.write("rows.csv", table.extended(&[], std::iter::repeat(Some(Vec::new())))?)?;
        let code = self.code(each.code.as_ref().context("its rows have no code")?, "").await?;
        Ok(format!("{code} --each {rows}{flag}"))
    }

    /// The name goes in a command for the user to paste, and so is made plain.
    async fn code(&mut self, code: &Code, within: &str) -> Result<String> {
        let mut built_in = builtin::PROTOTYPES.iter();
        if let Some(built_in) = built_in.find(|module| module.hash() == blobs::to_id(code.module)) {
            return Ok(built_in.name.to_owned());
        }
        let is_plain = |name: &str| {
            name.starts_with(char::is_alphanumeric)
                && name.ends_with(".js")
                && name.chars().all(|c| c.is_alphanumeric() || "-_.".contains(c))
        };
        let (name, blob) = match &code.script {
            Some((name, source)) if is_plain(name) => (name.as_str(), *source),
            Some((_, source)) => ("prototype.js", *source),
            None => ("prototype.wasm", code.module),
        };
        let bytes = self.client.fetch(blobs::to_id(blob)).await?;
        self.write(&format!("{within}{name}"), bytes)
    }

    async fn data(&mut self, files: Option<&[File]>, within: &str) -> Result<Option<String>> {
        let Some(files) = files else { return Ok(None) };
        let name = format!("{within}data");
        anyhow::ensure!(files::stays_inside(&name), "{name:?} leads out of the folder");
        std::fs::create_dir_all(self.folder.join(&name))?;
        data::save(files, &self.folder.join(&name), &mut self.client).await?;
        Ok(Some(name + "/."))
    }

    fn write(&self, name: &str, bytes: impl AsRef<[u8]>) -> Result<String> {
        self.create(name)?.write_all(bytes.as_ref())?;
        Ok(name.to_owned())
    }

    fn create(&self, name: &str) -> Result<std::fs::File> {
        let fault = || format!("cannot write {name:?} in {}", self.folder.display());
        files::create(self.folder, name, false).with_context(fault)
    }
}
