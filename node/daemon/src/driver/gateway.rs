//! The WebRTC sockets, by which volunteers connect.

use std::net::{IpAddr, SocketAddr};
use std::path::Path;

use anyhow::{Context, Result};
use taskgrove_cluster::{Input, VolunteerAction, VolunteerEvent, VolunteerLinkId};
use taskgrove_gateway as gateway;
use taskgrove_machine::{Blobs, files};
use taskgrove_protocol::Gateway;
use taskgrove_protocol::limits::{ADDRESSES, CHUNK_BYTES, EVENT_QUEUE};
use taskgrove_protocol::volunteer::{Chunk, ToVolunteer, framed};

use super::Handle;

/// Interfaces that containers, virtual machines and VPNs add, by the start of their names.
const VIRTUAL: [&str; 9] =
    ["docker", "br-", "virbr", "lxc", "lxd", "cni", "tun", "wg", "tailscale"];

/// The sockets, bound and not yet served.
pub(super) struct BoundSockets(gateway::Server);

pub(super) struct GatewaySockets {
    gateway: gateway::ServerHandle,
    blobs: Blobs,
}

impl BoundSockets {
    pub fn bind(listen: SocketAddr, gateway_port: u16, certificate: &Path) -> Result<Self> {
        let certificate = load_certificate(certificate)?;
        let gateway = gateway::Server::bind(&local_ips(listen.ip()), gateway_port, certificate);
        gateway.map(Self).with_context(|| format!("cannot listen on UDP port {gateway_port}"))
    }

    pub fn gateway(&self) -> Gateway {
        self.0.gateway()
    }

    pub fn open(self, node: Handle) -> GatewaySockets {
        let (sender, mut events) = tokio::sync::mpsc::channel(EVENT_QUEUE);
        let sockets = GatewaySockets { gateway: self.0.spawn(sender), blobs: node.blobs.clone() };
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
