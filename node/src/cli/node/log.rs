//! A node's log, which is written off the network thread.

use std::io::{self, Write};
use std::time::Duration;

use taskgrove_protocol::limits::LOG_LINES;
use tracing_appender::non_blocking::{NonBlockingBuilder, WorkerGuard};
use tracing_subscriber::filter::{LevelFilter, Targets};
use tracing_subscriber::fmt::format::Writer;
use tracing_subscriber::prelude::*;

use crate::screen::Log;

/// How long the log's thread rests once it has written all its lines. Waking it for each one of a
/// burst would cost a short job a tenth of its time.
const REST: Duration = Duration::from_millis(5);

/// Logs to the screen's panel if there is one, else to standard error.
pub fn start(screen: Option<Log>) -> WorkerGuard {
    let builder = NonBlockingBuilder::default().buffered_lines_limit(LOG_LINES);
    let (clock, (writer, guard)) = match screen {
        Some(log) => (Clock("%T"), builder.finish(Resting(log))),
        None => (Clock("%F %T%.3f"), builder.finish(Resting(io::stderr()))),
    };
    let format =
        tracing_subscriber::fmt::layer().with_ansi(false).with_target(false).with_timer(clock);
    let ours = Targets::new().with_target("taskgrove", LevelFilter::INFO);
    tracing_subscriber::registry().with(format.with_writer(writer)).with(ours).init();
    guard
}

/// Rests after each flush, which comes whenever no more lines are waiting.
struct Resting<W>(W);

impl<W: Write> Write for Resting<W> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.0.write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.0.flush().inspect(|()| std::thread::sleep(REST))
    }
}

/// Writes the local time, in this format.
struct Clock(&'static str);

impl tracing_subscriber::fmt::time::FormatTime for Clock {
    fn format_time(&self, out: &mut Writer<'_>) -> std::fmt::Result {
        write!(out, "{}", jiff::Zoned::now().strftime(self.0))
    }
}
