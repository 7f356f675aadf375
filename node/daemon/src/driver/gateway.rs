//! The pipes by which volunteers connect.

use std::net::{IpAddr, SocketAddr};
use std::path::Path;

use anyhow::{Context, Result};
use taskgrove_cluster::{Input, VolunteerAction, VolunteerEvent, VolunteerLinkId};
use taskgrove_gateway as gateway;
use taskgrove_machine::{Blobs, files};
use taskgrove_protocol::Gateway;
use taskgrove_protocol::limits::{ADDRESSES, CHUNK_BYTES, EVENT_QUEUE};
use taskgrove_protocol::noise::NodeKey;
use taskgrove_protocol::volunteer::{Chunk, ToVolunteer, framed};

use super::{Handle, PublicAddress};

/// Interfaces that containers, virtual machines and VPNs add, by the start of their names.
const VIRTUAL: [&str; 9] =
    ["docker", "br-", "virbr", "lxc", "lxd", "cni", "tun", "wg", "tailscale"];

/// The sockets, bound and not yet served.
pub(super) struct BoundSockets {
    server: gateway::Server,
    key: NodeKey,
}

pub(super) struct GatewaySockets {
    gateway: gateway::ServerHandle,
    pub acceptor: gateway::Acceptor,
    blobs: Blobs,
}

impl BoundSockets {
    pub fn bind(
        listen: SocketAddr,
        gateway_port: u16,
        certificate: &Path,
        key: NodeKey,
    ) -> Result<Self> {
        let certificate = load_certificate(certificate)?;
        let server = gateway::Server::bind(&local_ips(listen.ip()), gateway_port, certificate);
        let server = server.with_context(|| format!("cannot listen on UDP port {gateway_port}"))?;
        Ok(Self { server, key })
    }

    /// A router is taken to forward the UDP port under its own number.
    pub fn gateway(&self, page_port: Option<u16>, public: Option<&PublicAddress>) -> Gateway {
        let mut gateway = Gateway { key: self.key.public(), ..self.server.gateway() };
        let own = gateway.addresses.clone();
        if let Some(public) = public {
            let outward = public.ips.iter().filter(|ip| !ip.is_loopback());
            let forwarded = outward.map(|&ip| SocketAddr::new(ip, own[0].port()));
            gateway.addresses.extend(forwarded.filter(|it| !own.contains(it)).take(ADDRESSES));
            gateway.pages.push(public.url.clone());
        }
        // On another machine, a loopback address would lead the volunteer to itself.
        let is_lone = own.iter().all(|it| it.ip().is_loopback());
        let ips = own.iter().map(SocketAddr::ip).filter(|ip| is_lone || !ip.is_loopback());
        gateway.pages.extend(
            ips.filter_map(|ip| Some(format!("http://{}/", SocketAddr::new(ip, page_port?)))),
        );
        gateway.pages.dedup();
        gateway
    }

    pub fn open(self, node: Handle) -> GatewaySockets {
        let (sender, mut events) = tokio::sync::mpsc::channel(EVENT_QUEUE);
        let gateway = self.server.spawn(sender);
        let sockets = GatewaySockets {
            acceptor: gateway.acceptor(self.key),
            gateway,
            blobs: node.blobs.clone(),
        };
        tokio::spawn(async move {
            while let Some(event) = events.recv().await {
                let (gateway::ConnectionId(id), event) = match event {
                    gateway::Event::Opened(id, address) => (id, VolunteerEvent::Opened(address)),
                    gateway::Event::Data(id, bytes) => (id, VolunteerEvent::Data(bytes)),
                    gateway::Event::Closed(id) => (id, VolunteerEvent::Closed),
                };
                node.tell(Input::Volunteer(VolunteerLinkId(id), event)).await;
            }
        });
        sockets
    }
}

impl GatewaySockets {
    pub fn act(&self, VolunteerLinkId(id): VolunteerLinkId, action: VolunteerAction) {
        let id = gateway::ConnectionId(id);
        match action {
            VolunteerAction::Send(bytes) => self.gateway.send(id, bytes),
            VolunteerAction::Trust => self.gateway.trust(id),
            VolunteerAction::Close => self.gateway.close(id),
            VolunteerAction::SendChunk(blob, offset) => {
                let (gateway, blobs) = (self.gateway.clone(), self.blobs.clone());
                tokio::task::spawn_blocking(move || {
                    let chunk = blobs.read_part(blob, offset, CHUNK_BYTES);
                    let chunk = chunk.map(|(bytes, length)| Chunk { blob, length, offset, bytes });
                    let reply = chunk.map_or(ToVolunteer::Denied(blob), ToVolunteer::Chunk);
                    gateway.send(id, framed(&reply));
                });
            }
        }
    }
}

/// An embedded page knows its node by the certificate, which therefore outlives a restart.
fn load_certificate(path: &Path) -> Result<gateway::Certificate> {
    let kept = std::fs::read_to_string(path).ok();
    if let Some(certificate) = kept.and_then(|pem| gateway::Certificate::from_pem(&pem).ok()) {
        return Ok(certificate);
    }
    let certificate = gateway::Certificate::generate();
    let written = files::write_private(path, certificate.to_pem().as_bytes());
    written.with_context(|| format!("cannot write {}", path.display()))?;
    Ok(certificate)
}

/// This machine's addresses, the likeliest to be on the LAN first. The routing table is not asked,
/// since an offline lab has no default route.
fn local_ips(listen: IpAddr) -> Vec<IpAddr> {
    if !listen.is_unspecified() {
        return vec![listen];
    }
    let mut interfaces = if_addrs::get_if_addrs().unwrap_or_default();
    interfaces.retain(|interface| {
        interface.ip().is_ipv4() || !(interface.is_link_local() || interface.is_loopback())
    });
    interfaces.sort_by_key(|interface| {
        let is_virtual = VIRTUAL.iter().any(|prefix| interface.name.starts_with(prefix));
        (interface.is_loopback(), is_virtual, !interface.is_oper_up(), interface.ip().is_ipv6())
    });
    interfaces.iter().map(if_addrs::Interface::ip).take(ADDRESSES).collect()
}
