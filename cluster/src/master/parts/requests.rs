//! The clients' requests that have not been answered, by what each waits for.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::RangeInclusive;

use taskgrove_protocol::api::{Caller, Request};
use taskgrove_protocol::{BlobId, JobId, RequestId, Revision};

use crate::time::{PROGRESS, SHORT_JOB};
use crate::{Instant, LinkId};

#[derive(Default)]
pub struct Requests {
    /// Those that are to be looked at, by their numbers.
    due: BTreeMap<u64, Pending>,
    waiting: BTreeMap<(Awaited, u64), Pending>,
    /// When each request that waits for a job is due all the same, to tell of its progress.
    deadlines: BTreeMap<(Instant, u64), Awaited>,
    count: u64,
}

/// What can let a request go on.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Awaited {
    /// A blob is stored or lost anywhere.
    Blobs,
    /// This job ends, or has an event for the client of its session.
    Job(JobId),
    /// The changes up to this one reach the disks.
    Disks(Revision),
}

pub struct Pending {
    /// Orders the requests as they came.
    number: u64,
    pub link: LinkId,
    pub id: RequestId,
    pub since: Instant,
    /// These must be safe before it is carried out, and still when it is answered.
    pub blobs: Vec<BlobId>,
    /// The place in `blobs` of the last that was unsafe, where the next search begins.
    pub unsafe_at: usize,
    pub stage: Stage,
}

pub enum Stage {
    New(Caller, Request),
    /// The changes up to this revision must reach the disks. They may include the start of a job.
    Saving(Revision, Option<JobId>),
    /// This job is saved, and may be about to end.
    Started(JobId),
    Watching(JobId),
    /// The client of this session waits for its next events.
    Listening(JobId),
    /// The node that asked is to get this blob, which it had failed to this often before.
    Fetching(BlobId, u64),
}

impl Pending {
    /// When it is to be answered with its job's progress.
    pub fn deadline(&self) -> Instant {
        self.since + if let Stage::Started(_) = self.stage { SHORT_JOB } else { PROGRESS }
    }
}

impl Requests {
    pub fn insert(
        &mut self,
        now: Instant,
        (link, id): (LinkId, RequestId),
        blobs: Vec<BlobId>,
        stage: Stage,
    ) {
        self.count += 1;
        let pending =
            Pending { number: self.count, link, id, since: now, blobs, unsafe_at: 0, stage };
        self.due.insert(self.count, pending);
    }

    pub fn len(&self) -> usize {
        self.due.len() + self.waiting.len()
    }

    pub fn iter(&self) -> impl DoubleEndedIterator<Item = &Pending> {
        self.waiting.values().chain(self.due.values())
    }

    /// Takes the oldest request that may be able to go on.
    pub fn pop_due(&mut self, now: Instant) -> Option<Pending> {
        while let Some(entry) = self.deadlines.first_entry().filter(|entry| entry.key().0 <= now) {
            let ((_, number), awaited) = entry.remove_entry();
            self.due.extend(self.waiting.remove(&(awaited, number)).map(|it| (number, it)));
        }
        Some(self.due.pop_first()?.1)
    }

    /// Puts a request back, until what it waits for happens.
    pub fn wait(&mut self, pending: Pending, awaited: Awaited) {
        if let Awaited::Job(_) = awaited {
            self.deadlines.insert((pending.deadline(), pending.number), awaited);
        }
        self.waiting.insert((awaited, pending.number), pending);
    }

    pub fn wake(&mut self, awaited: Awaited) {
        self.wake_all(awaited..=awaited);
    }

    /// The changes up to `revision` have reached the disks.
    pub fn wake_saved(&mut self, revision: Revision) {
        self.wake_all(Awaited::Disks(Revision::default())..=Awaited::Disks(revision));
    }

    fn wake_all(&mut self, awaited: RangeInclusive<Awaited>) {
        let keys = (*awaited.start(), 0)..=(*awaited.end(), u64::MAX);
        for ((_, number), pending) in self.waiting.extract_if(keys, |_, _| true) {
            self.deadlines.remove(&(pending.deadline(), number));
            self.due.insert(number, pending);
        }
    }

    /// The last change that a request waits to see on the disks.
    pub fn awaited_revision(&self) -> Option<Revision> {
        match self.waiting.last_key_value()?.0 {
            &(Awaited::Disks(revision), _) => Some(revision),
            _ => None,
        }
    }

    /// Drops the requests that came by `link`. Their node asks the next master again.
    pub fn on_left(&mut self, link: LinkId) {
        self.due.retain(|_, pending| pending.link != link);
        let dropped = self.waiting.extract_if(.., |_, pending| pending.link == link);
        let numbers: BTreeSet<_> = dropped.map(|((_, number), _)| number).collect();
        self.deadlines.retain(|(_, number), _| !numbers.contains(number));
    }

    pub fn poll_timeout(&self) -> Option<Instant> {
        Some(self.deadlines.first_key_value()?.0.0)
    }
}

#[cfg(test)]
mod tests {
    use super::Awaited::{Blobs, Disks, Job};
    use super::*;

    #[test]
    fn a_request_is_looked_at_only_when_what_it_waits_for_happens() {
        let (mut requests, now) = (Requests::default(), Instant::default());
        let waits = [Disks(Revision(9)), Job(JobId(1)), Blobs, Disks(Revision(5)), Job(JobId(2))];
        for (id, awaited) in (0..).map(RequestId).zip(waits) {
            requests.insert(now, (LinkId::HERE, id), Vec::new(), Stage::Watching(JobId(0)));
            let pending = requests.pop_due(now).unwrap();
            requests.wait(pending, awaited);
        }
        let due = |requests: &mut Requests, now| {
            Vec::from_iter(std::iter::from_fn(|| Some(requests.pop_due(now)?.id.0)))
        };
        assert_eq!(requests.awaited_revision(), Some(Revision(9)));
        requests.wake_saved(Revision(8));
        requests.wake(Job(JobId(1)));
        assert_eq!(due(&mut requests, now), [1, 3]);
        assert_eq!(requests.poll_timeout(), Some(now + PROGRESS));
        assert_eq!(due(&mut requests, now + PROGRESS), [4]);
        assert_eq!((requests.len(), requests.poll_timeout()), (2, None));
    }
}
