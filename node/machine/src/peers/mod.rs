//! Reads a peers file: a list of addresses, or a host file written for MPI, SSH or a batch scheduler.

#[cfg(test)]
mod tests;
mod words;

use std::collections::HashSet;
use std::fmt;
use std::io::{self, Read};
use std::net::{IpAddr, SocketAddr};
use std::path::{Path, PathBuf};

use taskgrove_protocol::DEFAULT_PORT;
use taskgrove_protocol::limits::{NODES, PEERS_FILE_BYTES};

pub const FILE_NAME: &str = "IP.txt";

/// Nodes run without root, so a smaller number after a host is no port of ours: it is MPICH's
/// count of processes, or SSH's port.
pub const FIRST_PORT: u16 = 1024;

/// The longest host name that DNS allows, and the longest part of one between dots.
const HOST_NAME_BYTES: usize = 253;
const LABEL_BYTES: usize = 63;

/// How much of a bad word an error quotes.
const QUOTED_CHARACTERS: usize = 80;

/// One machine of the list.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub enum PeerEntry {
    Address(SocketAddr),
    Name(String, u16),
}

/// An entry, with what SSH is to be given for it.
pub struct Login {
    /// The user that stood before it.
    pub user: Option<String>,
    /// Its host as it was typed, since SSH tells the cases of an alias apart.
    pub host: String,
    pub entry: PeerEntry,
}

#[derive(Debug, thiserror::Error)]
pub enum PeersError {
    #[error("cannot read the peers file {0}, which `taskgrove init` would make")]
    Io(PathBuf, #[source] io::Error),
    #[error("{0} is too long for a peers file, which holds up to {NODES} machines")]
    TooLong(PathBuf),
    #[error("{0} is not plain text; save it as UTF-8")]
    NotText(PathBuf),
    #[error("{path}, line {line}: {word:?} {fault}")]
    Entry { path: PathBuf, line: usize, word: String, fault: Fault },
}

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum Fault {
    #[error("is not an address or a host name")]
    Unreadable,
    #[error("has a port that is not a number from {FIRST_PORT} to 65535")]
    Port,
    #[error("could be SSH's port or Taskgrove's; leave it out, or write HOST:PORT")]
    PortSetting,
    #[error("has leading zeros, which some programs read as octal; leave them out")]
    LeadingZeros,
    #[error("stands for many machines; list each one")]
    Many,
    #[error("is no list of numbers in order, such as [01-08,12]")]
    Range,
    #[error("could be a port or a count of cores; leave it out, or write HOST:PORT")]
    CountOrPort,
}

/// The entries of the file at `path`, in order, each once.
pub fn read(path: &Path) -> Result<Vec<PeerEntry>, PeersError> {
    Ok(read_logins(path)?.into_iter().map(|login| login.entry).collect())
}

/// The entries of the file at `path`, each with what SSH needs to log in.
pub fn read_logins(path: &Path) -> Result<Vec<Login>, PeersError> {
    let mut bytes = Vec::new();
    std::fs::File::open(path)
        .and_then(|file| file.take(PEERS_FILE_BYTES as u64 + 1).read_to_end(&mut bytes))
        .map_err(|error| PeersError::Io(path.into(), error))?;
    parse(path, &bytes)
}

pub fn parse(path: &Path, bytes: &[u8]) -> Result<Vec<Login>, PeersError> {
    if bytes.len() > PEERS_FILE_BYTES {
        return Err(PeersError::TooLong(path.into()));
    }
    let (text, ..) = encoding_rs::UTF_8.decode(bytes);
    if text.contains('\0') {
        return Err(PeersError::NotText(path.into()));
    }
    let (mut entries, mut seen, mut read) = (Vec::new(), HashSet::new(), 0);
    for (line, text) in (1..).zip(text.replace("\r\n", "\n").split(['\n', '\r'])) {
        let refuse = |word: &str, fault| {
            let word = word.chars().take(QUOTED_CHARACTERS).collect();
            PeersError::Entry { path: path.into(), line, word, fault }
        };
        for word in words::of_line(text).map_err(|(word, fault)| refuse(&word, fault))? {
            let hosts = words::expand(&word).map_err(|fault| refuse(&word, fault))?;
            for host in hosts {
                let login = Login::of(&host).map_err(|fault| refuse(&word, fault))?;
                // Repeats count too, or a short file could take long.
                read += 1;
                entries.extend(seen.insert(login.entry.clone()).then_some(login));
                if entries.len() > NODES || read > PEERS_FILE_BYTES {
                    return Err(PeersError::TooLong(path.into()));
                }
            }
        }
    }
    Ok(entries)
}

impl Login {
    fn of(word: &str) -> Result<Self, Fault> {
        let entry = word.parse()?;
        let (user, place) =
            word.rsplit_once('@').map_or((None, word), |(user, it)| (Some(user), it));
        let host = match &entry {
            PeerEntry::Address(_) => entry.host(),
            PeerEntry::Name(name, _) => place[..name.len()].to_owned(),
        };
        Ok(Self { user: user.map(str::to_owned), host, entry })
    }
}

impl std::str::FromStr for PeerEntry {
    type Err = Fault;

