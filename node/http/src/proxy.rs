//! Undoes what a reverse proxy does to a request: it hides the client, and may add to the path.

use std::net::{IpAddr, SocketAddr};

use axum::http::{HeaderMap, Uri};
use taskgrove_gateway::Origin;

/// Who has made a request that came from `peer`.
///
/// Each proxy adds the address that it has heard from to `X-Forwarded-For`. So the last address that
/// is none of our `proxies` is the client's, and those before it are only the client's word.
pub(super) fn origin(peer: SocketAddr, headers: &HeaderMap, proxies: &[IpAddr]) -> Origin {
    if !proxies.contains(&peer.ip()) {
        return Origin::Client(peer);
    }
    let lines = headers.get_all("x-forwarded-for").iter().rev();
    let entries = lines.flat_map(|line| line.as_bytes().rsplit(|&byte| byte == b','));
    let client = entries.map_while(address).find(|ip| !proxies.contains(ip));
    client.map_or(Origin::Proxy(peer), |ip| Origin::Client(SocketAddr::new(ip, 0)))
}

/// Some proxies add the port.
fn address(entry: &[u8]) -> Option<IpAddr> {
    let entry = str::from_utf8(entry).ok()?.trim();
    let ip: IpAddr = entry.parse().or_else(|_| entry.parse().map(|it: SocketAddr| it.ip())).ok()?;
    Some(ip.to_canonical())
}

/// A proxy may pass its `prefix` on, or take it off itself.
pub(super) fn without_prefix(uri: &Uri, prefix: &str) -> Option<Uri> {
    let rest = uri.path_and_query()?.as_str().strip_prefix(prefix)?;
    rest.starts_with('/').then(|| rest.parse().ok())?
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_named_proxy_is_believed_and_only_about_its_own_client() {
        let proxies = ["10.0.0.1", "10.0.0.2"].map(|ip| ip.parse().unwrap());
        let at = |address: &str| address.parse().unwrap();
        for (peer, lines, expected) in [
            ("10.0.0.9:5", &["192.0.2.1"][..], Origin::Client(at("10.0.0.9:5"))),
            ("10.0.0.1:5", &[], Origin::Proxy(at("10.0.0.1:5"))),
            ("10.0.0.1:5", &["192.0.2.1, unknown"], Origin::Proxy(at("10.0.0.1:5"))),
            ("10.0.0.1:5", &["é, 192.0.2.66, 192.0.2.1"], Origin::Client(at("192.0.2.1:0"))),
            (
                "10.0.0.1:5",
                &["192.0.2.66", "192.0.2.1:80,10.0.0.2"],
                Origin::Client(at("192.0.2.1:0")),
            ),
            ("10.0.0.1:5", &["2001:db8::1"], Origin::Client(at("[2001:db8::1]:0"))),
        ] {
            let mut headers = HeaderMap::new();
            lines.iter().for_each(|line| {
                _ = headers.append("x-forwarded-for", line.as_bytes().try_into().unwrap())
            });
            assert_eq!(origin(at(peer), &headers, &proxies), expected, "{lines:?}");
        }
    }
}
