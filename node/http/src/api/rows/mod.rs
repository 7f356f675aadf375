//! The routes that give the rows of any sweep.

pub(super) mod files;
pub(super) mod live;

use axum::Json;
use axum::http::StatusCode;
use serde::Serialize;
use serde_json::{Map, Value};
use taskgrove_client::Client;
use taskgrove_jobs::sweep::{self, SweepReader, SweepRow};
use taskgrove_machine::program::bundle::{Unpacker, Wanted};
use taskgrove_machine::program::{FinishedRun, ProgramResult};
use taskgrove_protocol::api::JobDetails;
use taskgrove_protocol::limits::TABLE_ROWS;
use taskgrove_protocol::{JobId, JobKind};
use tempfile::TempDir;
use utoipa::ToSchema;

use super::jobs::Id;
use super::{Problem, Result, User};

#[derive(Serialize, ToSchema)]
pub(super) struct Rows {
    /// The rows that have ended.
    rows: Vec<Row>,
}

#[derive(Serialize, ToSchema)]
struct Row {
    /// Its number, from 1.
    row: usize,
    #[schema(value_type = Object)]
    input: Map<String, Value>,
    exit: i32,
    /// What it has printed. A long or binary stream is shown in part, and is whole among the row's files.
    stdout: String,
    stderr: String,
}

/// List the rows of a sweep that have ended. Any other job gives 409
#[utoipa::path(
    get, path = "/jobs/{id}/rows", params(Id),
    responses((status = OK, description = "The rows", body = Rows)),
)]
pub(super) async fn rows(mut user: User, Id(id): Id) -> Result<Json<Rows>> {
    let (client, mut rows) = (&mut user.client, Vec::new());
    let job = find_sweep(id, client).await?;
    if job.spec.rows > Some(TABLE_ROWS as u64) {
        let detail = format!("job {id} has over {TABLE_ROWS} rows; fetch its table");
        return Err(Problem::new(StatusCode::CONFLICT, detail));
    }
    let reader = SweepReader::new(&job, client).await?;
    for place in 0..reader.parts() {
        for SweepRow { number: row, input, result } in reader.read(place, client).await?.rows {
            let Some(result) = result else { continue };
            let (FinishedRun { exit, stdout, stderr, .. }, _) =
                unpack(result, Wanted::Streams, client).await?;
            rows.push(Row { row, input, exit, stdout, stderr });
        }
    }
    Ok(Json(Rows { rows }))
}

async fn find_sweep(id: JobId, client: &mut Client) -> Result<JobDetails> {
    let job = client.show(id).await?;
    let refusal = || Problem::new(StatusCode::CONFLICT, format!("job {id} is no sweep"));
    (job.spec.kind == JobKind::Sweep).then_some(job).ok_or_else(refusal)
}

/// Whether a row has left more than a short text.
fn has_bundle(result: &ProgramResult) -> bool {
    result.packed_bundle().is_some() || result.pages().next().is_some()
}

/// A row's run, and the folder that holds what is `wanted` of its bundle, if it has one.
async fn unpack(
    result: ProgramResult,
    wanted: Wanted,
    client: &mut Client,
) -> anyhow::Result<(FinishedRun, Option<TempDir>)> {
    let folder = has_bundle(&result).then(tempfile::tempdir).transpose()?;
    let unpacker = Unpacker::new(folder.as_ref().map(|it| it.path().into()).unwrap_or_default());
    let unpacked = sweep::unpack(&result, unpacker, wanted, client).await?;
    Ok((FinishedRun::new(result, unpacked, |_| false), folder))
}
