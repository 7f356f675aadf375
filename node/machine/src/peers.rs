//! Reads a peers file: a list of addresses, or a host file written for MPI or SSH.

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

/// An entry, and the user that stood before it.
pub struct Login {
    pub user: Option<String>,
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
}

/// The entries of the file at `path`, in order, each once.
pub fn read(path: &Path) -> Result<Vec<PeerEntry>, PeersError> {
    Ok(read_logins(path)?.into_iter().map(|login| login.entry).collect())
}

/// The entries of the file at `path`, each with the user that SSH is to log in as.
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
    let (mut entries, mut seen) = (Vec::new(), HashSet::new());
    for (line, text) in (1..).zip(text.replace("\r\n", "\n").split(['\n', '\r'])) {
        for word in words(text) {
            let entry = word.parse::<PeerEntry>().map_err(|fault| {
                let word = word.chars().take(QUOTED_CHARACTERS).collect();
                PeersError::Entry { path: path.into(), line, word, fault }
            })?;
            if seen.insert(entry.clone()) {
                let user = word.rsplit_once('@').map(|(user, _host)| user.to_owned());
                entries.push(Login { user, entry });
            }
        }
    }
    if entries.len() > NODES {
        return Err(PeersError::TooLong(path.into()));
    }
    Ok(entries)
}

/// The words of a line that name machines, without its comment and settings such as `slots=4`.
fn words(line: &str) -> Vec<String> {
    let line = line.split('#').next().unwrap_or_default();
    let line = line.split('=').map(str::trim).collect::<Vec<_>>().join("=");
    // Quotes come from spreadsheets, and the invisible ones from joined files and web pages.
    let is_gap = |c: char| c.is_whitespace() || ",;\"'\u{feff}\u{200b}\u{1a}".contains(c);
    let is_setting = |word: &str| word.contains('=') && !word.starts_with("port=");
    let words = line.split(is_gap).filter(|word| !word.is_empty() && !is_setting(word));
    words.map(str::to_owned).collect()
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

#[cfg(test)]
mod tests {
    use super::*;

    fn understood(bytes: impl AsRef<[u8]>) -> String {
        match parse(Path::new("IP.txt"), bytes.as_ref()) {
            Ok(logins) => {
                logins.iter().map(|it| it.entry.to_string()).collect::<Vec<_>>().join(" ")
            }
            Err(error) => error.to_string(),
        }
    }

    #[test]
    fn a_list_reads_the_same_however_it_was_saved() {
        let check = |bytes: &[u8]| assert_eq!(understood(bytes), "192.0.2.1:6788 lab-2:6788");
        let utf16 = || "\u{feff}192.0.2.1\r\nlab-2\r\n".encode_utf16();
        check(b"192.0.2.1\nlab-2");
        check(b"192.0.2.1\r\nlab-2\r\n");
        check(b"192.0.2.1\rlab-2\r");
        check(b"\xef\xbb\xbf192.0.2.1\nlab-2\n");
        check(&utf16().flat_map(u16::to_le_bytes).collect::<Vec<_>>());
        check(&utf16().flat_map(u16::to_be_bytes).collect::<Vec<_>>());
        check(b"# caf\xe9\n\n  192.0.2.1 # lab-9\n\t\nlab-2#x\n");
        check(b"192.0.2.1, lab-2;");
        check("\"192.0.2.1\"\u{a0}'lab-2'".as_bytes());
    }

    #[test]
    fn host_files_of_mpi_and_ssh_read_as_they_are() {
        let check = |text| assert_eq!(understood(text), "192.0.2.1:6788 lab-2:6788");
        check("192.0.2.1 slots=4 max_slots=8\nlab-2 slots = 2");
        check("192.0.2.1 slots=4 lab-2 slots=4");
        check("192.0.2.1:4\nlab-2:16");
        check("ada@192.0.2.1:22\nada@lab-2");
        check("192.0.2.1\n192.0.2.1:6788\nLAB-2\nlab-2.\n::ffff:192.0.2.1");
    }

    #[test]
    fn ports_and_ipv6_are_kept() {
        assert_eq!(
            understood("lab:7000 2001:db8::1 [2001:db8::2] [2001:db8::3]:7000"),
            "lab:7000 [2001:db8::1]:6788 [2001:db8::2]:6788 [2001:db8::3]:7000"
        );
    }

    #[test]
    fn a_bad_entry_is_reported_with_its_line() {
        let check = |word: &str, fault: Fault| {
            let expected = format!("IP.txt, line 3: {word:?} {fault}");
            assert_eq!(understood(format!("lab-1\r\n\r\n{word}\r\n")), expected);
        };
        check("192.0.2.300", Fault::Unreadable);
        check("192.0.2", Fault::Unreadable);
        check("192.0.2.1-20", Fault::Unreadable);
        check("http://lab", Fault::Unreadable);
        check("lab\x1b", Fault::Unreadable);
        check("192.0.2.010", Fault::LeadingZeros);
        check("lab:70000", Fault::Port);
        check("port=7000", Fault::PortSetting);
        check("192.0.2.0/24", Fault::Many);
        check("lab[01-08]", Fault::Many);
        check("0.0.0.0", Fault::Many);
    }

    #[test]
    fn a_file_past_the_limit_is_refused() {
        let hosts: String = (0..=NODES).map(|n| format!("lab-{n}\n")).collect();
        assert!(understood(hosts).contains("too long"));
    }
}
