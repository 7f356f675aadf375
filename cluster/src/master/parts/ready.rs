//! The jobs that have ready tasks, by what those need and then by whose turn it is.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use taskgrove_protocol::{BlobId, JobId, PeerId, Spec};

use super::jobs::Backlog;
use super::rosters::RosterId;

/// Says which peers a queue is for. A roster stands for the needs that its jobs share.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum QueueId {
    Shared(RosterId),
    Check(RosterId),
    Confirm(RosterId),
    Booked(PeerId),
}

const FIRST_BOOKED: QueueId = QueueId::Booked(PeerId([0; 32]));

#[derive(Default)]
pub struct ReadyQueues {
    /// The queues that have a job in them.
    queues: BTreeMap<QueueId, JobQueue>,
    jobs: BTreeMap<JobId, Entry>,
    /// How many jobs there have been.
    count: u64,
    users: BTreeMap<UserId, Account>,
    /// The service of the user who went last. Nobody may fall behind this and then crowd out the rest.
    floor: Duration,
}

/// The hash of a user's name.
type UserId = BlobId;

#[derive(Default)]
struct Account {
    jobs: usize,
    /// The core time that all the user's jobs have been given.
    served: Duration,
    /// The service of the user's job that went last, which none of the others may fall behind.
    floor: Duration,
}

/// The highest is the least.
type Priority = Reverse<i16>;

#[derive(Default)]
struct JobQueue {
    by_age: BTreeSet<((Priority, u64), JobId)>,
    /// The jobs that do not yield to older ones, by whose turn it is.
    by_claim: BTreeMap<(Priority, UserId), BTreeSet<(Claim, JobId)>>,
    /// How many of the jobs yield to older ones.
    yielding: usize,
    backlog: Backlog,
}

/// Of one user's jobs of one priority, that with the least goes next.
#[derive(Default, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Claim {
    /// The core time that the job has been given.
    served: Duration,
    /// The oldest job has the least.
    seniority: u64,
}

struct Entry {
    group: (Priority, UserId),
    claim: Claim,
    yields_to_older: bool,
    queues: Vec<(QueueId, Backlog)>,
}

impl ReadyQueues {
    /// Adds a job that is younger than all the others, and in no queue yet.
    pub fn insert(&mut self, job: JobId, spec: &Spec) {
        self.count += 1;
        let user = BlobId::of(spec.user().unwrap_or_default().as_bytes());
        self.users.entry(user).or_default().jobs += 1;
        let group = (Reverse(spec.scheduling.priority), user);
        let claim = Claim { served: Duration::ZERO, seniority: self.count };
        self.jobs.insert(job, Entry { group, claim, yields_to_older: false, queues: Vec::new() });
    }

    pub fn remove(&mut self, job: JobId) {
        self.update(job, false, std::iter::empty());
        let Some(Entry { group: (_, user), .. }) = self.jobs.remove(&job) else { return };
        self.users.entry(user).and_modify(|account| account.jobs -= 1);
        self.users.extract_if(user..=user, |_, account| account.jobs == 0).next();
    }

    /// The oldest job has the least.
    pub fn seniority(&self, job: JobId) -> Option<u64> {
        Some(self.jobs.get(&job)?.claim.seniority)
    }

    /// Puts a job in these queues, and in no others.
    pub fn update(
        &mut self,
        job: JobId,
        yields_to_older: bool,
        queues: impl Iterator<Item = (QueueId, Backlog)> + Clone,
    ) {
        let Some(entry) = self.jobs.get_mut(&job) else { return };
        if entry.yields_to_older == yields_to_older
            && queues.clone().eq(entry.queues.iter().copied())
        {
            return;
        }
        for (id, backlog) in entry.queues.drain(..) {
            let queue = self.queues.get_mut(&id).expect("a queue with a job exists");
            queue.by_age.remove(&((entry.group.0, entry.claim.seniority), job));
            queue.by_claim.entry(entry.group).and_modify(|it| _ = it.remove(&(entry.claim, job)));
            queue.by_claim.extract_if(entry.group..=entry.group, |_, it| it.is_empty()).next();
            queue.yielding -= usize::from(entry.yields_to_older);
            queue.backlog.tasks -= backlog.tasks;
            queue.backlog.time -= backlog.time;
            if queue.by_age.is_empty() {
                self.queues.remove(&id);
            }
        }
        entry.yields_to_older = yields_to_older;
        entry.queues.extend(queues);
        for &(id, backlog) in &entry.queues {
            let queue = self.queues.entry(id).or_default();
            queue.by_age.insert(((entry.group.0, entry.claim.seniority), job));
            match yields_to_older {
                true => queue.yielding += 1,
                false => {
                    _ = queue.by_claim.entry(entry.group).or_default().insert((entry.claim, job))
                }
            }
            queue.backlog.tasks += backlog.tasks;
            queue.backlog.time += backlog.time;
        }
    }

