//! A run's files and folders, in memory. There are no links, so each has one name.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::{Index, IndexMut};

use taskgrove_protocol::limits::WASI_FOLDER_BYTES;
use taskgrove_sdk::Host;

use crate::End;
use crate::errno::{Errno, Result};
use crate::sent::SentFile;

/// What each file and folder counts for beside its bytes. That bounds their number.
const ENTRY_BYTES: u64 = 4096;
/// The longest name, as on the disks that the files will be written to.
const NAME_BYTES: usize = 255;
/// The deepest nesting of folders.
const DEPTH: usize = 64;

/// An inode's number, which is never used again.
pub type Id = u64;

pub const ROOT: Id = 1;

pub struct Folder {
    inodes: BTreeMap<Id, Inode>,
    last_id: Id,
    /// What the program has taken of [`WASI_FOLDER_BYTES`].
    used: u64,
}

pub struct Inode {
    pub contents: Contents,
    /// The folder that holds it, and its name there. The root, a stream and a removed file have none.
    pub place: Option<(Id, String)>,
    /// Whether the run has made, changed or moved it.
    pub is_changed: bool,
    /// What it has taken of [`WASI_FOLDER_BYTES`].
    charged: u64,
    descriptors: usize,
}

pub enum Contents {
    Folder(Entries),
    Sent(Box<SentFile>),
    Bytes(Vec<u8>),
}

#[derive(Default)]
pub struct Entries {
    pub by_name: BTreeMap<String, Id>,
    /// The order of a listing, which holds though entries are removed meanwhile.
    pub by_id: BTreeSet<Id>,
}

/// Where a path leads.
pub struct Target<'a> {
    pub parent: Id,
    /// There is none if the path ends in `.` or `..`.
    pub name: Option<&'a str>,
    pub found: Option<Id>,
}

impl Folder {
    pub fn new() -> Self {
        let mut folder = Self { inodes: BTreeMap::new(), last_id: ROOT - 1, used: 0 };
        folder.add_unnamed(Contents::Folder(Entries::default()));
        folder.open(ROOT);
        folder
    }

    pub fn add_unnamed(&mut self, contents: Contents) -> Id {
        self.last_id += 1;
        let inode = Inode { contents, place: None, is_changed: false, charged: 0, descriptors: 0 };
        self.inodes.insert(self.last_id, inode);
        self.last_id
    }

    /// Adds something that the run is given, with the folders above it. It replaces any file of its name.
    pub fn provide(&mut self, path: &str, contents: Contents) -> Result<Id, Errno> {
        let (above, _) = path.rsplit_once('/').unwrap_or_default();
        if !above.is_empty() && self.find(ROOT, above).is_err() {
            self.provide(above, Contents::Folder(Entries::default()))?;
        }
        let Target { parent, name, found } = self.resolve(ROOT, path)?;
        match found {
            Some(folder) if self[folder].entries().is_ok() => return Ok(folder),
            Some(file) => self.remove(file),
            None => {}
        }
        let id = self.add_unnamed(contents);
        self.attach(id, parent, name.ok_or(Errno::Invalid)?).map(|()| id)
    }

