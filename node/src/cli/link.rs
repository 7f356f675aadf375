//! `link`: what volunteers open, and the operator's word to them.

use std::path::PathBuf;

use anyhow::Context;
use serde_json::{Value, json};
use taskgrove_client::Client;
use taskgrove_machine::text;
use taskgrove_protocol::DEFAULT_PORT;
use taskgrove_protocol::api::{Link, LinkChange, Request};

use super::page_url::PageUrl;
use super::site::Bundle;
use super::units::percent;
use super::{Exit, OrUsage, Printer, listing, notice, site};

#[derive(clap::Args)]
pub struct Args {
    /// Print a link whose holders are admitted as they arrive. The same name gives the same link
    #[arg(long, value_name = "NAME", conflicts_with = "embed")]
    invite: Option<String>,
    /// End an invitation's link, and the admission of those who came by it
    #[arg(long, value_name = "NAME", conflicts_with_all = ["invite", "invitations", "qr", "rotate", "embed"])]
    revoke: Option<String>,
    /// List the invitations that stand
    #[arg(long, conflicts_with_all = ["invite", "qr", "rotate", "embed"])]
    invitations: bool,
    /// Draw it as a QR code too
    #[arg(long)]
    qr: bool,
    /// Make a new plain link, or a new one for --invite, and turn out those who came by the old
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
    /// Write the join page into this folder of a web site, for a link that outlives any node
    #[arg(long, value_name = "DIR", requires = "at", conflicts_with_all = ["embed", "revoke", "invitations"])]
    page: Option<PathBuf>,
    /// Where the link is to lead: the URL of --page, a name for several nodes, or a tunnel's end
    #[arg(long, value_name = "HOST[:PORT] | URL", value_parser = PageUrl::parse, conflicts_with = "embed")]
    at: Option<PageUrl>,
    /// Name every online node in the link, so that `taskgrove join` gets in while any of them lives
    #[arg(long, conflicts_with = "embed")]
    all: bool,
}

pub async fn run(args: Args, mut client: Client, out: Printer) -> Result<(), Exit> {
    // A refusal must come before the link is rotated, or the site would be left with a dead tag.
    let widget = args.embed.as_deref().map(|folder| (Bundle::Widget, folder));
    let bundle = widget.or(args.page.as_deref().map(|folder| (Bundle::Page, folder)));
    bundle.map(|(bundle, folder)| bundle.check(folder)).transpose().or_usage()?;
    let rotate = args.rotate && args.invite.is_none();
    let change = LinkChange { rotate, host: args.host, cores: args.cores, cpu_percent: args.cpu };
    if change != LinkChange::default() {
        client.ask(Request::ChangeLink(change)).await?;
    }
    if let Some(name) = args.revoke {
        client.ask(Request::RevokeInvitation(name.clone())).await?;
        return out.print(&format!("Revoked {}", text::line(&name)), &json!({ "revoked": name }));
    }
    let plain = plain_link(&mut client, args.at, args.page.is_some()).await?;
    let shown = |link: &Link| {
        let others = link.other_pages.iter().filter(|_| args.all);
        others.fold(link.to_string(), |text, page| format!("{text},{page}"))
    };
    if args.invitations {
        let invitations = client.invitations(&plain).await?;
        return list(
            invitations.iter().map(|(name, link)| [name.clone(), shown(link)]).collect(),
            out,
        );
    }
    let link = match &args.invite {
        Some(name) => {
            if args.rotate {
                client.end_invitation(name).await?;
            }
            client.invite(name, &plain).await?
        }
        None => plain,
    };
    notice(if args.invite.is_some() { INVITED } else { PLAIN });
    bundle.map(|(bundle, folder)| bundle.write(&link, folder)).transpose().or_usage()?;
    let tag = args.embed.as_deref().map(|folder| site::tag(&link, folder)).transpose()?;
    let mut text = tag.clone().unwrap_or_else(|| shown(&link));
    if args.qr {
        text = format!("{}\n{text}", text::qr_code(&link.to_string()).join("\n"));
    }
    let settings = &link.settings;
    let json = json!({
        "link": shown(&link), "invitation": args.invite, "tag": tag,
        "host": settings.host, "cores": settings.cores, "cpu": settings.cpu_percent,
    });
    out.print(&text, &json)
}

const INVITED: &str = "Whoever opens this is admitted, and sees every job that is not --nodes-only. Share it with people you know";
const PLAIN: &str = "Whoever comes by this is a stranger, and computes only --open jobs. For people you know, give --invite NAME";

/// The place that the link is to lead `at` is a node's port, unless it is a web site's.
async fn plain_link(client: &mut Client, at: Option<PageUrl>, is_site: bool) -> Result<Link, Exit> {
    let link = client.status().await?.link;
    let mut link = link.context("no online node takes volunteers; their logs say why")?;
    if let Some(at) = at {
        let at =
            if is_site { at.complete("https", 443) } else { at.complete("http", DEFAULT_PORT) };
        link.other_pages.insert(0, std::mem::replace(&mut link.page, at.to_string()));
    } else if ["http://127.", "http://[::1]"].iter().any(|start| link.page.starts_with(start)) {
        notice("The nodes have only loopback addresses, so this link works only on their machine");
    }
    Ok(link)
}

fn list(rows: Vec<[String; 2]>, out: Printer) -> Result<(), Exit> {
    let objects: Value =
        rows.iter().map(|[name, link]| json!({ "name": name, "link": link })).collect();
    let text = listing("invitations", ["INVITATION", "LINK"], rows);
    out.print(&text, &json!({ "invitations": objects }))
}