    /// The queues that a job is in.
    pub fn queues_of(&self, job: JobId) -> &[(QueueId, Backlog)] {
        self.jobs.get(&job).map_or(&[], |entry| &entry.queues)
    }

    /// A task of `job` has been leased, and is expected to take `time`.
    pub fn charge(&mut self, job: JobId, time: Duration) {
        let mut floor = self.floor;
        self.change_service(job, |user, job| {
            (floor, user.floor) = (user.served.max(floor), job.max(user.floor));
            user.served = floor.saturating_add(time);
            user.floor.saturating_add(time)
        });
        self.floor = floor;
    }

    /// A task that was `expected` to take one time `took` another.
    pub fn correct(&mut self, job: JobId, expected: Duration, took: Duration) {
        let corrected = |served: Duration| served.saturating_add(took).saturating_sub(expected);
        self.change_service(job, |user, job| {
            user.served = corrected(user.served);
            corrected(job)
        });
    }

    /// `change` is given the account of the job's user and the job's own service, and returns the latter.
    fn change_service(
        &mut self,
        job: JobId,
        change: impl FnOnce(&mut Account, Duration) -> Duration,
    ) {
        let Some(Entry { group, claim, queues, .. }) = self.jobs.get_mut(&job) else { return };
        let old = *claim;
        claim.served = change(self.users.entry(group.1).or_default(), old.served);
        for (id, _) in queues {
            let queue = self.queues.get_mut(id).expect("a queue with a job exists");
            if let Some(jobs) = queue.by_claim.get_mut(group)
                && jobs.remove(&(old, job))
            {
                jobs.insert((*claim, job));
            }
        }
    }

    /// The queues that have jobs and are not one peer's own.
    pub fn common(&self) -> impl Iterator<Item = QueueId> {
        self.queues.range(..FIRST_BOOKED).map(|(&id, _)| id)
    }

    /// The peers that tasks are booked for.
    pub fn booked_peers(&self) -> impl Iterator<Item = PeerId> {
        self.queues.range(FIRST_BOOKED..).filter_map(|(id, _)| match *id {
            QueueId::Booked(peer) => Some(peer),
            _ => None,
        })
    }

    /// The jobs that have booked tasks.
    pub fn booked_jobs(&self) -> BTreeSet<JobId> {
        let queues = self.queues.range(FIRST_BOOKED..);
        queues.flat_map(|(_, queue)| &queue.by_age).map(|&(_, job)| job).collect()
    }

    /// The jobs that have booked tasks for `peer`.
    pub fn booked_for(&self, peer: PeerId) -> impl Iterator<Item = JobId> {
        self.queues.get(&QueueId::Booked(peer)).into_iter().flat_map(|it| &it.by_age).map(|it| it.1)
    }

    /// What all jobs together have booked for `peer`.
    pub fn backlog(&self, peer: PeerId) -> Backlog {
        self.queues.get(&QueueId::Booked(peer)).map(|queue| queue.backlog).unwrap_or_default()
    }

