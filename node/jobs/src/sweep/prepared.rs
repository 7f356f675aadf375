//! A sweep whose files have been read, and the job that runs some of its rows.

use std::collections::BTreeSet;
use std::path::Path;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use serde_json::value::to_raw_value;
use taskgrove_client::Client;
use taskgrove_machine::program::{ProgramRow, ProgramSettings, StandardInput};
use taskgrove_machine::{Blobs, builtin, files, overwrite, text};
use taskgrove_protocol::limits::{DATA_CHUNKS, PART_BYTES, PART_ROWS, TABLE_ROWS, WASM_BYTES};
use taskgrove_protocol::{BlobId, Body, JobKind, Limits, Payload, Prototype, Spec};
use taskgrove_rows::Rows;
use taskgrove_sandbox::validate_command;
use taskgrove_sdk::File;

use super::files::OwnFiles;
use super::parts::{PartWriter, TOO_LARGE};
use super::version::Hashes;
use super::{CodeVersion, PlannedRow, Program, Sweep, imports};
use crate::{FileSearch, data, rows, usual_limits};

/// A larger program that is not sent is known by its size and its date.
const HASHED_BYTES: u64 = 64 << 20;

pub struct PreparedSweep {
    pub sweep: Sweep,
    pub settings: ProgramSettings,
    own: OwnFiles,
    pub code: CodeVersion,
    /// What the user is to be told once a job is made.
    notices: Vec<String>,
}

/// Some rows of a sweep, as a job.
pub struct SweepJob {
    pub prepared: PreparedSweep,
    pub rows: Vec<PlannedRow>,
}

impl Sweep {
    /// Reads its files. Their blobs go in the client's.
    pub async fn prepare(self, search: &FileSearch, client: &mut Client) -> Result<PreparedSweep> {
        let (mut search, program) = (search.clone().relative_to(&self.named.folder), &self.program);
        let (collect, no_collect) = (program.collect.clone(), program.no_collect);
        let mut settings = ProgramSettings { collect, no_collect, ..ProgramSettings::default() };
        if !program.data.is_empty() {
            settings.data = data::gather_with(&program.data, &mut search, client).await?;
        }
        let (mut folders, blobs) = (std::mem::take(&mut search.folders), client.blobs());
        let module =
            program.module().map(|path| read_module(path, &self.named.folder, &search, blobs));
        settings.module = module.transpose()?;
        for (place, path) in program.templates.iter().enumerate() {
            search.add(path)?;
            let file = search.cut(blobs)?.pop().context("a template must be a file")?;
            settings.data.retain(|it| it.name != file.name);
            settings.templates.push(self.bound.template(place, file));
        }
        let given: Vec<_> =
            settings.data.iter().chain(settings.templates.iter().map(|it| &it.file)).collect();
        let (mut common, mut own) = self.named.read(&mut search, blobs)?;
        let given_names: BTreeSet<_> = given.iter().map(|file| &file.name).collect();
        common.retain(|file| !given_names.contains(&file.name));
        given_names.iter().for_each(|name| own.remove(name));
        let (shared, of_rows) = (
            Vec::from_iter(given.iter().copied().chain(&common).chain(&settings.module)),
            Vec::from_iter(own.all()),
        );
        let chunks = data::blobs(shared.iter().chain(&of_rows).copied());
        ensure!(chunks.len() <= DATA_CHUNKS, data::too_many_chunks());
        if !client.is_remote() {
            // Each run would otherwise read the user's own files, which may be edited meanwhile.
            chunks.iter().try_for_each(|&blob| blobs.copy_in(blob))?;
        }

        let (code, notices) = (
            self.version(&shared, &of_rows, blobs)?,
            self.notices(&given, &common, &of_rows, &folders),
        );
        folders.extend(self.named.parents.iter().filter_map(|it| Some(it.to_str()?.to_owned())));
        if self.is_single() {
            folders.append(&mut search.folders);
        }
        settings.data.append(&mut common);
        let filled: BTreeSet<_> =
            settings.data.iter().flat_map(|it| Path::new(&it.name).ancestors()).collect();
        settings.folders =
            folders.into_iter().filter(|it| !filled.contains(Path::new(it))).collect();
        Ok(PreparedSweep { sweep: self, settings, own, code, notices })
    }

