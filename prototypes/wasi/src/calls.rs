//! What each function of WASI does. The numbers and layouts are those of its specification.

use taskgrove_sdk::Host;

use crate::clock::TICK_NANOSECONDS;
use crate::descriptors::Descriptor;
use crate::errno::{Errno, Failure, Result};
use crate::folder::{Contents, Entries, Id, ROOT};
use crate::memory::{Guest, number, pieces, record};
use crate::{End, FUNCTIONS, Memory, PARAMETERS, Process};

// Types of file. A stream's is unknown, as a pipe's is, so that it is taken for no terminal.
const UNKNOWN: u64 = 0;
const FOLDER: u64 = 3;
const FILE: u64 = 4;

// Flags of `path_open`.
const CREATE: u64 = 1;
const ONLY_FOLDER: u64 = 2;
const EXCLUSIVE: u64 = 4;
const TRUNCATE: u64 = 8;

/// The one flag of a descriptor that means anything here.
const APPEND: u64 = 1;

const READ_RIGHT: u64 = 1 << 1;
const WRITE_RIGHT: u64 = 1 << 6;
const ALL_RIGHTS: u64 = (1 << 30) - 1;

const SUBSCRIPTION_BYTES: u64 = 48;
const SUBSCRIPTIONS: u64 = 1024;
const CLOCK_EVENT: u8 = 0;

/// A peer that works only a share of the time gets a chance to rest after so many calls.
const CALLS_PER_REST: u32 = 64;

impl Process {
    /// Answers a call of the function at this place in [`FUNCTIONS`] with an error number, or ends the program.
    pub fn call(
        &mut self,
        function: usize,
        mut arguments: [u64; PARAMETERS],
        memory: &mut dyn Memory,
        host: &mut dyn Host,
    ) -> std::result::Result<u16, End> {
        self.calls = (self.calls + 1) % CALLS_PER_REST;
        if self.calls == 0 {
            host.progress(f64::NAN).or(Err(End::Halted))?;
        }
        let (name, parameters) = FUNCTIONS[function];
        // Engines differ in what they put in the upper half.
        for (argument, _) in arguments.iter_mut().zip(parameters.bytes()).filter(|it| it.1 == b'i')
        {
            *argument &= u64::from(u32::MAX);
        }
        match (Call { process: self, guest: Guest(memory), host }).answer(name, arguments) {
            Ok(()) => Ok(0),
            Err(Failure::Errno(errno)) => Ok(errno as u16),
            Err(Failure::End(end)) => Err(end),
        }
    }
}

struct Call<'a> {
    process: &'a mut Process,
    guest: Guest<'a>,
    host: &'a mut dyn Host,
}

