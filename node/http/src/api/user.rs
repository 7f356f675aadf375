//! Finds out who makes a request, before its body is read.

use std::sync::Arc;
use std::time::Duration;

use axum::extract::FromRequestParts;
use axum::http::request::Parts;
use axum::http::{StatusCode, header};
use futures::FutureExt;
use taskgrove_client::{Client, ClientError};
use taskgrove_protocol::api::{Caller, Refusal};
use taskgrove_protocol::{Rights, Token, TokenHash};

use super::{Api, Problem, Result};
use crate::server::Connection;

/// A lookup that does not succeed keeps its turn this long, which bounds what a flood costs the master.
const PENALTY: Duration = Duration::from_millis(10);

/// A client that acts for whatever secret the request bears.
pub(super) struct Bearer(pub Client);

/// A client that acts for a token which the master has vouched for.
pub(super) struct User {
    pub client: Client,
    pub token: Token,
}

impl FromRequestParts<Api> for Bearer {
    type Rejection = Problem;

    async fn from_request_parts(request: &mut Parts, api: &Api) -> Result<Self> {
        let secret = secret(request).ok_or_else(|| {
            let detail = "send Authorization: Bearer TOKEN; `taskgrove token create` makes one";
            Problem::new(StatusCode::UNAUTHORIZED, detail)
        })?;
        if !request.extensions.get().is_some_and(|connection: &Connection| connection.is_private) {
            let detail = "this node takes tokens from other machines only over HTTPS; \
                          start it with --tls-cert and --tls-key, or with --allow-plain-http";
            return Err(Problem::new(StatusCode::FORBIDDEN, detail));
        }
        Ok(Self(Client::on_behalf_of(Caller::Token(TokenHash::of(secret)), api.node.clone())))
    }
}

impl FromRequestParts<Api> for User {
    type Rejection = Problem;

    async fn from_request_parts(request: &mut Parts, api: &Api) -> Result<Self> {
        let Bearer(mut client) = Bearer::from_request_parts(request, api).await?;
        let token = api.look_up(client.identify()).await?;
        request.extensions.get().into_iter().for_each(Connection::on_valid_token);
        Ok(Self { client, token })
    }
}

impl User {
    /// The master checks this too. It is for requests that would cost much before they got there.
    pub fn needs(&self, rights: Rights) -> Result<(), ClientError> {
        self.token.rights.include(rights).then_some(()).ok_or(Refusal::NeedsRights(rights).into())
    }
}

impl Api {
    /// Makes a request for someone who may have no token at all.
    pub(super) async fn look_up<T>(
        &self,
        request: impl Future<Output = Result<T, ClientError>>,
    ) -> Result<T> {
        let turn = Arc::new(self.lookups.clone().acquire_owned().await?);
        // A task of its own shares the turn, so that hanging up does not escape the penalty.
        let held = turn.clone();
        let penalty = tokio::spawn(tokio::time::sleep(PENALTY).map(|()| drop(held)));
        Ok(request.await.inspect(|_| penalty.abort())?)
    }
}

fn secret(request: &Parts) -> Option<&str> {
    let (scheme, secret) =
        request.headers.get(header::AUTHORIZATION)?.to_str().ok()?.split_once(' ')?;
    scheme.eq_ignore_ascii_case("bearer").then(|| secret.trim())
}
