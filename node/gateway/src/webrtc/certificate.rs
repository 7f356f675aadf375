//! The certificate by which clients recognise a node.

use std::sync::{Arc, LazyLock};
use std::time::{Duration, SystemTime};

use rtc::crypto::{self, HashAlgorithm, RTCCrypto, RTCCryptoProvider, SignatureScheme};
use rtc::dtls;
use rtc::peer_connection::certificate::{CertificateParams, RTCCertificate};

/// `rtc` insists on a date after which it refuses to use a certificate.
const CENTURY: Duration = Duration::from_secs(100 * 365 * 24 * 3600);
/// ICE asks for 22 characters or more.
const PASSWORD_DIGITS: usize = 24;

/// A self-signed P-256 certificate with its private key.
#[derive(Clone)]
pub struct Certificate(dtls::crypto::Certificate);

/// Text that [`Certificate::to_pem`] did not write.
#[derive(Debug, thiserror::Error)]
#[error("not a private key followed by its certificate")]
pub struct CertificateError;

impl Certificate {
    /// Makes a new certificate, valid until the year 4096.
    pub fn generate() -> Self {
        let scheme = SignatureScheme::EcdsaP256Sha256;
        let made = RTCCertificate::generate(crypto(), scheme, CertificateParams::default());
        Self(made.expect("ring signs with P-256").dtls_certificate)
    }

    /// Reads what [`to_pem`](Self::to_pem) wrote.
    pub fn from_pem(pem: &str) -> Result<Self, CertificateError> {
        let read = dtls::crypto::Certificate::from_pem(pem, crypto()).ok();
        read.filter(|read| !read.certificate.is_empty()).map(Self).ok_or(CertificateError)
    }

    /// The private key and the certificate, to be kept secret.
    pub fn to_pem(&self) -> String {
        self.0.serialize_pem().expect("ring's keys can be exported")
    }

    /// The certificate's SHA-256 hash, in lower-case hexadecimal digits.
    pub fn fingerprint(&self) -> String {
        sha256(&self.0.certificate[0])
    }

    /// The ICE password, which lasts as long as the certificate so that links survive a restart.
    pub(crate) fn password(&self) -> String {
        let mut digits = sha256(&[b"taskgrove ice password", &self.0.certificate[0][..]].concat());
        digits.truncate(PASSWORD_DIGITS);
        digits
    }

    pub(crate) fn to_rtc(&self) -> RTCCertificate {
        RTCCertificate::from_existing(self.0.clone(), SystemTime::now() + CENTURY)
    }
}

pub(crate) fn crypto() -> &'static dyn RTCCrypto {
    static PROVIDER: LazyLock<Arc<dyn RTCCryptoProvider>> =
        LazyLock::new(|| crypto::default_provider().expect("rtc is built with ring"));
    PROVIDER.crypto()
}

pub(crate) fn sha256(bytes: &[u8]) -> String {
    hex::encode(crypto().hash(HashAlgorithm::Sha256, bytes).expect("ring has SHA-256"))
}
