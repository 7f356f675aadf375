//! Whether a volunteer on this machine would get into each node, by either kind of pipe.

use std::net::{SocketAddr, UdpSocket};

use futures::future::{OptionFuture, join};
use futures::{StreamExt, stream};
use taskgrove_client::{Client, Remote, ask};
use taskgrove_gateway::{ConnectError, Dialer, WebRtcClient};
use taskgrove_machine::{ClusterKey, PeerEntry, text};
use taskgrove_protocol::api::Request;
use taskgrove_protocol::{Gateway, Member};
use tokio::time::timeout;

use super::Finding;
use super::others::STATUS_TIMEOUT;

const AT_ONCE: usize = 64;

/// One finding for each online node that takes volunteers.
pub async fn volunteers(entries: &[PeerEntry], key: &ClusterKey, dialer: &Dialer) -> Vec<Finding> {
    let nodes = async {
        let mut client =
            Client::remote(Remote::connect(entries.to_vec(), key.clone(), drop).await?);
        ask!(client, Request::Gateways => Gateways)
    };
    // Why no cluster answers is among the other findings.
    let Ok(Ok(mut nodes)) = timeout(STATUS_TIMEOUT, nodes).await else { return Vec::new() };
    nodes.sort_by(|a, b| a.name.cmp(&b.name));
    let nodes = nodes.iter().filter_map(|node| Some((node, node.gateway.as_ref()?)));
    let findings = nodes.map(async |(node, gateway)| {
        Finding::new(format!("volunteers at {}", node.name), examine(node, gateway, dialer).await)
    });
    stream::iter(findings).buffered(AT_ONCE).collect().await
}

/// Behind a proxy, the node's own TCP port is often closed on purpose, so only the link's page is tried.
async fn examine(node: &Member, gateway: &Gateway, dialer: &Dialer) -> Result<String, String> {
    let advice = match node.public_url {
        Some(_) => "check the forwarded port, or that the proxy passes WebSockets on".to_owned(),
        None => format!("open TCP port {} there", node.page_port.unwrap_or_default()),
    };
    let page = node.page().map(async |page| match try_page(&page, gateway, dialer).await {
        Ok(()) => Ok(page),
        Err(error) => Err(format!("{page}: {error}; {advice}")),
    });
    let (page, udp) = join(OptionFuture::from(page), try_udp(node, gateway)).await;
    let found: Vec<_> = page.into_iter().chain([udp]).collect();
    let faults: Vec<_> = found.iter().cloned().filter_map(Result::err).collect();
    let is_here = gateway.addresses.first().is_some_and(|it| UdpSocket::bind((it.ip(), 0)).is_ok());
    let caveat = if is_here {
        " from its own machine; to try its firewall, run this on another"
    } else {
        ""
    };
    match faults.is_empty() {
        true => Ok(format!(
            "they get in by {}{caveat}",
            found.into_iter().flatten().collect::<Vec<_>>().join(" and ")
        )),
        false => Err(text::line(&faults.join(". "))),
    }
}

async fn try_page(page: &str, gateway: &Gateway, dialer: &Dialer) -> Result<(), ConnectError> {
    dialer.gateways(&[page.to_owned()]).await?;
    dialer.websocket(page, &gateway.key).await.map(drop)
}

/// A loopback address would get past the firewall, and one of the LAN past the router.
async fn try_udp(node: &Member, gateway: &Gateway) -> Result<String, String> {
    let mut gateway = gateway.clone();
    let port = gateway.addresses.first().map_or(0, SocketAddr::port);
    if gateway.addresses.iter().any(|address| !address.ip().is_loopback()) {
        gateway.addresses.retain(|address| !address.ip().is_loopback());
    }
    let own_page =
        |ip| format!("http://{}/", SocketAddr::new(ip, node.page_port.unwrap_or_default()));
    let is_forwarded = |it: &SocketAddr| {
        Some(own_page(it.ip())) == node.public_url || !gateway.pages.contains(&own_page(it.ip()))
    };
    let forwarded: Vec<_> = gateway.addresses.iter().copied().filter(is_forwarded).collect();
    // A proxy that ends TLS forwards no UDP.
    if !forwarded.is_empty() && node.public_url.as_ref().is_some_and(|url| url.starts_with("http:"))
    {
        gateway.addresses = forwarded;
    }
    match WebRtcClient::connect(&gateway, None).await {
        Ok(_) => Ok(format!("UDP port {port}")),
        Err(ConnectError::Unreachable) => {
            Err(format!("UDP port {port} is blocked, so they cannot use WebRTC; open it there"))
        }
        Err(error) => Err(format!("UDP port {port}: {error}")),
    }
}
