//! The flags that say how a node serves the API and the dashboard.

use std::path::PathBuf;

use anyhow::Result;
use axum::http::Uri;

#[derive(clap::Args)]
#[command(next_help_heading = "The HTTP API and the dashboard")]
pub struct HttpArgs {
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
    #[arg(long, conflicts_with_all = ["tls_cert", "allow_plain_http", "allow_origin"])]
    no_http: bool,
}

impl HttpArgs {
    pub fn settings(&self) -> Result<Option<taskgrove_http::Settings>> {
        let files = self.tls_cert.as_ref().zip(self.tls_key.as_ref());
        let tls = files
            .map(|(certificate, key)| taskgrove_http::acceptor(certificate, key))
            .transpose()?;
        let (allows_plain, origins) = (self.allow_plain_http, self.allow_origin.clone());
        Ok((!self.no_http).then_some(taskgrove_http::Settings { tls, allows_plain, origins }))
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
