//! Passes on what one row prints: from its node while it runs, and the rest from its result.

use std::io::{self, Read, Seek, Write};
use std::net::SocketAddr;
use std::path::PathBuf;

use anyhow::Result;
use taskgrove_client::Client;
use taskgrove_machine::program::ProgramResult;
use taskgrove_machine::program::bundle::{Unpacker, Wanted};
use taskgrove_protocol::limits::BATCH_BYTES;
use taskgrove_protocol::{AttemptId, JobId, OutputRequest, Path};
use tempfile::SpooledTempFile;

use super::unpack;

/// How much is read of a failed row's error output, and how many lines are shown of that.
const END_BYTES: u64 = 2048;
const END_LINES: usize = 10;

/// How many answers are taken at a time from a program that prints without a pause.
const ANSWERS: usize = 64;

const STARTED_AGAIN: &str = "The run has started again, and so does its output";

pub struct RowOutput {
    /// Where the standard output goes, and the error output.
    sinks: [Box<dyn Write>; 2],
    /// Whether the standard output waits for the run's end, so that a second start cannot repeat any.
    holds_stdout: bool,
    attempt: Option<AttemptId>,
    /// The hash of what has been passed on of each stream.
    passed: [blake3::Hasher; 2],
    notice: fn(String),
}

impl RowOutput {
    pub fn new(sinks: [Box<dyn Write>; 2], holds_stdout: bool, notice: fn(String)) -> Self {
        Self { sinks, holds_stdout, attempt: None, passed: Default::default(), notice }
    }

    /// Passes on what the row at `path` has printed since the last call, on the node at `address`.
    pub async fn poll(
        &mut self,
        (job, path): (JobId, &Path),
        address: Option<SocketAddr>,
        client: &mut Client,
    ) -> io::Result<()> {
        for _ in 0..ANSWERS {
            let mut offsets = self.passed.each_ref().map(blake3::Hasher::count);
            offsets[0] = if self.holds_stdout { u64::MAX } else { offsets[0] };
            let request = OutputRequest { job, path: path.clone(), offsets };
            let Some(printed) = client.printed(address, &request).await else { break };
            if self.attempt.replace(printed.attempt).is_some_and(|it| it != printed.attempt) {
                self.start_again();
                continue;
            }
            for (stream, bytes) in printed.streams.iter().enumerate() {
                self.passed[stream].update(bytes);
                self.sinks[stream].write_all(bytes).and_then(|()| self.sinks[stream].flush())?;
            }
            if printed.streams.iter().all(|bytes| bytes.len() < BATCH_BYTES / 2) {
                break;
            }
        }
        Ok(())
    }

    /// Passes on the rest of a row that has ended, from its `result`.
    pub async fn finish(&mut self, result: &ProgramResult, client: &mut Client) -> Result<()> {
        let (unpacker, unpacked) =
            unpack(result, Unpacker::new(PathBuf::new()), Wanted::Streams, client).await?;
        unpacked?;
        self.finish_with(result, unpacker)
    }

    /// Like [`Self::finish`], if the row's bundle has been read by `unpacker`.
    pub fn finish_with(&mut self, result: &ProgramResult, unpacker: Unpacker) -> Result<()> {
        let mut streams = whole_streams(result, unpacker)?;
        let mut goes_on = true;
        for (stream, passed) in streams.iter_mut().zip(&self.passed) {
            goes_on &= blake3::Hasher::new().update_reader(stream.take(passed.count()))?.finalize()
                == passed.finalize();
        }
        if !goes_on {
            self.start_again();
            streams.iter_mut().try_for_each(Seek::rewind)?;
        }
        for (stream, sink) in streams.iter_mut().zip(&mut self.sinks) {
            io::copy(stream, sink).and_then(|_| sink.flush())?;
        }
        Ok(())
    }

    fn start_again(&mut self) {
        if std::mem::take(&mut self.passed).iter().any(|passed| passed.count() > 0) {
            (self.notice)(STARTED_AGAIN.to_owned());
        }
    }
}

fn whole_streams(result: &ProgramResult, unpacker: Unpacker) -> io::Result<[SpooledTempFile; 2]> {
    let mut streams =
        unpacker.streams.map(|it| it.unwrap_or_else(|| SpooledTempFile::new(usize::MAX)));
    for (stream, rest) in streams.iter_mut().zip([&result.stdout, &result.stderr]) {
        stream.seek(io::SeekFrom::End(0))?;
        stream.write_all(rest.as_bytes())?;
        stream.rewind()?;
    }
    Ok(streams)
}

/// The last lines of a row's error output, or of its standard output if it has none.
pub async fn error_end(result: &ProgramResult, client: &mut Client) -> Result<Vec<String>> {
    let (unpacker, _) =
        unpack(result, Unpacker::new(PathBuf::new()), Wanted::Streams, client).await?;
    let mut end = Vec::new();
    for stream in whole_streams(result, unpacker)?.iter_mut().rev() {
        if end.is_empty() {
            let start = stream.seek(io::SeekFrom::End(0))?.saturating_sub(END_BYTES);
            stream.seek(io::SeekFrom::Start(start)).and_then(|_| stream.read_to_end(&mut end))?;
        }
    }
    let lines: Vec<_> =
        String::from_utf8_lossy(&end).trim_end().lines().map(String::from).collect();
    Ok(lines[lines.len().saturating_sub(END_LINES)..].to_vec())
}
