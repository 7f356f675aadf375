//! Puts a node together: as a member of a cluster, or embedded in one command.

use std::io;
use std::net::{Ipv4Addr, Ipv6Addr, SocketAddr};

use anyhow::{Context, Result};
use taskgrove_cluster::Config;
use taskgrove_protocol::{Kind, Limits, Money, PeerId, Profile};
use tracing::warn;

use super::disk::DiskWriter;
use super::gateway::BoundSockets;
use super::listener::Listener;
use super::{Daemon, sensors};
use crate::builtin::{self, BuiltIn};
use crate::compute::{Pool, Runner, RunnerMode, default_caps};
use crate::key_search::KeySearch;
use crate::network::{Endpoint, Identity, MdnsPeers};
use crate::setup::peers::PeerEntry;
use crate::setup::{ClusterKey, folder, profile};
use crate::store::{Blobs, Store};
use crate::web;

/// What a member of a cluster is started with.
pub struct Settings {
    pub name: String,
    pub listen: SocketAddr,
    /// The UDP port for volunteers, if it takes any. The system chooses for 0.
    pub gateway_port: Option<u16>,
    /// How it serves HTTP, on the TCP port of `listen`, if it does.
    pub http: Option<web::Settings>,
    pub peers: Vec<PeerEntry>,
    pub uses_mdns: bool,
    pub key: ClusterKey,
    pub threads: u16,
    pub cpu_percent: u8,
    pub price: Money,
    pub caps: Limits,
    pub take_over: bool,
    pub allows_programs: bool,
}

impl Daemon {
    pub fn member(settings: Settings, store: Store) -> Result<Self> {
        let Settings {
            name,
            listen,
            gateway_port,
            http,
            peers,
            uses_mdns,
            key,
            threads,
            cpu_percent,
            price,
            caps,
            take_over,
            allows_programs,
        } = settings;
        let Store { database, blobs, secret, records, module_cache, certificate, .. } = store;
        let identity = Identity::from_secret(secret);
        let join_secret = blake3::derive_key("taskgrove join token", &key.0);
        let endpoint = Endpoint::new(&identity, key.clone());
        bind(&endpoint, listen)?;
        let mdns = uses_mdns.then(|| MdnsPeers::join(listen, &key)).transpose();
        let mdns = mdns.context("cannot use mDNS")?;
        let sockets = gateway_port.and_then(|port| {
            let sockets = BoundSockets::bind(listen, port, &certificate);
            sockets.inspect_err(|error| warn!("this node takes no volunteers: {error:#}")).ok()
        });
        let server = http.and_then(|http| {
            let server = web::Server::bind(listen, http);
            server.inspect_err(|e| warn!("no join page and no API on TCP {listen}: {e}")).ok()
        });
        let config = Config {
            id: identity.id(),
            name,
            threads,
            profile: Profile { price, ..profile::of_this_machine(Kind::Node) },
            reference: Some(builtin::reference()),
            address: Some(listen).filter(|address| !address.ip().is_unspecified()),
            listed: peers.iter().map(sensors::listed).collect(),
            take_over,
            records,
            blobs: blobs.list().context("cannot list the stored blobs")?,
            pinned: builtin::all().map(BuiltIn::hash).collect(),
            gateway: sockets.as_ref().map(BoundSockets::gateway),
            page_port: server.as_ref().map(|_| listen.port()),
            exposure: server.as_ref().map(web::Server::exposure).unwrap_or_default(),
            allows_programs,
            join_secret,
            seed: crate::random::number(),
        };
        let runner = Runner::new(RunnerMode::Node, blobs.clone(), Some(module_cache), caps)
            .allowing_programs(
                allows_programs.then(|| config.name.clone()),
                Some(KeySearch::new(&key)),
            );
        let mut daemon = Self::new(config, Pool::new(runner, threads, cpu_percent), blobs);
        daemon.handle.key_search = Some(KeySearch::new(&key));
        let node = daemon.handle();
        daemon.gateway = sockets.map(|sockets| sockets.open(node.clone()));
        server.map(|server| server.spawn(node.clone(), daemon.gateway.is_some())).transpose()?;

        daemon.disk = Some(DiskWriter::spawn(database, node.clone()));
        sensors::spawn(peers, mdns, &node);
        tokio::spawn(crate::memory::keep_purging());
        daemon.listener = Some(Listener::open(endpoint, identity.id(), listen.port(), node));
        Ok(daemon)
    }

    /// A cluster of one, with no socket and no store.
    pub fn embedded(threads: u16) -> Self {
        let alone = Config::alone(PeerId([0; 32]), profile::of_this_machine(Kind::Node));
        let config = Config { name: folder::host_name(), threads, allows_programs: true, ..alone };
        let blobs = Blobs::temporary();
        let runner =
            Runner::new(RunnerMode::Node, blobs.clone(), folder::module_cache(), default_caps())
                .allowing_programs(Some(config.name.clone()), None);
        Self::new(config, Pool::new(runner, threads, 100), blobs)
    }
}

/// A node that listens everywhere does so over IPv6 too, where the machine has it.
fn bind(endpoint: &Endpoint, address: SocketAddr) -> Result<()> {
    endpoint.listen(address).map_err(|error| {
        let advice = match error.kind() {
            io::ErrorKind::AddrInUse => "is a node running already? Give another --listen",
            _ => "give --listen an address of this machine",
        };
        anyhow::anyhow!("cannot listen on UDP {address}: {error}; {advice}")
    })?;
    if address.ip() == Ipv4Addr::UNSPECIFIED {
        endpoint.listen((Ipv6Addr::UNSPECIFIED, address.port()).into()).ok();
    }
    Ok(())
}
