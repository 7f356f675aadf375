//! Looks through a sweep's results before any is handed over.

use anyhow::Result;
use taskgrove_client::Client;
use taskgrove_machine::program::ProgramResult;
use taskgrove_machine::program::bundle::Wanted;
use taskgrove_protocol::api::JobDetails;

use super::SweepReader;
use crate::Table;

/// What must be known of all the rows before the first is written.
#[derive(Default)]
pub struct Survey {
    /// A table that has the sweep's header.
    pub heading: Table,
    /// The patterns of `--collect` that match in no row.
    pub unmatched: Vec<String>,
    /// Of a job that has all its results, only the first parts are counted.
    pub finished: usize,
    pub unfinished: usize,
}

impl Survey {
    pub async fn of(job: &JobDetails, reader: &SweepReader, client: &mut Client) -> Result<Self> {
        let (mut survey, mut patterns) = (Self::default(), Vec::new());
        for place in 0..reader.parts() {
            let part = reader.read(place, client).await?;
            if place == 0 {
                (survey.heading, patterns) =
                    (part.table.clone(), (0..).zip(part.settings()?.collect).collect());
            }
            let results: Vec<&ProgramResult> =
                part.rows.iter().flat_map(|row| &row.result).collect();
            patterns.retain(|(at, _)| results.iter().all(|it| it.unmatched.contains(at)));
            survey.finished += results.len();
            survey.unfinished += part.rows.len() - results.len();
            if patterns.is_empty() && job.output.is_some() && reader.lost().is_none() {
                break;
            }
        }
        Ok(Self { unmatched: patterns.into_iter().map(|it| it.1).collect(), ..survey })
    }

    /// A pattern that matches nothing may be mistyped, so the rows' other files are wanted too.
    pub fn wanted(&self) -> Wanted {
        if self.unmatched.is_empty() { Wanted::Collected } else { Wanted::Spare }
    }
}
