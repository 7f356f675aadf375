//! The routes that list, create and revoke tokens, and the one by which the dashboard logs in.

use axum::Json;
use axum::extract::{Path, State};
use axum::http::StatusCode;
use bytes::Bytes;
use serde::{Deserialize, Serialize};
use taskgrove_jobs::view;
use taskgrove_protocol::api::Request;
use taskgrove_protocol::limits::DEFAULT_TOKEN_JOBS;
use taskgrove_protocol::{Rights, TokenLifetime};
use utoipa::ToSchema;

use super::user::Bearer;
use super::{Api, Result, User, parse};

#[derive(Serialize, ToSchema)]
pub(super) struct Tokens {
    tokens: Vec<view::Token>,
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct NewToken {
    name: String,
    #[serde(default)]
    role: view::Role,
    /// How many of its jobs may run at once. The default is 64.
    #[schema(minimum = 1, maximum = 1024)]
    max_jobs: Option<u32>,
}

#[derive(Serialize, ToSchema)]
pub(super) struct Secret {
    /// The token's secret, which is never shown again.
    token: String,
}

/// List the tokens (admin)
#[utoipa::path(
    get, path = "/tokens",
    responses((status = OK, description = "The oldest first", body = Tokens)),
)]
pub(super) async fn list_tokens(mut user: User) -> Result<Json<Tokens>> {
    Ok(Json(Tokens { tokens: user.client.tokens().await?.iter().map(Into::into).collect() }))
}

/// Create a token (admin)
#[utoipa::path(
    post, path = "/tokens", request_body = NewToken,
    responses((status = CREATED, description = "It is valid on every node", body = Secret)),
)]
pub(super) async fn create(mut user: User, body: Bytes) -> Result<(StatusCode, Json<Secret>)> {
    user.needs(Rights::Admin)?;
    let NewToken { name, role, max_jobs } = parse(&body)?;
    let most_jobs = max_jobs.unwrap_or(DEFAULT_TOKEN_JOBS);
    let (token, _) =
        user.client.issue(name, role.into(), most_jobs, TokenLifetime::Lasting).await?;
    Ok((StatusCode::CREATED, Json(Secret { token })))
}

/// Revoke a token (admin)
#[utoipa::path(
    delete, path = "/tokens/{name}", params(("name" = String, Path)),
    responses((status = NO_CONTENT, description = "It is over")),
)]
pub(super) async fn revoke(mut user: User, Path(name): Path<String>) -> Result<StatusCode> {
    user.client.ask(Request::Revoke(name)).await?;
    Ok(StatusCode::NO_CONTENT)
}

/// Exchange the one-time token of a `taskgrove dashboard` link for one that lasts 12 hours
#[utoipa::path(
    post, path = "/sessions",
    responses((status = CREATED, description = "An admin's token", body = Secret)),
)]
pub(super) async fn log_in(
    Bearer(mut client): Bearer,
    State(api): State<Api>,
) -> Result<(StatusCode, Json<Secret>)> {
    let token = api.look_up(client.redeem()).await?;
    Ok((StatusCode::CREATED, Json(Secret { token })))
}
