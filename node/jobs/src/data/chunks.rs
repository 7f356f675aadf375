//! Cuts files into chunks, which are blobs, and those into parts, which end where lines do.
//!
//! A large file's chunks depend on nothing but its bytes. Small files share a chunk, and where that
//! ends depends on their names. So a change to a dataset leaves most of its chunks as they were.

use std::io::{self, Read};
use std::path::Path;
use std::sync::Arc;

use encoding_rs::Encoding;
use taskgrove_machine::{Blobs, Extent, blobs};
use taskgrove_protocol::BlobId;
use taskgrove_protocol::limits::DATA_CHUNK_BYTES;
use taskgrove_sdk::{File, Part};

/// A smaller file shares a chunk, and such a chunk has about this size.
const SHARED_BYTES: usize = DATA_CHUNK_BYTES / 8;

/// A little data is still worth this many tasks, down to parts of this size.
const PARTS: u64 = 64;
const LEAST_PART_BYTES: u64 = 64 << 10;

pub(super) struct Chunker<'a> {
    blobs: &'a Blobs,
    part_bytes: usize,
    files: Vec<File>,
    shared: Chunk,
}

/// A chunk that is being filled.
#[derive(Default)]
struct Chunk {
    bytes: Vec<u8>,
    extents: Vec<Extent>,
    /// The file that each extent belongs to.
    owners: Vec<Owner>,
}

/// The file that has the next `length` bytes of a chunk.
struct Owner {
    /// The file's place in [`Chunker::files`].
    place: usize,
    length: usize,
}

impl<'a> Chunker<'a> {
    /// A chunker for files of `total` bytes in all.
    pub fn new(blobs: &'a Blobs, total: u64) -> Self {
        let part_bytes = (total / PARTS).clamp(LEAST_PART_BYTES, DATA_CHUNK_BYTES as u64) as usize;
        Self { blobs, part_bytes, files: Vec::new(), shared: Chunk::default() }
    }

    pub fn add(&mut self, name: String, path: &Arc<Path>, executable: bool) -> io::Result<()> {
        let (place, mut file) = (self.files.len(), std::fs::File::open(path)?);
        self.files.push(File { name, size: 0, executable, encoding: None, parts: Vec::new() });
        let mut bytes = Vec::with_capacity(DATA_CHUNK_BYTES.min(file.metadata()?.len() as usize));
        loop {
            let room = DATA_CHUNK_BYTES - bytes.len();
            let is_last = file.by_ref().take(room as u64).read_to_end(&mut bytes)? < room;
            // A CR at the very end may be the first half of a CRLF.
            let known = bytes.strip_suffix(b"\r").unwrap_or(&bytes);
            let length = if is_last { bytes.len() } else { whole_lines(known, known.len()) };
            let offset = self.files[place].size;
            if let Some((encoding, _)) = Encoding::for_bom(&bytes).filter(|_| offset == 0) {
                self.files[place].encoding = Some(encoding.name().to_owned());
            }
            self.files[place].size += length as u64;
            let extent = Extent::of(path.clone(), offset, length as u64);
            let owner = Owner { place, length };
            match length {
                0 => {}
                ..SHARED_BYTES if is_last && offset == 0 => self.share(&bytes, extent, owner)?,
                _ => self.store(&bytes[..length], vec![extent], &[owner])?,
            }
            if is_last {
                return Ok(());
            }
            bytes.drain(..length);
        }
    }

    /// A file ends the shared chunk by the hash of its name, with a chance that grows with its size.
    fn share(&mut self, bytes: &[u8], extent: Extent, owner: Owner) -> io::Result<()> {
        let [a, b, c, d, ..] = BlobId::of(self.files[owner.place].name.as_bytes()).0;
        let is_chosen = u32::from_le_bytes([a, b, c, d]) as usize % SHARED_BYTES < bytes.len();
        self.shared.bytes.extend(bytes);
        self.shared.extents.push(extent);
        self.shared.owners.push(owner);
        if is_chosen || self.shared.bytes.len() > DATA_CHUNK_BYTES / 2 {
            self.close_shared()?;
        }
        Ok(())
    }

    fn close_shared(&mut self) -> io::Result<()> {
        let Chunk { bytes, extents, owners } = std::mem::take(&mut self.shared);
        if bytes.is_empty() { Ok(()) } else { self.store(&bytes, extents, &owners) }
    }

