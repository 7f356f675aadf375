//! Tells volunteers and operators what each peer has earned.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::ops::Bound::{Excluded, Unbounded};
use std::time::Duration;

use taskgrove_protocol::api::{Rated, Response, Score, Site};
use taskgrove_protocol::limits::{LEADERS, RECENT_JOBS, SITES};
use taskgrove_protocol::{FromMaster, JobId, PeerId, Rating, frame};

use crate::master::Master;
use crate::node::Host;
use crate::time::SCORE;

/// What one volunteer has done on this visit, and was last told.
#[derive(Default)]
pub(in crate::master) struct Card {
    /// The latest job first.
    recent: VecDeque<Line>,
    told: Option<Score>,
}

/// Its accepted results in one job.
struct Line {
    job: JobId,
    title: String,
    tasks: u64,
    worth: Duration,
}

impl Card {
    pub(super) fn add(&mut self, job: JobId, title: &str, worth: Duration) {
        if let Some(line) = self.recent.iter_mut().find(|line| line.job == job) {
            line.tasks += 1;
            line.worth = line.worth.saturating_add(worth);
        } else {
            self.recent.push_front(Line { job, title: title.to_owned(), tasks: 1, worth });
            self.recent.truncate(RECENT_JOBS);
        }
    }

    fn lines(&self) -> Vec<(String, u64, u64)> {
        let points = |worth| Rating { worth, ..Rating::default() }.points();
        self.recent
            .iter()
            .map(|line| (line.title.clone(), line.tasks, points(line.worth)))
            .collect()
    }
}

impl Master {
    /// Records the ratings, and tells each volunteer whose score has changed.
    pub(in crate::master) fn post_scores(&mut self, host: &mut Host) {
        self.ratings.record(host);
        for (&peer, worker) in &mut self.workers {
            worker.trust = self.ratings.trust(&host.ledger, peer);
        }
        let volunteers = self.workers.keys().copied().filter(|&peer| self.is_volunteer(peer));
        let volunteers: Vec<_> = volunteers.collect();
        if host.now < self.next_scores || volunteers.is_empty() {
            return;
        }
        self.next_scores = host.now + SCORE;
        let ranking = ranking(host);
        let leaders = ranking.iter().take(LEADERS);
        let leaders = leaders.map(|&(points, peer)| (self.name(host, peer), points.0)).collect();
        let board = Score { ranked: ranking.len() as u32, leaders, ..Score::default() };
        let ranks: BTreeMap<_, _> = ranking.into_iter().map(|(_, peer)| peer).zip(1..).collect();
        for peer in volunteers {
            let board = match ranks.get(&peer).copied() {
                // A stranger learns nobody's name until it has done some work.
                None if self.is_stranger(peer) => Score::default(),
                rank => Score { rank, ..board.clone() },
            };
            self.post_score(host, peer, board);
        }
    }

    fn post_score(&mut self, host: &mut Host, peer: PeerId, board: Score) {
        let (exclusion, rating) = (self.exclusion(host, peer, None), host.ledger.rating(peer));
        let Some(worker) = self.workers.get_mut(&peer) else { return };
        let Some(card) = worker.visit.as_mut().map(|visit| &mut visit.card) else { return };
        let (points, tasks, time) = (rating.points(), rating.tasks_done, rating.time_done);
        let score = Score { exclusion, points, tasks, time, recent: card.lines(), ..board };
        if card.told.replace(score.clone()).as_ref() != Some(&score) {
            worker.tell(host, peer, FromMaster::Score(Box::new(score)));
        }
    }

    pub(in crate::master) fn sites(host: &Host) -> Response {
        let mut sites = BTreeMap::new();
        for (peer, rating) in host.ledger.ratings() {
            let name = host.ledger.volunteer(peer).map(|volunteer| &volunteer.site);
            let Some(name) = name.filter(|name| !name.is_empty()) else { continue };
            let site =
                sites.entry(name).or_insert_with(|| Site { name: name.clone(), ..Site::default() });
            site.volunteers += 1;
            site.tasks = site.tasks.saturating_add(rating.tasks_done);
            site.points = site.points.saturating_add(rating.points());
        }
        let mut sites: Vec<_> = sites.into_values().collect();
        sites.sort_by_key(|site| Reverse((site.points, site.tasks)));
        sites.truncate(SITES);
        Response::Sites(sites)
    }

    /// The peers that are online, or that the cluster has a record of.
    pub(super) fn known(&self, host: &Host) -> BTreeSet<PeerId> {
        let rated = host.ledger.ratings().map(|(peer, _)| peer);
        rated.chain(host.ledger.ruled()).chain(self.workers.keys().copied()).collect()
    }

    pub(in crate::master) fn rated(&self, host: &Host, last: Option<PeerId>) -> Response {
        let (ledger, known) = (&host.ledger, self.known(host));
        let mut page =
            known.range((last.map_or(Unbounded, Excluded), Unbounded)).map(|&id| Rated {
                id,
                name: self.name(host, id),
                is_volunteer: ledger.member(id).is_none(),
                is_stranger: ledger.member(id).is_none() && !self.is_admitted(host, id),
                is_barred: ledger.is_barred(id),
                rating: self.ratings.get(ledger, id),
                reliability: self.ratings.reliability(ledger, id),
                trust: self.ratings.trust(ledger, id),
            });
        Response::Ratings(frame::batch(&mut page))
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
