//! The routes that sweep a WASI program, and that give the rows of any sweep.

use std::collections::BTreeMap;

use axum::Json;
use axum::body::Body;
use axum::extract::{Path, State};
use axum::http::{StatusCode, header};
use axum::response::{IntoResponse, Response};
use bytes::Bytes;
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use serde_json::{Map, Value};
use taskgrove_client::{Client, ask};
use taskgrove_jobs::sweep::{self, SweepReader, SweepRow, UploadedSweep};
use taskgrove_jobs::{JobOptions, JobRequest, Table, Work};
use taskgrove_machine::blobs;
use taskgrove_machine::program::FinishedRun;
use taskgrove_machine::program::bundle::{Unpacker, Wanted};
use taskgrove_protocol::api::Request;
use taskgrove_protocol::limits::{TABLE_ROWS, WASM_BYTES};
use taskgrove_protocol::{JobId, JobKind, Payload, abi};
use taskgrove_sdk::{File, Part};
use utoipa::ToSchema;

use super::jobs::Id;
use super::options::{Scheduling, Votes};
use super::start::{Idempotency, Started, start};
use super::{Api, Problem, Result, User, parse, results, submit};

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct NewSweep {
    /// The name of one of your blobs, which is a WASI preview 1 command.
    module: String,
    /// Its arguments. Here, in `env` and in `collect`, `{column}` stands for a row's value.
    #[serde(default)]
    args: Vec<String>,
    /// The rows, all with the same names. A value is a string, a number or a boolean.
    #[schema(value_type = Vec<Object>)]
    each: Vec<BTreeMap<String, Box<RawValue>>>,
    #[serde(default)]
    env: BTreeMap<String, String>,
    /// The files of each run's folder: for each relative path, the name of one of your blobs.
    #[serde(default)]
    data: BTreeMap<String, String>,
    /// Patterns of the files to keep. By default all that are new or changed are.
    #[serde(default)]
    collect: Vec<String>,
    /// Seconds that each run may take. The default is 600.
    #[schema(minimum = 0.001)]
    timeout: Option<f64>,
    /// MiB that each run may use. The default is 512.
    #[schema(minimum = 1, maximum = 4096)]
    memory: Option<u64>,
    replicas: Option<Votes>,
    /// Whether to keep the job from volunteers.
    #[serde(default)]
    nodes_only: bool,
    /// Whether strangers may see and compute it. With `check` or `replicas`, they are believed.
    #[serde(default)]
    open: bool,
    /// The least percentage of volunteers' results that nodes compute again.
    #[schema(minimum = 1, maximum = 100)]
    check: Option<u8>,
    #[serde(default)]
    scheduling: Scheduling,
}

/// Sweep a WASI program
#[utoipa::path(
    post, path = "/sweeps", request_body = NewSweep, params(Idempotency),
    responses((status = CREATED, description = "It is on two disks, if there are two", body = Started)),
)]
pub(super) async fn sweep(
    mut user: User,
    State(api): State<Api>,
    key: Idempotency,
    body: Bytes,
) -> Result<Started> {
    let new: NewSweep = parse(&body)?;
    let module = file("program.wasm".to_owned(), &new.module, &mut user.client, &api).await?;
    check_module(&module, &mut user.client, &api).await?;
    let mut data = Vec::new();
    for (name, blob) in new.data {
        data.push(file(name, &blob, &mut user.client, &api).await?);
    }
    let options = JobOptions {
        time: Some(submit::time(new.timeout.unwrap_or(600.0))?),
        memory_bytes: new.memory.map(submit::memory_bytes).transpose()?,
        nodes_only: new.nodes_only,
        is_open: new.open,
        ..new.scheduling.options(new.replicas, new.check)?
    };
    let (table, env) = (table(&new.each)?, new.env.into_iter().collect());
    let sweep =
        UploadedSweep { module, data, arguments: new.args, env, collect: new.collect, table };
    start(user, key, JobRequest::new(Work::UploadedSweep(sweep.into()), options)).await
}

/// The user's blob of the name `blob`, as a file.
async fn file(name: String, blob: &str, client: &mut Client, api: &Api) -> Result<File> {
    let unknown =
        || Problem::bad(format_args!("{name:?} is none of your blobs; upload it to /blobs"));
    let blob = abi::blob(blob.as_bytes()).ok_or_else(unknown)?;
    ask!(client, Request::Readable(vec![blob]) => Blobs)?.first().ok_or_else(unknown)?;
    client.ask(Request::Fetch(blob)).await?;
    let size = api.node.blobs.length(blob).ok_or_else(unknown)?;
    let parts = vec![Part { blob: blobs::to_name(blob), offset: 0, length: size, cut: false }];
    Ok(File { name, size, executable: false, encoding: None, parts })
}

