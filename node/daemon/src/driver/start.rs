//! Puts a node together: as a member of a cluster, or embedded in one command.

use std::io;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr};
use std::path::PathBuf;
use std::sync::Arc;

use anyhow::{Context, Result};
use taskgrove_cluster::Config;
use taskgrove_machine::builtin::{self, BuiltIn};
use taskgrove_machine::{Blobs, ClusterKey, KeySearch, PeerEntry, folder, platform, profile};
use taskgrove_protocol::limits::OPEN_FILES;
use taskgrove_protocol::noise::NodeKey;
use taskgrove_protocol::{Exposure, Kind, Limits, Money, PeerId, Profile};
use tracing::warn;

use super::disk::DiskWriter;
use super::gateway::BoundSockets;
use super::listener::Listener;
use super::{Daemon, load, sensors, space};
use crate::compute::{Monitor, NativeHost, Pool, PythonSettings, Runner, RunnerMode, default_caps};
use crate::network::{Endpoint, Identity, MdnsPeers};
use crate::store::Store;

/// What a member of a cluster is started with.
pub struct NodeSettings {
    pub name: String,
    pub listen: SocketAddr,
    /// The UDP port for volunteers, if it takes any. The system chooses for 0.
    pub gateway_port: Option<u16>,
    pub public: Option<PublicAddress>,
    pub peers: Vec<PeerEntry>,
    pub uses_mdns: bool,
    pub key: ClusterKey,
    pub threads: u16,
    /// The memory that tasks may have together, if not all that the machine has.
    pub memory_bytes: Option<u64>,
    /// How many GPUs tasks may have, if not all that are found.
    pub gpus: Option<u16>,
    /// What blobs may take of the disk before the node starts no more programs.
    pub disk_bytes: Option<u64>,
    pub cpu_percent: u8,
    /// Whether the node computes only while nobody uses its machine.
    pub when_idle: bool,
    pub price: Money,
    pub caps: Limits,
    pub take_over: bool,
    pub allows_programs: bool,
    /// The only interpreter that runs Python calls, if they may not have the one that they name.
    pub python: Option<PathBuf>,
}

/// Where the world finds a node that is behind NAT or a proxy.
#[derive(Clone)]
pub struct PublicAddress {
    /// The URL of the node's HTTP port. It ends in `/`.
    pub url: String,
    /// The addresses of the URL's host.
    pub ips: Vec<IpAddr>,
}

impl Daemon {
    /// `bind_http` is called once the node has its UDP port. It says who may send tokens to the TCP
    /// port of the same number, if it has bound that.
    pub fn member(
        settings: NodeSettings,
        store: Store,
        bind_http: impl FnOnce() -> Option<Exposure>,
    ) -> Result<Self> {
        let NodeSettings { name, listen, peers, key, threads, price, allows_programs, .. } =
            settings;
        let Store {
            database, blobs, secret, records, module_cache, environments, certificate, ..
        } = store;
        let identity = Identity::from_secret(secret);
        let join_secret = blake3::derive_key("taskgrove join token", &key.0);
        let endpoint = Endpoint::new(&identity, key.clone());
        bind(&endpoint, listen)?;
        let mdns = settings.uses_mdns.then(|| MdnsPeers::join(listen, &key)).transpose();
        let mdns = mdns.context("cannot use mDNS")?;
        let sockets = settings.gateway_port.and_then(|port| {
            let sockets = BoundSockets::bind(listen, port, &certificate, NodeKey::derive(&key.0));
            sockets.inspect_err(|error| warn!("this node takes no volunteers: {error:#}")).ok()
        });
        let exposure = bind_http();
        let (page_port, public) = (exposure.map(|_| listen.port()), settings.public);

        platform::allow_open_files(OPEN_FILES);
        let (found, gpus) = (profile::of_this_machine(Kind::Node), profile::gpus(settings.gpus));
        let memory_bytes = settings.memory_bytes.unwrap_or(found.memory_bytes);
        let config = Config {
            id: identity.id(),
            name,
            threads,
            profile: Profile { price, memory_bytes, gpus: gpus.len() as u16, ..found },
            reference: Some(builtin::reference()),
            address: Some(listen).filter(|address| !address.ip().is_unspecified()),
            listed: peers.iter().map(sensors::listed).collect(),
            take_over: settings.take_over,
            records,
            blobs: blobs.list().context("cannot list the stored blobs")?,
            pinned: builtin::all().map(BuiltIn::hash).collect(),
            gateway: sockets.as_ref().map(|it| it.gateway(page_port, public.as_ref())),
            page_port,
            public_url: public.map(|public| public.url),
            exposure: exposure.unwrap_or_default(),
            allows_programs,
            join_secret,
            seed: taskgrove_machine::random::number(),
        };
        let mut runner =
            Runner::new(RunnerMode::Node, blobs.clone(), Some(module_cache), settings.caps);
        let (name, monitor) = (config.name.clone(), Arc::new(Monitor::new(settings.cpu_percent)));
        if allows_programs {
            let host = NativeHost::new(name, Some(KeySearch::new(&key)), gpus, monitor.clone());
            let python =
                PythonSettings { interpreter: settings.python, environments: Some(environments) };
            runner.allow_programs(host, python);
        }
        let mut daemon = Self::new(config, Pool::new(runner, threads, settings.cpu_percent), blobs);
        daemon.handle.key_search = Some(KeySearch::new(&key));
        daemon.handle.endpoint = Some(endpoint.clone());
        let node = daemon.handle();
        daemon.gateway = sockets.map(|sockets| sockets.open(node.clone()));

        daemon.disk = Some(DiskWriter::spawn(database, node.clone()));
        sensors::spawn(peers, mdns, &node);
        tokio::spawn(load::watch(monitor, settings.when_idle, node.clone()));
        if let Some(folder) = node.blobs.folder() {
            tokio::spawn(space::watch(folder.clone(), settings.disk_bytes, node.clone()));
        }
        tokio::spawn(crate::memory::keep_purging());
        daemon.listener = Some(Listener::open(endpoint, identity.id(), listen.port(), node));
        Ok(daemon)
    }

    /// A cluster of one, with no socket and no records on disk.
    pub fn embedded(threads: u16, blobs: Blobs) -> Self {
        platform::allow_open_files(OPEN_FILES);
        let gpus = profile::gpus(None);
        let profile = Profile { gpus: gpus.len() as u16, ..profile::of_this_machine(Kind::Node) };
        let alone = Config::alone(PeerId([0; 32]), profile);
        let config = Config { name: folder::host_name(), threads, allows_programs: true, ..alone };
        let mut runner =
            Runner::new(RunnerMode::Node, blobs.clone(), folder::module_cache(), default_caps());
        let host = NativeHost::new(config.name.clone(), None, gpus, Monitor::new(100).into());
        let python =
            PythonSettings { interpreter: None, environments: folder::environment_cache() };
        runner.allow_programs(host, python);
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
