//! What one volunteer may say, read and write, which its node learns from the leases that it relays.

use std::collections::{BTreeMap, BTreeSet};

use taskgrove_protocol::limits::{
    CHUNK_WINDOW, FAILURE_BYTES, LEAST_BLOB_BYTES, NAME_BYTES, UPLOADING_BYTES, VOLUNTEER_THREADS,
    VOLUNTEER_UPLOAD_BYTES,
};
use taskgrove_protocol::volunteer::{Chunk, ToVolunteer};
use taskgrove_protocol::{
    AttemptId, BlobId, FromMaster, FromWorker, HeldAttempt, Invitation, JobId, Kind, Limits, Money,
    Note, Outcome, Payload, PeerId, Registration, Report, Task, frame,
};

use crate::host::Host;
use crate::node::LocalBlobs;
use crate::{Instant, Output, VolunteerAction, VolunteerLinkId};

/// What a cut log ends with is not counted against its limit.
const LOG_SLACK_BYTES: usize = 64;

pub(super) struct Volunteer {
    pub id: PeerId,
    pub name: String,
    pub site: String,
    /// What let the volunteer in, unless that was the plain link.
    pub invitation: Option<Invitation>,
    /// What the volunteer last registered with, once it has.
    registration: Option<Box<Registration>>,
    leases: BTreeMap<AttemptId, Lease>,
    /// Reports that came while the node had no master.
    unsent: Vec<(HeldAttempt, Report)>,
    /// Chunks of a blob that this node has yet to fetch.
    wanted: Option<(BlobId, Vec<u64>)>,
    upload: Option<Upload>,
}

struct Lease {
    task: Task,
    granted: Instant,
    /// The blobs that the task was given or has sent. Knowing another's hash grants nothing.
    blobs: BTreeSet<BlobId>,
    /// The task's limits, less the output that it has sent.
    limits: Limits,
}

struct Upload {
    attempt: AttemptId,
    blob: BlobId,
    length: u64,
    bytes: Vec<u8>,
    is_being_stored: bool,
}

impl Volunteer {
    pub fn new(id: PeerId, name: &str, invitation: Option<Invitation>) -> Self {
        let (site, registration, leases, unsent, wanted, upload) = Default::default();
        let mut volunteer = Self {
            id,
            name: String::new(),
            site,
            invitation,
            registration,
            leases,
            unsent,
            wanted,
            upload,
        };
        volunteer.rename(name);
        volunteer
    }

    pub fn rename(&mut self, name: &str) {
        self.name = match name.trim() {
            "" => format!("volunteer-{:.4}", self.id),
            name => name[..name.floor_char_boundary(NAME_BYTES)].to_owned(),
        };
    }

    /// What a new master is to hear in the volunteer's name, if that has ever registered. The node
    /// lists the attempts, since a volunteer could claim any.
    pub fn register_again(&mut self) -> Option<Vec<FromWorker>> {
        let mut registration = self.registration.clone()?;
        let (ended, reports): (Vec<_>, Vec<_>) =
            std::mem::take(&mut self.unsent).into_iter().unzip();
        let running = self.leases.values().map(|lease| HeldAttempt::of(&lease.task));
        registration.held = running.chain(ended).collect();
        let reports = frame::batches(reports).map(FromWorker::Reports);
        Some([FromWorker::Register(registration)].into_iter().chain(reports).collect())
    }

    /// Takes a message that came while the node has no master.
    pub fn keep(&mut self, now: Instant, message: FromWorker) -> Option<()> {
        let FromWorker::Reports(reports) = message else {
            return self.sanitize(now, message).map(drop);
        };
        self.unsent.extend(reports.into_iter().filter_map(|report| {
            let lease = self.leases.remove(&report.attempt)?;
            Some((HeldAttempt::of(&lease.task), lease.sanitize(now, report)))
        }));
        Some(())
    }