    fn version(&self, shared: &[&File], of_rows: &[&File], blobs: &Blobs) -> Result<CodeVersion> {
        let hashes = |files: &[&File]| -> Result<Hashes> {
            files.iter().map(|file| Ok((file.name.clone(), data::digest(file, blobs)?))).collect()
        };
        let Program { command, collect, no_collect, env, .. } = self.program.clone();
        let installed = self.named.installed_code()?.into_iter();
        Ok(CodeVersion {
            command,
            collect: (!no_collect).then_some(collect),
            env: env
                .into_iter()
                .map(|it| (it.name, blake3::hash(it.value.as_bytes()).to_string()))
                .collect(),
            files: hashes(shared)?,
            row_files: hashes(of_rows)?,
            installed: installed
                .filter_map(|it| Some((it.display().to_string(), installed_hash(&it)?)))
                .collect(),
        })
    }

    /// The files that are `given` by flags have been told of already.
    fn notices(
        &self,
        given: &[&File],
        common: &[File],
        own: &[&File],
        folders: &BTreeSet<String>,
    ) -> Vec<String> {
        let sent = given.iter().map(|file| &file.name).chain(folders).map(String::as_str);
        let (imported, named) = common
            .iter()
            .map(|file| file.name.clone())
            .partition(|name| self.named.imported.contains(Path::new(name)));
        let lists = [
            (
                "Not sending ",
                self.named.unsent_folders(sent),
                ": a folder goes only if --data names it",
            ),
            ("Sending ", named, ""),
            ("Sending ", imported, ", which the code refers to"),
            (
                "Sending each run its own files, such as ",
                own.iter().take(1).map(|it| it.name.clone()).collect(),
                "",
            ),
        ];
        let lists = lists.into_iter().filter(|(_, names, _)| !names.is_empty());
        lists
            .map(|(before, names, after)| format!("{before}{}{after}", text::some(names.iter())))
            .collect()
    }
}

/// Reads the WASI module at `path`, and refuses one that could not run.
fn read_module(path: &Path, folder: &Path, search: &FileSearch, blobs: &Blobs) -> Result<File> {
    let (mut search, whole) = (search.clone(), folder.join(path));
    let wasm = files::read(&whole, WASM_BYTES as u64)?;
    validate_command(&wasm).with_context(|| path.display().to_string())?;
    let name = imports::inside(path).or(path.file_name().map(Into::into)).unwrap_or_default();
    search.take(&name, &whole, whole.metadata()?)?;
    search.cut(blobs)?.pop().with_context(|| format!("cannot send {}", path.display()))
}

fn installed_hash(path: &Path) -> Option<String> {
    let hash = match path.metadata().ok()? {
        file if file.len() > HASHED_BYTES => {
            blake3::hash(format!("{} {:?}", file.len(), file.modified().ok()?).as_bytes())
        }
        _ => overwrite::hash(path).ok()?,
    };
    Some(hash.to_string())
}

impl PreparedSweep {
    /// Has the program read the file at `path` as its standard input.
    pub fn set_stdin(&mut self, path: &Path, search: &FileSearch, blobs: &Blobs) -> Result<()> {
        let mut search = search.clone();
        search.take(Path::new("standard input"), path, path.metadata()?)?;
        self.settings.stdin = search.cut(blobs)?.pop().map(StandardInput::File);
        Ok(())
    }

    /// What the row at `place` runs.
    fn run(&self, place: usize) -> Result<ProgramRow> {
        let (run, paths) = self.sweep.run(place)?;
        Ok(ProgramRow { files: self.own.of(self.sweep.named.own_paths(&run, paths)), ..run })
    }

