//! The routes that list and register prototypes.

use std::time::Duration;

use anyhow::anyhow;
use axum::Json;
use axum::extract::{self, FromRequest, Path, Query, State};
use axum::http::StatusCode;
use bytes::Bytes;
use serde::{Deserialize, Serialize};
use taskgrove_client::Client;
use taskgrove_daemon::dry_run::DryRun;
use taskgrove_jobs::catalogue::{self, NamedPrototype};
use taskgrove_jobs::view;
use taskgrove_machine::{Blobs, text};
use taskgrove_protocol::api::Request;
use taskgrove_protocol::limits::WASM_BYTES;
use taskgrove_protocol::{Limits, Prototype, Rights};
use utoipa::{IntoParams, ToSchema};

use super::{Api, Problem, Result, User};

/// How long a script's top level may run while it is being checked.
const LOADING: Duration = Duration::from_secs(5);

/// How much of an unknown name an error quotes.
const QUOTED_CHARACTERS: usize = 100;

/// What every WebAssembly module begins with, and no script can.
const WASM_MAGIC: &[u8] = b"\0asm";

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub(super) struct Selection {
    /// A minus sign reverses the order.
    #[param(nullable = false)]
    sort: Option<SortOrder>,
    /// The most to list.
    #[param(nullable = false, maximum = 65535)]
    limit: Option<u16>,
    /// How many to leave out first.
    #[param(nullable = false, format = Int64, maximum = 4294967295u32)]
    skip: Option<u32>,
}

#[derive(Clone, Copy, Deserialize, ToSchema)]
#[serde(rename_all = "lowercase")]
#[schema(as = Order)]
pub(super) enum SortOrder {
    Name,
    #[serde(rename = "-name")]
    NameReversed,
    Kind,
    #[serde(rename = "-kind")]
    KindReversed,
}

#[derive(Serialize, ToSchema)]
pub(super) struct Prototypes {
    prototypes: Vec<view::Prototype>,
    /// How many prototypes there are, before `limit` and `skip`.
    total: usize,
}

/// List the prototypes, with their older versions
#[utoipa::path(
    get, path = "/prototypes", params(Selection),
    responses((status = OK, description = "The prototypes", body = Prototypes)),
)]
pub(super) async fn list_prototypes(
    mut user: User,
    Query(selection): Query<Selection>,
) -> Result<Json<Prototypes>> {
    let entries = catalogue::list(user.client.versions().await?);
    let mut all: Vec<_> = entries.into_iter().map(view::Prototype::from).collect();
    all.sort_by(|a, b| match selection.sort.unwrap_or(SortOrder::Name) {
        SortOrder::Name => a.name.cmp(&b.name),
        SortOrder::NameReversed => b.name.cmp(&a.name),
        SortOrder::Kind => (a.kind, &a.name).cmp(&(b.kind, &b.name)),
        SortOrder::KindReversed => (b.kind, &b.name).cmp(&(a.kind, &a.name)),
    });
    let (total, rest) = (all.len(), all.into_iter().skip(selection.skip.unwrap_or(0) as usize));
    let prototypes = rest.take(selection.limit.map_or(total, usize::from)).collect();
    Ok(Json(Prototypes { prototypes, total }))
}

/// Show one prototype
#[utoipa::path(
    get, path = "/prototypes/{name}",
    params(("name" = String, Path, description = "NAME, or NAME@ and the start of a hash")),
    responses((status = OK, description = "The prototype", body = view::Prototype)),
)]
pub(super) async fn show_prototype(
    mut user: User,
    Path(name): Path<String>,
) -> Result<Json<view::Prototype>> {
    Ok(Json(find(&name, &mut user.client).await?.into()))
}

pub(super) async fn find(name: &str, client: &mut Client) -> Result<NamedPrototype> {
    catalogue::find(name, client.versions().await?).ok_or_else(|| unknown(name))
}

fn unknown(name: &str) -> Problem {
    let name = text::excerpt(name, QUOTED_CHARACTERS);
    let detail = format!("there is no prototype called {name:?}; register it first");
    Problem::new(StatusCode::NOT_FOUND, detail)
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub(super) struct Naming {
    /// Letters, digits, `-` and `_`. A name of yours gets a new version, and another's is refused.
    name: String,
}

/// Register a prototype
#[utoipa::path(
    post, path = "/prototypes", params(Naming),
    request_body(
        description = "The file itself",
        content((String = "text/javascript"), (Vec<u8> = "application/wasm")),
    ),
    responses((status = CREATED, description = "It is kept", body = view::Prototype)),
)]
pub(super) async fn register(
    user: User,
    State(api): State<Api>,
    Query(Naming { name }): Query<Naming>,
    request: extract::Request,
) -> Result<(StatusCode, Json<view::Prototype>)> {
    user.needs(Rights::Register)?;
    catalogue::check_name(&name, "name").map_err(Problem::bad)?;
    let file = Bytes::from_request(request, &()).await.map_err(|refusal| {
        Problem::new(
            refusal.status(),
            format_args!("a prototype may have {} MiB", WASM_BYTES >> 20),
        )
    })?;
    let mut client = user.client;
    let prototype = load(&name, file, client.blobs(), &api).await?;
    let version = format!("{name}@{}", prototype.hash());
    client.ask(Request::Register { name, prototype, owner: None }).await?;
    Ok((StatusCode::CREATED, Json(find(&version, &mut client).await?.into())))
}

/// The prototype in `file`, if it loads. Its blobs go in `blobs`.
pub(super) async fn load(name: &str, file: Bytes, blobs: &Blobs, api: &Api) -> Result<Prototype> {
    let _turn = api.checks.acquire().await?;
    check(name, file, blobs).await.map_err(Problem::bad)
}

async fn check(name: &str, file: Bytes, blobs: &Blobs) -> anyhow::Result<Prototype> {
    if file.starts_with(WASM_MAGIC) {
        let module = blobs.put(file.clone())?;
        tokio::task::spawn_blocking(move || taskgrove_sandbox::validate(&file).map(drop)).await??;
        return Ok(module.into());
    }
    let (text, _, is_malformed) = encoding_rs::UTF_8.decode(&file);
    anyhow::ensure!(!is_malformed, "the body is neither WebAssembly nor JavaScript in UTF-8");
    let prototype = catalogue::script(format!("{name}.js"), text.into_owned().into(), blobs)?;
    let limits = Limits { time: LOADING, ..Limits::default() };
    let loaded = DryRun::new(blobs.clone(), limits, |_| {}).load(&prototype).await;
    loaded.map(|()| prototype).map_err(|message| anyhow!(message))
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_long_unknown_name_is_not_sent_back_whole() {
        let problem = super::unknown(&"x".repeat(1 << 20));
        assert!(serde_json::to_string(&problem).unwrap().len() < 1000);
    }
}
