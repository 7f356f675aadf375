//! What each online volunteer has done since it connected, and was last told of its score.

use std::cmp::Reverse;
use std::collections::{BTreeMap, VecDeque};
use std::time::Duration;

use taskgrove_protocol::api::Score;
use taskgrove_protocol::limits::{LEADERS, RECENT_JOBS};
use taskgrove_protocol::{FromMaster, JobId, PeerId, Rating};

use super::workers::{WorkerState, Workers};
use crate::Instant;
use crate::host::Host;
use crate::time::SCORE;

#[derive(Default)]
pub struct Scores {
    cards: BTreeMap<PeerId, Scorecard>,
    next_post: Instant,
}

#[derive(Default)]
struct Scorecard {
    /// The latest job first.
    recent: VecDeque<JobCredit>,
    /// When the volunteer was first told of this card.
    since: Option<Instant>,
    told: Option<Score>,
}

/// A volunteer's accepted results in one job.
struct JobCredit {
    job: JobId,
    title: String,
    tasks: u64,
    worth: Duration,
}

impl Scores {
    /// Credits an online volunteer with one result.
    pub fn add(&mut self, peer: PeerId, job: JobId, title: &str, worth: Duration) {
        let recent = &mut self.cards.entry(peer).or_default().recent;
        if let Some(credit) = recent.iter_mut().find(|credit| credit.job == job) {
            credit.tasks += 1;
            credit.worth = credit.worth.saturating_add(worth);
        } else {
            recent.push_front(JobCredit { job, title: title.to_owned(), tasks: 1, worth });
            recent.truncate(RECENT_JOBS);
        }
    }

    pub fn on_left(&mut self, peer: PeerId) {
        self.cards.remove(&peer);
    }

    /// Tells each volunteer whose score has changed, unless that was done a moment ago.
    pub fn post(&mut self, host: &mut Host, workers: &Workers) {
        let mut volunteers = workers.iter().filter(|worker| worker.volunteer.is_some()).peekable();
        if host.now < self.next_post || volunteers.peek().is_none() {
            return;
        }
        self.next_post = host.now + SCORE;
        let ranking = ranking(host);
        let leaders = ranking.iter().take(LEADERS);
        let leaders = leaders.map(|&(points, peer)| (workers.name(host, peer), points.0)).collect();
        let board = Score { ranked: ranking.len() as u32, leaders, ..Score::default() };
        let ranks: BTreeMap<_, _> = ranking.into_iter().map(|(_, peer)| peer).zip(1..).collect();
        for volunteer in volunteers {
            let board = match ranks.get(&volunteer.id).copied() {
                // A stranger learns nobody's name until it has done some work.
                None if volunteer.is_stranger() => Score::default(),
                rank => Score { rank, ..board.clone() },
            };
            self.cards.entry(volunteer.id).or_default().post(host, volunteer, board);
        }
    }
}

impl Scorecard {
    fn post(&mut self, host: &mut Host, volunteer: &WorkerState, board: Score) {
        let (exclusion, rating) =
            (volunteer.exclusion(host, None), host.ledger.rating(volunteer.id));
        let points = |worth| Rating { worth, ..Rating::default() }.points();
        let recent = self.recent.iter().map(|it| (it.title.clone(), it.tasks, points(it.worth)));
        let (points, tasks, time) = (rating.points(), rating.tasks_done, rating.time_done);
        let (recent, since) = (recent.collect(), self.since.get_or_insert(host.now).0);
        let score = Score { exclusion, points, tasks, time, recent, since, ..board };
        if self.told.replace(score.clone()).as_ref() != Some(&score) {
            volunteer.tell(host, FromMaster::Score(Box::new(score)));
        }
    }
}

/// The volunteers that have points, the best first.
fn ranking(host: &Host) -> Vec<(Reverse<u64>, PeerId)> {
    let earners = host.ledger.ratings().map(|(peer, rating)| (Reverse(rating.points()), peer));
    let mut ranking: Vec<_> = earners
        .filter(|&(points, peer)| points.0 > 0 && host.ledger.member(peer).is_none())
        .collect();
    ranking.sort_unstable();
    ranking
}
