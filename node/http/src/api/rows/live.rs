//! The routes that follow a sweep: how each row stands, and what one has printed.

use std::collections::BTreeMap;

use axum::Json;
use axum::extract::{Path, Query};
use axum::http::StatusCode;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};
use taskgrove_client::Client;
use taskgrove_jobs::sweep::{RowState, Survey, SweepReader, SweepRow};
use taskgrove_machine::program::bundle::Wanted;
use taskgrove_protocol::api::{JobDetails, RowAttempt};
use taskgrove_protocol::{self as protocol, CallKind, JobId, OutputRequest};
use utoipa::{IntoParams, ToSchema};

use super::{find_sweep, has_bundle, unpack};
use crate::api::jobs::Id;
use crate::api::{Problem, Result, User};

/// The most rows of one page.
const PAGE_ROWS: u16 = 1000;

/// How a row stands. One that is `waiting` when its job ends has not run.
#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "lowercase")]
pub(in crate::api) enum Standing {
    Waiting,
    Running,
    Done,
    Failed,
}

impl From<&RowState> for Standing {
    fn from(state: &RowState) -> Self {
        match state {
            RowState::Waiting => Self::Waiting,
            RowState::Running { .. } => Self::Running,
            RowState::Finished(result) if result.exit == 0 => Self::Done,
            RowState::Finished(_) | RowState::InDoubt(_) => Self::Failed,
        }
    }
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub(in crate::api) struct Selection {
    /// Lists only the rows that stand so.
    #[param(nullable = false, inline)]
    state: Option<Standing>,
    /// The most to list, up to 1000.
    #[param(nullable = false, maximum = 65535)]
    limit: Option<u16>,
    /// How many to leave out first.
    #[param(nullable = false, format = Int64, maximum = 4294967295u32)]
    skip: Option<u32>,
}

#[derive(Serialize, ToSchema)]
pub(in crate::api) struct States {
    rows: Vec<StateOfRow>,
    /// Once the job has ended, the patterns of `collect` that match in no row.
    unmatched: Vec<String>,
}

#[derive(Serialize, ToSchema)]
struct StateOfRow {
    /// Its number, from 1.
    row: usize,
    #[schema(value_type = Object)]
    input: Map<String, Value>,
    state: Standing,
    exit: Option<i32>,
    /// Who is running it, or has.
    peer: Option<String>,
    /// How long it ran, once it has ended.
    seconds: Option<f64>,
    /// Whether it has left files, or more output than a row holds.
    has_files: bool,
}

/// List how the rows of a sweep stand
#[utoipa::path(
    get, path = "/jobs/{id}/states", params(Id, Selection),
    responses((status = OK, description = "A page of the rows, in order", body = States)),
)]
pub(in crate::api) async fn states(
    mut user: User,
    Id(id): Id,
    Query(Selection { state: wanted, limit, skip }): Query<Selection>,
) -> Result<Json<States>> {
    let client = &mut user.client;
    let (job, mut attempts) = running(id, client).await?;
    let (reader, mut traced) = (SweepReader::new(&job, client).await?, traced(&job, client).await?);
    let (mut skip, limit) = (skip.unwrap_or(0), limit.unwrap_or(PAGE_ROWS).min(PAGE_ROWS) as usize);
    let (mut rows, mut unmatched) = (Vec::new(), Vec::new());
    if !job.is_running() && job.summary.tasks() > 0 {
        unmatched = Survey::of(&job, &reader, client).await?.unmatched;
    }
    for place in 0..reader.parts() {
        let part = reader.read(place, client).await?;
        for (path, SweepRow { number: row, input, result }) in
            part.paths().into_iter().zip(part.rows)
        {
            if rows.len() == limit {
                return Ok(Json(States { rows, unmatched }));
            }
            let attempt = path.as_ref().and_then(|path| attempts.remove(path));
            let state = RowState::of(result, attempt, client).await?;
            if wanted.is_some_and(|wanted| wanted != Standing::from(&state)) {
                continue;
            }
            match skip.checked_sub(1) {
                Some(less) => skip = less,
                None => rows.push(StateOfRow::new(
                    row,
                    input,
                    state,
                    path.and_then(|it| traced.remove(&it)),
                )),
            }
        }
    }
    Ok(Json(States { rows, unmatched }))
}

impl StateOfRow {
    fn new(row: usize, input: Map<String, Value>, state: RowState, traced: Option<Run>) -> Self {
        let (exit, peer, seconds, has_files) = Default::default();
        let mut this = Self { row, input, state: (&state).into(), exit, peer, seconds, has_files };
        match state {
            RowState::Waiting => {}
            RowState::Running { peer, .. } => this.peer = Some(peer),
            RowState::Finished(result) | RowState::InDoubt(result) => {
                this.has_files = has_bundle(&result);
                let own = result.seconds.map(|seconds| (result.peer, seconds));
                (this.exit, (this.peer, this.seconds)) =
                    (Some(result.exit), own.or(traced).unzip());
            }
        }
        this
    }
}

