//! Starts a submitted job, once however often its request is repeated.

use std::convert::Infallible;

use axum::Json;
use axum::extract::FromRequestParts;
use axum::http::request::Parts;
use axum::http::{HeaderValue, StatusCode, header};
use axum::response::{IntoResponse, Response};
use serde::Serialize;
use taskgrove_client::{Client, Submission};
use taskgrove_jobs::{FileSearch, JobRequest};
use taskgrove_protocol::{JobId, abi};
use utoipa::{IntoParams, ToSchema};

use super::{Api, Problem, ROOT, Result, User};

#[derive(IntoParams)]
#[into_params(parameter_in = Header)]
pub(super) struct Idempotency {
    /// Any text. Sending the same job with it again, to any node, makes no second job.
    #[param(rename = "Idempotency-Key", value_type = Option<String>, nullable = false)]
    key: Option<HeaderValue>,
}

#[derive(Serialize, ToSchema)]
pub(super) struct Started {
    id: String,
}

impl Started {
    pub async fn submit(submission: &Submission, client: &mut Client) -> Result<Self> {
        client.start(submission).await?;
        Ok(Self { id: submission.id.to_string() })
    }
}

pub(super) async fn start(
    mut user: User,
    Idempotency { key }: Idempotency,
    request: JobRequest,
) -> Result<Started> {
    let spec =
        request.spec(&FileSearch::default(), &mut user.client).await.map_err(Problem::bad)?;
    // The job's id follows from the key, so there is nothing to store or to lose with a master.
    let submission = match key.map(|key| [user.token.name.as_bytes(), key.as_bytes()].join(&0)) {
        Some(key) => Submission::with_id(JobId(abi::seed(&key, 0)), spec),
        None => Submission::new(spec),
    };
    Started::submit(&submission, &mut user.client).await
}

impl FromRequestParts<Api> for Idempotency {
    type Rejection = Infallible;

    async fn from_request_parts(request: &mut Parts, _: &Api) -> Result<Self, Infallible> {
        let key = request.headers.get("idempotency-key").filter(|key| !key.is_empty());
        Ok(Self { key: key.cloned() })
    }
}

impl IntoResponse for Started {
    fn into_response(self) -> Response {
        let place = [(header::LOCATION, format!("{ROOT}/jobs/{}", self.id))];
        (StatusCode::CREATED, place, Json(self)).into_response()
    }
}
