//! The routes about the links by which volunteers come: the plain one, and invitations.

use axum::Json;
use axum::extract::Path;
use axum::http::StatusCode;
use bytes::Bytes;
use qrcode::{Color, EcLevel, QrCode};
use serde::{Deserialize, Serialize};
use taskgrove_protocol::Rights;
use taskgrove_protocol::api::{self, LinkChange, Request};
use utoipa::ToSchema;

use super::{Problem, Result, User, parse};

#[derive(Serialize, ToSchema)]
pub(super) struct Link {
    link: String,
    /// The rows of its QR code, with `1` for a dark module.
    qr: Vec<String>,
}

impl Link {
    fn new(link: &api::Link) -> Result<Self> {
        let link = link.to_string();
        let code = QrCode::with_error_correction_level(&link, EcLevel::L)?;
        let digit = |&module| if module == Color::Dark { '1' } else { '0' };
        let modules = code.to_colors();
        let qr = modules.chunks(code.width()).map(|row| row.iter().map(digit).collect()).collect();
        Ok(Self { link, qr })
    }
}

async fn plain_link(user: &mut User) -> Result<api::Link> {
    user.needs(Rights::Admin)?;
    let none = || Problem::new(StatusCode::NOT_FOUND, "no online node takes volunteers");
    user.client.status().await?.link.ok_or_else(none)
}

/// Show the link by which strangers join (admin)
#[utoipa::path(
    get, path = "/link",
    responses((status = OK, description = "The link", body = Link)),
)]
pub(super) async fn link(mut user: User) -> Result<Json<Link>> {
    Link::new(&plain_link(&mut user).await?).map(Json)
}

/// Make a new link for strangers, and turn out those who came by the old (admin)
#[utoipa::path(
    post, path = "/link/rotate",
    responses((status = OK, description = "The new link", body = Link)),
)]
pub(super) async fn rotate_link(mut user: User) -> Result<Json<Link>> {
    user.client.ask(Request::ChangeLink(LinkChange { rotate: true, ..Default::default() })).await?;
    link(user).await
}

#[derive(Serialize, ToSchema)]
pub(super) struct Invitations {
    invitations: Vec<Invitation>,
}

#[derive(Serialize, ToSchema)]
struct Invitation {
    name: String,
    #[serde(flatten)]
    link: Link,
}

/// List the invitations that stand (admin)
#[utoipa::path(
    get, path = "/invitations",
    responses((status = OK, description = "By name", body = Invitations)),
)]
pub(super) async fn list_invitations(mut user: User) -> Result<Json<Invitations>> {
    let plain = plain_link(&mut user).await?;
    let all = user.client.invitations(&plain).await?.into_iter();
    let invitations = all.map(|(name, link)| Ok(Invitation { name, link: Link::new(&link)? }));
    Ok(Json(Invitations { invitations: invitations.collect::<Result<_>>()? }))
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct NewInvitation {
    name: String,
    /// Whether to end the link that the name has, and make a new one.
    #[serde(default)]
    rotate: bool,
}

/// Make a link whose holders are admitted. The same name gives the same link (admin)
#[utoipa::path(
    post, path = "/invitations", request_body = NewInvitation,
    responses((status = OK, description = "The link", body = Link)),
)]
pub(super) async fn invite(mut user: User, body: Bytes) -> Result<Json<Link>> {
    let plain = plain_link(&mut user).await?;
    let NewInvitation { name, rotate } = parse(&body)?;
    if rotate {
        user.client.end_invitation(&name).await?;
    }
    Link::new(&user.client.invite(&name, &plain).await?).map(Json)
}

/// End an invitation's link, and the admission of those who came by it (admin)
#[utoipa::path(
    delete, path = "/invitations/{name}", params(("name" = String, Path)),
    responses((status = NO_CONTENT, description = "It is over")),
)]
pub(super) async fn revoke_invitation(
    mut user: User,
    Path(name): Path<String>,
) -> Result<StatusCode> {
    user.client.ask(Request::RevokeInvitation(name)).await?;
    Ok(StatusCode::NO_CONTENT)
}
