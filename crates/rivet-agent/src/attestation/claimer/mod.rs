//! The nine claimers. Each gets one kind of proof from the host's platform.

mod aws_iid;
mod azure_imds;
mod gcp_iit;
mod github_actions;
mod join_token;
mod ssh_cert_pop;
mod token_file;
mod x509_cert_pop;

use async_trait::async_trait;
use rivet_config::Located;
use rivet_protocol::{Answer, Proof, ProofKind};
use serde::Deserialize;

use crate::Error;
use crate::config::check_url;
use crate::retry::Retry;

/// The `attestation` block.
#[derive(Debug, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum AttestationConfig {
    JoinToken(join_token::JoinToken),
    AwsIid(aws_iid::AwsIid),
    GcpIit(gcp_iit::GcpIit),
    AzureImds(azure_imds::AzureImds),
    GithubActions(github_actions::GithubActions),
    K8sSat(token_file::K8sSat),
    Jwt(token_file::Jwt),
    X509CertPop(x509_cert_pop::X509CertPop),
    SshCertPop(ssh_cert_pop::SshCertPop),
}

#[async_trait(?Send)]
pub(super) trait Claimer {
    fn settings(&self) -> Settings<'_>;

    /// A token's audience defaults to `service_url`, and is never the service's to choose: it
    /// could ask for one that is good somewhere else.
    async fn claim(&self, service_url: &str, retry: Retry<'_>) -> Result<Claim, Error>;
}

/// The settings that several types have.
#[derive(Clone, Copy)]
pub(super) struct Settings<'a> {
    pub(super) kind: ProofKind,
    /// The name of the service's verifier.
    pub(super) verifier: &'a Located<String>,
    pub(super) audience: Option<&'a Located<String>>,
    metadata_url: Option<&'a Located<String>>,
}

impl<'a> Settings<'a> {
    fn new(kind: ProofKind, verifier: &'a Located<String>) -> Self {
        Self { kind, verifier, audience: None, metadata_url: None }
    }

    fn audience_or(self, default: &'a str) -> &'a str {
        self.audience.map_or(default, |audience| audience.as_str())
    }

    /// `metadata_url` or `default`, for paths to be added to.
    fn metadata_base(self, default: &'a str) -> &'a str {
        self.metadata_url.map_or(default, |url| url.trim_end_matches('/'))
    }
}

type Signer = Box<dyn Fn(&[u8]) -> Result<Vec<u8>, Error>>;

/// What a platform has given.
pub(super) enum Claim {
    Ready(Proof),
    /// A key that signs a challenge's statement, and the proof that carries its answer.
    Challenged {
        sign: Signer,
        proof: Box<dyn Fn(Answer) -> Proof>,
    },
}

impl AttestationConfig {
    pub(crate) fn check(&self) -> Result<(), rivet_config::Error> {
        let Settings { verifier, audience, metadata_url, .. } = self.claimer().settings();
        for (name, value) in [("verifier", Some(verifier)), ("audience", audience)] {
            if let Some(blank) = value.filter(|value| value.trim().is_empty()) {
                return Err(blank.error(format!("`{name}` is empty")));
            }
        }
        metadata_url.into_iter().try_for_each(|url| check_url(url, &["http", "https"]))
    }

    pub(super) fn claimer(&self) -> &dyn Claimer {
        match self {
            Self::JoinToken(claimer) => claimer,
            Self::AwsIid(claimer) => claimer,
            Self::GcpIit(claimer) => claimer,
            Self::AzureImds(claimer) => claimer,
            Self::GithubActions(claimer) => claimer,
            Self::K8sSat(claimer) => claimer,
            Self::Jwt(claimer) => claimer,
            Self::X509CertPop(claimer) => claimer,
            Self::SshCertPop(claimer) => claimer,
        }
    }
}
