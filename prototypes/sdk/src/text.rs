//! Reads a file as text, however it is compressed and encoded.

use std::cell::RefCell;
use std::io::{self, BufReader, Read};

use encoding_rs::{Decoder, DecoderResult, Encoding, UTF_8};
use flate2::bufread::MultiGzDecoder;

use crate::zstd::ZstdReader;
use crate::{Context, Error, File, Part, Result};

/// How much is unpacked and decoded at a time.
const STEP_BYTES: usize = 1 << 20;

/// Where a tar archive says what it is, and how.
const TAR_MARK: (usize, &[u8]) = (257, b"ustar");

/// A file's text, a stretch at a time.
pub(crate) struct TextReader<'a> {
    name: &'a str,
    bytes: Box<dyn Read + 'a>,
    decoder: Decoder,
    /// How many bytes of the unpacked file come before the next stretch.
    offset: u64,
}

impl File {
    /// Its text, without a byte order mark. A `.gz` or `.zst` file is unpacked.
    pub fn read_text(&self, context: &mut Context) -> Result<String> {
        let (context, mut text) = (RefCell::new(context), String::new());
        let mut reader = TextReader::new(self, 0, &context)?;
        while !reader.append_to(&mut text)? {}
        Ok(text)
    }

    /// Whether its text can be read from the start of any part.
    pub(crate) fn is_splittable(&self) -> bool {
        let is_compressed = matches!(&*self.extension(), "gz" | "zst");
        !is_compressed && self.encoding().is_ok_and(Encoding::is_ascii_compatible)
    }

    fn extension(&self) -> String {
        self.name
            .rsplit_once('.')
            .map(|(_, extension)| extension.to_lowercase())
            .unwrap_or_default()
    }

    fn encoding(&self) -> Result<&'static Encoding> {
        let Some(label) = &self.encoding else { return Ok(UTF_8) };
        let unknown = || Error::new(format_args!("{}: {label:?} is no encoding", self.name));
        Encoding::for_label_no_replacement(label.as_bytes()).ok_or_else(unknown)
    }
}

impl<'a> TextReader<'a> {
    /// Reads the parts of `file`, of which the first is at `offset` in the whole.
    pub fn new(file: &'a File, offset: u64, context: &'a RefCell<&mut Context>) -> Result<Self> {
        let fetch = |part: &Part| {
            let mut bytes = Vec::new();
            part.append_to(&mut bytes, &mut context.borrow_mut()).map(|()| bytes)
        };
        let stored =
            PartReader { parts: file.parts.iter().map(fetch), part: io::Cursor::default() };
        let bytes: Box<dyn Read> = match &*file.extension() {
            "gz" => Box::new(MultiGzDecoder::new(BufReader::new(stored))),
            "zst" => Box::new(ZstdReader::new(BufReader::new(stored))),
            _ => Box::new(stored),
        };
        let decoder = match offset {
            0 => file.encoding()?.new_decoder(),
            _ => file.encoding()?.new_decoder_without_bom_handling(),
        };
        Ok(Self { name: &file.name, bytes, decoder, offset })
    }

    /// Adds the next stretch to `text`. Returns whether that was the last.
    pub fn append_to(&mut self, text: &mut String) -> Result<bool> {
        let (name, mut bytes) = (self.name, Vec::new());
        let read = self.bytes.by_ref().take(STEP_BYTES as u64).read_to_end(&mut bytes);
        let is_last = read
            .map_err(|error| Error::new(format_args!("cannot read {name}: {error}")))?
            < STEP_BYTES;
        if let Some(fault) = foreign(&bytes, self.decoder.encoding()).filter(|_| self.offset == 0) {
            return Err(Error::new(format_args!("{name} {fault}")));
        }
        let room = self.decoder.max_utf8_buffer_length_without_replacement(bytes.len());
        text.reserve(room.expect("a step is far from overflowing"));
        let (result, length) =
            self.decoder.decode_to_string_without_replacement(&bytes, text, is_last);
        self.offset += length as u64;
        let DecoderResult::Malformed(bad, after) = result else { return Ok(is_last) };
        let (encoding, at) = (self.decoder.encoding().name(), self.offset - u64::from(bad + after));
        // A task that reads a later part of a file has not seen the marks at its start.
        let advice = match bytes.contains(&0) {
            true => {
                "if it is compressed, end its name in .gz or .zst, and else give its --encoding"
            }
            false => "say what it is, as in --encoding latin1",
        };
        Err(Error::new(format_args!("{name} is not {encoding} at byte {at}; {advice}")))
    }
}

/// What is wrong with a file that has this `start`, if its own marks show that it is no text in this `encoding`.
fn foreign(start: &[u8], encoding: &'static Encoding) -> Option<&'static str> {
    Some(match start {
        [0x1f, 0x8b, ..] => "is in gzip; end its name in .gz",
        [0x28, 0xb5, 0x2f, 0xfd, ..] => "is in Zstandard; end its name in .zst",
        [0xfd, b'7', b'z', b'X', b'Z', ..]
        | [b'P', b'K', 3, 4, ..]
        | [b'B', b'Z', b'h', _, b'1', b'A', b'Y', ..] => {
            "is compressed, and only .gz and .zst are read; unpack it"
        }
        [0xff, 0xfe, 0, 0, ..] | [0, 0, 0xfe, 0xff, ..] => "is in UTF-32; save it as UTF-8",
        [1..=127, 0, 1..=127, 0, ..] | [0, 1..=127, 0, 1..=127, ..]
            if encoding.is_ascii_compatible() =>
        {
            "seems to be in UTF-16; give --encoding utf-16le or utf-16be"
        }
        _ if start.get(TAR_MARK.0..).is_some_and(|it| it.starts_with(TAR_MARK.1))
            && start.contains(&0) =>
        {
            "is a tar archive; unpack it"
        }
        _ => return None,
    })
}

/// The bytes of parts, which are fetched as they are needed.
struct PartReader<I> {
    parts: I,
    part: io::Cursor<Vec<u8>>,
}

impl<I: Iterator<Item = Result<Vec<u8>>>> Read for PartReader<I> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        while self.part.position() == self.part.get_ref().len() as u64
            && let Some(next) = self.parts.next()
        {
            self.part = io::Cursor::new(next.map_err(|error| io::Error::other(error.to_string()))?);
        }
        self.part.read(buffer)
    }
}