async fn check_module(module: &File, client: &mut Client, api: &Api) -> Result<()> {
    if module.size > WASM_BYTES as u64 {
        return Err(Problem::bad(taskgrove_sandbox::Invalid::TooLarge(module.size as usize)));
    }
    let _turn = api.checks.acquire().await?;
    let wasm = client.fetch(blobs::to_id(module.parts[0].blob)).await?;
    tokio::task::spawn_blocking(move || taskgrove_sandbox::validate_command(&wasm))
        .await?
        .map_err(Problem::bad)
}

/// A number keeps its digits as they were sent.
fn table(rows: &[BTreeMap<String, Box<RawValue>>]) -> Result<Table> {
    let header: Vec<_> = rows.iter().take(1).flat_map(BTreeMap::keys).cloned().collect();
    let is_scalar = |value: &RawValue| !value.get().starts_with(['[', '{', 'n']);
    if header.is_empty()
        || !rows.iter().all(|row| row.keys().eq(&header) && row.values().all(|it| is_scalar(it)))
    {
        return Err(Problem::bad(
            "`each` needs rows that all give strings, numbers or booleans for the same names",
        ));
    }
    let cell =
        |value: &RawValue| serde_json::from_str(value.get()).unwrap_or_else(|_| value.to_string());
    Ok(Table::new(header, rows.iter().map(|row| row.values().map(|it| cell(it)).collect())))
}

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
    let (client, mut all, mut rows) = (&mut user.client, Vec::new(), Vec::new());
    let (reader, folder) = (reader(id, client).await?, tempfile::tempdir()?);
    for place in 0..reader.parts() {
        all.extend(reader.read(place, client).await?.rows);
    }
    for SweepRow { number: row, input, result } in all {
        let Some(result) = result else { continue };
        let unpacked =
            sweep::unpack(&result, Unpacker::new(folder.path().into()), Wanted::Streams, client)
                .await?;
        let FinishedRun { exit, stdout, stderr, .. } =
            FinishedRun::new(result, unpacked, |_| false);
        rows.push(Row { row, input, exit, stdout, stderr });
    }
    Ok(Json(Rows { rows }))
}

/// Fetch what a row of a sweep has left
///
/// It is a tar file, with the run's own under `files/`, and with `stdout` and `stderr` if those are long.
#[utoipa::path(
    get, path = "/jobs/{id}/rows/{row}/files", params(Id, ("row" = usize, Path, description = "Its number, from 1")),
    responses(
        (status = OK, description = "The tar file", content_type = "application/x-tar", body = String),
        (status = NO_CONTENT, description = "The row has left nothing"),
    ),
)]
pub(super) async fn row_files(
    mut user: User,
    Id(id): Id,
    Path((_, row)): Path<(String, String)>,
) -> Result<Response> {
    let (reader, number) = (reader(id, &mut user.client).await?, row.parse().ok());
    let found = reader.find(|it, _| Some(it.number) == number, &mut user.client).await?;
    let unended = || Problem::new(StatusCode::NOT_FOUND, "no row of that number has ended");
    let result = found.and_then(|found| found.row.result).ok_or_else(unended)?;
    let body = match (result.packed_bundle(), Vec::from_iter(result.pages())) {
        (Some(bundle), _) => Body::from(bundle?),
        (None, pages) if pages.is_empty() => return Ok(StatusCode::NO_CONTENT.into_response()),
        (None, pages) => results::stream(&Payload::paged(pages), user.client).into_body(),
    };
    Ok(([(header::CONTENT_TYPE, "application/x-tar")], body).into_response())
}

async fn reader(id: JobId, client: &mut Client) -> Result<SweepReader> {
    let job = client.show(id).await?;
    if job.spec.kind != JobKind::Sweep || job.spec.rows > Some(TABLE_ROWS as u64) {
        let detail = format!("job {id} is no sweep of up to {TABLE_ROWS} rows");
        return Err(Problem::new(StatusCode::CONFLICT, detail));
    }
    Ok(SweepReader::new(&job, client).await?)
}
