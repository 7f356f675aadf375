//! The routes that list, follow and end jobs.

use std::convert::Infallible;

use axum::Json;
use axum::extract::{FromRequestParts, Path, Query};
use axum::http::StatusCode;
use axum::http::request::Parts;
use axum::response::sse::{Event, Sse};
use futures::{Stream, StreamExt, stream};
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use taskgrove_client::{Client, ClientError, ask};
use taskgrove_jobs::{describe, view};
use taskgrove_protocol::api::{JobDetails, JobSummary, Phase, Request};
use taskgrove_protocol::limits::{PAGE_JOBS, SKETCH_COLUMNS};
use taskgrove_protocol::{JobId, JobKind};
use utoipa::{IntoParams, ToSchema};

use super::{Api, Problem, Result, User};

/// The job that a route is about.
#[derive(IntoParams)]
#[into_params(parameter_in = Path, names("id"))]
pub(super) struct Id(#[param(value_type = String, pattern = "^[0-9a-f]{16}$")] pub JobId);

impl FromRequestParts<Api> for Id {
    type Rejection = Problem;

    async fn from_request_parts(request: &mut Parts, api: &Api) -> Result<Self> {
        let parameters = Path::<Vec<String>>::from_request_parts(request, api).await.ok();
        let id = parameters.and_then(|Path(it)| hex::FromHex::from_hex(it.first()?).ok());
        let unknown =
            || Problem::new(StatusCode::NOT_FOUND, "a job's id has 16 hexadecimal digits");
        id.map(|id| Self(JobId(u64::from_be_bytes(id)))).ok_or_else(unknown)
    }
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub(super) struct Page {
    /// The most to list. A page may have fewer, and an empty one is the last.
    #[param(nullable = false, maximum = 65535)]
    limit: Option<u16>,
    /// How many to leave out first.
    #[param(nullable = false, format = Int64, maximum = 4294967295u32)]
    skip: Option<u32>,
    /// Lists only the jobs that have this text in their id, title, user or state, in any case.
    #[param(nullable = false)]
    search: Option<String>,
}

#[derive(Serialize, ToSchema)]
pub(super) struct Jobs {
    jobs: Vec<view::Job>,
}

/// List your jobs, the newest first. An admin sees everyone's
#[utoipa::path(
    get, path = "/jobs", params(Page),
    responses((status = OK, description = "Up to 256", body = Jobs)),
)]
pub(super) async fn list_jobs(mut user: User, Query(page): Query<Page>) -> Result<Json<Jobs>> {
    let (skip, limit) =
        (page.skip.unwrap_or(0).into(), page.limit.unwrap_or(PAGE_JOBS as u16).into());
    let jobs = match page.search {
        None => ask!(user.client, Request::Newest { skip, limit } => Jobs)?,
        Some(text) => search(&text.to_lowercase(), skip, limit, &mut user.client).await?,
    };
    Ok(Json(Jobs { jobs: jobs.iter().map(view::Job::from).collect() }))
}

/// A page of the jobs that mention `text`, which is in lower case.
async fn search(text: &str, skip: u64, limit: u64, client: &mut Client) -> Result<Vec<JobSummary>> {
    let mentions = |job: &JobSummary| {
        let (id, user) = (job.id.to_string(), job.user.as_deref().unwrap_or_default());
        [&id, &job.title, user, describe::state(job)]
            .iter()
            .any(|it| it.to_lowercase().contains(text))
    };
    let (mut found, mut read) = (Vec::new(), 0);
    let wanted = (skip + limit.min(PAGE_JOBS as u64)) as usize;
    while found.len() < wanted {
        let page = ask!(client, Request::Newest { skip: read, limit: u64::MAX } => Jobs)?;
        if page.is_empty() {
            break;
        }
        read += page.len() as u64;
        found.extend(page.into_iter().filter(mentions));
    }
    Ok(found.into_iter().take(wanted).skip(skip as usize).collect())
}

#[derive(Serialize, ToSchema)]
pub(super) struct JobInFull {
    #[serde(flatten)]
    job: view::Job,
    /// Null if it is over 64 KiB.
    #[schema(value_type = Value)]
    input: Option<Box<RawValue>>,
    failure: Option<view::Failure>,
    /// Whether it is a sweep, whose rows can be listed.
    is_sweep: bool,
    /// Whether it runs programs outside the sandbox, which only a `programs` token may retry.
    runs_programs: bool,
    /// Whether it is an integral that kept what a plot needs.
    has_plot: bool,
    /// Whether its result is over 64 KiB.
    has_large_result: bool,
}

