//! The `authentication` blocks of the server's configuration, as they are written.

use std::collections::BTreeMap;

use rivet_config::{FilePath, Located};
use serde::Deserialize;

/// One `authentication` block. [`Authenticator::new`](crate::Authenticator::new) checks it.
#[derive(Clone, Debug, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum AuthenticationConfig {
    /// Client certificates.
    Mtls(MtlsConfig),
    /// Compute Engine identity tokens.
    Gcp(GcpConfig),
    /// Tokens of an OpenID Connect issuer.
    Oidc(OidcConfig),
}

/// The settings of `type = "mtls"`.
#[derive(Clone, Debug, Deserialize)]
pub struct MtlsConfig {
    /// The CAs that issue client certificates.
    pub ca_file: FilePath,
    /// Revocation lists. With it, every CA in a chain must have a current one.
    pub crl_file: Option<FilePath>,
    /// The extensions to expose as claims: each claim's name, and its dotted OID.
    #[serde(default)]
    pub trusted_extensions: Located<BTreeMap<String, Located<String>>>,
}

/// The settings of `type = "gcp"`.
#[derive(Clone, Debug, Deserialize)]
pub struct GcpConfig {
    /// The `aud` that hosts ask the metadata server for.
    pub audience: Located<String>,
    /// The ids of the projects whose VMs may authenticate.
    pub projects: Located<Vec<Located<String>>>,
    /// A mirror of Google's keys.
    pub jwks_url: Option<Located<String>>,
    /// The CAs to trust for `jwks_url`, in place of the system's.
    pub jwks_ca_file: Option<FilePath>,
}

/// The settings of `type = "oidc"`.
#[derive(Clone, Debug, Deserialize)]
pub struct OidcConfig {
    /// The tokens' `iss`, byte for byte.
    pub issuer: Located<String>,
    /// What the tokens' `aud` must be or hold.
    pub audience: Located<String>,
    /// Where the issuer publishes its keys.
    pub jwks_url: Located<String>,
    /// The CAs to trust for `jwks_url`, in place of the system's.
    pub jwks_ca_file: Option<FilePath>,
}
