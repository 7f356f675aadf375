//! `dashboard`: a link that logs one browser in.

use std::io::{IsTerminal, Write};
use std::net::{Ipv4Addr, SocketAddr, TcpStream, UdpSocket};
use std::process::{Command, Stdio};

use anyhow::Context;
use serde_json::json;
use taskgrove_client::Client;
use taskgrove_protocol::api::Role;
use taskgrove_protocol::limits::DEFAULT_TOKEN_JOBS;
use taskgrove_protocol::{Rights, Token, TokenLifetime};

use super::{Exit, Printer, notice};

#[derive(clap::Args)]
pub struct Args {
    /// Where the browser is to find a node, if not by its address: a name that its certificate has
    #[arg(long, value_name = "URL")]
    url: Option<String>,
    /// Print the link, and start no browser
    #[arg(long)]
    no_open: bool,
}

pub async fn run(args: Args, mut client: Client, out: Printer) -> Result<(), Exit> {
    let online = client.status().await?.peers.into_iter().filter(|peer| peer.role != Role::Offline);
    let nodes: Vec<_> = online.filter_map(|node| node.api).collect();
    let &(first, _) = nodes.first().context("no online node serves HTTP; their logs say why")?;
    let direct = args.url.or_else(|| nodes.iter().find_map(|&(address, _)| on_loopback(address)));
    let direct = direct.or_else(|| nodes.into_iter().find_map(taskgrove_http::direct_url));
    let node = direct.clone().unwrap_or_else(|| through_tunnel(first));

    let name = Token::DASHBOARD.to_owned();
    let (login, _) =
        client.issue(name, Rights::Admin, DEFAULT_TOKEN_JOBS, TokenLifetime::Login).await?;
    // A browser sends nothing after the `#`, so no log along the way has it.
    let link = format!("{}/dashboard/#{login}", node.trim_end_matches('/'));
    notice("This link works once, within 10 minutes");
    out.print(&link, &json!({ "link": link }))?;
    if direct.is_some() && !args.no_open && has_desktop() {
        open(&link).ok();
    }
    Ok(())
}

/// The URL of a node on this machine. Only an address of its own can be bound.
fn on_loopback(mut node: SocketAddr) -> Option<String> {
    if !node.ip().is_loopback() {
        UdpSocket::bind((node.ip(), 0)).ok()?;
        node.set_ip(Ipv4Addr::LOCALHOST.into());
    }
    TcpStream::connect(node).ok().map(|_| format!("http://{node}"))
}

fn through_tunnel(node: SocketAddr) -> String {
    let (host, port) = (node.ip(), node.port());
    notice(format_args!(
        "No node takes tokens from this machine. Start one with --tls-cert or --allow-plain-http, \
         or first run\n    ssh -N -L {port}:127.0.0.1:{port} {host}"
    ));
    format!("http://127.0.0.1:{port}")
}

/// Opens `link` by way of a private file, since every user of this machine can read a program's arguments.
fn open(link: &str) -> anyhow::Result<()> {
    let (mut file, path) = tempfile::Builder::new().suffix(".html").tempfile()?.keep()?;
    let link = html_escape::encode_double_quoted_attribute(link);
    write!(file, r#"<!doctype html><meta http-equiv="refresh" content="0; url={link}">"#)?;
    let mut opener = Command::new("xdg-open");
    opener.arg(path).stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::null()).spawn()?;
    Ok(())
}

fn has_desktop() -> bool {
    let is_set = |name| std::env::var_os(name).is_some_and(|value| !value.is_empty());
    std::io::stdout().is_terminal() && ["DISPLAY", "WAYLAND_DISPLAY"].into_iter().any(is_set)
}