    pub fn track_leases(&mut self, now: Instant, order: &FromMaster) {
        match order {
            FromMaster::Grant(tasks) => self.leases.extend(tasks.iter().map(|task| {
                let blobs = task.blobs().collect();
                (
                    task.attempt,
                    Lease { task: task.clone(), granted: now, blobs, limits: task.limits },
                )
            })),
            FromMaster::Revoke(attempts) => {
                attempts.iter().for_each(|id| drop(self.leases.remove(id)))
            }
            FromMaster::Title(_)
            | FromMaster::Score(_)
            | FromMaster::Admitted(_)
            | FromMaster::Discard(_)
            | FromMaster::Fetch { .. } => {}
        }
    }

    /// What the master is to hear of `message`, unless it is nothing that a volunteer may say.
    pub fn sanitize(&mut self, now: Instant, message: FromWorker) -> Option<FromWorker> {
        Some(match message {
            FromWorker::Register(mut new) => {
                let profile = &new.profile;
                let is_priced_page = profile.kind == Kind::Browser && profile.price > Money::ZERO;
                if profile.kind == Kind::Node || is_priced_page || !profile.is_within_limits() {
                    return None;
                }
                (self.leases, self.unsent, new.held, new.boot) = Default::default();
                new.threads = new.threads.min(VOLUNTEER_THREADS);
                FromWorker::Register(self.registration.insert(new).clone())
            }
            FromWorker::Reports(reports) => {
                let sanitize = |report: Report| {
                    Some(self.leases.remove(&report.attempt)?.sanitize(now, report))
                };
                FromWorker::Reports(reports.into_iter().filter_map(sanitize).collect())
            }
            FromWorker::Notes(mut notes) => {
                notes.retain(|Note { attempt, checkpoint, .. }| {
                    self.leases
                        .get(attempt)
                        .is_some_and(|lease| checkpoint.iter().all(|c| lease.covers(c)))
                });
                FromWorker::Notes(notes)
            }
            FromWorker::Returned(mut attempts) => {
                attempts.retain(|attempt| self.leases.remove(attempt).is_some());
                FromWorker::Returned(attempts)
            }
            FromWorker::Listed(_)
            | FromWorker::Holding(_)
            | FromWorker::Dropped(_)
            | FromWorker::Lacking(_)
            | FromWorker::Printed(..)
            | FromWorker::Resized(_) => {
                return None;
            }
        })
    }

    pub fn on_want(
        &mut self,
        host: &mut Host,
        local_blobs: &LocalBlobs,
        id: VolunteerLinkId,
        blob: BlobId,
        offset: u64,
    ) {
        if self.job_needing(blob).is_none() {
            host.tell(id, &ToVolunteer::Denied(blob));
        } else if local_blobs.has(blob) {
            host.outputs.push_back(Output::Volunteer(id, VolunteerAction::SendChunk(blob, offset)));
        } else {
            self.wanted
                .take_if(|(earlier, offsets)| *earlier != blob || offsets.len() >= CHUNK_WINDOW);
            self.wanted.get_or_insert((blob, Vec::new())).1.push(offset);
        }
    }

    pub fn lacking(&self) -> Option<(BlobId, JobId)> {
        let &(blob, _) = self.wanted.as_ref()?;
        Some((blob, self.job_needing(blob)?))
    }

    /// A volunteer waits for one blob at a time, so it must hear when that one is needed no more.
    pub fn deny_needless(&mut self, host: &mut Host, id: VolunteerLinkId) {
        if self.lacking().is_none()
            && let Some((blob, _)) = self.wanted.take()
        {
            host.tell(id, &ToVolunteer::Denied(blob));
        }
    }

    fn job_needing(&self, blob: BlobId) -> Option<JobId> {
        Some(self.leases.values().find(|lease| lease.blobs.contains(&blob))?.task.job)
    }

    pub fn uploading_bytes(&self) -> u64 {
        self.upload.as_ref().map_or(0, |upload| upload.length)
    }

