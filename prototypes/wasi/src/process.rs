//! One run of a program: what it starts with, and how it ends.

use glob::Pattern;
use taskgrove_program::{ProgramRow, ProgramSettings, StandardInput};
use taskgrove_protocol::BlobId;
use taskgrove_sdk::{Context, Error, File, Host};

use crate::clock::{Clock, random_bytes};
use crate::descriptors::{Descriptor, Descriptors};
use crate::folder::{Contents, Entries, Folder, Id, ROOT};
use crate::sent::SentFile;

/// All of a running program but its code and its memory.
pub struct Process {
    /// The program's code.
    pub module: File,
    pub(crate) arguments: Vec<String>,
    pub(crate) environment: Vec<String>,
    pub(crate) folder: Folder,
    pub(crate) descriptors: Descriptors,
    /// What it has printed to its standard output and its error output.
    pub(crate) streams: [Id; 2],
    /// Its standard input, if that must not be read because it has not come.
    pub(crate) awaited_input: Option<Id>,
    pub(crate) clock: Clock,
    pub(crate) random: blake3::OutputReader,
    /// The patterns of the files to bring back, unless none is to come.
    pub(crate) patterns: Option<Vec<Pattern>>,
    /// The calls since the peer last had a chance to rest.
    pub(crate) calls: u32,
}

impl Process {
    /// Sets up the run of one `row`. Only its templates are read now.
    pub fn new(
        settings: ProgramSettings,
        row: ProgramRow,
        host: &mut dyn Host,
    ) -> Result<Self, Error> {
        let sent = |file: &File| Contents::Sent(SentFile::new(file.clone()).into());
        let mut folder = Folder::new();
        let stdin = folder.add_unnamed(match &settings.stdin {
            Some(StandardInput::File(file)) => sent(file),
            _ => Contents::Bytes(Vec::new()),
        });
        let streams = [(); 2].map(|()| folder.add_unnamed(Contents::Bytes(Vec::new())));
        let patterns = if row.patterns.is_empty() { &settings.collect } else { &row.patterns };
        let patterns = patterns.iter().map(|it| Pattern::new(it)).collect::<Result<_, _>>()?;
        let mut process = Self {
            module: settings.module.ok_or_else(|| Error::new("it names no WASI module"))?,
            environment: row.env.iter().map(|(name, value)| format!("{name}={value}")).collect(),
            folder,
            descriptors: Descriptors::default(),
            streams,
            awaited_input: matches!(settings.stdin, Some(StandardInput::Awaited)).then_some(stdin),
            clock: Clock::new(&row),
            random: random_bytes(&row),
            patterns: (!settings.no_collect).then_some(patterns),
            arguments: row.command,
            calls: 0,
        };
        process.open_standard(stdin);
        for name in &settings.folders {
            process.provide(name, Contents::Folder(Entries::default()))?;
        }
        for file in settings.data.iter().chain(&row.files) {
            process.provide(&file.name, sent(file))?;
        }
        for template in &settings.templates {
            let filled =
                template.fill(&template.file.read(&mut Context::new(host, 0))?, &row.fills);
            let filled = filled.ok_or_else(|| Error::new("a gap is not in its template"))?;
            let id = process.provide(&template.file.name, Contents::Bytes(filled))?;
            process.folder[id].is_changed = true;
        }
        Ok(process)
    }

    /// Adds a file that an earlier step has left, or with no `bytes` a folder. It goes before one that
    /// was sent, but not before a filled template.
    pub fn add_earlier(&mut self, name: &str, bytes: Option<Vec<u8>>) -> Result<(), Error> {
        if !self.folder.find(ROOT, name).is_ok_and(|id| self.folder[id].is_changed) {
            self.provide(
                name,
                bytes.map_or(Contents::Folder(Entries::default()), Contents::Bytes),
            )?;
        }
        Ok(())
    }

    /// Stands for the module's bytes, and takes no reading of them.
    pub fn module_key(&self) -> BlobId {
        let parts = serde_json::to_vec(&self.module.parts).unwrap_or_default();
        BlobId(blake3::derive_key("taskgrove wasi module", &parts))
    }

    fn provide(&mut self, name: &str, contents: Contents) -> Result<Id, Error> {
        let provided = self.folder.provide(name, contents);
        provided.map_err(|_| Error::new(format_args!("a run's folder cannot hold {name:?}")))
    }

    /// Opens the descriptors 0 to 3. The streams stay open a second time, so that they outlast the run.
    fn open_standard(&mut self, stdin: Id) {
        let [stdout, stderr] = self.streams.map(|stream| {
            self.folder.open(stream);
            Descriptor {
                can_read: false,
                can_write: true,
                appends: true,
                ..Descriptor::reading(stream)
            }
        });
        let root = Descriptor { is_preopened: true, ..Descriptor::reading(ROOT) };
        for descriptor in [Descriptor::reading(stdin), stdout, stderr, root] {
            self.folder.open(descriptor.inode);
            self.descriptors.add(descriptor).expect("nothing is open yet");
        }
    }
}
