//! Reads the address of a join page, as people type it.

use std::net::Ipv6Addr;

use url::{Host, Url};

const MOST_BYTES: usize = 200;
const EXPECTED: &str = "expected HOST, HOST:PORT, or a URL such as https://example.org/grove/";

/// A host with or without a port, or a whole URL.
#[derive(Clone)]
pub struct PageUrl {
    url: Url,
    has_scheme: bool,
    has_port: bool,
}

impl PageUrl {
    pub fn parse(text: &str) -> Result<Self, &'static str> {
        let text = text.trim();
        let text = text.parse().map_or(text.to_owned(), |ip: Ipv6Addr| format!("[{ip}]"));
        let has_scheme = text.contains("://");
        let whole = if has_scheme { text.clone() } else { format!("http://{text}") };
        let mut url = Url::parse(&whole).or(Err(EXPECTED))?;
        // Port 80 is dropped from a URL of `http`, but not from one of `https`.
        let has_port = url.port().is_some()
            || Url::parse(&format!("https://{text}")).is_ok_and(|it| it.port().is_some());
        let is_nowhere = match url.host() {
            Some(Host::Ipv4(ip)) => ip.is_unspecified(),
            Some(Host::Ipv6(ip)) => ip.is_unspecified(),
            host => host.is_none(),
        };
        if is_nowhere || !["http", "https"].contains(&url.scheme()) || url.port() == Some(0) {
            return Err(EXPECTED);
        }
        if url.authority().contains('@') || url.as_str().contains(['?', '#', ',']) {
            return Err("it may have no user name, ?, # or comma");
        }
        url.set_path(&format!(
            "{}/",
            url.path().trim_end_matches("index.html").trim_end_matches('/')
        ));
        match url.as_str().len() {
            ..=MOST_BYTES => Ok(Self { url, has_scheme, has_port }),
            _ => Err("it may have 200 characters"),
        }
    }

    /// Whether it was given as a URL, and not as a host.
    pub fn has_scheme(&self) -> bool {
        self.has_scheme
    }

    /// The URL, which ends in `/`. A host gets this `scheme`, and this `port` unless it has its own.
    pub fn complete(&self, scheme: &str, port: u16) -> Url {
        let mut url = self.url.clone();
        if !self.has_scheme {
            let port = url.port_or_known_default().filter(|_| self.has_port).unwrap_or(port);
            url.set_scheme(scheme).and(url.set_port(Some(port))).expect("it is a URL of the web");
        }
        url
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_address_becomes_a_url_or_is_refused() {
        let read = |text| PageUrl::parse(text).ok().map(|it| it.complete("http", 6788).to_string());
        for (text, url) in [
            ("Lab.Example.org", "http://lab.example.org:6788/"),
            (" 192.0.2.1:80 ", "http://192.0.2.1/"),
            ("192.0.2.1:443/", "http://192.0.2.1:443/"),
            ("2001:db8::1", "http://[2001:db8::1]:6788/"),
            ("[2001:db8::1]:7", "http://[2001:db8::1]:7/"),
            ("http://example.org", "http://example.org/"),
            ("HTTPS://example.org:443/my grove", "https://example.org/my%20grove/"),
            ("https://example.org/grove/index.html", "https://example.org/grove/"),
        ] {
            assert_eq!(read(text).as_deref(), Some(url));
        }
        for text in ["", "0.0.0.0", "::", "a b", "a:99999", "a:0", "ftp://a", "me@a", "a/#1", "a,b"]
        {
            assert_eq!(read(text), None, "{text}");
        }
    }
}
