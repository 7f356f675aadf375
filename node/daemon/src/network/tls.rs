//! TLS as libp2p specifies it: any certificate will do that its peer's own key has signed.
//!
//! libp2p's configuration prefers ChaCha20, and cannot be told otherwise. This one keeps rustls's
//! order, since AES takes a quarter of the time on processors that have instructions for it.

use std::sync::Arc;

use libp2p_identity::Keypair;
use libp2p_tls::certificate;
use quinn::rustls::client::danger::{
    HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier,
};
use quinn::rustls::crypto::aws_lc_rs::{default_provider, sign};
use quinn::rustls::pki_types::{CertificateDer, ServerName, UnixTime};
use quinn::rustls::server::danger::{ClientCertVerified, ClientCertVerifier};
use quinn::rustls::sign::{CertifiedKey, SingleCertAndKey};
use quinn::rustls::version::TLS13;
use quinn::rustls::{
    CertificateError, ClientConfig, DigitallySignedStruct, DistinguishedName, Error,
    PeerIncompatible, ServerConfig, SignatureScheme,
};

const ALPN: &[u8] = b"libp2p";

/// What libp2p's certificates sign with.
const SCHEME: SignatureScheme = SignatureScheme::ECDSA_NISTP256_SHA256;

const SUPPORTED: &str = "the default provider has TLS 1.3";

pub(super) fn client_config(keypair: &Keypair) -> ClientConfig {
    let mut config = ClientConfig::builder_with_provider(default_provider().into())
        .with_protocol_versions(&[&TLS13])
        .expect(SUPPORTED)
        .dangerous()
        .with_custom_certificate_verifier(Arc::new(SelfSigned))
        .with_client_cert_resolver(own_certificate(keypair));
    config.alpn_protocols = vec![ALPN.into()];
    config
}

pub(super) fn server_config(keypair: &Keypair) -> ServerConfig {
    let mut config = ServerConfig::builder_with_provider(default_provider().into())
        .with_protocol_versions(&[&TLS13])
        .expect(SUPPORTED)
        .with_client_cert_verifier(Arc::new(SelfSigned))
        .with_cert_resolver(own_certificate(keypair));
    config.alpn_protocols = vec![ALPN.into()];
    config
}

fn own_certificate(keypair: &Keypair) -> Arc<SingleCertAndKey> {
    let (certificate, key) = certificate::generate(keypair).expect("an ed25519 key can sign one");
    let key = sign::any_ecdsa_type(&key).expect("libp2p has just made it for ECDSA");
    Arc::new(CertifiedKey::new(vec![certificate], key).into())
}

/// Proves only whose key is at the other end. Whether that peer may stay is for our own handshake.
#[derive(Debug)]
struct SelfSigned;

/// Parsing a certificate checks its signatures and its dates. A chain is not allowed.
fn check(theirs: &CertificateDer, others: &[CertificateDer]) -> Result<(), Error> {
    certificate::parse(theirs)?;
    if others.is_empty() { Ok(()) } else { Err(CertificateError::UnknownIssuer.into()) }
}

impl ServerCertVerifier for SelfSigned {
    fn verify_server_cert(
        &self,
        theirs: &CertificateDer,
        others: &[CertificateDer],
        _: &ServerName,
        _: &[u8],
        _: UnixTime,
    ) -> Result<ServerCertVerified, Error> {
        check(theirs, others).map(|()| ServerCertVerified::assertion())
    }

    fn verify_tls12_signature(
        &self,
        _: &[u8],
        _: &CertificateDer,
        _: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        Err(PeerIncompatible::Tls13RequiredForQuic.into())
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        theirs: &CertificateDer,
        signed: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        certificate::parse(theirs)?.verify_signature(signed.scheme, message, signed.signature())?;
        Ok(HandshakeSignatureValid::assertion())
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        vec![SCHEME]
    }
}

impl ClientCertVerifier for SelfSigned {
    fn root_hint_subjects(&self) -> &[DistinguishedName] {
        &[]
    }

    fn verify_client_cert(
        &self,
        theirs: &CertificateDer,
        others: &[CertificateDer],
        _: UnixTime,
    ) -> Result<ClientCertVerified, Error> {
        check(theirs, others).map(|()| ClientCertVerified::assertion())
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        theirs: &CertificateDer,
        signed: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        ServerCertVerifier::verify_tls12_signature(self, message, theirs, signed)
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        theirs: &CertificateDer,
        signed: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        ServerCertVerifier::verify_tls13_signature(self, message, theirs, signed)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        vec![SCHEME]
    }
}