    fn store(&mut self, bytes: &[u8], extents: Vec<Extent>, owners: &[Owner]) -> io::Result<()> {
        let (blob, mut offset) = (blobs::to_name(self.blobs.point_to(bytes, extents)?), 0);
        for &Owner { place, length } in owners {
            let end = offset + length;
            while offset < end {
                let rest = &bytes[offset..end];
                let is_short = rest.len() <= self.part_bytes;
                let length = if is_short { rest.len() } else { whole_lines(rest, self.part_bytes) };
                let cut = !matches!(rest[length - 1], b'\n' | b'\r');
                let part = Part { blob, offset: offset as u64, length: length as u64, cut };
                self.files[place].parts.push(part);
                offset += length;
            }
        }
        Ok(())
    }

    pub fn finish(mut self) -> io::Result<Vec<File>> {
        self.close_shared()?;
        let last_parts = self.files.iter_mut().filter_map(|file| file.parts.last_mut());
        last_parts.for_each(|part| part.cut = false);
        Ok(self.files)
    }
}

/// The length of the lines that fit in `room`, or else of the first. They end in CR only where there
/// is no LF, so a CRLF is never parted.
fn whole_lines(bytes: &[u8], room: usize) -> usize {
    let mark = if bytes.contains(&b'\n') { b'\n' } else { b'\r' };
    let is_end = |byte: &u8| *byte == mark;
    let end = bytes[..room].iter().rposition(is_end).or_else(|| bytes.iter().position(is_end));
    end.map_or(bytes.len(), |end| end + 1)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn cut(texts: &[(String, Vec<u8>)]) -> Vec<File> {
        let (folder, blobs) = (tempfile::tempdir().unwrap(), Blobs::in_memory());
        let mut chunker =
            Chunker::new(&blobs, texts.iter().map(|(_, text)| text.len() as u64).sum());
        for (name, text) in texts {
            let path = folder.path().join(name);
            std::fs::write(&path, text).unwrap();
            chunker.add(name.clone(), &path.into(), false).unwrap();
        }
        let files = chunker.finish().unwrap();
        let chunks = crate::data::blobs(&files).into_iter().map(|id| (id, blobs.read(id).unwrap()));
        let chunks: std::collections::HashMap<_, _> = chunks.collect();
        for (file, (_, text)) in files.iter().zip(texts) {
            let mut whole = Vec::new();
            for part in &file.parts {
                let chunk = &chunks[&blobs::to_id(part.blob)];
                assert!(chunk.len() <= DATA_CHUNK_BYTES);
                whole.extend(&chunk[part.offset as usize..][..part.length as usize]);
                let around = (whole.last(), text.get(whole.len()));
                assert_ne!(around, (Some(&b'\r'), Some(&b'\n')));
                assert_eq!(part.cut, !matches!(around, (Some(b'\n' | b'\r'), _) | (_, None)));
            }
            assert!(whole == *text && file.size == text.len() as u64, "{}", file.name);
        }
        files
    }

    #[test]
    fn parts_add_up_to_their_file_and_say_where_they_cut_a_line() {
        let long_line = [&b"short\n"[..], &vec![b'x'; DATA_CHUNK_BYTES + 5], b"\nend"].concat();
        let exact = b"1234567\n".repeat(DATA_CHUNK_BYTES / 8);
        let texts = [Vec::new(), b"no end".into(), b"a\r\nb\r\n".into(), long_line, exact];
        let files = cut(&(0..).map(|n: u8| n.to_string()).zip(texts).collect::<Vec<_>>());
        let cuts = files.iter().map(|file| file.parts.iter().filter(|part| part.cut).count());
        assert_eq!(cuts.collect::<Vec<_>>(), [0, 0, 0, 1, 0]);
    }

    #[test]
    fn lines_may_end_in_cr_and_a_crlf_is_never_parted() {
        let old_mac = b"123456789\r".repeat(DATA_CHUNK_BYTES / 8);
        let astride = [&vec![b'x'; DATA_CHUNK_BYTES - 1][..], b"\r\nend"].concat();
        let files = cut(&[("a".into(), old_mac), ("b".into(), astride)]);
        assert!(files[0].parts.len() > 16 && files[0].parts.iter().all(|part| !part.cut));
    }

    #[test]
    fn a_new_small_file_changes_few_chunks() {
        let texts: Vec<_> = (0..200)
            .map(|n| (format!("{n:03}"), format!("{n:09}\n").repeat(5000).into()))
            .collect();
        let [before, after] = [&texts[1..], &texts].map(|texts| crate::data::blobs(&cut(texts)));
        assert!(after.len() > 4);
        assert_eq!(after.iter().filter(|chunk| !before.contains(chunk)).count(), 1);
    }
}
