//! `link`: what volunteers open, and the operator's word to them.

use std::path::PathBuf;

use anyhow::Context;
use serde_json::{Value, json};
use taskgrove_client::Client;
use taskgrove_machine::text;
use taskgrove_protocol::api::{Link, LinkChange, Request};

use super::units::percent;
use super::{Exit, OrUsage, Printer, listing, notice, widget};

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
}

pub async fn run(args: Args, mut client: Client, out: Printer) -> Result<(), Exit> {
    // A refusal must come before the link is rotated, or the site would be left with a dead tag.
    args.embed.as_deref().map(widget::check).transpose().or_usage()?;
    let rotate = args.rotate && args.invite.is_none();
    let change = LinkChange { rotate, host: args.host, cores: args.cores, cpu_percent: args.cpu };
    if change != LinkChange::default() {
        client.ask(Request::ChangeLink(change)).await?;
    }
    if let Some(name) = args.revoke {
        client.ask(Request::RevokeInvitation(name.clone())).await?;
        return out.print(&format!("Revoked {}", text::line(&name)), &json!({ "revoked": name }));
    }
    let plain = plain_link(&mut client).await?;
    if args.invitations {
        return list(&client.invitations(&plain).await?, out);
    }
    let link = match &args.invite {
        Some(name) => {
            if args.rotate {
                client.ask(Request::Invite(name.clone())).await?;
                client.ask(Request::RevokeInvitation(name.clone())).await?;
            }
            client.invite(name, &plain).await?
        }
        None => plain,
    };
    notice(if args.invite.is_some() { INVITED } else { PLAIN });
    let tag = args.embed.map(|folder| widget::write(&link, &folder)).transpose().or_usage()?;
    let mut text = tag.clone().unwrap_or_else(|| link.to_string());
    if args.qr {
        text = format!("{}\n{text}", text::qr_code(&link.to_string()).join("\n"));
    }
    let settings = &link.settings;
    let json = json!({
        "link": link.to_string(), "invitation": args.invite, "tag": tag,
        "host": settings.host, "cores": settings.cores, "cpu": settings.cpu_percent,
    });
    out.print(&text, &json)
}

const INVITED: &str = "Whoever opens this is admitted, and sees every job that is not --nodes-only. Share it with people you know";
const PLAIN: &str = "Whoever comes by this is a stranger, and computes only --open jobs. For people you know, give --invite NAME";

async fn plain_link(client: &mut Client) -> Result<Link, Exit> {
    let link = client.status().await?.link;
    let link = link.context("no online node takes volunteers; their logs say why")?;
    if link.page.ip().is_loopback() {
        notice(
            "The nodes have only loopback addresses, by which `taskgrove join` can come but no browser",
        );
    }
    Ok(link)
}

fn list(invitations: &[(String, Link)], out: Printer) -> Result<(), Exit> {
    let rows = invitations.iter().map(|(name, link)| [name.clone(), link.to_string()]);
    let objects = rows.clone().map(|[name, link]| json!({ "name": name, "link": link }));
    let text = listing("invitations", ["INVITATION", "LINK"], rows.collect());
    out.print(&text, &json!({ "invitations": objects.collect::<Value>() }))
}
