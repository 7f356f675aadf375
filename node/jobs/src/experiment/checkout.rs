//! Unpacks an experiment into the files that `taskgrove run` or `taskgrove sweep` takes.

use std::collections::BTreeSet;
use std::io::Write;
use std::path::Path;

use anyhow::{Context, Result};
use taskgrove_client::Client;
use taskgrove_machine::program::TABLE_FILE;
use taskgrove_machine::{blobs, builtin, files, overwrite, text};
use taskgrove_sdk::wire::Code;
use taskgrove_sdk::{Blob, File};
use taskgrove_workflow::Chain;

use super::{Experiment, ExperimentRecord, Structure, SweepInput, SweepResult};
use crate::rows::{self, Rows};
use crate::sweep::shell_line;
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
    if let Some((input, result)) = record.sweep(&mut checkout.client).await? {
        let command = checkout.sweep(&input, &result).await?;
        return checkout.write(PARENT_FILE, format!("{id}\n")).map(|_| command);
    }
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

/// What `--encoding` must have said of these `files`: the one that no byte order mark can give, if there is any.
fn encoding(files: Option<&[File]>) -> Option<String> {
    let mut given = files?
        .iter()
        .map(|file| data::encoding(file.encoding.as_ref()?).ok())
        .collect::<Option<Vec<_>>>()?;
    given.sort_by_key(|name| (name == "UTF-8", name.starts_with("UTF")));
    given.into_iter().next().filter(|name| name != "UTF-8")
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
        let encoding = encoding(files.as_deref()).map(|name| format!(" --encoding {name}"));
        Ok(format!(
            "{what} --input-file input.json{}",
            String::from_iter(data.into_iter().chain(encoding))
        ))
    }

    /// Returns the whole command.
    async fn sweep(&mut self, input: &SweepInput, result: &SweepResult) -> Result<String> {
        let mut names = BTreeSet::new();
        let (files, others): (Vec<_>, Vec<_>) =
            input.files()?.into_iter().partition(|file| names.insert(file.name.clone()));
        data::save(&files, self.folder, &mut self.client).await?;
        self.other_versions(&others).await?;
        for name in
            input.program.data.iter().filter_map(|it| it.to_str()).filter(|it| !names.contains(*it))
        {
            self.create_folder(name)?;
        }
        let results = self.free_name("published");
        data::save(&result.files, &self.folder.join(&results), &mut self.client).await?;
        self.write(&format!("{results}/{TABLE_FILE}"), result.table(results.as_ref())?)?;
        let table = rows::table(&input.rows)?;
        if table.header.is_empty() {
            return Ok(format!("taskgrove exec {}", input.flags()?));
        }
        // A cell must reach the program unchanged, so this is no file for a spreadsheet to open.
        let rows = self.free_name("rows.txt");
        let mut writer = csv::WriterBuilder::new()
            .quote_style(csv::QuoteStyle::Always)
            .from_writer(self.create(&rows)?);
        let mut lines = [&table.header].into_iter().chain(table.rows.iter().map(|row| &row.cells));
        lines
            .try_for_each(|cells| writer.write_record(cells))
            .and_then(|()| Ok(writer.flush()?))?;
        let is_doubtful = |&column: &usize| table.clone().read_numbers(column, false).is_err();
        let as_text = (0..table.header.len())
            .filter(is_doubtful)
            .map(|it| format!("--as-text={}", table.header[it]));
        let every_row = table.check_rows().is_err().then(|| "--every-row".to_owned());
        let words: Vec<_> =
            ["--each".to_owned(), rows].into_iter().chain(every_row).chain(as_text).collect();
        Ok(format!("taskgrove sweep {} {}", shell_line(&words)?, input.flags()?))
    }

    /// Writes those of the `files` that differ from the one of their name, since `verify` runs them too.
    async fn other_versions(&mut self, files: &[File]) -> Result<()> {
        let mut seen = BTreeSet::new();
        for file in files {
            let version = tempfile::tempdir_in(self.folder)?;
            data::save(std::slice::from_ref(file), version.path(), &mut self.client).await?;
            let [hash, kept] =
                [version.path(), self.folder].map(|it| overwrite::hash(&it.join(&file.name)));
            if let hash = hash?
                && hash != kept?
                && seen.insert((&file.name, hash.to_string()))
            {
                let name = self.free_name("other-version");
                std::fs::rename(version.keep(), self.folder.join(&name))?;
                self.client.notify(format!(
                    "Some rows ran with another {0}, which is in {name}/",
                    text::line(&file.name)
                ));
            }
        }
        Ok(())
    }

    fn free_name(&self, name: &str) -> String {
        let numbered =
            (1..).map(|number| overwrite::numbered(name.as_ref(), number).display().to_string());
        let mut names = [name.to_owned()].into_iter().chain(numbered);
        names
            .find(|it| !overwrite::is_taken(&self.folder.join(it)))
            .expect("numbers do not run out")
    }

    async fn chain(&mut self, chain: &Chain) -> Result<String> {
        let mut plan = WorkflowFile { steps: Vec::new() };
        for step in &chain.steps {
            let within = format!("{}/", step.name);
            let data = self.data(step.data.as_deref(), &within).await?;
            plan.steps.push(StepDefinition {
                name: step.name.clone(),
                run: Some(
                    self.code(step.code.as_ref().context("a step has no code")?, &within).await?,
                ),
                encoding: encoding(step.data.as_deref()),
                data: Vec::from_iter(data.map(Into::into)),
                input: Some(plan.written(&step.input)?),
                ..StepDefinition::default()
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
        self.create_folder(&name)?;
        data::save(files, &self.folder.join(&name), &mut self.client).await?;
        Ok(Some(name + "/."))
    }

    fn create_folder(&self, name: &str) -> Result<()> {
        anyhow::ensure!(files::stays_inside(name), "{name:?} leads out of the folder");
        Ok(std::fs::create_dir_all(self.folder.join(name))?)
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
