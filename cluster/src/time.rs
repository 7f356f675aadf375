//! The core's clock, and every interval that it measures.

use std::ops::{Add, Sub};
use std::time::Duration;

/// A reading of one node's monotonic clock. It means nothing to any other node.
#[derive(Debug, Default, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Instant(pub Duration);

impl Add<Duration> for Instant {
    type Output = Self;

    fn add(self, later_by: Duration) -> Self {
        Self(self.0.saturating_add(later_by))
    }
}

impl Sub for Instant {
    type Output = Duration;

    fn sub(self, earlier: Self) -> Duration {
        self.0.saturating_sub(earlier.0)
    }
}

/// When a chore is next due.
#[derive(Default)]
pub(crate) struct Interval(Instant);

impl Interval {
    /// Returns whether the chore is due. It is then next due after `period`.
    pub fn tick(&mut self, now: Instant, period: Duration) -> bool {
        let is_due = self.0 <= now;
        if is_due {
            self.0 = now + period;
        }
        is_due
    }

    pub fn next(&self) -> Instant {
        self.0
    }
}

/// A moving average in which the last few times count most.
pub(crate) fn smooth(average: Option<Duration>, took: Duration) -> Duration {
    average.map_or(bounded(took), |average| (average * 3 + bounded(took)) / 4)
}

/// Times come from peers and users, and are held between a microsecond and a year so that sums and
/// ratios of them stay in range.
pub(crate) fn bounded(time: Duration) -> Duration {
    time.clamp(Duration::from_micros(1), Duration::from_hours(365 * 24))
}

const fn ms(milliseconds: u64) -> Duration {
    Duration::from_millis(milliseconds)
}

// Links

/// The time between a node's heartbeats.
pub const HEARTBEAT: Duration = ms(250);
/// A link that is silent for this long is taken for dead.
pub const SILENCE: Duration = ms(1500);
/// A new link that the star does not need is kept this long, so that both ends learn from it.
pub(crate) const LINGER: Duration = ms(3000);
/// The least pause before an address is dialled again.
pub(crate) const REDIAL: Duration = ms(500);
/// The pause before a dial grows by this for each address that fails, which bounds the dials per second.
pub(crate) const REDIAL_EACH: Duration = ms(100);

// Elections

/// How long the first and the second standby go without a master before they claim.
pub(crate) const STANDBY_CLAIMS: [Duration; 2] = [ms(100), ms(500)];
/// How long a node goes without a master before it dials every address that it knows.
pub(crate) const SEARCH: Duration = ms(300);
/// How long any other node goes without a master before it claims.
pub(crate) const CLAIM: Duration = ms(800);
/// The most that is added to [`CLAIM`] at random, so that nodes seldom claim together.
pub(crate) const CLAIM_JITTER: Duration = ms(400);
/// How long a new master merges the others' records before it acts on them.
pub(crate) const GATHER: Duration = ms(500);

// Records

/// The time between batches of results to a standby, and to the disk. Most results collapse into their
/// parent's before they are due.
pub(crate) const BATCH: Duration = ms(200);
/// How long the record of a finished job may wait for the disk.
pub(crate) const ENDED: Duration = ms(3);
/// The least time between two requests to save, for any node but the first standby.
pub(crate) const BURST: Duration = ms(5);
/// How long a blob that nothing speaks of is kept, since a job that does may be on its way.
pub(crate) const BLOB_GRACE: Duration = Duration::from_mins(10);
/// How long a job waits for the nodes that hold a result's blobs, before it computes that again.
pub(crate) const LOST: Duration = Duration::from_secs(15);
/// The time between two searches for blobs that nothing speaks of.
pub(crate) const BLOB_COLLECTION: Duration = Duration::from_secs(30);

// Dispatch