/// A peer's name, and the seconds that it took.
type Run = (String, f64);

/// A sweep, and then the attempts at its rows.
///
/// A row that ends between these and its results is then seen as running, and not as waiting.
async fn running(
    id: JobId,
    client: &mut Client,
) -> Result<(JobDetails, BTreeMap<protocol::Path, RowAttempt>)> {
    let attempts = client.attempts(id).await?.into_iter().map(|it| (it.path.clone(), it)).collect();
    Ok((find_sweep(id, client).await?, attempts))
}

/// The first run of each row of a sandboxed sweep, whose results name neither peer nor time.
async fn traced(job: &JobDetails, client: &mut Client) -> Result<BTreeMap<protocol::Path, Run>> {
    if !job.spec.is_pure() {
        return Ok(BTreeMap::new());
    }
    let tracks = client.timeline(job.summary.id).await?;
    let spans =
        tracks.values().flat_map(|(peer, spans)| spans.iter().map(move |span| (peer, span)));
    let mut spans: Vec<_> = spans.filter(|(_, span)| span.call == CallKind::Compute).collect();
    spans.sort_by_key(|(_, span)| std::cmp::Reverse(span.began));
    Ok(spans
        .into_iter()
        .map(|(peer, it)| (it.path.clone(), (peer.clone(), it.took.as_secs_f64())))
        .collect())
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub(in crate::api) struct Offsets {
    /// How many bytes of the standard output to leave out, while the row runs.
    #[serde(default)]
    stdout: u64,
    /// The same of the error output.
    #[serde(default)]
    stderr: u64,
}

#[derive(Serialize, ToSchema)]
pub(in crate::api) struct Printed {
    state: Standing,
    /// Names the run, while a program runs. If it changes, the row has started again.
    attempt: Option<String>,
    stdout: String,
    stderr: String,
    /// The offsets to ask with next, while the row runs.
    offsets: [u64; 2],
}

/// Show what a row of a sweep has printed
///
/// A program that is running gives what follows the offsets. One that has ended gives it all, as `rows` does.
/// A WASI program gives nothing until it ends.
#[utoipa::path(
    get, path = "/jobs/{id}/rows/{row}/output",
    params(Id, ("row" = usize, Path, description = "Its number, from 1"), Offsets),
    responses((status = OK, description = "Its output", body = Printed)),
)]
pub(in crate::api) async fn output(
    mut user: User,
    Id(id): Id,
    Path((_, row)): Path<(String, String)>,
    Query(Offsets { stdout, stderr }): Query<Offsets>,
) -> Result<Json<Printed>> {
    let (client, number) = (&mut user.client, row.parse().ok());
    let (job, mut attempts) = running(id, client).await?;
    let found = SweepReader::new(&job, client)
        .await?
        .find(|it, _| Some(it.number) == number, client)
        .await?;
    let found =
        found.ok_or_else(|| Problem::new(StatusCode::NOT_FOUND, "no row has that number"))?;
    let attempt = found.path.as_ref().and_then(|path| attempts.remove(path));
    let state = RowState::of(found.row.result, attempt, client).await?;
    let (offsets, (attempt, stdout, stderr)) = ([stdout, stderr], Default::default());
    let mut printed = Printed { state: (&state).into(), attempt, stdout, stderr, offsets };
    match (state, found.path) {
        (RowState::Finished(result) | RowState::InDoubt(result), _) => {
            let (run, _) = unpack(result, Wanted::Streams, client).await?;
            (printed.stdout, printed.stderr) = (run.stdout, run.stderr);
        }
        (RowState::Running { address, .. }, Some(path)) if !job.spec.is_pure() => {
            if let Some(live) =
                client.printed(address, &OutputRequest { job: id, path, offsets }).await
            {
                let streams = live.streams.each_ref().map(|bytes| whole_characters(bytes));
                printed.attempt = Some(live.attempt.0.to_string());
                printed.offsets =
                    [0, 1].map(|it| offsets[it].saturating_add(streams[it].len() as u64));
                [printed.stdout, printed.stderr] =
                    streams.map(|it| String::from_utf8_lossy(it).into());
            }
        }
        _ => {}
    }
    Ok(Json(printed))
}

/// Leaves out the start of a character whose other bytes are yet to come.
fn whole_characters(bytes: &[u8]) -> &[u8] {
    let last = bytes.utf8_chunks().last().map_or(&[][..], |chunk| chunk.invalid());
    let is_cut = str::from_utf8(last).is_err_and(|error| error.error_len().is_none());
    &bytes[..bytes.len() - if is_cut { last.len() } else { 0 }]
}

#[cfg(test)]
mod tests {
    #[test]
    fn only_a_character_that_may_go_on_is_held_back() {
        let cases: [(&[u8], usize); 4] =
            [(b"", 0), (b"a\xc3\xa9", 3), (b"a\xe2\x82", 1), (b"a\xff", 2)];
        for (bytes, kept) in cases {
            assert_eq!(super::whole_characters(bytes), &bytes[..kept]);
        }
    }
}
