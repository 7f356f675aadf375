//! Errors, as RFC 9457 has them.

use std::fmt::Display;

use axum::Json;
use axum::http::{HeaderValue, StatusCode, header};
use axum::response::{IntoResponse, Response};
use serde::Serialize;
use taskgrove_client::ClientError;
use taskgrove_jobs::view;
use taskgrove_protocol::api::Refusal;
use taskgrove_protocol::limits::REQUEST_BYTES;
use utoipa::ToSchema;

pub(super) const MEDIA_TYPE: &str = "application/problem+json";

pub(super) const MEANINGS: [(StatusCode, &str); 9] = [
    (StatusCode::BAD_REQUEST, "The request is malformed, or makes no sense"),
    (StatusCode::UNAUTHORIZED, "There is no valid token"),
    (StatusCode::FORBIDDEN, "Not with this token, from this site, or without TLS"),
    (StatusCode::NOT_FOUND, "There is no such thing"),
    (StatusCode::CONFLICT, "Not in the state that it is in"),
    (StatusCode::PAYLOAD_TOO_LARGE, "The request is over a limit"),
    (StatusCode::UNPROCESSABLE_ENTITY, "The Idempotency-Key was used for another job"),
    (StatusCode::TOO_MANY_REQUESTS, "Too many jobs are running"),
    (StatusCode::SERVICE_UNAVAILABLE, "Try again, or at another node"),
];

/// The most that is read of the text in which axum refuses a request.
const REJECTION_BYTES: usize = 1 << 20;

#[derive(Serialize, ToSchema)]
pub(super) struct Problem {
    title: &'static str,
    status: u16,
    /// The cause, and the next step.
    detail: String,
    /// Why the job has no result, if that is the problem.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub failure: Option<Box<view::Failure>>,
}

pub(super) type Result<T, E = Problem> = std::result::Result<T, E>;

impl Problem {
    pub fn new(status: StatusCode, detail: impl Display) -> Self {
        let title = status.canonical_reason().unwrap_or_default();
        Self { title, status: status.as_u16(), detail: format!("{detail:#}"), failure: None }
    }

    /// The fault of the user's input.
    pub fn bad(detail: impl Display) -> Self {
        Self::new(StatusCode::BAD_REQUEST, detail)
    }
}

impl<E: Into<anyhow::Error>> From<E> for Problem {
    fn from(error: E) -> Self {
        let error = error.into();
        let status = match error.downcast_ref() {
            Some(ClientError::Refused(refusal)) => status(refusal),
            Some(ClientError::HoldsKey(_)) => StatusCode::BAD_REQUEST,
            Some(ClientError::Stopped | ClientError::Upload(_)) => StatusCode::SERVICE_UNAVAILABLE,
            // Another node's disk may have room.
            None if error.is::<std::io::Error>() => StatusCode::SERVICE_UNAVAILABLE,
            _ => StatusCode::INTERNAL_SERVER_ERROR,
        };
        Self::new(status, error)
    }
}

fn status(refusal: &Refusal) -> StatusCode {
    use Refusal::*;
    match refusal {
        Invalid(_) | AmbiguousNode(_) | AmbiguousPeer(_) => StatusCode::BAD_REQUEST,
        UnknownToken => StatusCode::UNAUTHORIZED,
        NeedsRights(_) | NeedsKey | NotYours(_) | NotYourName { .. } => StatusCode::FORBIDDEN,
        NoSuchJob(_) | NoSuchNode(_) | NoSuchPeer(_) | NoSuchBlob(_) | NoSuchToken(_)
        | NoSuchCollection(..) | NoSuchInvitation(_) => StatusCode::NOT_FOUND,
        StillRunning(_) | SessionEnded(_) | NameTaken(_) | RecordsFull | TooManyVersions
        | TooManyTokens | TooManyCollections | TooManyInvitations | NoProgramNode => {
            StatusCode::CONFLICT
        }
        Oversized(_) => StatusCode::PAYLOAD_TOO_LARGE,
        TicketUsed => StatusCode::UNPROCESSABLE_ENTITY,
        AtCap(_) | TooManyJobs => StatusCode::TOO_MANY_REQUESTS,
        NoMaster | Busy | MissingBlob(_) | NotSaved { .. } => StatusCode::SERVICE_UNAVAILABLE,
    }
}

impl IntoResponse for Problem {
    fn into_response(self) -> Response {
        let status = StatusCode::from_u16(self.status).unwrap_or_default();
        let advice = match status {
            StatusCode::UNAUTHORIZED => Some([(header::WWW_AUTHENTICATE, "Bearer")]),
            StatusCode::TOO_MANY_REQUESTS | StatusCode::SERVICE_UNAVAILABLE => {
                Some([(header::RETRY_AFTER, "1")])
            }
            _ => None,
        };
        (status, advice, [(header::CONTENT_TYPE, MEDIA_TYPE)], Json(self)).into_response()
    }
}

/// Makes axum's own refusals into problems, and keeps browsers from running or storing any answer.
pub(super) async fn standardise(mut response: Response) -> Response {
    let status = response.status();
    let is_problem =
        response.headers().get(header::CONTENT_TYPE).is_some_and(|kind| kind == MEDIA_TYPE);
    if status.is_client_error() && !is_problem {
        let text = axum::body::to_bytes(response.into_body(), REJECTION_BYTES).await;
        let detail = match status {
            StatusCode::PAYLOAD_TOO_LARGE => {
                format!("JSON may have {} MiB; send larger data as blobs", REQUEST_BYTES >> 20)
            }
            StatusCode::METHOD_NOT_ALLOWED => "this route takes other methods".to_owned(),
            _ => String::from_utf8_lossy(&text.unwrap_or_default()).into_owned(),
        };
        response = Problem::new(status, detail).into_response();
    }
    let headers = [
        (header::CACHE_CONTROL, "no-store"),
        (header::CONTENT_SECURITY_POLICY, "default-src 'none'; frame-ancestors 'none'"),
        (header::X_CONTENT_TYPE_OPTIONS, "nosniff"),
    ];
    response
        .headers_mut()
        .extend(headers.map(|(name, value)| (name, HeaderValue::from_static(value))));
    response
}
