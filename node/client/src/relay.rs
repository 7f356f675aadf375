//! Reaches a cluster with a token in place of its key: any node's HTTP port passes the requests on.

use std::io::Write;
use std::path::Path;
use std::time::Duration;

use anyhow::{Context, ensure};
use futures::{StreamExt, stream};
use reqwest::{Body, Certificate, Method, RequestBuilder, Response, StatusCode};
use serde::Deserialize;
use taskgrove_machine::{Blobs, text};
use taskgrove_protocol::api::{self, Answer, Refusal, Request, SessionRequest};
use taskgrove_protocol::limits::BATCH_BYTES;
use taskgrove_protocol::{BlobId, DEFAULT_PORT, VERSION, frame};
use tokio::time::{Instant, sleep};

use crate::remote::{OUTAGE, PAUSE};
use crate::{ClientError, Result};

const API_ROOT: &str = "/api/v1";

const CONNECTING: Duration = Duration::from_secs(3);

/// A node answers within 5 s, if only to say that it has no master.
const PROMPT: Duration = Duration::from_secs(7);

/// For a request that waits for blobs to be copied.
const SLOW: Duration = Duration::from_mins(10);

#[derive(Clone)]
pub struct Relay {
    http: reqwest::Client,
    token: String,
    /// The nodes to ask, of which the first is in use.
    urls: Vec<String>,
    has_answered: bool,
}

#[derive(Deserialize)]
struct Problem {
    detail: String,
}

#[derive(Deserialize)]
struct Cluster {
    urls: Vec<String>,
}

impl Relay {
    /// Connects, and learns of the other nodes. With a `ca_file`, only its certificates are trusted.
    pub async fn connect(
        urls: &[String],
        token: &str,
        ca_file: Option<&Path>,
    ) -> anyhow::Result<Self> {
        let mut http = reqwest::Client::builder().connect_timeout(CONNECTING).no_proxy();
        if let Some(file) = ca_file {
            let pem =
                std::fs::read(file).with_context(|| format!("cannot read {}", file.display()))?;
            http = http.tls_certs_only(Certificate::from_pem_bundle(&pem)?);
        } else if !urls.iter().any(|url| url.trim().starts_with("https:")) {
            // A machine that has no certificates can still speak plain HTTP.
            http = http.tls_certs_only([]);
        }
        let (token, urls) =
            (token.trim().to_owned(), urls.iter().map(|url| complete(url)).collect());
        let http = http.redirect(reqwest::redirect::Policy::none()).build()?;
        let mut relay = Self { http, token, urls, has_answered: false };
        let response = relay.exchange(Method::GET, "/cluster", |it| it.timeout(PROMPT)).await?;
        let Cluster { urls: mut others } = response.json().await?;
        // No node that it learns of may take the token out of TLS.
        let scheme =
            if relay.urls.iter().any(|url| url.starts_with("http:")) { "http" } else { "https:" };
        others.retain(|url| url.starts_with(scheme) && !relay.urls.contains(url));
        relay.urls.extend(others);
        Ok(relay)
    }

    pub(super) async fn ask(&mut self, request: Request) -> Result<api::Response> {
        let (body, path) =
            (bytes::Bytes::from(frame::encode(&request)), format!("/relay/{VERSION}"));
        let time = match request {
            Request::Submit(..)
            | Request::Collect(_)
            | Request::Session(_, SessionRequest::Keep(..)) => SLOW,
            _ => PROMPT,
        };
        let deadline = Instant::now() + OUTAGE;
        loop {
            let response = self
                .exchange(Method::POST, &path, |it| it.timeout(time).body(body.clone()))
                .await?;
            match response.bytes().await.map(|answer| frame::decode::<Answer>(&answer)) {
                Ok(Ok(Err(Refusal::NoMaster))) | Err(_) if Instant::now() < deadline => {
                    self.urls.rotate_left(1)
                }
                Ok(Ok(answer)) => return Ok(answer?),
                Ok(Err(_)) | Err(_) => return Err(ClientError::Confused),
            }
        }
    }

    pub(super) async fn upload(&mut self, store: &Blobs, blob: BlobId) -> anyhow::Result<()> {
        let length = store.length(blob).context("it is gone")?;
        let body = || {
            let (store, offsets) = (store.clone(), (0..length).step_by(BATCH_BYTES));
            Body::wrap_stream(
                stream::iter(offsets)
                    .map(move |at| store.read_part(blob, at, BATCH_BYTES).map(|it| it.0)),
            )
        };
        let path = format!("/relay/blobs/{blob}");
        self.exchange(Method::PUT, &path, |it| it.timeout(SLOW).body(body())).await?;
        Ok(())
    }

    pub(super) async fn fetch(&mut self, store: &Blobs, blob: BlobId) -> anyhow::Result<()> {
        let path = format!("/blobs/{blob}");
        let mut response = self.exchange(Method::GET, &path, |it| it.timeout(SLOW)).await?;
        let mut new = store.create()?;
        while let Some(part) = response.chunk().await? {
            new.write_all(&part)?;
        }
        ensure!(new.id() == blob, "its copy is damaged");
        Ok(new.commit()?)
    }

    /// Makes a request of whichever node answers.
    async fn exchange(
        &mut self,
        method: Method,
        path: &str,
        fill: impl Fn(RequestBuilder) -> RequestBuilder,
    ) -> Result<Response> {
        let (mut troubles, mut deadline) = (Vec::new(), None);
        loop {
            let request =
                self.http.request(method.clone(), format!("{}{API_ROOT}{path}", self.urls[0]));
            let trouble = match fill(request.bearer_auth(&self.token)).send().await {
                Ok(response) if response.status().is_success() => {
                    self.has_answered = true;
                    return Ok(response);
                }
                Ok(response) if response.status() == StatusCode::SERVICE_UNAVAILABLE => {
                    detail(response).await
                }
                Ok(response) => return Err(ClientError::Http(detail(response).await)),
                Err(error) => anyhow::Error::from(error).root_cause().to_string(),
            };
            troubles.push(format!("\n    {}: {trouble}", self.urls[0]));
            self.urls.rotate_left(1);
            let deadline = *deadline.get_or_insert(Instant::now() + OUTAGE);
            if troubles.len() == self.urls.len() {
                if !self.has_answered || deadline < Instant::now() {
                    return Err(ClientError::Http(format!(
                        "cannot reach the cluster{}",
                        troubles.concat()
                    )));
                }
                troubles.clear();
                sleep(PAUSE).await;
            }
        }
    }
}

async fn detail(response: Response) -> String {
    let other = format!("status {}; is this a Taskgrove node?", response.status().as_u16());
    response.json().await.map_or(other, |it: Problem| text::line(&it.detail))
}

/// A bare host means plain HTTP, on a node's default port.
fn complete(url: &str) -> String {
    let url = url.trim().trim_end_matches('/').trim_end_matches(API_ROOT);
    match url.rsplit_once(':') {
        _ if url.contains("://") => url.to_owned(),
        Some((_, port)) if port.parse::<u16>().is_ok() => format!("http://{url}"),
        _ => format!("http://{url}:{DEFAULT_PORT}"),
    }
}
