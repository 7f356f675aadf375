//! What an interpreter prints. Its two streams go to files, so a crash loses none of it.

use std::fs::File;
use std::io::{self, Write};
use std::path::Path;
use std::time::{Duration, Instant};

use taskgrove_machine::{platform, text};
use taskgrove_protocol::limits::{BATCH_BYTES, CALL_PRINTED_BYTES, INLINE_BYTES};
use taskgrove_protocol::{AttemptId, Payload, Printed};
use tempfile::NamedTempFile;

use crate::compute::host::NodeHost;
use crate::compute::slot::PoolEvent;

/// The least time between two messages with what a running call has printed.
const PASSING: Duration = Duration::from_millis(100);

pub(super) struct Output {
    streams: [Stream; 2],
    last_passed: Instant,
}

struct Stream {
    file: File,
    /// How much of it has been passed on while the call ran.
    passed: u64,
    is_cut: bool,
}

impl Output {
    pub fn new(folder: &Path) -> io::Result<Self> {
        Ok(Self {
            streams: [Stream::new(folder)?, Stream::new(folder)?],
            last_passed: Instant::now(),
        })
    }

    /// The files for the process's standard output and error output.
    pub fn handles(&self) -> io::Result<[File; 2]> {
        Ok([self.streams[0].file.try_clone()?, self.streams[1].file.try_clone()?])
    }

    /// Sends the lines that are new, if it is time to.
    pub fn pass_on(&mut self, attempt: AttemptId, node: &NodeHost) -> io::Result<()> {
        if self.last_passed.elapsed() < PASSING {
            return Ok(());
        }
        self.last_passed = Instant::now();
        for (stream, is_error) in self.streams.iter_mut().zip([false, true]) {
            let (offset, mut bytes) =
                (stream.passed, stream.read(stream.passed, BATCH_BYTES as u64)?);
            let Some(last) = bytes.iter().rposition(|byte| b"\r\n".contains(byte)) else {
                continue;
            };
            bytes.truncate(last + 1);
            stream.passed += bytes.len() as u64;
            let printed = Printed { is_error, offset, bytes: bytes.into() };
            node.slot.outbox.post(PoolEvent::Printed(attempt, printed));
            node.slot.outbox.wake.notify_one();
        }
        Ok(())
    }

    /// Takes all that a call has printed, and leaves the streams empty for the next.
    pub fn finish(&mut self, node: &NodeHost) -> io::Result<[Payload; 2]> {
        Ok([self.streams[0].finish(node)?, self.streams[1].finish(node)?])
    }

    /// The last few `lines` of the error output, as one.
    pub fn last_errors(&mut self, lines: usize) -> io::Result<Option<String>> {
        let bytes = self.streams[1].read(0, CALL_PRINTED_BYTES)?;
        let all = String::from_utf8_lossy(&bytes);
        let all: Vec<_> = all.trim().lines().map(str::trim).collect();
        Ok((!all.is_empty()).then(|| all[all.len().saturating_sub(lines)..].join(" ")))
    }
}

impl Stream {
    fn new(folder: &Path) -> io::Result<Self> {
        // Appended writes go to the start again once the file is emptied.
        let file = tempfile::Builder::new().append(true).tempfile_in(folder)?.into_file();
        Ok(Self { file, passed: 0, is_cut: false })
    }

    /// Up to `most_bytes` from `offset` on. What is past the stream's limit is dropped first.
    fn read(&mut self, offset: u64, most_bytes: u64) -> io::Result<Vec<u8>> {
        let length = self.file.metadata()?.len();
        if length > CALL_PRINTED_BYTES {
            self.is_cut = true;
            self.file.set_len(CALL_PRINTED_BYTES)?;
        }
        let mut bytes =
            vec![0; length.min(CALL_PRINTED_BYTES).saturating_sub(offset).min(most_bytes) as usize];
        platform::read_exact_at(&self.file, &mut bytes, offset).map(|()| bytes)
    }

    fn finish(&mut self, node: &NodeHost) -> io::Result<Payload> {
        let mut bytes = self.read(0, CALL_PRINTED_BYTES)?;
        if !bytes.is_empty() {
            self.passed = 0;
            self.file.set_len(0)?;
        }
        if std::mem::take(&mut self.is_cut) {
            writeln!(
                bytes,
                "\ntaskgrove: this call's output is cut at {}",
                text::bytes(CALL_PRINTED_BYTES)
            )?;
        }
        let Some(folder) = node.blobs.folder().filter(|_| bytes.len() > INLINE_BYTES / 4) else {
            return Ok(bytes.into());
        };
        let mut file = NamedTempFile::new_in(folder)?;
        file.write_all(&bytes)?;
        let blob = node.blobs.take_salted(file.path())?;
        node.slot.outbox.post(PoolEvent::Stored(blob));
        Ok(Payload::paged(vec![blob]))
    }
}