    /// The task of the job whose turn it is on `peer`, which takes from its own queue and from
    /// those that it `serves`. Of the jobs for which `task_of` finds one, that is the one of the highest
    /// priority, then of the least served user, and then the least served itself. A job that yields to older ones competes only while it is the oldest.
    pub fn next<T>(
        &self,
        peer: PeerId,
        serves: impl Fn(QueueId) -> bool,
        task_of: impl Fn(JobId) -> Option<T>,
    ) -> Option<T> {
        let common = self.queues.range(..FIRST_BOOKED).filter(|(id, _)| serves(**id));
        let queues = common.map(|(_, queue)| queue).chain(self.queues.get(&QueueId::Booked(peer)));
        let rank = |(priority, user): &(Priority, UserId), claim: Claim| {
            (*priority, self.users[user].served, claim)
        };
        let mut neediest = None;
        for (group, jobs) in queues.clone().flat_map(|queue| &queue.by_claim) {
            let ranked = jobs.iter().map(|&(claim, job)| (rank(group, claim), job));
            let mut better =
                ranked.take_while(|it| neediest.as_ref().is_none_or(|(best, _)| it.0 < *best));
            neediest = better.find_map(|(rank, job)| Some((rank, task_of(job)?))).or(neediest);
        }
        let oldest_in = |queue: &JobQueue| {
            queue.by_age.iter().find_map(|&(age, job)| Some((age, &self.jobs[&job], task_of(job)?)))
        };
        let has_yielding = queues.clone().any(|queue| queue.yielding > 0);
        let oldest = has_yielding.then(|| queues.filter_map(oldest_in).min_by_key(|it| it.0));
        let oldest = oldest.flatten().map(|(_, job, task)| (rank(&job.group, job.claim), task));
        Some(oldest.into_iter().chain(neediest).min_by_key(|it| it.0)?.1)
    }
}

#[cfg(test)]
mod tests {
    use std::cell::Cell;

    use super::*;
    use crate::master::parts::testing::spec;

    const PEER: PeerId = PeerId([7; 32]);
    const OURS: QueueId = QueueId::Shared(RosterId(1));
    const THEIRS: QueueId = QueueId::Shared(RosterId(2));

    /// The jobs are numbered from 1, each with its queue and whether it yields to older ones.
    fn queues(jobs: impl IntoIterator<Item = (QueueId, bool)>) -> ReadyQueues {
        let mut ready = ReadyQueues::default();
        for (job, (queue, yields)) in (1..).map(JobId).zip(jobs) {
            ready.insert(job, &spec());
            ready.update(job, yields, [(queue, Backlog::default())].into_iter());
        }
        ready
    }

    /// Which jobs get the next tasks, if a task of job `n` takes `n` seconds.
    fn turns(ready: &mut ReadyQueues, count: usize) -> Vec<u64> {
        let turn = |_| {
            let job = ready.next(PEER, |queue| queue == OURS, Some).unwrap();
            ready.charge(job, Duration::from_secs(job.0));
            job.0
        };
        (0..count).map(turn).collect()
    }

    #[test]
    fn jobs_get_equal_time_from_the_peers_that_serve_them() {
        let mut ready = queues([(OURS, false), (THEIRS, false), (OURS, false)]);
        assert_eq!(turns(&mut ready, 8), [1, 3, 1, 1, 1, 3, 1, 1]);
    }

    #[test]
    fn a_job_that_yields_runs_only_once_it_is_the_oldest() {
        let mut ready = queues([(OURS, false), (QueueId::Booked(PEER), true), (OURS, false)]);
        assert_eq!(turns(&mut ready, 3), [1, 3, 1]);
        ready.remove(JobId(1));
        assert_eq!(turns(&mut ready, 3), [2, 2, 3]);
    }

    #[test]
    fn a_late_job_does_not_make_up_for_the_time_before_it() {
        let mut ready = queues([(OURS, false)]);
        turns(&mut ready, 100);
        ready.insert(JobId(2), &spec());
        ready.update(JobId(2), false, [(OURS, Backlog::default())].into_iter());
        assert_eq!(turns(&mut ready, 4), [2, 1, 1, 2]);
    }

    #[test]
    fn users_share_equally_within_the_highest_priority() {
        let mut ready = ReadyQueues::default();
        for (job, user, priority) in [(1, "a", 0), (2, "a", 0), (3, "b", 0), (4, "c", -1)] {
            let mut spec = Spec { login: Some(user.to_owned()), ..spec() };
            spec.scheduling.priority = priority;
            ready.insert(JobId(job), &spec);
            ready.update(JobId(job), false, [(OURS, Backlog::default())].into_iter());
        }
        let turns = turns(&mut ready, 700);
        let seconds = |job| turns.iter().filter(|&&it| it == job).sum::<u64>();
        assert_eq!([1, 2, 3, 4].map(|job| (seconds(job) + 50) / 100), [3, 3, 6, 0]);
    }

    #[test]
    fn only_one_of_a_thousand_jobs_is_looked_at() {
        let ready = queues([(OURS, false), (THEIRS, false)].repeat(500));
        let looks = Cell::new(0);
        ready.next(PEER, |queue| queue == OURS, |_| Some(looks.replace(looks.get() + 1)));
        assert_eq!(looks.get(), 1);
    }
}
