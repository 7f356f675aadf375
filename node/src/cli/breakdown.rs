//! Shows where a job's time went, and says when its tasks are not worth sending.

use std::cmp::Reverse;
use std::time::Duration;

use serde_json::{Value, json};
use taskgrove_machine::text;
use taskgrove_protocol::TimeAccount;

use super::table;

/// Below this much computing for each unit of transfer, further peers add little.
const WORTHWHILE_RATIO: f64 = 3.0;

/// The most peers in the table. The others share one row.
const SHOWN: usize = 20;

const STAGES: [&str; 5] = ["dividing", "queueing", "transfer", "computing", "merging"];

fn stages(account: &TimeAccount) -> [Duration; 5] {
    let &TimeAccount { dividing, queueing, transfer, computing, merging, .. } = account;
    [dividing, queueing, transfer, computing, merging]
}

/// Each peer's account, by name.
pub struct Breakdown<'a>(pub &'a [(String, TimeAccount)]);

impl Breakdown<'_> {
    pub fn text(&self) -> String {
        if self.0.is_empty() {
            return String::new();
        }
        let head = row("PEER", "ATTEMPTS".into(), STAGES.map(str::to_uppercase));
        let rows = self.rows().into_iter().map(|(name, account)| {
            let time =
                |time: Duration| if time.is_zero() { "-".into() } else { text::duration(time) };
            row(&name, account.attempts.to_string(), stages(&account).map(time))
        });
        let ratio = self.ratio().map(|ratio| {
            let digits = if ratio < 1.0 { 3 } else { usize::from(ratio < 100.0) };
            format!("\nThe ratio of computing to transfer is {ratio:.digits$} to 1.")
        });
        let table = table([head].into_iter().chain(rows));
        [table].into_iter().chain(ratio).chain(self.advice()).collect::<Vec<_>>().join("\n")
    }

    pub fn json(&self) -> Value {
        let peer = |(name, account): &(String, TimeAccount)| {
            let mut peer = json!({ "name": name, "attempts": account.attempts });
            for (stage, time) in STAGES.into_iter().zip(stages(account)) {
                peer[stage] = time.as_secs_f64().into();
            }
            peer
        };
        let peers: Value = self.0.iter().map(peer).collect();
        json!({ "peers": peers, "computing_to_transfer": self.ratio(), "advice": self.advice() })
    }

    fn rows(&self) -> Vec<(String, TimeAccount)> {
        let mut rows = self.0.to_vec();
        if rows.len() > SHOWN {
            rows.sort_by_key(|(_, account)| Reverse(account.computing + account.merging));
            let others = rows.split_off(SHOWN - 1);
            rows.push((format!("{} more", others.len()), others.iter().map(|row| row.1).sum()));
        }
        rows
    }

    /// The sum over the peers to which tasks had to travel.
    fn sent(&self) -> TimeAccount {
        self.0.iter().map(|row| row.1).filter(|account| !account.transfer.is_zero()).sum()
    }

    fn ratio(&self) -> Option<f64> {
        let TimeAccount { computing, transfer, .. } = self.sent();
        (!transfer.is_zero()).then(|| computing.div_duration_f64(transfer))
    }

    fn advice(&self) -> Option<String> {
        self.ratio().filter(|&ratio| ratio < WORTHWHILE_RATIO)?;
        let TimeAccount { computing, attempts, .. } = self.sent();
        let each = text::duration(computing.div_f64(attempts.max(1) as f64));
        Some(format!(
            "Tasks of {each} are too small to be worth sending: cut the job into fewer, or give --local."
        ))
    }
}

fn row(name: &str, attempts: String, [a, b, c, d, e]: [String; 5]) -> [String; 7] {
    [name.to_owned(), attempts, a, b, c, d, e]
}

#[cfg(test)]
mod tests {
    use super::*;

    fn peer(name: &str, computing_ms: u64, transfer_ms: u64) -> (String, TimeAccount) {
        let [computing, transfer] = [computing_ms, transfer_ms].map(Duration::from_millis);
        (name.into(), TimeAccount { attempts: 1000, computing, transfer, ..TimeAccount::default() })
    }

    #[test]
    fn the_ratio_leaves_out_the_master_whose_tasks_never_travel() {
        let peers = [peer("master", 9000, 0), peer("a", 300, 10), peer("b", 500, 30)];
        assert_eq!((Breakdown(&peers).ratio(), Breakdown(&peers).advice()), (Some(20.0), None));
        assert_eq!(Breakdown(&peers[..1]).ratio(), None);
    }

    #[test]
    fn tasks_that_travel_for_longer_than_they_run_earn_advice() {
        let advice = Breakdown(&[peer("a", 4, 50)]).advice();
        assert!(advice.is_some_and(|advice| advice.starts_with("Tasks of 4 µs are too small")));
    }
}
