//! The tar file in which a run of a program sends back what its row cannot hold.
//!
//! It has `stdout` and `stderr` if the row lacks them, then what was collected under `files/`, and
//! last the spare files under `spare/`: those that `--collect` leaves out, in case it is mistyped.

use std::io::{self, Read, Write};
use std::path::Path;

use tar::{EntryType, Header};

/// The names of a program's two streams.
pub const STREAMS: [&str; 2] = ["stdout", "stderr"];
pub const FILES: &str = "files";
pub const SPARE: &str = "spare";

/// Writes a bundle. It has no dates or owners, so equal runs give equal bytes.
pub struct Packer<W: Write>(tar::Builder<W>);

impl<W: Write> Packer<W> {
    pub fn new(bundle: W) -> Self {
        Self(tar::Builder::new(bundle))
    }

    /// `name` is one of [`STREAMS`].
    pub fn add_stream(&mut self, name: &str, length: u64, bytes: impl Read) -> io::Result<()> {
        self.add_file(Path::new(name), 0o666, length, bytes)
    }

    pub fn add_file(
        &mut self,
        name: &Path,
        mode: u32,
        length: u64,
        bytes: impl Read,
    ) -> io::Result<()> {
        let header = &mut header(EntryType::Regular, mode, length);
        self.0.append_data(header, name, Exact(bytes.take(length)))
    }

    pub fn add_folder(&mut self, name: &Path) -> io::Result<()> {
        self.0.append_data(&mut header(EntryType::Directory, 0o777, 0), name, io::empty())
    }

    pub fn add_link(&mut self, name: &Path, target: &Path) -> io::Result<()> {
        self.0.append_link(&mut header(EntryType::Symlink, 0o777, 0), name, target)
    }

    pub fn finish(self) -> io::Result<W> {
        self.0.into_inner()
    }
}

fn header(kind: EntryType, mode: u32, length: u64) -> Header {
    let mut header = Header::new_gnu();
    header.set_entry_type(kind);
    header.set_mode(mode);
    header.set_size(length);
    header
}

/// A reader for which an early end is an error. `tar` would take it for the end of the entry.
pub struct Exact<R>(pub io::Take<R>);

impl<R: Read> Read for Exact<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        match self.0.read(buffer)? {
            0 if self.0.limit() > 0 && !buffer.is_empty() => {
                Err(io::Error::new(io::ErrorKind::UnexpectedEof, "a file is cut short"))
            }
            count => Ok(count),
        }
    }
}
