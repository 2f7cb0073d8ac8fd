//! What a host shows the service to prove who it is.

pub(crate) mod gcp;
pub(crate) mod metadata;

use rivet_config::{FilePath, Located};
use rivet_http::ClientBuilder;
use rivet_protocol::Token;
use serde::Deserialize;

use crate::attestation::AttestationConfig;
use crate::config::{ServerConfig, check_url};
use crate::retry::Retry;
use crate::{Error, Session};

/// The `authentication` block.
#[derive(Debug, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum AuthenticationConfig {
    Mtls {
        cert_file: FilePath,
        key_file: FilePath,
    },
    Gcp {
        audience: Located<String>,
        metadata_url: Option<Located<String>>,
    },
    Oidc {
        token_file: FilePath,
    },
    /// Stands for an `attestation` block.
    #[serde(skip)]
    Attested(Box<AttestationConfig>),
}

impl AuthenticationConfig {
    pub(crate) fn check(&self) -> Result<(), rivet_config::Error> {
        if let Self::Attested(attestation) = self {
            return attestation.check();
        }
        let Self::Gcp { audience, metadata_url } = self else { return Ok(()) };
        if audience.trim().is_empty() {
            return Err(audience
                .error("the audience is empty")
                .help("use the `audience` of the service's `authentication` block"));
        }
        metadata_url.iter().try_for_each(|url| check_url(url, &["http", "https"]))
    }

    /// Gets the credential for one run. A certificate goes into `client`, to be shown in the
    /// handshake.
    pub(crate) async fn obtain(
        &self,
        client: ClientBuilder,
        server: &ServerConfig,
        session: &Session<'_>,
        retry: Retry<'_>,
    ) -> Result<(ClientBuilder, Credential), Error> {
        Ok(match self {
            Self::Mtls { cert_file, key_file } => {
                // These two name the setting and the mistake, which the TLS library cannot.
                cert_file.read_certificates()?;
                key_file.read_private_key()?;
                let client = client.identity(cert_file.read_protected()?, key_file.read_private()?);
                (client, Credential::Certificate)
            }
            Self::Gcp { audience, metadata_url } => {
                let base = metadata_url.as_ref().map_or(gcp::METADATA_URL, |url| url.as_str());
                (client, Credential::Token(gcp::identity_token(base, audience, retry).await?))
            }
            Self::Oidc { token_file } => (client, Credential::TokenFile(token_file.clone())),
            Self::Attested(attestation) => {
                let (certificate, key) = attestation.identity(server, session, retry).await?;
                (client.identity(certificate, key), Credential::Certificate)
            }
        })
    }
}

/// The credential of one run.
pub(crate) enum Credential {
    /// The host has yet to attest.
    None,
    Certificate,
    Token(Token),
    /// Read for each request, since a long download can outlast a token.
    TokenFile(FilePath),
}

impl Credential {
    /// The bearer token for the next request, if this kind has one.
    pub(crate) fn token(&self) -> Result<Option<Token>, Error> {
        Ok(match self {
            Self::None | Self::Certificate => None,
            Self::Token(token) => Some(token.clone()),
            Self::TokenFile(file) => Some(Token::new(file.read_token()?)),
        })
    }
}
