//! The routes about the cluster and its peers.

use axum::Json;
use axum::extract::Path;
use axum::http::StatusCode;
use serde::{Deserialize, Serialize};
use taskgrove_client::ask;
use taskgrove_jobs::view;
use taskgrove_protocol::api::{self, Request, Role, RulingChange, Size};
use utoipa::ToSchema;

use super::{Result, User};

#[derive(Serialize, ToSchema)]
pub(super) struct Cluster {
    master: String,
    term: u64,
    /// Accepted results so far. Its growth is the cluster's throughput.
    tasks_done: u64,
    peers: Vec<view::Peer>,
    absent: Vec<view::Absent>,
    /// Your running jobs, the oldest first.
    jobs: Vec<view::Job>,
    /// The online nodes that take tokens, to turn to when one dies.
    urls: Vec<String>,
    you: view::Token,
}

/// Show the cluster
#[utoipa::path(
    get, path = "/cluster",
    responses((status = OK, description = "As its master sees it", body = Cluster)),
)]
pub(super) async fn show_cluster(mut user: User) -> Result<Json<Cluster>> {
    let status = user.client.status().await?;
    let online = status.peers.iter().filter(|peer| peer.role != Role::Offline);
    Ok(Json(Cluster {
        master: status.master,
        term: status.term,
        tasks_done: status.tasks_done,
        peers: status.peers.iter().map(Into::into).collect(),
        absent: status.absent.iter().map(Into::into).collect(),
        jobs: status.running.iter().map(Into::into).collect(),
        urls: online.flat_map(crate::api_urls).collect(),
        you: (&user.token).into(),
    }))
}

#[derive(Serialize, ToSchema)]
pub(super) struct Sites {
    sites: Vec<Site>,
}

#[derive(Serialize, ToSchema)]
struct Site {
    /// The site's name, as its visitors' browsers report it.
    name: String,
    volunteers: u64,
    tasks: u64,
    points: u64,
}

/// Show the work that came from each site that embeds the widget (admin)
#[utoipa::path(
    get, path = "/sites",
    responses((status = OK, description = "The best 100", body = Sites)),
)]
pub(super) async fn sites(mut user: User) -> Result<Json<Sites>> {
    let sites = ask!(user.client, Request::Sites => Sites)?;
    let view =
        |api::Site { name, volunteers, tasks, points }| Site { name, volunteers, tasks, points };
    Ok(Json(Sites { sites: sites.into_iter().map(view).collect() }))
}

#[derive(Deserialize, ToSchema)]
#[serde(rename_all = "kebab-case")]
pub(super) enum Action {
    Admit,
    Unadmit,
    Bar,
    Readmit,
    MakeMaster,
    Pause,
    Drain,
    Resume,
}

/// Admit, unadmit, bar or readmit a peer; or pause, drain or resume a node, or make it master (admin)
#[utoipa::path(
    post, path = "/peers/{peer}/{action}",
    params(("peer" = String, Path, description = "Its name or id"), ("action" = inline(Action), Path)),
    responses((status = NO_CONTENT, description = "It is done, or the node has been told")),
)]
pub(super) async fn act(
    mut user: User,
    Path((peer, action)): Path<(String, Action)>,
) -> Result<StatusCode> {
    let request = match action {
        Action::Admit => Request::Rule(vec![peer], RulingChange::Admit),
        Action::Unadmit => Request::Rule(vec![peer], RulingChange::Unadmit),
        Action::Bar => Request::Rule(vec![peer], RulingChange::Bar),
        Action::Readmit => Request::Rule(vec![peer], RulingChange::Readmit),
        Action::MakeMaster => Request::MakeMaster(peer),
        Action::Pause => Request::Resize(Some(peer), Size::Paused),
        Action::Drain => Request::Resize(Some(peer), Size::Draining),
        Action::Resume => Request::Resize(Some(peer), Size::Resumed),
    };
    user.client.ask(request).await?;
    Ok(StatusCode::NO_CONTENT)
}
