//! The flags that say who computes: which nodes, at what shares, and with which volunteers.

use std::time::Duration;

use anyhow::anyhow;
use taskgrove_machine::profile::cores;
use taskgrove_machine::text;
use taskgrove_protocol::limits::{NODES, UNPROVEN_PER_ADDRESS};
use taskgrove_tools::bench::{Crowd, MOST_LOCAL_NODES, Testbed, fair_share};

use super::list::{self, List};
use crate::cli::Exit;
use crate::cli::output::notice;
use crate::cli::units::{percent, seconds};

const DEFAULT_NODES: [usize; 6] = [1, 2, 3, 4, 6, 8];

/// A volunteer needs a good part of this to start and to connect.
const SHORTEST_STAY: Duration = Duration::from_millis(500);

#[derive(clap::Args)]
#[command(next_help_heading = "Who computes")]
pub struct PeerArgs {
    /// Run each job on the first k nodes, for each k [default: 1,2,3,4,6,8]
    #[arg(long, value_name = "LIST", value_parser = list::of::<usize>(1..=NODES as u64))]
    nodes: Option<List<usize>>,
    /// The share of a core for local nodes: one for all, or one each [default: 100, or an equal
    /// share if they outnumber the cores]
    #[arg(long, value_name = "PERCENT,…", value_delimiter = ',', value_parser = percent)]
    cpu: Vec<u8>,
    /// Measure again with volunteers: those that are online, and N that are started here
    #[arg(long, value_name = "N", num_args = 0..=1, default_missing_value = "0")]
    #[arg(value_parser = clap::value_parser!(u8).range(..=UNPROVEN_PER_ADDRESS as i64))]
    volunteers: Option<u8>,
    /// Give those N each of these shares of a core in turn [default: a fair share]
    #[arg(long, value_name = "PERCENT,…", value_delimiter = ',', value_parser = percent)]
    volunteer_cpu: Vec<u8>,
    /// Have them leave and be replaced after each of these times in turn [default: forever]
    #[arg(long, value_name = "SECONDS,…", value_delimiter = ',', value_parser = stay)]
    volunteer_stay: Vec<Stay>,
}

#[derive(Clone, Copy)]
struct Stay(Option<Duration>);

impl PeerArgs {
    /// Refuses flags that would do nothing.
    pub fn check(&self, has_cluster: bool) -> Result<(), Exit> {
        let shapes_crowd = !(self.volunteer_cpu.is_empty() && self.volunteer_stay.is_empty());
        let mistake = if has_cluster && !self.cpu.is_empty() {
            "--cpu is for the nodes that bench starts; add --local, or give it to `taskgrove node`"
        } else if shapes_crowd && self.started_volunteers() == 0 {
            "--volunteer-cpu and --volunteer-stay need --volunteers N, with N of 1 or more"
        } else if !has_cluster && self.volunteers == Some(0) {
            "with no cluster, no volunteer is online; start some with --volunteers N"
        } else {
            return Ok(());
        };
        Err(Exit::usage(mistake))
    }

    /// The numbers of nodes to measure on a live cluster.
    pub fn live_counts(&self, testbed: &Testbed) -> Result<Vec<usize>, Exit> {
        let online = testbed.nodes.len();
        if online == 0 {
            let advice = "resume one, or start one with --threads 1";
            return Err(anyhow!("no online node has a thread; {advice}").into());
        }
        self.counts(online, &format!("the cluster has {} computing", nodes(online)))
    }

    /// The same for local nodes, and the share of a core for each node to start.
    pub fn local_counts(&self) -> Result<(Vec<usize>, Vec<u8>), Exit> {
        let counts = match self.cpu.len() {
            shares @ 2..=MOST_LOCAL_NODES => {
                self.counts(shares, &format!("--cpu has shares for {}", nodes(shares)))?
            }
            _ => {
                self.counts(MOST_LOCAL_NODES, &format!("bench starts {MOST_LOCAL_NODES} at most"))?
            }
        };
        let most = counts.last().copied().unwrap_or(1);
        let shares = match self.cpu[..] {
            [] => vec![self.fair_share(most); most],
            [share] => vec![share; most],
            _ => self.cpu[..most].to_vec(),
        };
        Ok((counts, shares))
    }

    /// One for each throttle with each stay.
    pub fn crowds(&self, local_nodes: usize) -> Vec<Crowd> {
        let Some(count) = self.volunteers.map(usize::from) else { return Vec::new() };
        let shares = or_default(&self.volunteer_cpu, self.fair_share(local_nodes));
        let stays = or_default(&self.volunteer_stay, Stay(None));
        let mut crowds = Vec::new();
        for cpu_percent in shares {
            for crowd in stays.iter().map(|&Stay(stay)| Crowd { count, cpu_percent, stay }) {
                if !crowds.contains(&crowd) {
                    crowds.push(crowd);
                }
            }
        }
        crowds
    }

    /// `limit` says why there can be no more than `most`.
    fn counts(&self, most: usize, limit: &str) -> Result<Vec<usize>, Exit> {
        let wanted = self.nodes.as_ref().map_or(&DEFAULT_NODES[..], |List(counts)| counts);
        let (possible, beyond) = wanted.split_at(wanted.partition_point(|&count| count <= most));
        let beyond = beyond.iter().map(usize::to_string).collect::<Vec<_>>().join(", ");
        match self.nodes {
            _ if beyond.is_empty() => {}
            Some(_) => return Err(Exit::usage(format!("--nodes asks for {beyond}, but {limit}"))),
            None => notice(format_args!("Leaving out {beyond} nodes, since {limit}")),
        }
        Ok(possible.to_vec())
    }

    fn fair_share(&self, local_nodes: usize) -> u8 {
        fair_share(local_nodes + self.started_volunteers(), cores())
    }

    fn started_volunteers(&self) -> usize {
        self.volunteers.map_or(0, usize::from)
    }
}

fn or_default<T: Clone>(given: &[T], default: T) -> Vec<T> {
    if given.is_empty() { vec![default] } else { given.to_vec() }
}

fn nodes(count: usize) -> String {
    text::count(count as u64, "node")
}

fn stay(text: &str) -> Result<Stay, String> {
    match seconds(text) {
        _ if text == "forever" => Ok(Stay(None)),
        Ok(stay) if stay >= SHORTEST_STAY => Ok(Stay(Some(stay))),
        _ => Err(format!("expected {} seconds or more, or forever", SHORTEST_STAY.as_secs_f64())),
    }
}
