//! A machine to deploy to: how SSH reaches it, and how the other nodes do.

use std::net::{IpAddr, Ipv4Addr, SocketAddr};
use std::process::Stdio;

use futures::{StreamExt, stream};
use taskgrove_daemon::network::resolve;
use taskgrove_machine::PeerEntry;
use taskgrove_machine::peers::Login;
use tokio::process::Command;

use super::AT_ONCE;

pub struct Target {
    pub login: Login,
    /// Where its node is dialled. That is its entry, unless that is an alias which only SSH knows.
    pub entry: PeerEntry,
}

impl Target {
    /// Asks `ssh`, which is a program and its first arguments, about the names that DNS does not know.
    pub async fn find_all(logins: Vec<Login>, ssh: &[String]) -> Vec<Self> {
        let find = async |login: Login| {
            let mut target = Self { entry: login.entry.clone(), login };
            if resolve(&target.entry).await.is_empty() {
                target.entry = target.aliased(ssh).await.unwrap_or(target.entry);
            }
            target
        };
        stream::iter(logins).map(find).buffered(AT_ONCE).collect().await
    }

    /// `ssh -G` prints its settings for a host, and connects to nothing.
    async fn aliased(&self, ssh: &[String]) -> Option<PeerEntry> {
        let mut command = Command::new(&ssh[0]);
        command.args(&ssh[1..]).args(["-G", "--", &self.destination()]).stdin(Stdio::null());
        let settings = String::from_utf8(command.output().await.ok()?.stdout).ok()?;
        let host = settings.lines().find_map(|line| line.strip_prefix("hostname "))?;
        Some(match host.parse().ok()? {
            PeerEntry::Address(address) => {
                PeerEntry::Address((address.ip(), self.entry.port()).into())
            }
            PeerEntry::Name(name, _) => PeerEntry::Name(name, self.entry.port()),
        })
    }

    pub fn is_alias(&self) -> bool {
        self.entry != self.login.entry
    }

    /// Whether it is the user and the machine of this process, and so takes no SSH.
    pub(super) fn is_here(&self) -> bool {
        self.login.entry.is_loopback() && self.login.user.is_none()
    }

    pub(super) fn destination(&self) -> String {
        let Login { user, host, .. } = &self.login;
        user.as_ref().map_or_else(|| host.clone(), |user| format!("{user}@{host}"))
    }

    /// A node listens everywhere, unless it is one of several that are told apart by loopback addresses.
    pub(super) fn listen(&self) -> SocketAddr {
        match self.entry {
            PeerEntry::Address(address @ SocketAddr::V4(v4))
                if v4.ip().is_loopback() && *v4.ip() != Ipv4Addr::LOCALHOST =>
            {
                address
            }
            _ => SocketAddr::new(IpAddr::V4(Ipv4Addr::UNSPECIFIED), self.entry.port()),
        }
    }
}
