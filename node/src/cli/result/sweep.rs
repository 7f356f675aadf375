//! Hands a sweep's finished rows over: from its job, or from the folder that keeps its results.

use anyhow::{Result, anyhow};
use taskgrove_client::Client;
use taskgrove_jobs::rows::Grid;
use taskgrove_jobs::sweep::{self, FetchedRow, ResultFolder, Survey, SweepReader, SweepRow};
use taskgrove_machine::program::bundle::Unpacker;
use taskgrove_machine::program::{FinishedRun, TABLE_FILE};
use taskgrove_protocol::JobId;
use taskgrove_protocol::api::JobDetails;

use super::listing::{Listing, Remedies};
use super::{Destination, usual_folder};
use crate::cli::{Exit, notice};

/// A result folder, and the rows that a command has asked of it.
pub struct FilledFolder {
    pub results: ResultFolder,
    pub grid: Grid,
}

pub(super) async fn write(
    client: &mut Client,
    job: &JobDetails,
    to: &mut Destination,
) -> Result<(), Exit> {
    let (id, reader) = (job.summary.id, SweepReader::new(job, client).await?);
    let lost = reader.lost().map(|blob| {
        format!("no online node has blob {blob:.12}, which holds the results of some rows; start the nodes that are offline, or run those rows again with `taskgrove job retry {id}`")
    });
    let kept = client.is_remote().then_some(id);
    if let Some(filled) = &mut to.filled {
        let unmatched = filled.results.on_end(job, &reader, client).await?;
        let remedies = Remedies { retry: Some("the same command".to_owned()), job: kept };
        return list_folder(to, Some(id), remedies, &unmatched, lost);
    }
    let survey = Survey::of(job, &reader, client).await?;
    let (wanted, Survey { heading, unmatched, finished, unfinished }) = (survey.wanted(), survey);
    if finished == 0 {
        return lost.map_or(Ok(()), |lost| Err(anyhow!(lost).into()));
    }
    let (has_table, folder) = (!to.out.json || to.output.is_some(), usual_folder("sweep", id));
    let mut listing = Listing::begin(Some(id), &heading, (finished, unfinished), to);
    for place in 0..reader.parts() {
        let part = reader.read(place, client).await?;
        part.locate(client).await?;
        for (SweepRow { number, input, result }, row) in part.rows.into_iter().zip(part.table.rows)
        {
            let Some(result) = result else { continue };
            let unpacker = Unpacker::new(folder.join(number.to_string()));
            let unpacked = sweep::unpack(&result, unpacker, wanted, client).await?;
            let run = FinishedRun::new(result, unpacked, |text| {
                has_table && FinishedRun::has_escapes(text)
            });
            listing.add(FetchedRow { number, cells: row.cells, input, run }, &folder)?;
        }
    }
    let retry = kept.filter(|_| unfinished == 0).map(|id| format!("`taskgrove job retry {id}`"));
    listing.end(&folder, Remedies { retry, job: kept }, &unmatched, lost)
}

/// Hands over the rows of a result folder that had none left to run, once any job had been `awaited`.
pub fn write_folder(to: &mut Destination, awaited: Option<JobId>) -> Result<(), Exit> {
    let results = &mut to.filled_folder().results;
    results.write_table()?;
    let job = awaited.or(results.contributing_jobs().pop());
    list_folder(
        to,
        job,
        Remedies { retry: Some("the same command".to_owned()), job: awaited },
        &[],
        None,
    )
}

fn list_folder(
    to: &mut Destination,
    job: Option<JobId>,
    remedies: Remedies,
    unmatched: &[String],
    lost: Option<String>,
) -> Result<(), Exit> {
    let FilledFolder { results, grid } = to.filled_folder();
    let (finished, heading) = (results.outcomes(grid).flatten().count(), grid.table(0..0));
    let (unfinished, folder) = (grid.count() - finished, results.path().to_owned());
    if finished == 0 {
        return lost.map_or(Ok(()), |lost| Err(anyhow!(lost).into()));
    }
    let mut listing = Listing::begin(job, &heading, (finished, unfinished), to);
    let FilledFolder { results, grid } = to.filled_folder();
    for row in results.rows(grid) {
        row?.map(|row| listing.add(row, &folder)).transpose()?;
    }
    let remedies = Remedies { retry: remedies.retry.filter(|_| unfinished == 0), ..remedies };
    let ended = listing.end(&folder, remedies, unmatched, lost);
    let rest = if unfinished > 0 { "; the same command runs the rest" } else { "" };
    notice(format_args!("The table is in {}{rest}", folder.join(TABLE_FILE).display()));
    ended
}
