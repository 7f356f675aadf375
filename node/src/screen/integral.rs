//! The integral that `s` starts.

use std::time::Duration;

use anyhow::Result;
use taskgrove_client::Client;
use taskgrove_integral::{Integral, Problem};
use taskgrove_jobs::integration;
use taskgrove_machine::Blobs;
use taskgrove_protocol::Spec;
use taskgrove_protocol::limits::LISTED_TASKS;
use taskgrove_tools::bench::{Testbed, depth_lasting};

/// An integral that is sized for the cluster takes it once or twice this long.
const WATCHED: Duration = Duration::from_secs(4);

/// Such an integral has enough tasks to show each peer's share grow.
const TASKS_A_THREAD: u64 = 64;

#[derive(Clone)]
pub enum ScreenIntegral {
    /// As the node's flags give it.
    Given(Problem),
    /// Its depth and its tasks are chosen at each start, so that it lasts long enough to watch.
    Sized(Integral),
}

impl ScreenIntegral {
    pub(super) fn describe(&self) -> String {
        match self {
            Self::Given(problem) => integration::describe(problem),
            Self::Sized(whole) => integration::describe(&Problem::Fixed(whole.clone())),
        }
    }

    pub(super) fn method(&self) -> String {
        match self {
            Self::Given(problem) => integration::method(problem),
            Self::Sized(whole) => format!("{} rule, with points for a few seconds", whole.rule),
        }
    }

    pub(super) async fn spec(self, client: &mut Client) -> Result<Spec> {
        let problem = match self {
            Self::Given(problem) => problem,
            Self::Sized(whole) => {
                let nodes = Testbed::survey(&client.status().await?, &[]).await;
                let threads = nodes.threads(usize::MAX).max(1);
                let depth = depth_lasting(&whole, WATCHED.mul_f64(threads as f64)).await?;
                let tasks = (TASKS_A_THREAD * threads).min(LISTED_TASKS);
                Problem::Fixed(Integral { depth, tasks, ..whole })
            }
        };
        integration::spec(&problem, true, &Blobs::in_memory())
    }
}
