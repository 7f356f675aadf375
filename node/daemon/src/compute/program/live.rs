//! Lets clients read what programs have printed while they still run.

use std::collections::BTreeMap;
use std::sync::Arc;

use bytes::Bytes;
use parking_lot::Mutex;
use taskgrove_machine::KeySearch;
use taskgrove_protocol::limits::BATCH_BYTES;
use taskgrove_protocol::{AttemptId, JobId, OutputRequest, Path, PrintedOutput, Task};

use super::stream::CapturedStream;

/// The bytes before an answer are searched too, as far back as any spelling of the key is long.
const OVERLAP_BYTES: u64 = 128;

/// A program's standard output, and its error output.
pub(super) type Streams = [Mutex<CapturedStream>; 2];

/// The streams of a node's running programs.
#[derive(Clone, Default)]
pub struct LiveOutput(Arc<Mutex<BTreeMap<(JobId, Path), RunningProgram>>>);

struct RunningProgram {
    attempt: AttemptId,
    streams: Arc<Streams>,
}

impl LiveOutput {
    /// Lets the `streams` of `task` be read for as long as `run` takes.
    pub(super) fn during<T>(
        &self,
        task: &Task,
        streams: &Arc<Streams>,
        run: impl FnOnce() -> T,
    ) -> T {
        let (row, attempt) = ((task.job, task.path.clone()), task.attempt);
        self.0.lock().insert(row.clone(), RunningProgram { attempt, streams: streams.clone() });
        let ended = run();
        self.0.lock().extract_if(&row..=&row, |_, it| it.attempt == attempt).count();
        ended
    }

    /// There is no answer for a row that is not running here. A stream stops short of the `key`.
    pub fn read(&self, request: &OutputRequest, key: Option<&KeySearch>) -> Option<PrintedOutput> {
        let running = self.0.lock();
        let RunningProgram { attempt, streams } =
            running.get(&(request.job, request.path.clone()))?;
        let read = |stream: usize| {
            let offset = request.offsets[stream];
            let overlap = offset.min(OVERLAP_BYTES);
            let bytes =
                streams[stream].lock().read_at(offset - overlap, BATCH_BYTES as u64).ok()?;
            let is_safe = key.is_none_or(|key| key.find(&bytes).is_none());
            bytes.get(overlap as usize..).filter(|_| is_safe).map(Bytes::copy_from_slice)
        };
        Some(PrintedOutput {
            attempt: *attempt,
            streams: [0, 1].map(|it| read(it).unwrap_or_default()),
        })
    }
}
