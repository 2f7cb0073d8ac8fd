//! The TLS configuration, whose system roots are read only when they are needed.

use std::sync::{Arc, OnceLock};

use rustls::sign::{CertifiedKey, SingleCertAndKey};
use rustls::{ClientConfig, RootCertStore};
use rustls_pki_types::pem::{self, PemObject};
use rustls_pki_types::{CertificateDer, PrivateKeyDer};

/// Certificates or a key that the client cannot use.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum TlsConfigError {
    /// The CA bundle is unusable, for this reason.
    #[error("the CA bundle is unusable: {0}")]
    CaBundle(String),
    /// The client's certificate chain is unusable, for this reason.
    #[error("the client certificate is unusable: {0}")]
    Certificate(String),
    /// The client's key is unusable, for this reason.
    #[error("the client key is unusable: {0}")]
    Key(String),
    /// No CA bundle was given and the system has none.
    #[error("the system has no trusted root certificates; install the ca-certificates package")]
    NoSystemRoots,
}

pub(crate) struct Tls {
    roots: Option<Arc<RootCertStore>>,
    identity: Option<Arc<CertifiedKey>>,
    http2: bool,
    config: OnceLock<Arc<ClientConfig>>,
}

impl Tls {
    pub(crate) fn new(
        ca_bundle: Option<&[u8]>,
        identity: Option<(&[u8], &[u8])>,
        http2: bool,
    ) -> Result<Self, TlsConfigError> {
        Ok(Self {
            roots: ca_bundle.map(bundle_roots).transpose()?.map(Arc::new),
            identity: identity.map(certified_key).transpose()?.map(Arc::new),
            http2,
            config: OnceLock::new(),
        })
    }

    /// A failure is not remembered: roots installed later are found by the next connection.
    pub(crate) fn config(&self) -> Result<Arc<ClientConfig>, TlsConfigError> {
        if let Some(config) = self.config.get() {
            return Ok(config.clone());
        }
        let roots = match &self.roots {
            Some(roots) => roots.clone(),
            None => Arc::new(system_roots()?),
        };
        let provider = Arc::new(rustls::crypto::aws_lc_rs::default_provider());
        let builder = ClientConfig::builder_with_provider(provider)
            .with_safe_default_protocol_versions()
            .expect("aws-lc-rs supports the default protocol versions")
            .with_root_certificates(roots);
        let mut config = match self.identity.clone() {
            Some(key) => builder.with_client_cert_resolver(Arc::new(SingleCertAndKey::from(key))),
            None => builder.with_no_client_auth(),
        };
        if self.http2 {
            config.alpn_protocols.push(b"h2".to_vec());
        }
        config.alpn_protocols.push(b"http/1.1".to_vec());
        Ok(self.config.get_or_init(|| Arc::new(config)).clone())
    }
}

fn system_roots() -> Result<RootCertStore, TlsConfigError> {
    let mut roots = RootCertStore::empty();
    // Distributions ship the odd unreadable or ancient root; the others still serve.
    roots.add_parsable_certificates(rustls_native_certs::load_native_certs().certs);
    if roots.is_empty() { Err(TlsConfigError::NoSystemRoots) } else { Ok(roots) }
}

fn bundle_roots(pem: &[u8]) -> Result<RootCertStore, TlsConfigError> {
    let mut roots = RootCertStore::empty();
    for (number, certificate) in (1..).zip(certificates(pem).map_err(TlsConfigError::CaBundle)?) {
        roots
            .add(certificate)
            .map_err(|error| TlsConfigError::CaBundle(format!("certificate {number}: {error}")))?;
    }
    Ok(roots)
}

fn certified_key((chain, key): (&[u8], &[u8])) -> Result<CertifiedKey, TlsConfigError> {
    let chain = certificates(chain).map_err(TlsConfigError::Certificate)?;
    // The parser's own messages can quote a line of the key.
    let key = PrivateKeyDer::from_pem_slice(without_bom(key)).map_err(|error| {
        TlsConfigError::Key(match error {
            pem::Error::NoItemsFound => "it holds no unencrypted PEM private key".into(),
            _ => "it is not valid PEM".into(),
        })
    })?;
    let provider = rustls::crypto::aws_lc_rs::default_provider();
    CertifiedKey::from_der(chain, key, &provider).map_err(|error| match error {
        rustls::Error::InconsistentKeys(_) => {
            TlsConfigError::Key("it is not the key of the client certificate".into())
        }
        rustls::Error::InvalidCertificate(_) => TlsConfigError::Certificate(error.to_string()),
        _ => TlsConfigError::Key(error.to_string()),
    })
}

fn certificates(pem: &[u8]) -> Result<Vec<CertificateDer<'static>>, String> {
    let certificates = CertificateDer::pem_slice_iter(without_bom(pem))
        .collect::<Result<Vec<_>, _>>()
        .map_err(|error| format!("it is not valid PEM: {error}"))?;
    if certificates.is_empty() {
        return Err("it holds no PEM certificate".into());
    }
    Ok(certificates)
}

/// A byte-order mark would hide the first `BEGIN` line, and with it the first certificate.
fn without_bom(pem: &[u8]) -> &[u8] {
    pem.strip_prefix(b"\xef\xbb\xbf").unwrap_or(pem)
}
