//! Reads the rows of a sweep's job, and how each of them stands.

use std::collections::BTreeMap;
use std::net::SocketAddr;

use anyhow::Result;
use serde_json::{Map, Value};
use taskgrove_client::Client;
use taskgrove_machine::program::{ProgramResult, ProgramSettings};
use taskgrove_protocol::api::{AttemptState, JobDetails, RowAttempt};
use taskgrove_protocol::{BlobId, Edge, Path};
use taskgrove_rows::Rows;

use super::fetch::input;
use crate::Table;
use crate::rows::{self, PartReader};

/// A sweep's job as it stood at one moment.
pub struct SweepReader(pub(super) PartReader);

pub struct SweepPart {
    pub table: Table,
    pub rows: Vec<SweepRow>,
    /// The part as the job was given it.
    pub(crate) given: Rows,
    /// The places of the children that lead to the part from the root.
    top: Vec<u32>,
}

pub struct SweepRow {
    pub number: usize,
    /// The row's values by their columns' names.
    pub input: Map<String, Value>,
    pub result: Option<ProgramResult>,
}

pub struct FoundRow {
    pub row: SweepRow,
    /// The row's place in the job's tree, unless an earlier job has computed it.
    pub path: Option<Path>,
    /// The place of the row's part.
    pub part: usize,
}

pub enum RowState {
    /// The row has not run. It never will if its job has ended.
    Waiting,
    Running {
        peer: String,
        address: Option<SocketAddr>,
    },
    /// The row has failed, and may yet be tried on another node.
    InDoubt(ProgramResult),
    Finished(ProgramResult),
}

impl SweepReader {
    pub async fn new(job: &JobDetails, client: &mut Client) -> Result<Self> {
        PartReader::new(job, client).await.map(Self)
    }

    pub fn parts(&self) -> usize {
        self.0.count()
    }

    /// A blob that holds some rows' results, and that no online node has.
    pub fn lost(&self) -> Option<BlobId> {
        self.0.lost.first().copied()
    }

    pub async fn read(&self, place: usize, client: &mut Client) -> Result<SweepPart> {
        let (given, results) = self.0.read::<ProgramResult>(place, client).await?;
        let table = rows::table(&given)?;
        let rows = (1..).zip(&table.rows).zip(table.records()).zip(results);
        let rows = rows.map(|(((position, row), record), result)| SweepRow {
            number: row.number.unwrap_or(position),
            input: input(record),
            result,
        });
        let rows = rows.collect();
        Ok(SweepPart { table, rows, given, top: self.0.top(place) })
    }

    /// The result of the row of this `number`, which is in the part at `place`.
    pub async fn result(
        &self,
        place: usize,
        number: usize,
        client: &mut Client,
    ) -> Result<Option<ProgramResult>> {
        Ok(self
            .read(place, client)
            .await?
            .rows
            .into_iter()
            .find(|row| row.number == number)
            .and_then(|row| row.result))
    }

    /// The first row for which `is_wanted` holds, given it and its path.
    pub async fn find(
        &self,
        is_wanted: impl Fn(&SweepRow, Option<&Path>) -> bool,
        client: &mut Client,
    ) -> Result<Option<FoundRow>> {
        for place in 0..self.parts() {
            let part = self.read(place, client).await?;
            let mut rows = part.paths().into_iter().zip(part.rows);
            if let Some((path, row)) = rows.find(|(path, row)| is_wanted(row, path.as_ref())) {
                return Ok(Some(FoundRow { row, path, part: place }));
            }
        }
        Ok(None)
    }
}

impl SweepPart {
    pub fn settings(&self) -> Result<ProgramSettings> {
        Ok(serde_json::from_str(self.given.common.get())?)
    }

    /// Finds out where its rows' files are, so that fetching them is quick.
    pub async fn locate(&self, client: &mut Client) -> Result<()> {
        let results = self.rows.iter().flat_map(|row| &row.result);
        client.locate(results.flat_map(ProgramResult::pages).collect()).await.map(drop)
    }

    /// Each row's place in the job's tree. One that an earlier job has computed has none.
    pub fn paths(&self) -> Vec<Option<Path>> {
        let path = |places: Vec<u32>| {
            let edges = self.top.iter().chain(&places).map(|&index| Edge { round: 0, index });
            edges.fold(Path::root(), |path, edge| path.child(edge))
        };
        self.given.clone().paths().into_iter().map(|places| places.map(path)).collect()
    }
}

impl RowState {
    /// The state of a row that has this `result`, or else this `attempt`.
    pub async fn of(
        result: Option<ProgramResult>,
        attempt: Option<RowAttempt>,
        client: &mut Client,
    ) -> Result<Self> {
        Ok(match (result, attempt.map(|it| (it.peer, it.state))) {
            (Some(result), _) => Self::Finished(result),
            (None, Some((peer, AttemptState::Running(address)))) => Self::Running { peer, address },
            (None, Some((_, AttemptState::Failed(output)))) => {
                Self::InDoubt(serde_json::from_slice(&client.read(&output).await?)?)
            }
            (None, None) => Self::Waiting,
        })
    }
}

/// Hands `take` the number and the state of each of a sweep's rows.
pub async fn row_states(
    job: &JobDetails,
    client: &mut Client,
    mut take: impl FnMut(usize, RowState),
) -> Result<()> {
    // A row that ends between the two questions is then seen by both, and not by neither.
    let attempts = client.attempts(job.summary.id).await?.into_iter();
    let mut attempts: BTreeMap<_, _> = attempts.map(|it| (it.path.clone(), it)).collect();
    let reader = SweepReader::new(job, client).await?;
    for place in 0..reader.parts() {
        let part = reader.read(place, client).await?;
        for (path, row) in part.paths().into_iter().zip(part.rows) {
            let attempt = path.and_then(|path| attempts.remove(&path));
            take(row.number, RowState::of(row.result, attempt, client).await?);
        }
    }
    Ok(())
}
