//! Makes the result of a run that has ended. It names no peer and no time, so every peer gives the same.

use std::cell::RefCell;
use std::io::{self, Read, Write};
use std::path::Path;
use std::rc::Rc;

use taskgrove_program::bundle::{FILES, Packer, SPARE, STREAMS};
use taskgrove_program::{ProgramResult, StandardInput, matches};
use taskgrove_protocol::limits::{DATA_CHUNK_BYTES, PRINTED_BYTES, WASI_FOLDER_BYTES};
use taskgrove_sdk::{Blob, Context, Error, Halt, Host};

use crate::folder::{Contents, Id, ROOT};
use crate::sent::SentFile;
use crate::{End, Process};

/// The longest path that a disk is sure to take below a row's folder.
const PATH_BYTES: usize = 2048;

impl Process {
    /// What the program has printed to its standard output and its error output.
    pub fn printed(&self) -> [&[u8]; 2] {
        self.streams.map(|stream| match &self.folder[stream].contents {
            Contents::Bytes(bytes) => &bytes[..],
            _ => &[],
        })
    }

    /// The row's result. Its bundle is stored through `host`, if it is large.
    pub fn finish(&self, end: End, host: &mut dyn Host) -> Result<ProgramResult, Error> {
        let (exit, remark) = match end {
            End::Exited(exit) => (exit, None),
            End::Crashed(exit, reason) => (exit, Some(reason)),
            End::Full => {
                let limit = WASI_FOLDER_BYTES >> 20;
                let reason =
                    format_args!("it was stopped, since its files and output passed {limit} MiB");
                return Ok(ProgramResult::ended(ProgramResult::INCOMPLETE, reason));
            }
            End::MissedInput => {
                return Ok(ProgramResult::ended(ProgramResult::INCOMPLETE, StandardInput::MISSED));
            }
            End::Halted => return Err(Halt.into()),
        };
        let (mut result, mut room, mut bundled) =
            (ProgramResult::default(), PRINTED_BYTES as usize, Vec::new());
        result.exit = exit;
        let inline = [&mut result.stdout, &mut result.stderr];
        for ((name, bytes), inline) in STREAMS.into_iter().zip(self.printed()).zip(inline) {
            match (bytes.len() <= room).then(|| str::from_utf8(bytes)) {
                Some(Ok(text)) => (*inline, room) = (text.to_owned(), room - text.len()),
                _ => bundled.push((name, bytes)),
            }
        }
        remark.into_iter().for_each(|line| result.remark(line));
        let files = self.collect(&mut result);
        if !bundled.is_empty() || !files.is_empty() {
            self.pack(&bundled, &files, host)?.finish(&mut result)?;
        }
        Ok(result)
    }

    /// The files and empty folders to bring back, each under its name in the bundle.
    fn collect(&self, result: &mut ProgramResult) -> Vec<(String, Id)> {
        let Some(patterns) = &self.patterns else { return Vec::new() };
        let found = self.changes(result);
        let is_met = |pattern| found.iter().any(|(name, _)| matches(pattern, Path::new(name)));
        result.unmatched = (0..patterns.len()).filter(|&at| !is_met(&patterns[at])).collect();
        let is_wanted = |name: &str| {
            patterns.is_empty() || patterns.iter().any(|it| matches(it, Path::new(name)))
        };
        let (wanted, spare): (Vec<_>, Vec<_>) =
            found.into_iter().partition(|(name, _)| is_wanted(name));
        let spare = spare.into_iter().filter(|_| !result.unmatched.is_empty());
        let below = |part| move |(name, id)| (format!("{part}/{name}"), id);
        wanted.into_iter().map(below(FILES)).chain(spare.map(below(SPARE))).collect()
    }

    /// The files and empty folders that are new, changed or moved, by name.
    fn changes(&self, result: &mut ProgramResult) -> Vec<(String, Id)> {
        let (mut found, mut waiting) = (Vec::new(), vec![(String::new(), ROOT, false)]);
        while let Some((path, id, is_moved)) = waiting.pop() {
            let is_changed = is_moved || self.folder[id].is_changed;
            match self.folder[id].entries() {
                _ if path.len() > PATH_BYTES => {
                    result.lose(format_args!("left out {path:.60}…, which lies too deep"))
                }
                Ok(entries) if !entries.by_name.is_empty() => {
                    waiting.extend(
                        entries
                            .by_name
                            .iter()
                            .map(|(name, &id)| (format!("{path}/{name}"), id, is_changed)),
                    );
                }
                _ => found.extend(is_changed.then(|| (path[1..].to_owned(), id))),
            }
        }
        found.sort();
        found
    }

    fn pack<'a>(
        &self,
        streams: &[(&str, &[u8])],
        files: &[(String, Id)],
        host: &'a mut dyn Host,
    ) -> io::Result<Pages<'a>> {
        let host = Rc::new(RefCell::new(host));
        let mut packer =
            Packer::new(Pages { host: host.clone(), page: Vec::new(), stored: Vec::new() });
        for &(name, bytes) in streams {
            packer.add_stream(name, bytes.len() as u64, bytes)?;
        }
        for (name, id) in files {
            let (name, length) = (Path::new(name), self.folder[*id].length());
            match &self.folder[*id].contents {
                Contents::Folder(_) => packer.add_folder(name)?,
                Contents::Bytes(bytes) => packer.add_file(name, 0o666, length, &bytes[..])?,
                Contents::Sent(sent) => {
                    let file = SentReader {
                        file: SentFile::new(sent.file.clone()),
                        offset: 0,
                        host: host.clone(),
                    };
                    packer.add_file(name, 0o666, length, file)?
                }
            }
        }
        packer.finish()
    }
}

/// The host, for a writer of blobs and a reader of blobs that work in turn.
type SharedHost<'a> = Rc<RefCell<&'a mut dyn Host>>;

/// A bundle, in pages that are small enough for a volunteer to send.
struct Pages<'a> {
    host: SharedHost<'a>,
    page: Vec<u8>,
    stored: Vec<Blob>,
}

impl Pages<'_> {
    /// LZ4 packs 64 KiB or more differently where addresses have 32 bits.
    fn finish(mut self, result: &mut ProgramResult) -> io::Result<()> {
        let is_small = self.stored.is_empty() && self.page.len() < usize::from(u16::MAX);
        if !(is_small && result.pack(&self.page)) {
            self.store()?;
            result.set_pages(self.stored);
        }
        Ok(())
    }

    fn store(&mut self) -> io::Result<()> {
        let stored =
            Context::new(*self.host.borrow_mut(), 0).write_blob(&std::mem::take(&mut self.page));
        self.stored.push(stored.or(Err(io::ErrorKind::Other))?);
        Ok(())
    }
}

impl Write for Pages<'_> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        if self.page.len() == DATA_CHUNK_BYTES {
            self.store()?;
        }
        self.page.write(&bytes[..bytes.len().min(DATA_CHUNK_BYTES - self.page.len())])
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

/// A file that was sent, and that the run has only moved.
struct SentReader<'a> {
    file: SentFile,
    offset: u64,
    host: SharedHost<'a>,
}

impl Read for SentReader<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let bytes = self.file.read(self.offset, buffer.len() as u64, *self.host.borrow_mut());
        let count = bytes.or(Err(io::ErrorKind::Other))?.read(buffer)?;
        self.offset += count as u64;
        Ok(count)
    }
}
