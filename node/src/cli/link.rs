//! `link`: what volunteers open, and the operator's word to them.

use std::path::{Path, PathBuf};

use anyhow::Context;
use serde_json::json;
use taskgrove_protocol::api::{Invite, Link, Request};

use super::output::notice;
use super::units::percent;
use super::{Exit, OrUsage, Printer};
use crate::client::Client;
use crate::{text, web};

#[derive(clap::Args)]
pub struct Args {
    /// Draw it as a QR code too
    #[arg(long)]
    qr: bool,
    /// Make a new link, and turn out those who came by the old one
    #[arg(long)]
    rotate: bool,
    /// Whom the page says that it computes for
    #[arg(long, value_name = "TEXT")]
    host: Option<String>,
    /// How many cores a browser uses until its visitor chooses; 0 for all but one
    #[arg(long, value_name = "N")]
    cores: Option<u16>,
    /// The share of the time that they work, likewise
    #[arg(long, value_name = "PERCENT", value_parser = percent)]
    cpu: Option<u8>,
    /// Write the widget's files into this folder of a web site, and print the tag that adds it
    #[arg(long, value_name = "DIR", conflicts_with = "qr")]
    embed: Option<PathBuf>,
}

pub async fn run(args: Args, mut client: Client, out: Printer) -> Result<(), Exit> {
    let invite =
        Invite { rotate: args.rotate, host: args.host, cores: args.cores, cpu_percent: args.cpu };
    if invite != Invite::default() {
        client.ask(Request::Invite(invite)).await?;
    }
    let link = client.status().await?.link;
    let link = link.context("no online node takes volunteers; their logs say why")?;
    if link.page.ip().is_loopback() {
        notice(
            "The nodes have only loopback addresses, by which `taskgrove join` can come but no browser",
        );
    }
    let tag = args.embed.map(|folder| embed(&link, &folder)).transpose().or_usage()?;
    let mut text = tag.clone().unwrap_or_else(|| link.to_string());
    if args.qr {
        text = format!("{}\n{text}", text::qr_code(&link.to_string()).join("\n"));
    }
    let invitation = &link.invitation;
    let json = json!({
        "link": link.to_string(), "tag": tag,
        "host": invitation.host, "cores": invitation.cores, "cpu": invitation.cpu_percent,
    });
    out.print(&text, &json)
}

/// The tag holds all that the widget needs, so an https site makes no request of a node's HTTP port.
fn embed(link: &Link, folder: &Path) -> anyhow::Result<String> {
    let is_of_page = |name: &str| name == "index.html" || name.starts_with("page.");
    let mut files = web::VOLUNTEER_FILES.iter().filter(|file| !is_of_page(file.name));
    std::fs::create_dir_all(folder)
        .and_then(|()| {
            files.try_for_each(|file| std::fs::write(folder.join(file.name), file.bytes))
        })
        .with_context(|| format!("cannot write in {}", folder.display()))?;
    let name = folder.file_name().map_or(".".into(), |name| name.to_string_lossy());
    Ok(format!(
        r#"<script type="module" src="./{}/embed.js" data-token="{}" data-gateways='{}' data-host="{}"></script>"#,
        html_escape::encode_double_quoted_attribute(&name),
        link.token,
        html_escape::encode_single_quoted_attribute(&json!(link.gateways).to_string()),
        html_escape::encode_double_quoted_attribute(&link.invitation.host),
    ))
}
