//! Unpacks a whole Zstandard file. `ruzstd` reads one frame, and leaves its checksum unchecked.

use std::io::{self, BufRead, Read};

use ruzstd::decoding::errors::{FrameDecoderError, ReadFrameHeaderError};
use ruzstd::decoding::{BlockDecodingStrategy, FrameDecoder};

/// Reads what all the frames of a file unpack to.
pub struct ZstdReader<R> {
    packed: R,
    frame: FrameDecoder,
}

impl<R: BufRead> ZstdReader<R> {
    /// Nothing is read from `packed` yet.
    pub fn new(packed: R) -> Self {
        Self { packed, frame: FrameDecoder::new() }
    }

    fn check_frame(&self) -> io::Result<()> {
        match self.frame.get_checksum_from_data() {
            stated @ Some(_) if stated != self.frame.get_calculated_checksum() => {
                Err(io::Error::other("its checksum is wrong"))
            }
            _ => Ok(()),
        }
    }

    /// `pzstd` and seekable files keep their indexes in frames that are to be skipped.
    fn begin_frame(&mut self) -> io::Result<()> {
        match self.frame.reset(&mut self.packed) {
            Err(FrameDecoderError::ReadFrameHeaderError(ReadFrameHeaderError::SkipFrame {
                length,
                ..
            })) => io::copy(&mut (&mut self.packed).take(length.into()), &mut io::sink()).map(drop),
            begun => begun.map_err(io::Error::other),
        }
    }
}

impl<R: BufRead> Read for ZstdReader<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        while self.frame.can_collect() == 0 {
            if !self.frame.is_finished() {
                let one = BlockDecodingStrategy::UptoBlocks(1);
                self.frame.decode_blocks(&mut self.packed, one).map_err(io::Error::other)?;
                continue;
            }
            self.check_frame()?;
            if self.packed.fill_buf()?.is_empty() {
                return Ok(0);
            }
            self.begin_frame()?;
        }
        self.frame.read(buffer)
    }
}
