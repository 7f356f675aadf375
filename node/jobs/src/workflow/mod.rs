//! A workflow's file as a job, whose root is the built-in `workflow` module.

mod ended;
mod file;
mod program;

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use serde_json::value::RawValue;
use taskgrove_client::Client;
use taskgrove_machine::{builtin, files};
use taskgrove_protocol::limits::WORKFLOW_BYTES;
use taskgrove_protocol::{BlobId, JobKind, Prototype, Spec};
pub use taskgrove_workflow::StepKind;
use taskgrove_workflow::{Chain, Json, Source, Step, Template};

pub use self::ended::{failed_step, retry, step_states, write_steps};
pub use self::file::{StepDefinition, WorkflowFile};
use crate::sweep::{Sweep, program_spec, sandboxed};
use crate::{FileSearch, JobInput, catalogue, data, input, usual_limits};

pub struct Workflow {
    /// The path of its file, which the paths in its steps are relative to.
    pub name: String,
    pub file: WorkflowFile,
    pub input: JobInput,
}

/// The workflow in the file `name`, if that is what it is.
pub fn read(name: &str) -> Result<Option<WorkflowFile>> {
    let path = Path::new(name);
    if !path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("toml")) {
        return Ok(None);
    }
    let text = files::read_text(path, WORKFLOW_BYTES as u64)?;
    WorkflowFile::read(&text).with_context(|| name.to_owned()).map(Some)
}

impl Workflow {
    pub(crate) fn sources(&self) -> Vec<PathBuf> {
        let mut paths = [&[PathBuf::from(&self.name)], &self.input.data[..]].concat();
        for step @ StepDefinition { run, data, each, .. } in &self.file.steps {
            let own = data.iter().chain(each).cloned().chain(run.iter().map(PathBuf::from));
            paths.extend(own.map(|path| self.folder().join(path)));
            paths.extend(program::sweep(step, self.folder()).iter().flat_map(Sweep::sources));
        }
        paths
    }

    pub(crate) async fn spec(mut self, search: &FileSearch, client: &mut Client) -> Result<Spec> {
        let title = input::title(&self.name, &self.input.add_data(search, client).await?);
        let given = RawValue::from_string(self.input.json.clone())?;
        let (mut steps, mut named) = (Vec::new(), self.input.blobs.clone());
        for (place, StepDefinition { name, .. }) in self.file.steps.iter().enumerate() {
            let step = self.step(place, search, client).await;
            let step = step.and_then(|step| check_input(&step.0, &given).map(|()| step));
            let (step, blobs) = step.with_context(|| format!("{}, step {name}", self.name))?;
            named.extend(blobs);
            steps.push(step);
        }
        let mut stages: Vec<_> =
            steps.iter().flat_map(|step| &step.code).map(catalogue::from_code).collect();
        stages.sort_by_key(Prototype::hash);
        stages.dedup();
        let limits = usual_limits(!named.is_empty());
        let workflow = taskgrove_workflow::Workflow { chain: Chain { steps, input: given } };
        let input = input::pack(serde_json::to_vec(&workflow)?.into(), named, client.blobs())?;
        let title = title.trim_end_matches(" {}").to_owned();
        let root = builtin::WORKFLOW.hash().into();
        if !self.file.has_programs() {
            return Ok(Spec { stages, limits, ..Spec::new(title, root, input) });
        }
        let spec = Spec {
            kind: JobKind::ProgramWorkflow,
            stages,
            is_in_parts: true,
            needs_every_row: true,
            keep_going: true,
            ..program_spec(title, root, input)
        };
        let mut programs = self.file.steps.iter().filter(|step| step.run.is_none());
        Ok(if programs.all(program::is_wasi) { sandboxed(spec) } else { spec })
    }

    /// The step at `place`, and the blobs that it speaks of.
    async fn step(
        &self,
        place: usize,
        search: &FileSearch,
        client: &mut Client,
    ) -> Result<(Step, Vec<BlobId>)> {
        let definition @ StepDefinition { name, run, data, encoding, .. } = &self.file.steps[place];
        let blank = Step {
            name: name.clone(),
            code: None,
            input: Template::Object(Vec::new()),
            data: None,
            program: None,
        };
        let Some(run) = run else {
            let after = self.file.after(place)?;
            let (program, named) =
                program::step(definition, after, (self.folder(), search), client).await?;
            return Ok((Step { program: Some(program), ..blank }, named));
        };
        let input = self.file.input(place)?;
        let prototype = match catalogue::is_name(run) {
            true => catalogue::resolve(run, client).await?,
            false => catalogue::from_file(&self.folder().join(run), client.blobs())?,
        };
        let search = search.clone().relative_to(self.folder());
        let mut data =
            if data.is_empty() { None } else { Some(data::gather(data, search, client).await?) };
        let encoding = encoding.as_deref().map(data::encoding).transpose()?;
        data.iter_mut().for_each(|files| data::set_encoding(files, encoding.as_ref()));
        let named = data::blobs(data.iter().flatten());
        Ok((Step { code: Some(catalogue::to_code(&prototype)), input, data, ..blank }, named))
    }

    fn folder(&self) -> &Path {
        Path::new(&self.name).parent().unwrap_or(Path::new(""))
    }
}

/// Checks as much of a step's input as is known from what the job is `given`.
fn check_input(step: &Step, given: &Json) -> Result<()> {
    let fill = |part: &Template| part.fill(&|from| matches!(from, Source::Input).then_some(given));
    let has_data = match &step.input {
        Template::Object(members) => members.iter().any(|(key, _)| key == "data"),
        whole => fill(whole).is_ok_and(|json| {
            input::members(&json).is_ok_and(|members| members.contains_key("data"))
        }),
    };
    ensure!(
        !has_data || step.data.is_none(),
        "its input has \"data\" already, which its own would replace; give one of them"
    );
    let Some(code) = &step.code else { return Ok(()) };
    let (prototype, mut parts) = (catalogue::from_code(code), vec![&step.input]);
    while let Some(part) = parts.pop() {
        match part {
            Template::Array(items) => parts.extend(items),
            Template::Object(members) => parts.extend(members.iter().map(|(_, member)| member)),
            _ => input::check_input(&fill(part).unwrap_or_default(), &prototype)?,
        }
    }
    Ok(())
}
