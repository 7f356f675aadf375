//! Brings one finished row back: its files into its folder, and what it printed as text to show.

use std::io::{self, Read, Seek};
use std::path::{Path, PathBuf};

use anyhow::Result;
use bytes::{Buf, Bytes};
use serde::Serialize;
use taskgrove_client::Client;
use taskgrove_machine::program::ProgramResult;
use taskgrove_machine::program::bundle::{STREAMS, Unpacker};
use taskgrove_machine::text;
use taskgrove_protocol::limits::SHOWN_STREAM_BYTES;
use tokio::sync::mpsc;

/// What is shown of a stream that cannot be shown whole.
const EXCERPT_BYTES: usize = 4096;

/// How the rows of one sweep are brought back.
#[derive(Clone, Copy)]
pub struct UnpackOptions {
    /// Whether the files that `--collect` leaves out are to be written too.
    pub spare: bool,
    /// Whether the streams go in a table, which shows control characters as escapes.
    pub table: bool,
}

/// A finished row, as `--json` shows it.
#[derive(Default, Serialize)]
pub struct FinishedRun {
    pub exit: i32,
    pub stdout: String,
    pub stderr: String,
    pub peer: String,
    pub seconds: Option<f64>,
    /// In MiB, if the run lasted long enough to be measured.
    pub peak_memory_mb: Option<u64>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub files: Vec<String>,
    /// Where the standard output is, if it is not shown as it was printed.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub stdout_file: Option<String>,
    /// Where the error output is, if it is not shown as it was printed.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub stderr_file: Option<String>,
    /// The new names of what was in the way of its files.
    #[serde(skip)]
    pub set_aside: Vec<String>,
    /// Whether all that its node kept of it could be fetched and written.
    #[serde(skip)]
    pub is_delivered: bool,
}

impl FinishedRun {
    /// What cannot be fetched or written fails this row, and no other.
    pub async fn fetch(
        mut result: ProgramResult,
        folder: PathBuf,
        options: UnpackOptions,
        client: &mut Client,
    ) -> Result<Self> {
        let (mut unpacker, unpacked) = unpack(&result, folder, options.spare, client).await?;
        let inline = [&mut result.stdout, &mut result.stderr].map(std::mem::take);
        let mut faults = Vec::from_iter(unpacked.err());
        let [stdout, stderr] = [0, 1].map(|stream| {
            let shown = show(stream, &inline[stream], &mut unpacker, options.table);
            shown.map_err(|fault| faults.push(fault)).unwrap_or((inline[stream].clone(), None))
        });
        let mut run = Self { is_delivered: faults.is_empty(), ..Self::default() };
        ((run.stdout, run.stdout_file), (result.stderr, run.stderr_file)) = (stdout, stderr);
        faults.iter().for_each(|fault| result.lose(format_args!("{fault:#}")));
        [run.files, run.set_aside] = [unpacker.files, unpacker.set_aside]
            .map(|paths| paths.iter().map(|path| name(path)).collect());
        (run.seconds, run.peak_memory_mb) =
            (result.seconds, result.peak_bytes.map(|it| it.div_ceil(1 << 20)));
        Ok(Self { exit: result.exit, stderr: result.stderr, peer: result.peer, ..run })
    }

    /// What it adds to its line of the table.
    pub fn cells(&self) -> Vec<String> {
        let [stdout, stderr] = [&self.stdout, &self.stderr].map(|text| text.trim_end().to_owned());
        let seconds = self.seconds.map(|it| it.to_string()).unwrap_or_default();
        let peak = self.peak_memory_mb.map(|it| it.to_string()).unwrap_or_default();
        vec![self.exit.to_string(), stdout, stderr, self.peer.clone(), seconds, peak]
    }
}

/// Another thread reads the bundle as its pages arrive, so that it need not fit in memory.
async fn unpack(
    result: &ProgramResult,
    folder: PathBuf,
    wants_spare: bool,
    client: &mut Client,
) -> Result<(Unpacker, Result<()>)> {
    let mut unpacker = Unpacker::new(folder);
    if let Some(bundle) = result.packed_bundle() {
        let unpacked = bundle.and_then(|bundle| unpacker.unpack(&bundle[..], wants_spare));
        return Ok((unpacker, unpacked));
    }
    if result.pages().next().is_none() {
        return Ok((unpacker, Ok(())));
    }
    let (sender, coming) = mpsc::channel(1);
    let reading = tokio::task::spawn_blocking(move || {
        let unpacked = unpacker.unpack(PageReader { page: Bytes::new(), coming }, wants_spare);
        (unpacker, unpacked)
    });
    for page in result.pages() {
        let Ok(permit) = sender.reserve().await else { break };
        permit.send(client.fetch(page).await);
    }
    drop(sender);
    Ok(reading.await?)
}

/// The pages of a bundle, read one after another.
struct PageReader {
    page: Bytes,
    coming: mpsc::Receiver<Result<Bytes>>,
}

impl Read for PageReader {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        while self.page.is_empty()
            && let Some(next) = self.coming.blocking_recv()
        {
            self.page = next.map_err(io::Error::other)?;
        }
        (&mut self.page).reader().read(buffer)
    }
}

/// The text to show for the stream at this place in [`STREAMS`], and the file that it was saved in
/// if that text will not do. `inline` is what the row itself has of it.
fn show(
    stream: usize,
    inline: &str,
    unpacker: &mut Unpacker,
    is_for_table: bool,
) -> Result<(String, Option<String>)> {
    let label = STREAMS[stream];
    let Some(mut spool) = unpacker.streams[stream].take() else {
        let is_escaped = is_for_table && has_escapes(inline);
        let file =
            is_escaped.then(|| unpacker.save_stream(label, inline.as_bytes())).transpose()?;
        return Ok((inline.to_owned(), file.as_deref().map(name)));
    };
    let mut head = Vec::new();
    let length = (&mut spool).take(SHOWN_STREAM_BYTES + 1).read_to_end(&mut head)? as u64;
    spool.rewind()?;
    let mut save = || unpacker.save_stream(label, &mut spool).map(|path| name(&path));
    let fault = match str::from_utf8(&head) {
        _ if length > SHOWN_STREAM_BYTES => format!("is over {}", text::bytes(SHOWN_STREAM_BYTES)),
        Err(_) => "is not UTF-8".to_owned(),
        Ok(text) => {
            let file = (is_for_table && has_escapes(text)).then(save).transpose()?;
            return Ok((join_lines(text, inline), file));
        }
    };
    let file = save()?;
    let pointer = format!("taskgrove: this {fault}; all of it is in {file}\n{inline}");
    head.truncate(EXCERPT_BYTES);
    Ok((join_lines(&escaped(&head), &pointer), Some(file)))
}

/// Whether a cell shows anything but the ends of this text's lines otherwise than as it is.
fn has_escapes(text: &str) -> bool {
    text.trim_end().lines().any(|line| text::lines(line) != line)
}

fn join_lines(first: &str, second: &str) -> String {
    let is_mid_line = !first.is_empty() && !first.ends_with('\n') && !second.is_empty();
    [first, if is_mid_line { "\n" } else { "" }, second].concat()
}

/// Text in which each byte that is not UTF-8 is written as `\xe9`.
fn escaped(bytes: &[u8]) -> String {
    bytes.utf8_chunks().map(|it| format!("{}{}", it.valid(), it.invalid().escape_ascii())).collect()
}

fn name(path: &Path) -> String {
    escaped(path.as_os_str().as_encoded_bytes())
}
