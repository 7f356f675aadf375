//! A node's log, which is written off the network thread.

use std::io;

use taskgrove_protocol::limits::LOG_LINES;
use tracing_appender::non_blocking::{NonBlockingBuilder, WorkerGuard};
use tracing_subscriber::filter::{LevelFilter, Targets};
use tracing_subscriber::fmt::format::Writer;
use tracing_subscriber::prelude::*;

use crate::screen::Log;

/// Logs to the screen's panel if there is one, else to standard error.
pub fn start(screen: Option<Log>) -> WorkerGuard {
    let builder = NonBlockingBuilder::default().buffered_lines_limit(LOG_LINES);
    let (clock, (writer, guard)) = match screen {
        Some(log) => (Clock("%T"), builder.finish(log)),
        None => (Clock("%F %T%.3f"), builder.finish(io::stderr())),
    };
    let format =
        tracing_subscriber::fmt::layer().with_ansi(false).with_target(false).with_timer(clock);
    let ours = Targets::new().with_target("taskgrove", LevelFilter::INFO);
    tracing_subscriber::registry().with(format.with_writer(writer)).with(ours).init();
    guard
}

/// Writes the local time, in this format.
struct Clock(&'static str);

impl tracing_subscriber::fmt::time::FormatTime for Clock {
    fn format_time(&self, out: &mut Writer<'_>) -> std::fmt::Result {
        write!(out, "{}", jiff::Zoned::now().strftime(self.0))
    }
}
