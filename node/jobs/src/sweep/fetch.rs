//! Brings what one finished row has left back from the cluster.

use std::io::{self, Read};

use anyhow::Result;
use bytes::{Buf, Bytes};
use serde_json::{Map, Value};
use taskgrove_client::Client;
use taskgrove_machine::program::bundle::{Unpacker, Wanted};
use taskgrove_machine::program::{FinishedRun, ProgramResult};
use tokio::sync::mpsc;

/// A row whose files are in its folder.
pub struct FetchedRow {
    pub number: usize,
    /// The row's cells, as they were written.
    pub cells: Vec<String>,
    /// The row's values by their columns' names, with points for decimal commas.
    pub input: Map<String, Value>,
    pub run: FinishedRun,
}

pub(crate) fn input(record: Vec<(&str, String)>) -> Map<String, Value> {
    record.into_iter().map(|(name, cell)| (name.into(), cell.into())).collect()
}

/// Has `unpacker` read the bundle of `result`. Returns it with what came of that.
///
/// Another thread reads the bundle as its pages arrive, so that it need not fit in memory.
pub async fn unpack(
    result: &ProgramResult,
    mut unpacker: Unpacker,
    wanted: Wanted,
    client: &mut Client,
) -> Result<(Unpacker, Result<()>)> {
    if let Some(bundle) = result.packed_bundle() {
        let unpacked = bundle.and_then(|bundle| unpacker.unpack(&bundle[..], wanted));
        return Ok((unpacker, unpacked));
    }
    if result.pages().next().is_none() {
        return Ok((unpacker, Ok(())));
    }
    let (sender, coming) = mpsc::channel(1);
    let reading = tokio::task::spawn_blocking(move || {
        let unpacked = unpacker.unpack(PageReader { page: Bytes::new(), coming }, wanted);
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
