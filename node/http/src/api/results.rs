//! The routes that give what came of a job.

use axum::Json;
use axum::body::Body;
use axum::extract::Query;
use axum::http::{StatusCode, header};
use axum::response::{IntoResponse, Response};
use serde::de::IgnoredAny;
use serde::{Deserialize, Serialize};
use taskgrove_client::Client;
use taskgrove_jobs::integration::{self, SubrangeListing, plot};
use taskgrove_jobs::view;
use taskgrove_protocol::Payload;
use taskgrove_protocol::api::{JobDetails, Phase};
use utoipa::IntoParams;

use super::jobs::Id;
use super::{Problem, Result, User, parse};

#[derive(Serialize)]
struct Integral<'a> {
    formula: Option<&'a str>,
    #[serde(flatten)]
    answer: view::Answer,
    unconfirmed: u64,
}

/// Fetch a job's result
///
/// An integral's has `value`, `error`, `converged`, `reason`, `bits` and `unconfirmed`. A job that failed or was
/// cancelled gives 409, with the failure. The header `Taskgrove-Unconfirmed` counts the tasks that rest
/// on strangers' word alone.
#[utoipa::path(
    get, path = "/jobs/{id}/result", params(Id),
    responses(
        (status = OK, description = "The result. Text that is not JSON comes as a string, and other bytes as they are", body = Value),
        (status = NO_CONTENT, description = "The job is running"),
    ),
)]
pub(super) async fn result(mut user: User, Id(id): Id) -> Result<Response> {
    let job = user.client.show(id).await?;
    let unconfirmed = [("taskgrove-unconfirmed", job.summary.unconfirmed)];
    Ok((unconfirmed, result_of(&job, user).await?).into_response())
}

async fn result_of(job: &JobDetails, mut user: User) -> Result<Response> {
    if let Some((problem, answer)) = integration::result(job) {
        let integral = Integral {
            formula: integration::formula(&problem),
            answer: (&answer).into(),
            unconfirmed: job.summary.unconfirmed,
        };
        return Ok(Json(integral).into_response());
    }
    let bytes = match (&job.output, &job.summary.phase) {
        (Some(output), _) if output.pages().len() > 1 => return Ok(stream(output, user.client)),
        (Some(output), _) => user.client.read(output).await?,
        (None, Phase::Running { .. }) => return Ok(StatusCode::NO_CONTENT.into_response()),
        (None, _) => return Err(no_result(job)),
    };
    // It goes out as it came, so that no number in it is rounded.
    Ok(match str::from_utf8(&bytes) {
        Ok(text) if serde_json::from_str::<IgnoredAny>(text).is_err() => Json(text).into_response(),
        Ok(_) => ([(header::CONTENT_TYPE, "application/json")], bytes).into_response(),
        Err(_) => ([(header::CONTENT_TYPE, "application/octet-stream")], bytes).into_response(),
    })
}

/// A result of several pages may be more than fits in memory.
pub(super) fn stream(output: &Payload, client: Client) -> Response {
    let pages = Vec::from(output.pages()).into_iter();
    let pages = futures::stream::unfold((client, pages), async |(mut client, mut pages)| {
        Some((client.fetch(pages.next()?).await, (client, pages)))
    });
    ([(header::CONTENT_TYPE, "application/json")], Body::from_stream(pages)).into_response()
}

fn no_result(job: &JobDetails) -> Problem {
    let (id, failure) = (job.summary.id, view::Failure::of(job));
    let why = failure.as_ref().map(|failure| format!("failed: {}", failure.message.trim_end()));
    let why = why.unwrap_or("was cancelled".into());
    let mut problem = Problem::new(StatusCode::CONFLICT, format!("job {id} {why}"));
    problem.failure = failure.map(Box::new);
    problem
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub(super) struct Length {
    /// The most calls to give.
    #[param(nullable = false, maximum = 65535)]
    limit: Option<u16>,
}

/// Fetch what a job's calls have logged
#[utoipa::path(
    get, path = "/jobs/{id}/log", params(Id, Length),
    responses((status = OK, description = "The log", body = view::Log)),
)]
pub(super) async fn log(
    mut user: User,
    Id(id): Id,
    Query(Length { limit }): Query<Length>,
) -> Result<Json<view::Log>> {
    Ok(Json(view::Log::of(user.client.log(id, limit.map_or(usize::MAX, usize::from)).await?)))
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub(super) struct Colours {
    /// A JSON object that gives peers, by name, colours such as `#009e73`.
    #[param(nullable = false)]
    colours: Option<String>,
}

impl Colours {
    fn palette(&self) -> Result<plot::Palette> {
        let palette: plot::Palette = parse(self.colours.as_deref().unwrap_or("{}").as_bytes())?;
        let is_colour = |text: &String| {
            text.strip_prefix('#').is_some_and(|it| <[u8; 3] as hex::FromHex>::from_hex(it).is_ok())
        };
        let refusal = || Problem::bad("a colour is # and six hexadecimal digits");
        palette.values().all(is_colour).then_some(palette).ok_or_else(refusal)
    }
}

/// Draw a finished integral that was submitted with `plot`. Any other job gives 409
#[utoipa::path(
    get, path = "/jobs/{id}/plot", params(Id, Colours),
    responses((status = OK, description = "The plot", content_type = "image/svg+xml", body = String)),
)]
pub(super) async fn plot(
    mut user: User,
    Id(id): Id,
    Query(colours): Query<Colours>,
) -> Result<impl IntoResponse> {
    let (job, palette) = (user.client.show(id).await?, colours.palette()?);
    let unfit = |error| Problem::new(StatusCode::CONFLICT, error);
    let listing = SubrangeListing::of(&mut user.client, &job).await.map_err(unfit)?;
    let svg = tokio::task::spawn_blocking(move || plot::draw(&listing, &palette))
        .await?
        .map_err(unfit)?;
    Ok(([(header::CONTENT_TYPE, "image/svg+xml")], svg))
}