    fn from_str(word: &str) -> Result<Self, Fault> {
        if word.starts_with("port=") {
            return Err(Fault::PortSetting);
        }
        let word = word.rsplit_once('@').map_or(word, |(_user, host)| host);
        if let Ok(ip) = word.trim_start_matches('[').trim_end_matches(']').parse::<IpAddr>() {
            return Self::address(ip, DEFAULT_PORT);
        }
        if let Ok(address) = word.parse::<SocketAddr>() {
            return Self::address(address.ip(), our_port(address.port()));
        }
        let (host, port) = match word.split_once(':') {
            Some((_, port)) if port.contains([':', '/']) => return Err(Fault::Unreadable),
            Some((host, port)) => (host, our_port(port.parse().map_err(|_| Fault::Port)?)),
            None => (word, DEFAULT_PORT),
        };
        check_name(host).map(|name| Self::Name(name.to_ascii_lowercase(), port))
    }
}

impl PeerEntry {
    pub fn host(&self) -> String {
        match self {
            Self::Address(address) => address.ip().to_string(),
            Self::Name(name, _) => name.clone(),
        }
    }

    /// Whether it means the machine that reads the file.
    pub fn is_loopback(&self) -> bool {
        match self {
            Self::Address(address) => address.ip().is_loopback(),
            Self::Name(name, _) => name == "localhost",
        }
    }

    pub fn port(&self) -> u16 {
        match self {
            Self::Address(address) => address.port(),
            Self::Name(_, port) => *port,
        }
    }

    fn address(ip: IpAddr, port: u16) -> Result<Self, Fault> {
        if ip.is_unspecified() || ip.is_multicast() || ip == IpAddr::from([255; 4]) {
            return Err(Fault::Many);
        }
        Ok(Self::Address(SocketAddr::new(ip.to_canonical(), port)))
    }
}

fn our_port(port: u16) -> u16 {
    if port < FIRST_PORT { DEFAULT_PORT } else { port }
}

/// A resolver would take `10.1` or `0x7f.1` for an address, so a name may not end in a number.
fn check_name(host: &str) -> Result<&str, Fault> {
    let name = host.strip_suffix('.').unwrap_or(host);
    let labels: Vec<_> = name.split('.').collect();
    let is_label = |label: &&str| {
        let is_allowed = |c: char| c.is_ascii_alphanumeric() || c == '-' || c == '_';
        (1..=LABEL_BYTES).contains(&label.len())
            && label.chars().all(is_allowed)
            && !label.starts_with('-')
    };
    let is_numeric = |label: &&str| label.chars().all(|c| c.is_ascii_digit() || c == '-');
    if name.contains(['[', '*', '/', '{']) {
        Err(Fault::Many)
    } else if labels.len() == 4 && labels.iter().all(|label| label.parse::<u8>().is_ok()) {
        Err(if name == host { Fault::LeadingZeros } else { Fault::Unreadable })
    } else if name.len() > HOST_NAME_BYTES
        || !labels.iter().all(is_label)
        || labels.last().is_some_and(is_numeric)
    {
        Err(Fault::Unreadable)
    } else {
        Ok(name)
    }
}

impl fmt::Display for PeerEntry {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Address(address) => address.fmt(f),
            Self::Name(name, port) => write!(f, "{name}:{port}"),
        }
    }
}