impl Call<'_> {
    pub fn answer(&mut self, function: &str, arguments: [u64; PARAMETERS]) -> Result<()> {
        match (function, arguments) {
            ("args_get", [list, texts, ..]) => {
                put_texts(&mut self.guest, &self.process.arguments, list, texts)
            }
            ("args_sizes_get", [count, size, ..]) => {
                put_sizes(&mut self.guest, &self.process.arguments, count, size)
            }
            ("environ_get", [list, texts, ..]) => {
                put_texts(&mut self.guest, &self.process.environment, list, texts)
            }
            ("environ_sizes_get", [count, size, ..]) => {
                put_sizes(&mut self.guest, &self.process.environment, count, size)
            }
            ("clock_res_get", [_, to, ..]) => self.guest.put_words(to, &[TICK_NANOSECONDS]),
            ("clock_time_get", [id, _, to, ..]) => {
                self.guest.put_words(to, &[self.process.clock.read(id)])
            }
            ("poll_oneoff", [list, events, count, to, ..]) => self.poll(list, events, count, to),
            ("random_get", [buffer, length, ..]) => self.random(buffer, length),
            ("proc_exit", [code, ..]) => Err(End::Exited(i32::from(code as u8)).into()),
            ("sched_yield", _) => Ok(()),

            ("fd_read", [fd, list, count, to, ..]) => self.read(fd, (list, count), None, to),
            ("fd_pread", [fd, list, count, at, to, ..]) => {
                self.read(fd, (list, count), Some(at), to)
            }
            ("fd_write", [fd, list, count, to, ..]) => self.write(fd, (list, count), None, to),
            ("fd_pwrite", [fd, list, count, at, to, ..]) => {
                self.write(fd, (list, count), Some(at), to)
            }
            ("fd_seek", [fd, by, whence, to, ..]) => self.seek(fd, by as i64, whence, to),
            ("fd_tell", [fd, to, ..]) => self.seek(fd, 0, 1, to),
            ("fd_close", [fd, ..]) => self.close(fd),
            ("fd_renumber", [from, to, ..]) => self.renumber(from, to),
            ("fd_readdir", [fd, buffer, length, cookie, to, ..]) => {
                self.list(fd, (buffer, length), cookie, to)
            }
            ("fd_fdstat_get", [fd, to, ..]) => self.describe_descriptor(fd, to),
            ("fd_fdstat_set_flags", [fd, flags, ..]) => self.set_flags(fd, flags),
            ("fd_filestat_get", [fd, to, ..]) => {
                self.inode(fd).and_then(|id| self.describe(id, to))
            }
            ("fd_filestat_set_size", [fd, length, ..]) => self.resize(fd, |_| length),
            ("fd_allocate", [fd, at, length, ..]) => {
                self.resize(fd, |old| old.max(at.saturating_add(length)))
            }
            ("fd_prestat_get", [fd, to, ..]) => self.preopened(fd, to, &record(&[1 << 32])),
            ("fd_prestat_dir_name", [fd, to, ..]) => self.preopened(fd, to, b"."),
            (
                "fd_advise"
                | "fd_datasync"
                | "fd_sync"
                | "fd_filestat_set_times"
                | "fd_fdstat_set_rights",
                [fd, ..],
            ) => self.inode(fd).map(drop),

            ("path_open", [fd, _, path, length, how, rights, _, flags, to]) => {
                self.open((fd, path, length), how, rights, flags, to)
            }
            ("path_create_directory", [fd, path, length, ..]) => {
                self.make_folder((fd, path, length))
            }
            ("path_filestat_get", [fd, _, path, length, to, ..]) => {
                self.find((fd, path, length)).and_then(|id| self.describe(id, to))
            }
            ("path_filestat_set_times", [fd, _, path, length, ..]) => {
                self.find((fd, path, length)).map(drop)
            }
            ("path_readlink", [fd, path, length, ..]) => {
                self.find((fd, path, length)).and(Err(Errno::Invalid.into()))
            }
            ("path_remove_directory", [fd, path, length, ..]) => {
                self.unlink((fd, path, length), true)
            }
            ("path_unlink_file", [fd, path, length, ..]) => self.unlink((fd, path, length), false),
            ("path_rename", [fd, path, length, new_fd, new_path, new_length, ..]) => {
                self.rename((fd, path, length), (new_fd, new_path, new_length))
            }
            _ => Err(Errno::NotSupported.into()),
        }
    }

    fn random(&mut self, buffer: u64, length: u64) -> Result<()> {
        pieces(buffer, length).try_for_each(|(address, length)| {
            let mut bytes = vec![0; length as usize];
            self.process.random.fill(&mut bytes);
            self.guest.put(address, &bytes)
        })
    }

    /// Files are always ready, and a sleep only moves the clock on.
    fn poll(&mut self, list: u64, events: u64, count: u64, to: u64) -> Result<()> {
        if !(1..=SUBSCRIPTIONS).contains(&count) {
            return Err(Errno::Invalid.into());
        }
        let (list, clock) =
            (self.guest.bytes(list, count * SUBSCRIPTION_BYTES)?, &mut self.process.clock);
        let mut wait_of = |subscription: &[u8]| match (subscription[8], subscription[40] & 1) {
            (CLOCK_EVENT, 0) => number(&subscription[24..32]),
            (CLOCK_EVENT, _) => number(&subscription[24..32])
                .saturating_sub(clock.read(number(&subscription[16..20]))),
            _ => 0,
        };
        let waits: Vec<_> =
            list.chunks(SUBSCRIPTION_BYTES as usize).map(|it| (wait_of(it), it)).collect();
        let least = waits.iter().map(|&(wait, _)| wait).min().unwrap_or(0);
        clock.sleep(least);
        let due = waits.iter().filter(|&&(wait, _)| wait == least);
        let due: Vec<_> =
            due.map(|(_, it)| [number(&it[..8]), u64::from(it[8]) << 16, 0, 0]).collect();
        self.guest.put_words(events, due.as_flattened())?;
        self.guest.put_u32(to, due.len() as u64)
    }

    fn descriptor(&mut self, fd: u64) -> Result<&mut Descriptor> {
        Ok(self.process.descriptors.get(fd)?)
    }

    fn inode(&mut self, fd: u64) -> Result<Id> {
        Ok(self.descriptor(fd)?.inode)
    }

    fn writable(&mut self, fd: u64) -> Result<Descriptor> {
        Ok(Some(*self.descriptor(fd)?).filter(|it| it.can_write).ok_or(Errno::BadDescriptor)?)
    }

    /// With no `offset`, it reads at the descriptor's position and moves that.
    fn read(
        &mut self,
        fd: u64,
        (list, count): (u64, u64),
        offset: Option<u64>,
        to: u64,
    ) -> Result<()> {
        let open =
            Some(*self.descriptor(fd)?).filter(|it| it.can_read).ok_or(Errno::BadDescriptor)?;
        if self.process.awaited_input == Some(open.inode) {
            return Err(End::MissedInput.into());
        }
        let (start, mut done) = (offset.unwrap_or(open.position), 0);
        'pieces: for (address, length) in self.guest.pieces(list, count)? {
            let mut filled = 0;
            while filled < length {
                let file = &mut self.process.folder[open.inode];
                let bytes = file.read(start.saturating_add(done), length - filled, self.host)?;
                if bytes.is_empty() {
                    break 'pieces;
                }
                self.guest.put(address + filled, bytes)?;
                (filled, done) = (filled + bytes.len() as u64, done + bytes.len() as u64);
            }
        }
        self.advance(fd, offset.is_none().then_some(start.saturating_add(done)), (to, done))
    }

    fn write(
        &mut self,
        fd: u64,
        (list, count): (u64, u64),
        offset: Option<u64>,
        to: u64,
    ) -> Result<()> {
        let (open, folder) = (self.writable(fd)?, &mut self.process.folder);
        let start = if open.appends {
            folder[open.inode].length()
        } else {
            offset.unwrap_or(open.position)
        };
        let mut end = start;
        for (address, length) in self.guest.pieces(list, count)? {
            let (bytes, at) = (self.guest.bytes(address, length)?, end);
            end = at.saturating_add(length);
            let file =
                folder.resize(open.inode, end.max(folder[open.inode].length()), self.host)?;
            file[at as usize..end as usize].copy_from_slice(&bytes);
        }
        self.advance(fd, offset.is_none().then_some(end), (to, end - start))
    }

    fn advance(&mut self, fd: u64, position: Option<u64>, (to, count): (u64, u64)) -> Result<()> {
        let descriptor = self.descriptor(fd)?;
        descriptor.position = position.unwrap_or(descriptor.position);
        self.guest.put_u32(to, count)
    }

    fn seek(&mut self, fd: u64, by: i64, whence: u64, to: u64) -> Result<()> {
        let Descriptor { inode, position, .. } = *self.descriptor(fd)?;
        if self.process.streams.contains(&inode) {
            return Err(Errno::NotSeekable.into());
        }
        let from = [0, position, self.process.folder[inode].length()].get(whence as usize).copied();
        let position = from.and_then(|from| from.checked_add_signed(by)).ok_or(Errno::Invalid)?;
        self.descriptor(fd)?.position = position;
        self.guest.put_words(to, &[position])
    }

    fn resize(&mut self, fd: u64, length: impl FnOnce(u64) -> u64) -> Result<()> {
        let (id, folder) = (self.writable(fd)?.inode, &mut self.process.folder);
        folder.resize(id, length(folder[id].length()), self.host).map(drop)
    }

    fn close(&mut self, fd: u64) -> Result<()> {
        let closed = self.process.descriptors.take(fd)?;
        self.process.folder.close(closed.inode);
        Ok(())
    }

    fn renumber(&mut self, from: u64, to: u64) -> Result<()> {
        let (moved, replaced) = (*self.descriptor(from)?, *self.descriptor(to)?);
        if from != to {
            (*self.descriptor(to)?, *self.descriptor(from)?) = (moved, replaced);
            self.close(from)?;
        }
        Ok(())
    }

    fn set_flags(&mut self, fd: u64, flags: u64) -> Result<()> {
        let is_stream = self.inode(fd).map(|id| self.process.streams.contains(&id))?;
        self.descriptor(fd)?.appends = is_stream || flags & APPEND != 0;
        Ok(())
    }

    fn preopened(&mut self, fd: u64, to: u64, answer: &[u8]) -> Result<()> {
        match self.descriptor(fd)?.is_preopened {
            true => self.guest.put(to, answer),
            false => Err(Errno::BadDescriptor.into()),
        }
    }

    fn kind(&self, id: Id) -> u64 {
        match self.process.folder[id].entries() {
            Ok(_) => FOLDER,
            Err(_) if self.process.streams.contains(&id) => UNKNOWN,
            Err(_) => FILE,
        }
    }

    fn describe_descriptor(&mut self, fd: u64, to: u64) -> Result<()> {
        let Descriptor { inode, can_read, can_write, appends, .. } = *self.descriptor(fd)?;
        let lacking = (READ_RIGHT * u64::from(!can_read)) | (WRITE_RIGHT * u64::from(!can_write));
        self.guest.put_words(
            to,
            &[self.kind(inode) | u64::from(appends) << 16, ALL_RIGHTS & !lacking, ALL_RIGHTS],
        )
    }

    /// Every file has the date of the run's start.
    fn describe(&mut self, id: Id, to: u64) -> Result<()> {
        let (length, date) = (self.process.folder[id].length(), self.process.clock.start);
        self.guest.put_words(to, &[1, id, self.kind(id), 1, length, date, date, date])
    }

    /// The cookies 0 and 1 stand for `.` and `..`, and any other for the first id that is yet to come.
    fn list(&mut self, fd: u64, (buffer, room): (u64, u64), cookie: u64, to: u64) -> Result<()> {
        let (id, folder) = (self.inode(fd)?, &self.process.folder);
        let dots = [(1, id, "."), (2, folder[id].parent().unwrap_or(ROOT), "..")];
        let name = |id: Id| folder[id].place.as_ref().map_or("", |(_, name)| name);
        let entries = folder[id].entries()?.by_id.range(cookie..).map(|&id| (id + 1, id, name(id)));
        let mut bytes = Vec::new();
        for (next, id, name) in dots.into_iter().filter(|dot| dot.0 > cookie).chain(entries) {
            if bytes.len() as u64 >= room {
                break;
            }
            bytes.extend(record(&[next, id, name.len() as u64 | self.kind(id) << 32]));
            bytes.extend(name.as_bytes());
        }
        bytes.truncate(room as usize);
        self.guest.put(buffer, &bytes)?;
        self.guest.put_u32(to, bytes.len() as u64)
    }

    fn path(&mut self, (fd, address, length): PathArguments) -> Result<(Id, String)> {
        Ok((self.inode(fd)?, self.guest.path(address, length)?))
    }

    fn find(&mut self, path: PathArguments) -> Result<Id> {
        let (start, path) = self.path(path)?;
        Ok(self.process.folder.find(start, &path)?)
    }

    fn open(
        &mut self,
        path: PathArguments,
        how: u64,
        rights: u64,
        flags: u64,
        to: u64,
    ) -> Result<()> {
        let ((start, path), folder) = (self.path(path)?, &mut self.process.folder);
        let target = folder.resolve(start, &path)?;
        let id = match target.found {
            Some(_) if how & (CREATE | EXCLUSIVE) == CREATE | EXCLUSIVE => Err(Errno::Exists)?,
            Some(id) => id,
            None if how & CREATE == 0 || path.ends_with('/') => Err(Errno::NotFound)?,
            None => folder.create(&target, Contents::Bytes(Vec::new()))?,
        };
        let (can_read, can_write) = (rights & READ_RIGHT != 0, rights & WRITE_RIGHT != 0);
        match folder[id].entries() {
            Ok(_) if how & ONLY_FOLDER == 0 && can_write || how & TRUNCATE != 0 => {
                Err(Errno::IsFolder)?
            }
            Err(errno) if how & ONLY_FOLDER != 0 => Err(errno)?,
            Err(_) if how & TRUNCATE != 0 => _ = folder.resize(id, 0, self.host)?,
            _ => {}
        }
        let (appends, can_write) =
            (flags & APPEND != 0, can_write && folder[id].entries().is_err());
        let fd = self.process.descriptors.add(Descriptor {
            can_read,
            can_write,
            appends,
            ..Descriptor::reading(id)
        })?;
        folder.open(id);
        self.guest.put_u32(to, fd)
    }

    fn make_folder(&mut self, path: PathArguments) -> Result<()> {
        let ((start, path), folder) = (self.path(path)?, &mut self.process.folder);
        folder
            .create(&folder.resolve(start, &path)?, Contents::Folder(Entries::default()))
            .map(drop)
    }

    fn unlink(&mut self, path: PathArguments, is_folder: bool) -> Result<()> {
        let id = self.find(path)?;
        Ok(self.process.folder.unlink(id, is_folder)?)
    }

    fn rename(&mut self, from: PathArguments, to: PathArguments) -> Result<()> {
        let (id, (start, path), folder) =
            (self.find(from)?, self.path(to)?, &mut self.process.folder);
        folder.rename(id, &folder.resolve(start, &path)?)
    }
}

/// A folder's descriptor, and the address and the length of a path that leads from there.
type PathArguments = (u64, u64, u64);

fn put_sizes(guest: &mut Guest, texts: &[String], count: u64, size: u64) -> Result<()> {
    guest.put_u32(count, texts.len() as u64)?;
    guest.put_u32(size, texts.iter().map(|text| text.len() as u64 + 1).sum())
}

/// Writes the `texts` from `address` on, each with a 0 after it, and their addresses at `list`.
fn put_texts(guest: &mut Guest, texts: &[String], list: u64, mut address: u64) -> Result<()> {
    for (text, place) in texts.iter().zip(0..) {
        guest.put_u32(list + 4 * place, address)?;
        guest.put(address, &[text.as_bytes(), &[0]].concat())?;
        address += text.len() as u64 + 1;
    }
    Ok(())
}
