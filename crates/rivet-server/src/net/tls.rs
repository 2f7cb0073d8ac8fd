//! The listener's TLS settings.

use std::sync::Arc;
use std::time::SystemTime;

use rivet_config::Error;
use rustls::server::NoServerSessionStorage;
use rustls::server::danger::ClientCertVerifier;
use rustls::{AlertDescription, CertificateError, InvalidMessage, ServerConfig};
use x509_cert::Certificate;
use x509_cert::der::Decode;

use crate::config::TlsConfig;

pub(super) const HTTP2: &[u8] = b"h2";
const HTTP1: &[u8] = b"http/1.1";

/// The settings for new connections, and when the certificate that they present expires.
pub(crate) fn configure(
    files: &TlsConfig,
    clients: Arc<dyn ClientCertVerifier>,
) -> Result<(Arc<ServerConfig>, SystemTime), Error> {
    let chain = files.cert_file.read_certificates()?;
    let key = files.key_file.read_private_key()?;
    let leaf = Certificate::from_der(&chain[0])
        .map_err(|error| files.cert_file.error(format!("the certificate is malformed: {error}")))?;
    let expires = leaf.tbs_certificate().validity().not_after.to_system_time();

    let provider = Arc::new(rustls::crypto::aws_lc_rs::default_provider());
    let mut config = ServerConfig::builder_with_provider(provider)
        .with_safe_default_protocol_versions()
        .expect("the provider supports rustls's default versions")
        .with_client_cert_verifier(clients)
        .with_single_cert(chain, key)
        .map_err(|error| match error {
            rustls::Error::InconsistentKeys(_) => files
                .key_file
                .error("this key does not belong to the first certificate in `cert_file`")
                .help(
                    "`cert_file` holds the service's own certificate first, then any intermediates",
                ),
            rustls::Error::InvalidCertificate(_) => files
                .cert_file
                .error(format!("the certificate cannot be used: {error}"))
                .help("it must be X.509 version 3, with the service's name as a subjectAltName"),
            _ => files
                .key_file
                .error(format!("the key cannot be used: {error}"))
                .help("use P-256, P-384, P-521, Ed25519, or RSA of 2048 bits or more"),
        })?;
    config.alpn_protocols = vec![HTTP2.to_vec(), HTTP1.to_vec()];
    // A run is a new process with no session to resume, so issuing one would be wasted work.
    config.session_storage = Arc::new(NoServerSessionStorage {});
    config.send_tls13_tickets = 0;
    Ok((Arc::new(config), expires))
}

/// Why a handshake failed, with the usual cause where there is one.
pub(super) fn explain(error: &rustls::Error) -> String {
    use rustls::Error::{AlertReceived, InvalidCertificate};
    let hint = match error {
        rustls::Error::InvalidMessage(InvalidMessage::InvalidContentType) => {
            "the peer does not speak TLS; its URL must start with https://"
        }
        rustls::Error::InvalidMessage(
            InvalidMessage::HandshakePayloadTooLarge | InvalidMessage::CertificatePayloadTooLarge,
        ) => "the peer's certificates are over the limit of 64 KiB for a handshake message",
        AlertReceived(AlertDescription::UnknownCA) => {
            "the peer does not trust the service's certificate; check its `ca_file`"
        }
        AlertReceived(AlertDescription::BadCertificate | AlertDescription::CertificateExpired) => {
            "the peer refused the service's certificate; check its names and dates"
        }
        InvalidCertificate(CertificateError::BadSignature) => {
            "the peer's key does not belong to its certificate"
        }
        InvalidCertificate(_) => "the peer's certificate must be well-formed X.509 version 3",
        _ => return error.to_string(),
    };
    format!("{error}: {hint}")
}
