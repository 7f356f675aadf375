//! `dashboard`: a link that logs one browser in.

use std::io::{IsTerminal, Write};
use std::net::{Ipv4Addr, SocketAddr, TcpStream, UdpSocket};
use std::process::{Command, Stdio};
use std::time::Duration;

use anyhow::Context;
use futures::FutureExt;
use serde_json::json;
use taskgrove_client::Client;
use taskgrove_protocol::api::Role;
use taskgrove_protocol::limits::DEFAULT_TOKEN_JOBS;
use taskgrove_protocol::{Rights, Token, TokenLifetime};
use tempfile::NamedTempFile;

use super::interruption::Interruption;
use super::{Exit, Printer, notice};

/// How long a browser has to start, and to read the file that leads it to the link.
const BROWSER_START: Duration = Duration::from_secs(30);
const POLL: Duration = Duration::from_millis(100);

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
    let mut online = client.status().await?.peers;
    online.retain(|peer| peer.role != Role::Offline);
    let nodes: Vec<_> = online.iter().filter_map(|node| node.api).collect();
    let &(first, _) = nodes.first().context("no online node serves HTTP; their logs say why")?;
    let direct = args.url.or_else(|| nodes.iter().find_map(|&(address, _)| on_loopback(address)));
    let direct =
        direct.or_else(|| online.iter().find_map(|node| taskgrove_http::api_urls(node).last()));
    let node = direct.clone().unwrap_or_else(|| through_tunnel(first));

    let name = Token::DASHBOARD.to_owned();
    let (login, token) =
        client.issue(name, Rights::Admin, DEFAULT_TOKEN_JOBS, TokenLifetime::Login).await?;
    // A browser sends nothing after the `#`, so no log along the way has it.
    let link = format!("{}/dashboard/#{login}", node.trim_end_matches('/'));
    notice("This link works once, within 10 minutes");
    out.print(&link, &json!({ "link": link }))?;
    if direct.is_some() && !args.no_open && has_desktop() {
        let mut interruption = Interruption::listen()?;
        match open(&link) {
            Ok(_page) => interruption.ends(await_use(&token, &mut client).map(Ok)).await?,
            Err(error) => {
                notice(format_args!("Cannot start a browser, so open the link yourself: {error:#}"))
            }
        }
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
///
/// The file is in plain sight in the home folder, since a browser from a snap sees neither `/tmp` nor hidden files.
fn open(link: &str) -> anyhow::Result<NamedTempFile> {
    let home = std::env::home_dir().context("there is no home folder")?;
    let mut file = tempfile::Builder::new()
        .prefix("taskgrove-dashboard-")
        .suffix(".html")
        .tempfile_in(home)?;
    let link = html_escape::encode_double_quoted_attribute(link);
    write!(file, r#"<!doctype html><meta http-equiv="refresh" content="0; url={link}">"#)?;
    let mut opener = Command::new("xdg-open");
    opener
        .arg(file.path())
        .stdin(Stdio::null())
        .stdout(Stdio::null())
        .stderr(Stdio::null())
        .spawn()?;
    Ok(file)
}

/// Returns once the browser has used the `login`, or has had its time.
async fn await_use(login: &Token, client: &mut Client) {
    let used = async {
        while client.tokens().await.is_ok_and(|all| all.iter().any(|it| it.hash == login.hash)) {
            tokio::time::sleep(POLL).await;
        }
    };
    tokio::time::timeout(BROWSER_START, used).await.ok();
}

fn has_desktop() -> bool {
    let is_set = |name| std::env::var_os(name).is_some_and(|value| !value.is_empty());
    std::io::stdout().is_terminal() && ["DISPLAY", "WAYLAND_DISPLAY"].into_iter().any(is_set)
}
