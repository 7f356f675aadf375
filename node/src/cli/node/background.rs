//! `node --background`: starts the node again as a process that outlives the login.

use std::fs::{File, OpenOptions};
use std::io::{self, BufRead, BufReader, Read, Seek, Write};
use std::path::Path;
use std::process::{ChildStdout, Command, Stdio};
use std::time::Duration;

use anyhow::Context;
use serde_json::json;
use taskgrove_machine::platform;
use taskgrove_protocol::limits::LOG_BYTES;

use crate::cli::{Exit, Printer, notice};

/// Set for the process that is the node.
const MARKER: &str = "TASKGROVE_IN_BACKGROUND";

/// Begins the lines that the parent passes on while it waits.
const WARNING: &str = "warning: ";

const LOG_CHECK: Duration = Duration::from_secs(60);

pub fn is_child() -> bool {
    std::env::var_os(MARKER).is_some()
}

/// Returns once the child has said how it stands, or with the error that it ended on.
pub fn spawn(folder: &Path, out: Printer) -> Result<(), Exit> {
    let path = folder.join("node.log");
    let open = || OpenOptions::new().create(true).append(true).open(&path);
    let log = platform::create_private_folder(folder).and_then(|()| open());
    let log = log.with_context(|| format!("cannot write {}", path.display()))?;
    let mut written = File::open(&path)?;
    written.seek(io::SeekFrom::End(0))?;
    let mut command = Command::new(std::env::current_exe()?);
    command.args(std::env::args_os().skip(1)).env(MARKER, "1");
    let mut child = command.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(log).spawn()?;
    if let Some(word) = child.stdout.take().and_then(first_report) {
        let (pid, log) = (child.id(), path.display().to_string());
        let text = format!("{word}\nIt is process {pid}, and logs to {log}");
        return out.print(&text, &json!({ "pid": pid, "log": log }));
    }
    let code = child.wait()?.code();
    let mut logged = String::new();
    written.read_to_string(&mut logged)?;
    let logged = format!("\n{logged}");
    let error = logged.rsplit_once("\nerror: ").map_or(logged.trim(), |(_, last)| last);
    let error = anyhow::anyhow!("{error}");
    Err(if code == Some(Exit::USAGE.into()) { Exit::Usage(error) } else { Exit::Failed(error) })
}

/// What the child has to [`report`], unless it ends first. Its warnings are passed on meanwhile.
fn first_report(pipe: ChildStdout) -> Option<String> {
    for line in BufReader::new(pipe).lines().map_while(Result::ok) {
        if !line.starts_with(WARNING) {
            return Some(line);
        }
        notice(line);
    }
    None
}

/// Leaves the login's session, whose end would otherwise be ours, and keeps the log short.
pub fn detach() {
    platform::leave_session();
    tokio::spawn(async {
        loop {
            platform::limit_stderr(LOG_BYTES);
            tokio::time::sleep(LOG_CHECK).await;
        }
    });
}

/// Lets the parent return. It hears only the first word.
pub fn report(word: &str) {
    if is_child() {
        writeln!(io::stdout(), "{word}").ok();
    }
}

/// Logs a warning, and has the parent show it.
pub fn warn(warning: &str) {
    tracing::warn!("{warning}");
    report(&format!("{WARNING}{warning}"));
}