    /// Follows `path` from the folder `start`, and never out of the root.
    pub fn resolve<'a>(&self, start: Id, path: &'a str) -> Result<Target<'a>, Errno> {
        match path.as_bytes() {
            [] => return Err(Errno::NotFound),
            [b'/', ..] => return Err(Errno::Outside),
            _ if path.contains('\0') => return Err(Errno::Invalid),
            _ => {}
        }
        let mut target = Target { parent: start, name: None, found: Some(start) };
        for name in path.split('/').filter(|name| !name.is_empty()) {
            let parent = target.found.ok_or(Errno::NotFound)?;
            let entries = self[parent].entries()?;
            let (name, found) = match name {
                "." => (None, Some(parent)),
                ".." => (None, Some(self[parent].parent().ok_or(Errno::Outside)?)),
                _ if name.len() > NAME_BYTES => return Err(Errno::NameTooLong),
                _ => (Some(name), entries.by_name.get(name).copied()),
            };
            target = Target { parent, name, found };
        }
        if let Some(found) = target.found.filter(|_| path.ends_with('/')) {
            self[found].entries()?;
        }
        Ok(target)
    }

    pub fn find(&self, start: Id, path: &str) -> Result<Id, Errno> {
        self.resolve(start, path)?.found.ok_or(Errno::NotFound)
    }

    pub fn create(&mut self, target: &Target, contents: Contents) -> Result<Id> {
        let name = target.name.filter(|_| target.found.is_none()).ok_or(Errno::Exists)?;
        self.check_place(target.parent)?;
        let id = self.add_unnamed(contents);
        self.attach(id, target.parent, name)?;
        self.charge(id, 0).map(|()| id)
    }

    pub fn rename(&mut self, id: Id, to: &Target) -> Result<()> {
        let name = to.name.filter(|_| id != ROOT).ok_or(Errno::Invalid)?;
        self.check_place(to.parent)?;
        if self.ancestors(to.parent).any(|above| above == id) {
            return Err(Errno::Invalid.into());
        }
        if let Some(old) = to.found.filter(|&old| old != id) {
            self.unlink(old, self[id].entries().is_ok())?;
        }
        self.detach(id);
        self[id].is_changed = true;
        Ok(self.attach(id, to.parent, name)?)
    }

    /// Removes a file, or else a folder that is empty.
    pub fn unlink(&mut self, id: Id, is_folder: bool) -> Result<(), Errno> {
        match (self[id].entries(), is_folder) {
            (Ok(_), false) => Err(Errno::IsFolder),
            (Err(errno), true) => Err(errno),
            (Ok(entries), true) if !entries.by_id.is_empty() || id == ROOT => Err(Errno::NotEmpty),
            _ => {
                self.remove(id);
                Ok(())
            }
        }
    }

    pub fn open(&mut self, id: Id) {
        self[id].descriptors += 1;
    }

    pub fn close(&mut self, id: Id) {
        self[id].descriptors -= 1;
        if let Contents::Sent(file) = &mut self[id].contents {
            file.forget_window();
        }
        self.free_if_unused(id);
    }

    /// The bytes of a file that is about to be changed, which then has this `length`.
    pub fn resize(&mut self, id: Id, length: u64, host: &mut dyn Host) -> Result<&mut [u8]> {
        let old_length = self[id].length();
        if let Contents::Sent(file) = &self[id].contents {
            let is_kept = length > 0;
            if is_kept && old_length > WASI_FOLDER_BYTES {
                return Err(End::Full.into());
            }
            self[id].contents =
                Contents::Bytes(if is_kept { file.read_all(host)? } else { Vec::new() });
        }
        self.charge(id, length)?;
        let Contents::Bytes(bytes) = &mut self[id].contents else {
            return Err(Errno::IsFolder.into());
        };
        bytes.resize(length as usize, 0);
        if length < old_length {
            bytes.shrink_to_fit();
        }
        Ok(bytes)
    }

    /// A full folder ends the run, since many programs never look whether a write has failed.
    fn charge(&mut self, id: Id, length: u64) -> Result<()> {
        let charged = length.saturating_add(ENTRY_BYTES);
        let used = (self.used - self[id].charged).saturating_add(charged);
        if used > WASI_FOLDER_BYTES {
            return Err(End::Full.into());
        }
        (self.used, self[id].charged, self[id].is_changed) = (used, charged, true);
        Ok(())
    }

    /// Nothing can be put in a folder that has been removed, or that is too deep.
    fn check_place(&self, parent: Id) -> Result<(), Errno> {
        match self.ancestors(parent).take(DEPTH).enumerate().last() {
            Some((_, ROOT)) => Ok(()),
            Some((depth, _)) if depth + 1 == DEPTH => Err(Errno::NameTooLong),
            _ => Err(Errno::NotFound),
        }
    }

    fn ancestors(&self, id: Id) -> impl Iterator<Item = Id> {
        std::iter::successors(Some(id), |&id| self[id].parent())
    }

    fn attach(&mut self, id: Id, parent: Id, name: &str) -> Result<(), Errno> {
        let Contents::Folder(entries) = &mut self[parent].contents else {
            return Err(Errno::NotFolder);
        };
        entries.by_name.insert(name.to_owned(), id);
        entries.by_id.insert(id);
        self[id].place = Some((parent, name.to_owned()));
        Ok(())
    }

    fn detach(&mut self, id: Id) {
        if let Some((parent, name)) = self[id].place.take()
            && let Contents::Folder(entries) = &mut self[parent].contents
        {
            entries.by_name.remove(&name);
            entries.by_id.remove(&id);
        }
    }

    fn remove(&mut self, id: Id) {
        self.detach(id);
        self.free_if_unused(id);
    }

    fn free_if_unused(&mut self, id: Id) {
        if self[id].descriptors == 0 && self[id].place.is_none() {
            self.used -= self.inodes.remove(&id).map_or(0, |inode| inode.charged);
        }
    }
}

impl Inode {
    pub fn entries(&self) -> Result<&Entries, Errno> {
        match &self.contents {
            Contents::Folder(entries) => Ok(entries),
            _ => Err(Errno::NotFolder),
        }
    }

    pub fn parent(&self) -> Option<Id> {
        self.place.as_ref().map(|&(parent, _)| parent)
    }

    pub fn length(&self) -> u64 {
        match &self.contents {
            Contents::Folder(_) => 0,
            Contents::Sent(sent) => sent.file.size,
            Contents::Bytes(bytes) => bytes.len() as u64,
        }
    }

    /// Up to `most` bytes from `offset` on, and at least one unless the file ends there.
    pub fn read(&mut self, offset: u64, most: u64, host: &mut dyn Host) -> Result<&[u8]> {
        let length = self.length();
        match &mut self.contents {
            Contents::Folder(_) => Err(Errno::IsFolder.into()),
            Contents::Sent(sent) => Ok(sent.read(offset, most, host)?),
            Contents::Bytes(bytes) => Ok(&bytes
                [offset.min(length) as usize..offset.saturating_add(most).min(length) as usize]),
        }
    }
}

impl Index<Id> for Folder {
    type Output = Inode;

    fn index(&self, id: Id) -> &Inode {
        &self.inodes[&id]
    }
}

impl IndexMut<Id> for Folder {
    fn index_mut(&mut self, id: Id) -> &mut Inode {
        self.inodes.get_mut(&id).expect("an inode lives while it has a name or a descriptor")
    }
}
