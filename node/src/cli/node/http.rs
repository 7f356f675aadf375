//! The flags that say how a node serves HTTP, and where the world finds that.

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};
use std::path::PathBuf;
use std::time::Duration;

use anyhow::Result;
use axum::http::Uri;
use taskgrove_daemon::PublicAddress;
use tokio::net::lookup_host;
use tokio::time::timeout;

use super::background;
use crate::cli::page_url::PageUrl;

/// How long the public name has to resolve.
const LOOKUP: Duration = Duration::from_secs(3);

#[derive(clap::Args)]
#[command(next_help_heading = "The HTTP port")]
pub struct HttpArgs {
    /// What links, tags and clients are told, for a node behind NAT or a reverse proxy
    #[arg(long, value_name = "HOST[:PORT] | URL", value_parser = PageUrl::parse)]
    public_address: Option<PageUrl>,
    /// Believe this proxy's X-Forwarded-For; repeat it for more [default: with a public URL, its host and this machine]
    #[arg(long, value_name = "IP")]
    trusted_proxy: Vec<IpAddr>,
    /// Serve HTTPS too, on the same port, with this certificate chain in PEM
    #[arg(long, value_name = "FILE", requires = "tls_key")]
    tls_cert: Option<PathBuf>,
    /// Its private key, in PEM
    #[arg(long, value_name = "FILE", requires = "tls_cert")]
    tls_key: Option<PathBuf>,
    /// Take tokens from other machines without TLS, where anyone on the network can read them
    #[arg(long)]
    allow_plain_http: bool,
    /// Let pages of this site call the API, as in https://example.org; repeat it for more
    #[arg(long, value_name = "URL", value_parser = origin)]
    allow_origin: Vec<String>,
    /// Open no TCP port: no API, no dashboard and no join page
    #[arg(long, conflicts_with_all = ["tls_cert", "allow_plain_http", "allow_origin", "public_address", "trusted_proxy"])]
    no_http: bool,
}

impl HttpArgs {
    /// For a node whose own HTTP port is `port`.
    pub async fn public_address(&self, port: u16) -> Option<PublicAddress> {
        let scheme = if self.tls_cert.is_some() { "https" } else { "http" };
        let url = self.public_address.as_ref()?.complete(scheme, port);
        let host = url.host_str()?.trim_matches(['[', ']']);
        let found = timeout(LOOKUP, lookup_host((host, 0))).await.ok().and_then(Result::ok);
        let ips: Vec<_> = found.into_iter().flatten().map(|address| address.ip()).collect();
        if ips.is_empty() {
            background::warn(&format!(
                "{host} has no address, so volunteers from outside will have only WebSockets"
            ));
        }
        Some(PublicAddress { url: url.to_string(), ips })
    }

    pub fn settings(
        &self,
        public: Option<&PublicAddress>,
    ) -> Result<Option<taskgrove_http::Settings>> {
        let files = self.tls_cert.as_ref().zip(self.tls_key.as_ref());
        let tls = files
            .map(|(certificate, key)| taskgrove_http::acceptor(certificate, key))
            .transpose()?;
        let (allows_plain, origins) = (self.allow_plain_http, self.allow_origin.clone());
        let url = public.map(|public| public.url.parse::<Uri>()).transpose()?.unwrap_or_default();
        let (prefix, proxies) = (url.path().trim_end_matches('/').to_owned(), self.proxies(public));
        let settings = taskgrove_http::Settings { tls, allows_plain, origins, proxies, prefix };
        Ok((!self.no_http).then_some(settings))
    }

    /// A public address that is a URL names a proxy, which is at that host or on this machine.
    fn proxies(&self, public: Option<&PublicAddress>) -> Vec<IpAddr> {
        let is_url = self.public_address.as_ref().is_some_and(PageUrl::has_scheme);
        match public.filter(|_| is_url && self.trusted_proxy.is_empty()) {
            Some(public) => {
                [&public.ips[..], &[Ipv4Addr::LOCALHOST.into(), Ipv6Addr::LOCALHOST.into()]]
                    .concat()
            }
            None => self.trusted_proxy.iter().map(IpAddr::to_canonical).collect(),
        }
    }
}

/// A site's origin as a browser writes it: in lower case, with no path and no default port.
fn origin(text: &str) -> Result<String, &'static str> {
    let url = text.to_lowercase().parse::<Uri>().unwrap_or_default();
    match (url.scheme_str(), url.host(), url.port_u16()) {
        (Some(scheme @ "http"), Some(host), None | Some(80))
        | (Some(scheme @ "https"), Some(host), None | Some(443)) => {
            Ok(format!("{scheme}://{host}"))
        }
        (Some(scheme @ ("http" | "https")), Some(host), Some(port)) => {
            Ok(format!("{scheme}://{host}:{port}"))
        }
        _ => Err("expected a site's address, such as https://example.org or http://localhost:8000"),
    }
}