impl From<&JobDetails> for JobInFull {
    fn from(job: &JobDetails) -> Self {
        Self {
            job: (&job.summary).into(),
            input: view::inline(&job.spec.input),
            failure: view::Failure::of(job),
            is_sweep: job.spec.kind == JobKind::Sweep,
            runs_programs: job.spec.needs().runs_programs,
            has_plot: job.spec.kind == JobKind::Integrate && job.spec.history,
            has_large_result: job.output.as_ref().is_some_and(|output| output.is_paged()),
        }
    }
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub(super) struct WaitOption {
    /// Whether to hold the answer until the job ends, for up to 0.2 s.
    #[serde(default)]
    wait: bool,
}

/// Show a job
#[utoipa::path(
    get, path = "/jobs/{id}", params(Id, WaitOption),
    responses((status = OK, description = "How it stands", body = JobInFull)),
)]
pub(super) async fn show_job(
    mut user: User,
    Id(id): Id,
    Query(WaitOption { wait }): Query<WaitOption>,
) -> Result<Json<JobInFull>> {
    let job = user.client.job(if wait { Request::Wait(id) } else { Request::Show(id) }).await?;
    Ok(Json((&job).into()))
}

/// Stop a job, if it is running
#[utoipa::path(
    post, path = "/jobs/{id}/cancel", params(Id),
    responses((status = OK, description = "It has ended", body = JobInFull)),
)]
pub(super) async fn cancel(mut user: User, Id(id): Id) -> Result<Json<JobInFull>> {
    user.client.ask(Request::Cancel(id)).await?;
    Ok(Json((&user.client.show(id).await?).into()))
}

/// Forget a job that has ended. One that is running gives 409
#[utoipa::path(
    delete, path = "/jobs/{id}", params(Id),
    responses((status = NO_CONTENT, description = "It is gone")),
)]
pub(super) async fn delete(mut user: User, Id(id): Id) -> Result<StatusCode> {
    // Deleting may be repeated, so only this gives 404 for a job that is gone.
    user.client.show(id).await?;
    user.client.ask(Request::Delete(id)).await?;
    Ok(StatusCode::NO_CONTENT)
}

/// Follow a job
///
/// Events called `progress` give the job five times a second. The last is called `done`, `failed`
/// or `cancelled`, or else `error`, with a problem.
#[utoipa::path(
    get, path = "/jobs/{id}/events", params(Id),
    responses((status = OK, description = "Events", content_type = "text/event-stream", body = String)),
)]
pub(super) async fn events(
    mut user: User,
    Id(id): Id,
) -> Result<Sse<impl Stream<Item = Result<Event, Infallible>>>> {
    let job = user.client.show(id).await?;
    let (first, client) = report(Ok(job), user.client);
    let rest = stream::unfold(client, move |client| async move {
        let mut client = client?;
        Some(report(client.job(Request::Wait(id)).await, client))
    });
    Ok(Sse::new(stream::iter([first]).chain(rest).map(Ok)))
}

/// An event, and the client if there will be more.
fn report(job: Result<JobDetails, ClientError>, client: Client) -> (Event, Option<Client>) {
    let event = |name, data: serde_json::Value| Event::default().event(name).data(data.to_string());
    match job {
        Err(error) => (event("error", serde_json::json!(Problem::from(error))), None),
        Ok(JobDetails { summary, .. }) => {
            let data = serde_json::json!(view::Job::from(&summary));
            match summary.phase {
                Phase::Running { .. } => (event("progress", data), Some(client)),
                _ => (event(describe::state(&summary), data), None),
            }
        }
    }
}

#[derive(Serialize, ToSchema)]
pub(super) struct Tree {
    columns: u16,
    peers: Vec<String>,
    patches: Vec<Patch>,
}

/// A vertex, or one peer's part of a finished subtree.
#[derive(Serialize, ToSchema)]
struct Patch {
    /// 0 for the root.
    level: u8,
    /// Its first column.
    from: u16,
    /// The column after its last.
    to: u16,
    /// Who has computed it or is doing so, by place in `peers`.
    peer: Option<u32>,
    done: bool,
}

/// Sketch a running job's tree, in as many patches for a million tasks as for a thousand
#[utoipa::path(
    get, path = "/jobs/{id}/tree", params(Id),
    responses((status = OK, description = "Blank unless it is running", body = Tree)),
)]
pub(super) async fn tree(mut user: User, Id(id): Id) -> Result<Json<Tree>> {
    // The sketch of an unknown job is blank, so only this gives 404.
    user.client.show(id).await?;
    let sketch = ask!(user.client, Request::Sketch(id) => Sketch)?;
    let patches = sketch.patches.into_iter().map(|patch| Patch {
        level: patch.level,
        from: patch.columns.start,
        to: patch.columns.end,
        peer: patch.peer,
        done: patch.is_done,
    });
    Ok(Json(Tree { columns: SKETCH_COLUMNS, peers: sketch.peers, patches: patches.collect() }))
}
