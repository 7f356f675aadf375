//! Gets a machine the chunks and the prototypes that its tasks need.

use std::time::Duration;

use taskgrove_protocol::limits::FETCHES;
use taskgrove_protocol::{BlobId, FromWorker};

use super::links::Route;
use super::log::ThreadTime;
use super::machines::{MASTER, ModelledMachine, has};
use super::work::BlobKind;
use super::{LogEvent, TrialEvent, TrialState};

impl TrialState<'_> {
    /// A volunteer gets its blobs from the master unasked.
    pub(super) fn ask_for_blobs(&mut self, number: usize) {
        let machine = self.machine_mut(number);
        let lacking = machine.worker.lacking(has(&machine.disk, machine.threads)).into_iter();
        let needs = lacking.filter(|&(blob, _)| machine.would_fetch(blob));
        let needs: Vec<_> = needs.map(|(blob, job)| (job, blob)).take(FETCHES).collect();
        if !machine.is_node() {
            machine.wanted.extend(needs.iter().map(|&(_, blob)| (blob, MASTER)));
        } else if !needs.is_empty() {
            self.send_to_master(number, FromWorker::Lacking(needs));
        }
    }

    pub(super) fn fetch_next(&mut self, number: usize) {
        let machine = self.machine(number);
        let is_free = machine.fetching.is_none() && machine.has_free_thread();
        let Some(&(blob, source)) = machine.wanted.front().filter(|_| is_free) else { return };
        let (route, time) = match self.catalogue.kind_of(blob) {
            BlobKind::Chunk { megabytes, .. } => self.send_chunk(source, number, megabytes),
            BlobKind::Module { build, .. } => (Route::default(), build),
        };
        let began = self.events.now();
        self.machine_mut(number).fetching = Some((began, route));
        self.events.after(time, TrialEvent::Fetched { machine: number, began });
    }

    pub(super) fn on_fetched(&mut self, number: usize, began: Duration) {
        let fetching = self.machines[number].as_ref().and_then(|machine| machine.fetching.as_ref());
        let is_current = fetching.is_some_and(|&(since, _)| since == began);
        let Some(blob) = is_current.then(|| self.end_fetch(number, true)).flatten() else { return };
        let (now, megabytes) = (self.now(), self.catalogue.megabytes(blob));
        let ModelledMachine { worker, disk, threads, used_megabytes, .. } =
            self.machine_mut(number);
        disk.insert(blob, now.0);
        *used_megabytes += megabytes;
        worker.on_blob_stored(now, has(disk, *threads));
        if self.machine(number).is_node() {
            self.send_to_master(number, FromWorker::Holding(vec![blob]));
            self.make_room(number);
        }
        self.drive_worker(number);
    }

    pub(super) fn end_fetch(&mut self, number: usize, is_whole: bool) -> Option<BlobId> {
        let machine = self.machine_mut(number);
        let ((began, route), (blob, _)) = (machine.fetching.take()?, machine.wanted.pop_front()?);
        self.links.release(route);
        let scenario = self.scenario;
        let (kind, name) = match self.catalogue.kind_of(blob) {
            BlobKind::Chunk { dataset, .. } => {
                (LogEvent::Uploaded, &scenario.datasets[dataset].name)
            }
            BlobKind::Module { prototype, .. } => {
                (LogEvent::Built, &scenario.prototypes[prototype].name)
            }
        };
        self.note_work(
            number,
            ThreadTime { kind, request: None, name: Some(name), began, is_whole },
        );
        Some(blob)
    }

    /// A full disk drops the chunks that were wanted longest ago.
    fn make_room(&mut self, number: usize) {
        while let machine = self.machine(number)
            && machine.used_megabytes > machine.disk_megabytes
        {
            let chunks =
                machine.disk.iter().filter(|&(&blob, _)| self.catalogue.megabytes(blob) > 0.0);
            let Some((&oldest, _)) = chunks.min_by_key(|&(_, wanted)| wanted) else { return };
            self.machine_mut(number).used_megabytes -= self.catalogue.megabytes(oldest);
            self.machine_mut(number).disk.remove(&oldest);
            self.send_to_master(number, FromWorker::Dropped(vec![oldest]));
        }
    }
}
