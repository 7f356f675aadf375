//! What the page is shown, and how often.

use std::collections::VecDeque;
use std::time::Duration;

use serde::Serialize;
use taskgrove_cluster::Instant;
use taskgrove_cluster::volunteer::{self, State};
use taskgrove_protocol::api::Score;
use taskgrove_protocol::volunteer::Rejection;

/// The least time between two views.
const FRAME: Duration = Duration::from_millis(100);
/// The speed is an average over this long.
const WINDOW: Duration = Duration::from_secs(3);

/// `View` in `web/volunteer.d.ts`, which explains the fields.
#[derive(Debug, Clone, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
#[expect(missing_docs)]
pub struct View {
    pub state: &'static str,
    pub detail: String,
    pub title: String,
    pub host: String,
    pub name: String,
    pub tasks_done: u64,
    pub tasks_per_second: f32,
    pub cores: u16,
    pub cpu_percent: u8,
    pub max_cores: u16,
    pub credit: Credit,
    pub has_moved: bool,
    pub is_new: bool,
}

/// `Credit` in `web/volunteer.d.ts`, which explains the fields.
#[derive(Debug, Clone, PartialEq, Serialize)]
#[expect(missing_docs)]
pub struct Credit {
    pub points: u64,
    pub seconds: u64,
    pub rank: Option<u32>,
    pub ranked: u32,
    pub leaders: Vec<(String, u64)>,
    pub recent: Vec<(String, u64, u64)>,
}

impl From<Score> for Credit {
    fn from(Score { points, time, rank, ranked, leaders, recent, .. }: Score) -> Self {
        Self { points, seconds: time.as_secs(), rank, ranked, leaders, recent }
    }
}

/// The view's state and detail.
pub fn describe(view: &volunteer::View, is_paused: bool) -> (&'static str, String) {
    let name = match &view.state {
        State::Refused(Rejection::WrongToken) => "wrong-token",
        State::Refused(Rejection::Replaced) => "other-tab",
        State::Refused(why @ Rejection::OtherVersion { .. }) => {
            return ("other-version", why.to_string());
        }
        State::Refused(why @ Rejection::Misbehaved(_)) => return ("failed", why.to_string()),
        _ if is_paused => "paused",
        State::Connecting => "connecting",
        State::Unreachable => "unreachable",
        State::Idle if let Some(why) = view.score.hindrance() => return ("excluded", why),
        State::Idle if view.is_stranger => return ("stranger", format!("Its id is {}.", view.id)),
        State::Idle => "idle",
        State::Working => "working",
    };
    (name, String::new())
}

#[derive(Default)]
pub struct ViewPacer {
    shown: Option<View>,
    next_frame: Instant,
    /// Whether the next frame may differ even if nothing more happens.
    is_stale: bool,
    /// The number of tasks done at each recent frame.
    counts: VecDeque<(Instant, u64)>,
}

impl ViewPacer {
    /// Notes that the view may have changed, and tells whether it is time for a frame.
    pub fn is_due(&mut self, now: Instant) -> bool {
        self.is_stale = true;
        self.next_frame <= now
    }

    /// The view with its speed filled in, if it has changed.
    pub fn refresh(&mut self, now: Instant, mut view: View) -> Option<View> {
        view.tasks_per_second = self.speed(now, view.tasks_done);
        self.next_frame = now + FRAME;
        self.is_stale = view.tasks_per_second > 0.0;
        if self.shown.as_ref() == Some(&view) {
            return None;
        }
        self.shown = Some(view.clone());
        Some(view)
    }

    pub fn poll_timeout(&self) -> Option<Instant> {
        self.is_stale.then_some(self.next_frame)
    }

    fn speed(&mut self, now: Instant, done: u64) -> f32 {
        self.counts.push_back((now, done));
        while self.counts.get(1).is_some_and(|&(at, _)| now - at >= WINDOW) {
            self.counts.pop_front();
        }
        let (then, done_then) = self.counts[0];
        (done - done_then) as f32 / (now - then).max(FRAME).as_secs_f32()
    }
}