    /// The files that the row at `place` has of its own.
    pub(super) fn own_files(&self, place: usize) -> Result<Vec<File>> {
        if self.code.row_files.is_empty() { Ok(Vec::new()) } else { Ok(self.run(place)?.files) }
    }

    /// Says which files are sent.
    pub fn announce(&self, client: &Client) {
        self.notices.iter().cloned().for_each(|notice| client.notify(notice));
    }

    /// The first of the `planned` rows, up to where one `is_full`, and the blobs that they speak of.
    pub(crate) fn rows(
        &self,
        planned: &[PlannedRow],
        is_full: impl Fn(usize, usize) -> bool,
    ) -> Result<(Rows, Vec<BlobId>)> {
        let (mut inputs, mut named, mut bytes) =
            (Vec::new(), data::blobs(self.settings.files()), 0);
        while let Some(row) = planned.get(inputs.len()).filter(|_| !is_full(inputs.len(), bytes)) {
            let run = ProgramRow {
                number: (self.settings.is_step || self.settings.module.is_some())
                    .then_some(row.number),
                ..self.run(row.place)?
            };
            named.extend(data::blobs(&run.files));
            let input = to_raw_value(&run)?;
            bytes += input.get().len();
            inputs.push(input);
        }
        let mut table = self.sweep.grid.table(planned[..inputs.len()].iter().map(|it| it.place));
        table.rows.iter_mut().zip(planned).for_each(|(row, it)| row.number = Some(it.number));
        Ok((rows::new(&table, to_raw_value(&self.settings)?, inputs)?, named))
    }
}

impl SweepJob {
    pub(crate) fn spec(self, client: &Client) -> Result<Spec> {
        self.prepared.announce(client);
        let (sweep, count) = (&self.prepared.sweep, self.rows.len() as u64);
        let mut title = text::excerpt(&sweep.program.command.join(" "), 60);
        if !sweep.is_single() {
            title += &format!(" for {}", text::count(count, "row"));
        }
        let (input, is_in_parts) = self.input(client.blobs())?;
        let spec = program_spec(title, builtin::ROWS.hash().into(), input);
        let spec = match self.prepared.settings.module {
            Some(_) => Spec { nodes_only: false, ..sandboxed(spec) },
            None => spec,
        };
        Ok(Spec { is_in_parts, rows: Some(count), ..spec })
    }

    /// The job's input, and whether that is in parts.
    fn input(&self, blobs: &Blobs) -> Result<(Payload, bool)> {
        let (count, common_blobs) =
            (self.rows.len(), data::blobs(self.prepared.settings.files()).len());
        // Each part names all the common blobs, so with very many there can be only one.
        let may_cut = PartWriter::can_hold(count.div_ceil(PART_ROWS), common_blobs);
        ensure!(may_cut || count <= TABLE_ROWS, TOO_LARGE);
        let is_full = |rows, bytes| may_cut && (rows == PART_ROWS || bytes >= PART_BYTES);
        let (mut writer, mut rest) = (PartWriter::default(), &self.rows[..]);
        while !rest.is_empty() {
            let (rows, named) = self.prepared.rows(rest, is_full)?;
            if rows.rows.len() == count {
                return Ok((rows::pack(rows, named, blobs)?, false));
            }
            rest = &rest[rows.rows.len()..];
            writer.add(rows, named, blobs)?;
        }
        Ok((writer.finish(blobs)?, true))
    }
}

/// A job in which the leaves that have the `root`'s code are programs.
pub(crate) fn program_spec(title: String, root: Prototype, input: Payload) -> Spec {
    Spec {
        kind: JobKind::Sweep,
        leaf_body: Some(Body::Program),
        limits: Limits { time: Duration::MAX, ..usual_limits(true) },
        nodes_only: true,
        ..Spec::new(title, root, input)
    }
}

/// The same job, whose programs are all WASI modules.
pub(crate) fn sandboxed(spec: Spec) -> Spec {
    Spec { leaf_body: Some(Body::Wasi(builtin::WASI.hash())), ..spec }
}
