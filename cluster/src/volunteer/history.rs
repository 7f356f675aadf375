//! A volunteer's recent results over its whole visit, of which each master knows only a part.

use taskgrove_protocol::api::Score;
use taskgrove_protocol::limits::RECENT_JOBS;

#[derive(Default)]
pub(super) struct History {
    /// The latest score, with the earlier results added.
    pub score: Score,
    /// The results from before `score.since`.
    earlier: Vec<(String, u64, u64)>,
}

impl History {
    pub fn on_score(&mut self, mut score: Score) {
        if score.since != self.score.since {
            self.earlier = std::mem::take(&mut self.score.recent);
        }
        let mut earlier = self.earlier.iter().cloned().peekable();
        // A job may have gone on across the break.
        if let Some((title, tasks, points)) = score.recent.last_mut()
            && let Some(before) = earlier.next_if(|before| before.0 == *title)
        {
            (*tasks, *points) = (tasks.saturating_add(before.1), points.saturating_add(before.2));
        }
        score.recent.extend(earlier);
        score.recent.truncate(RECENT_JOBS);
        self.score = score;
    }
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::*;

    fn results(jobs: &[(&str, u64)]) -> Vec<(String, u64, u64)> {
        jobs.iter().map(|&(title, tasks)| (title.to_owned(), tasks, 10 * tasks)).collect()
    }

    #[test]
    fn results_outlast_a_change_of_master_and_count_once() {
        let mut history = History::default();
        let mut tell = |since, jobs| {
            let (since, recent) = (Duration::from_secs(since), results(jobs));
            history.on_score(Score { since, recent, ..Score::default() });
            history.score.recent.clone()
        };
        tell(9, &[("b", 1), ("a", 5)]);
        tell(9, &[("b", 2), ("a", 5)]);
        assert_eq!(tell(4, &[]), results(&[("b", 2), ("a", 5)]));
        assert_eq!(tell(4, &[("b", 1)]), results(&[("b", 3), ("a", 5)]));
        assert_eq!(tell(4, &[("c", 7), ("b", 4)]), results(&[("c", 7), ("b", 6), ("a", 5)]));
    }
}
