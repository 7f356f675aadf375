//! Announces a node by multicast DNS, and hears of the others of its cluster.
//!
//! An announcement is only a hint: the key is proved on connecting, as ever.

use std::net::{IpAddr, SocketAddr};

use mdns_sd::{IfKind, Receiver, ResolvedService, ServiceDaemon, ServiceEvent, ServiceInfo};
use taskgrove_machine::ClusterKey;

const SERVICE: &str = "_taskgrove._udp.local.";

/// The property that tells one cluster from another.
const CLUSTER: &str = "cluster";

pub struct MdnsPeers {
    /// Answers queries, on a thread of its own.
    _responder: ServiceDaemon,
    events: Receiver<ServiceEvent>,
    own_name: String,
    cluster: String,
}

impl MdnsPeers {
    pub fn join(listen: SocketAddr, key: &ClusterKey) -> mdns_sd::Result<Self> {
        let cluster = hex::encode(&blake3::derive_key("taskgrove mdns cluster", &key.0)[..16]);
        let ours = announcement(listen, &cluster)?;
        let (responder, own_name) = (ServiceDaemon::new()?, ours.get_fullname().to_owned());
        responder.disable_interface(vec![IfKind::IPv6, IfKind::LoopbackV4])?;
        responder.register(ours)?;
        Ok(Self { events: responder.browse(SERVICE)?, _responder: responder, own_name, cluster })
    }

    /// The addresses of the next node to be heard of. There is at least one.
    pub async fn next(&self) -> Option<Vec<SocketAddr>> {
        loop {
            if let ServiceEvent::ServiceResolved(service) = self.events.recv_async().await.ok()?
                && let Some(addresses) = self.addresses(&service)
            {
                return Some(addresses);
            }
        }
    }

    fn addresses(&self, service: &ResolvedService) -> Option<Vec<SocketAddr>> {
        let is_ours = service.get_property_val_str(CLUSTER) == Some(&self.cluster);
        let ips = service.get_addresses_v4().into_iter();
        let ips = ips.filter(|ip| !(ip.is_loopback() || ip.is_unspecified() || ip.is_multicast()));
        let mut addresses: Vec<_> = ips.map(|ip| SocketAddr::from((ip, service.port))).collect();
        addresses.sort_unstable();
        (is_ours && service.fullname != self.own_name && !addresses.is_empty()).then_some(addresses)
    }
}

/// The name is drawn, since machines with cloned disks share every other.
fn announcement(listen: SocketAddr, cluster: &str) -> mdns_sd::Result<ServiceInfo> {
    let name = format!("taskgrove-{:016x}", taskgrove_machine::random::number());
    let (host, properties) = (format!("{name}.local."), [(CLUSTER, cluster)]);
    let at = |ips: &[IpAddr]| {
        ServiceInfo::new(SERVICE, &name, &host, ips, listen.port(), &properties[..])
    };
    match listen.ip() {
        ip if ip.is_unspecified() => at(&[]).map(ServiceInfo::enable_addr_auto),
        ip => at(&[ip]),
    }
}
