//! Packs a [bundle](taskgrove_program::bundle) from a folder, and unpacks one into a folder.

use std::collections::HashSet;
use std::fs::{self, File};
use std::io::{self, Read, Seek, Write};
use std::path::{Component, Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use tar::EntryType;
use taskgrove_program::bundle::{Exact, FILES, SPARE};
pub use taskgrove_program::bundle::{Packer, STREAMS};
use taskgrove_protocol::limits::SHOWN_STREAM_BYTES;
use tempfile::SpooledTempFile;

use crate::{overwrite, platform};

/// Something that a run has left in its folder.
pub struct BundleItem {
    /// Its path within the folder.
    pub name: PathBuf,
    pub kind: ItemKind,
}

pub enum ItemKind {
    /// A file of this many bytes.
    File(u64),
    /// A folder that holds nothing.
    Folder,
    /// A symbolic link, with this relative target.
    Link(PathBuf),
}

/// Adds these items of `folder`, and ends the bundle.
pub fn pack_folder<W: Write>(
    mut packer: Packer<W>,
    folder: &Path,
    collected: &[BundleItem],
    spare: &[BundleItem],
) -> io::Result<W> {
    for (part, items) in [(FILES, collected), (SPARE, spare)] {
        for BundleItem { name, kind } in items {
            let (path, name) = (folder.join(name), Path::new(part).join(name));
            match kind {
                ItemKind::File(length) => {
                    let file = File::open(path)?;
                    packer.add_file(&name, platform::mode(&file.metadata()?), *length, file)?
                }
                ItemKind::Folder => packer.add_folder(&name)?,
                ItemKind::Link(to) => packer.add_link(&name, to)?,
            }
        }
    }
    packer.finish()
}

/// How far into a bundle to read.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Wanted {
    Streams,
    Collected,
    Spare,
}

/// A row's folder, and what has been read from its bundle.
pub struct Unpacker {
    folder: PathBuf,
    /// What the bundle has of each of [`STREAMS`].
    pub streams: [Option<SpooledTempFile>; 2],
    /// The names of the files and links that have been written.
    pub files: Vec<PathBuf>,
    /// The new names of what was in their way.
    pub set_aside: Vec<PathBuf>,
    /// The run's own files and folders at the top of the row's.
    taken: HashSet<PathBuf>,
    /// Whether the file of this name may be lost. Any other is set aside.
    may_replace: Box<dyn Fn(&Path) -> bool + Send>,
    /// Whether files may be written through the links that were in the folder before.
    follows_links: bool,
}

impl Unpacker {
    /// The folder is made only once something is to go in it.
    pub fn new(folder: PathBuf) -> Self {
        let (files, set_aside) = (Vec::new(), Vec::new());
        let (taken, may_replace) = (HashSet::new(), Box::new(|_: &Path| false));
        Self {
            folder,
            streams: [None, None],
            files,
            set_aside,
            taken,
            may_replace,
            follows_links: false,
        }
    }

    pub fn through_links(self) -> Self {
        Self { follows_links: true, ..self }
    }

    pub fn replacing(self, may_replace: impl Fn(&Path) -> bool + Send + 'static) -> Self {
        Self { may_replace: Box::new(may_replace), ..self }
    }

    /// A file that cannot be written does not stop the others. The error is that of the first.
    pub fn unpack(&mut self, bundle: impl Read, wanted: Wanted) -> Result<()> {
        let mut written = Ok(());
        for entry in tar::Archive::new(bundle).entries()? {
            let entry = entry?;
            let path = entry.path()?.into_owned();
            if let Some(stream) = STREAMS.iter().position(|name| path == Path::new(name)) {
                let mut spool = SpooledTempFile::new(SHOWN_STREAM_BYTES as usize);
                io::copy(&mut contents(entry), &mut spool)?;
                spool.rewind()?;
                self.streams[stream] = Some(spool);
            } else if wanted
                >= if path.starts_with(SPARE) { Wanted::Spare } else { Wanted::Collected }
            {
                let name: PathBuf = path.components().skip(1).collect();
                let fault = format!("cannot write {:?}", self.folder.join(&name));
                written = written.and(self.write(&name, entry).context(fault));
            } else {
                break;
            }
        }
        written
    }