    /// All the node's volunteers are `uploading` this many bytes already.
    pub fn on_put(
        &mut self,
        host: &mut Host,
        id: VolunteerLinkId,
        attempt: AttemptId,
        chunk: &Chunk,
        uploading: u64,
    ) {
        if chunk.offset == 0 {
            self.upload =
                self.begin_upload(attempt, chunk, UPLOADING_BYTES.saturating_sub(uploading));
        }
        self.upload.take_if(|upload| !upload.append(chunk));
        match &mut self.upload {
            Some(upload) if upload.bytes.len() as u64 == upload.length => {
                upload.is_being_stored = true;
                host.outputs.push_back(Output::Store(
                    upload.blob,
                    std::mem::take(&mut upload.bytes).into(),
                ));
            }
            upload => host.tell(id, &ToVolunteer::Took { is_wanted: upload.is_some() }),
        }
    }

    fn begin_upload(&mut self, attempt: AttemptId, chunk: &Chunk, room: u64) -> Option<Upload> {
        let Chunk { blob, length, .. } = *chunk;
        let left = &mut self.leases.get_mut(&attempt)?.limits.output_bytes;
        *left = left
            .checked_sub(length.max(LEAST_BLOB_BYTES))
            .filter(|_| length <= room.min(VOLUNTEER_UPLOAD_BYTES))?;
        Some(Upload { attempt, blob, length, bytes: Vec::new(), is_being_stored: false })
    }

    pub fn on_blob(&mut self, host: &mut Host, id: VolunteerLinkId, blob: BlobId, is_stored: bool) {
        if let Some(upload) =
            self.upload.take_if(|upload| upload.blob == blob && upload.is_being_stored)
        {
            if let Some(lease) = self.leases.get_mut(&upload.attempt).filter(|_| is_stored) {
                lease.blobs.insert(blob);
            }
            host.tell(id, &ToVolunteer::Took { is_wanted: is_stored });
        }
        if let Some((_, offsets)) = self.wanted.take_if(|wanted| wanted.0 == blob && is_stored) {
            let send = |offset| Output::Volunteer(id, VolunteerAction::SendChunk(blob, offset));
            host.outputs.extend(offsets.into_iter().map(send));
        }
    }
}

impl Upload {
    /// Returns whether the chunk belongs here, and, if it is the last, whether all is as named.
    fn append(&mut self, chunk: &Chunk) -> bool {
        let is_next = !self.is_being_stored && chunk.offset == self.bytes.len() as u64;
        self.bytes.extend_from_slice(&chunk.bytes);
        let length = self.bytes.len() as u64;
        is_next
            && (length < self.length
                || (length == self.length && BlobId::of(&self.bytes) == self.blob))
    }
}

impl Lease {
    fn covers(&self, payload: &Payload) -> bool {
        payload.check().is_ok() && payload.blobs.iter().all(|blob| self.blobs.contains(blob))
    }

    fn sanitize(self, now: Instant, report: Report) -> Report {
        let Report { attempt, outcome, took, waits, mut log } = report;
        let log_bytes = (self.limits.log_bytes as usize).saturating_add(LOG_SLACK_BYTES);
        log.truncate(log.floor_char_boundary(log_bytes));
        let cut =
            |message: String| message[..message.floor_char_boundary(FAILURE_BYTES)].to_owned();
        let outcome = match outcome {
            Outcome::Output(output) if self.covers(&output) => Outcome::Output(output),
            Outcome::Failed(message) => Outcome::Failed(cut(message)),
            Outcome::Exhausted(message) => Outcome::Exhausted(cut(message)),
            _ => Outcome::Exhausted(format!(
                "its output is more than a volunteer may send, which is {} MiB a blob; try --nodes-only",
                VOLUNTEER_UPLOAD_BYTES >> 20
            )),
        };
        Report { attempt, outcome, took: took.min(now - self.granted), waits, log }
    }
}