/// How much work each of a peer's threads is given in advance, to cover the round trip.
pub(crate) const LOOKAHEAD: Duration = ms(20);
/// The longest that a worker sits on a result to fill a batch.
pub(crate) const REPORT: Duration = ms(10);
/// The longest that a worker sits on a task's progress or checkpoint. Only the latest is sent.
pub(crate) const NOTE: Duration = ms(200);
/// Only tasks that are quicker than this are fused. Beside longer ones, dispatch costs little.
pub(crate) const TINY_TASK: Duration = Duration::from_micros(200);
/// A node gives a fused task up after this long, since others could be sharing its leaves.
pub(crate) const FUSED_LIMIT: Duration = ms(100);
/// After an impure task that took less than this, the next ones may wait with the driver, so that its
/// threads need not ask the core for each.
pub(crate) const QUICK_PROGRAM: Duration = ms(4);
/// Impure tasks that wait with the driver are recalled once no quick one has ended for this long.
pub(crate) const RECALL: Duration = ms(10);
/// A worker gives back a task that it could not start within this time.
pub(crate) const QUEUED: Duration = ms(150);
/// The time between two looks at the running attempts for slow ones.
pub(crate) const REVIEW: Duration = ms(20);
/// No attempt is overdue before this, however short its job's other tasks are.
pub(crate) const PATIENCE: Duration = ms(1000);
/// The time between two records of what a running job has cost.
pub(crate) const BILL: Duration = Duration::from_secs(5);

/// An impure task on a silent node starts elsewhere after as long as it had run, within these bounds.
/// A new master waits the shorter time for nodes that may be starting such tasks without it.
pub(crate) const GRACE: [Duration; 2] = [Duration::from_secs(5), Duration::from_secs(60)];

// Volunteers

/// The time between a node's heartbeats to a volunteer, each of which it answers.
pub(crate) const VOLUNTEER_HEARTBEAT: Duration = ms(1000);
/// A volunteer that is silent for this long loses its tasks. SCTP repeats a lost packet after a second.
pub(crate) const VOLUNTEER_SILENCE: Duration = ms(4000);
/// A volunteer moves on from a node that is silent for this long, or takes this long to connect.
pub(crate) const GATEWAY_SILENCE: Duration = ms(3500);
/// The time between a volunteer's tries once it has tried every node.
pub(crate) const REJOIN: Duration = ms(1000);
/// What [`LOOKAHEAD`] grows to over a volunteer's stay.
pub(crate) const VOLUNTEER_LOOKAHEAD: Duration = ms(200);
/// [`QUEUED`], for a volunteer.
pub(crate) const VOLUNTEER_QUEUED: Duration = ms(800);

// Trust

/// The longest that a volunteer's first results in a job wait for chance to have one checked.
pub(crate) const HOLD: Duration = ms(1000);
/// How long a qualification holds.
pub(crate) const REQUALIFY: Duration = Duration::from_mins(10);
/// How long a peer that qualifies again still counts as qualified.
pub(crate) const EXAM: Duration = Duration::from_secs(10);
/// How long after failing an exam a peer may try again.
pub(crate) const RESIT: Duration = Duration::from_mins(1);
/// The time between two messages that tell a volunteer its score.
pub(crate) const SCORE: Duration = ms(1000);

// Requests

/// How long a `Wait` is held before it is answered with the job's progress.
pub(crate) const PROGRESS: Duration = ms(200);
/// How long the answer to a `Submit` is held, so that it can carry a short job's result.
pub(crate) const SHORT_JOB: Duration = ms(2);
/// How long a request waits for a master, or for a blob, before it is refused.
pub(crate) const REQUEST: Duration = ms(5000);

/// How long a session may go without a word from its client, before it is cancelled.
pub(crate) const ABANDONED: Duration = Duration::from_secs(30);

/// How long a dashboard's login link is good for.
pub(crate) const LOGIN: Duration = Duration::from_mins(10);

/// How long a dashboard's session lasts.
pub(crate) const SESSION: Duration = Duration::from_hours(12);