    fn write(&mut self, name: &Path, entry: tar::Entry<impl Read>) -> Result<()> {
        let path = self.make_way(name)?;
        let (kind, mode) = (entry.header().entry_type(), entry.header().mode()?);
        match kind {
            EntryType::Directory => return Ok(fs::create_dir_all(path)?),
            EntryType::Regular if (self.may_replace)(name) => {
                overwrite::replace(&path, mode & 0o777, |file| {
                    io::copy(&mut contents(entry), file)
                })?;
            }
            EntryType::Regular => {
                self.set_aside.extend(overwrite::save(&path, mode & 0o777, contents(entry))?);
            }
            EntryType::Symlink => self.link(&path, &entry.link_name()?.unwrap_or_default())?,
            _ => bail!("it is no file, folder or link"),
        }
        self.files.push(name.to_owned());
        Ok(())
    }

    fn link(&mut self, path: &Path, target: &Path) -> io::Result<()> {
        if path.read_link().is_ok_and(|old| old == target) {
            return Ok(());
        }
        self.set_aside.extend(overwrite::set_aside(&[path.to_owned()])?);
        platform::symlink(target, path)
    }

    /// Makes the folders above `name`, and returns its path.
    fn make_way(&mut self, name: &Path) -> Result<PathBuf> {
        let goes_down = name.components().all(|part| matches!(part, Component::Normal(_)));
        let mut above = name.ancestors().skip(1).filter(|above| *above != Path::new(""));
        let is_forbidden =
            |link: &Path| !self.follows_links || self.files.iter().any(|it| it == link);
        let is_inside =
            goes_down && !above.any(|it| self.folder.join(it).is_symlink() && is_forbidden(it));
        ensure!(is_inside && name.file_name().is_some(), "its name leads out of the folder");
        self.taken.extend(name.iter().next().map(PathBuf::from));
        let path = self.folder.join(name);
        fs::create_dir_all(path.parent().unwrap_or(&self.folder))?;
        Ok(path)
    }

    /// Writes one of [`STREAMS`] beside the run's files, under a name that none of them has.
    /// Returns that name.
    pub fn save_stream(&mut self, name: &str, bytes: impl Read) -> Result<PathBuf> {
        let (mut free, mut number) = (PathBuf::from(name), 0);
        while self.taken.contains(&free) {
            number += 1;
            free = overwrite::numbered(Path::new(name), number);
        }
        let path = self.make_way(&free)?;
        let saved = overwrite::save(&path, 0o666, bytes);
        self.set_aside.extend(saved.with_context(|| format!("cannot write {path:?}"))?);
        Ok(free)
    }
}

fn contents(entry: tar::Entry<impl Read>) -> impl Read {
    let length = entry.size();
    Exact(entry.take(length))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn nothing_is_written_through_a_link() {
        let folder = tempfile::tempdir().unwrap();
        let mut packer = Packer::new(Vec::new());
        packer.add_link(Path::new("files/up"), Path::new("..")).unwrap();
        for name in ["files/up/escaped", "files/kept"] {
            packer.add_file(Path::new(name), 0o644, 1, &b"x"[..]).unwrap();
        }
        let bundle = packer.finish().unwrap();
        let unpacked =
            Unpacker::new(folder.path().join("1")).unpack(&bundle[..], Wanted::Collected);
        assert!(format!("{:#}", unpacked.unwrap_err()).contains("leads out of the folder"));
        assert!(!folder.path().join("escaped").exists() && folder.path().join("1/kept").exists());
    }

    #[test]
    fn half_a_file_is_never_left() {
        let folder = tempfile::tempdir().unwrap();
        let mut packer = Packer::new(Vec::new());
        packer.add_file(Path::new("files/out"), 0o644, 2000, io::repeat(b'x')).unwrap();
        let bundle = packer.finish().unwrap();
        assert!(
            Unpacker::new(folder.path().into()).unpack(&bundle[..1500], Wanted::Collected).is_err()
        );
        assert_eq!(folder.path().read_dir().unwrap().count(), 0);
    }
}
