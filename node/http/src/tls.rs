//! Reads the operator's certificate.

use std::path::Path;
use std::sync::Arc;

use anyhow::{Context, Result};
use tokio_rustls::TlsAcceptor;
use tokio_rustls::rustls::pki_types::pem::PemObject;
use tokio_rustls::rustls::pki_types::{CertificateDer, PrivateKeyDer};
use tokio_rustls::rustls::{ServerConfig, crypto};

pub fn acceptor(certificate: &Path, key: &Path) -> Result<TlsAcceptor> {
    let (certificate_name, key_name) = (certificate.display(), key.display());
    let chain = CertificateDer::pem_file_iter(certificate).and_then(Iterator::collect);
    let chain = chain.with_context(|| format!("cannot read {certificate_name} as PEM"))?;
    let key = PrivateKeyDer::from_pem_file(key)
        .with_context(|| format!("cannot read {key_name} as a PEM key with no password"))?;
    let config = ServerConfig::builder_with_provider(crypto::aws_lc_rs::default_provider().into())
        .with_safe_default_protocol_versions()?
        .with_no_client_auth()
        .with_single_cert(chain, key)
        .with_context(|| {
            format!("{certificate_name} has no certificate for the key in {key_name}")
        })?;
    Ok(Arc::new(config).into())
}
