//! Reads what a program prints, even past what can be kept, or the program would stand still.

use std::fs::File;
use std::io::{self, PipeReader, Read};
use std::process::Command;
use std::time::Duration;

use parking_lot::Mutex;
use taskgrove_machine::platform;

use super::live::Streams;
use super::stream::CapturedStream;

/// What a pipe holds on Linux.
const PIPE_BYTES: usize = 64 << 10;

/// The pipes that are still open, each with the stream that it fills.
pub(super) struct Pipes<'a>(Vec<(PipeReader, &'a Mutex<CapturedStream>)>);

impl<'a> Pipes<'a> {
    /// The pipes stay open until `command` is dropped, even if its process has ended.
    pub fn new(command: &mut Command, [stdout, stderr]: &'a Streams) -> io::Result<Self> {
        let (out, err) = (io::pipe()?, io::pipe()?);
        command.stdout(out.1).stderr(err.1);
        Ok(Self(vec![(out.0, stdout), (err.0, stderr)]))
    }

    pub fn are_closed(&self) -> bool {
        self.0.is_empty()
    }

    /// Waits up to `time` for something to be printed, or for the process's `end`.
    pub fn read(&mut self, end: Option<&File>, time: Duration) -> io::Result<()> {
        let pipes: Vec<_> = self.0.iter().map(|(pipe, _)| pipe).collect();
        let mut are_readable = platform::await_readable(&pipes, end, time)?.into_iter();
        self.0.retain_mut(|(pipe, stream)| {
            are_readable.next() != Some(true) || forward(pipe, stream)
        });
        Ok(())
    }
}

/// Returns whether the pipe is still open.
fn forward(pipe: &mut PipeReader, stream: &Mutex<CapturedStream>) -> bool {
    let mut buffer = [0; PIPE_BYTES];
    let count = pipe.read(&mut buffer).unwrap_or(0);
    stream.lock().add(&buffer[..count]);
    count > 0
}
