//! `POST /v1/attest`, `/v1/attest/challenge` and `/v1/attest/renew`.

use std::fmt;

use base64::prelude::{BASE64_STANDARD, Engine};
use serde::de::Error as _;
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use crate::Token;

/// The SSHSIG namespace in which a host key answers a challenge.
pub const SSH_NAMESPACE: &str = "rivet-attestation";

const CONTEXT: &str = "Rivet node attestation, version 1";

/// Asks for a challenge that is good for one verifier and one node key.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct ChallengeRequest {
    /// The verifier's name.
    pub verifier: String,
    /// A PEM certificate request, signed by the node key. Only its key is read.
    pub csr: String,
}

/// A challenge, to be answered once and soon.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ChallengeResponse {
    /// Opaque and random.
    pub nonce: Base64,
    /// The `audience` of the service's `attestation` block.
    pub audience: String,
}

/// Asks for a node certificate on the strength of a proof.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct AttestRequest {
    /// The verifier's name.
    pub verifier: String,
    /// A PEM certificate request, signed by the node key. Only its key is read.
    pub csr: String,
    /// What the host's platform gave it.
    pub proof: Proof,
}

/// Asks for a new certificate for a node that is bound to its key, on the strength of that key.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct RenewRequest {
    /// The verifier's name.
    pub verifier: String,
    /// A PEM certificate request, signed by the node key. Only its key is read.
    pub csr: String,
    /// The node's name, unless the host never got the reply that told it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub node: Option<String>,
    /// Signed by the node key, as a [`Statement`] whose purpose is [`Statement::RENEWAL`].
    pub answer: Answer,
}

/// A node certificate.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct CertificateResponse {
    /// `attested:VERIFIER:WORKLOAD_ID`.
    pub node: String,
    /// In PEM.
    pub certificate: String,
    /// How long it lasts from now. A span, unlike a date, means the same on a host whose clock is
    /// wrong.
    pub lifetime_secs: u64,
}

/// What a host shows a verifier.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(tag = "type", rename_all = "snake_case", deny_unknown_fields)]
#[expect(missing_docs, reason = "each variant's documentation covers its fields")]
pub enum Proof {
    /// The public half of a [`JoinToken`](crate::JoinToken), and an answer by the private half.
    JoinToken { public_key: Base64, answer: Answer },
    /// The `rsa2048` form of an EC2 instance identity document, in base64 as AWS serves it.
    AwsIid { document: Token },
    /// A Compute Engine identity token in the full format.
    GcpIit { token: Token },
    /// A managed identity's token, and the VM's id, which nobody has signed.
    AzureImds { token: Token, vm_id: Option<String> },
    /// A GitHub Actions job's token.
    GithubActions { token: Token },
    /// A projected service account token.
    K8sSat { token: Token },
    /// Any issuer's token.
    Jwt { token: Token },
    /// DER certificates, leaf first, and an answer by the leaf's key in a TLS 1.3 scheme.
    X509CertPop { chain: Vec<Base64>, answer: Answer },
    /// An OpenSSH host certificate's line, and an answer by its key as an armoured SSHSIG.
    SshCertPop { certificate: String, answer: Answer },
}

impl Proof {
    /// Which kind of verifier takes it.
    pub fn kind(&self) -> ProofKind {
        match self {
            Self::JoinToken { .. } => ProofKind::JoinToken,
            Self::AwsIid { .. } => ProofKind::AwsIid,
            Self::GcpIit { .. } => ProofKind::GcpIit,
            Self::AzureImds { .. } => ProofKind::AzureImds,
            Self::GithubActions { .. } => ProofKind::GithubActions,
            Self::K8sSat { .. } => ProofKind::K8sSat,
            Self::Jwt { .. } => ProofKind::Jwt,
            Self::X509CertPop { .. } => ProofKind::X509CertPop,
            Self::SshCertPop { .. } => ProofKind::SshCertPop,
        }
    }
}

/// The kinds of [`Proof`], and so of verifier.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[expect(missing_docs, reason = "`Proof` documents each")]
pub enum ProofKind {
    JoinToken,
    AwsIid,
    GcpIit,
    AzureImds,
    GithubActions,
    K8sSat,
    Jwt,
    X509CertPop,
    SshCertPop,
}

impl ProofKind {
    /// Its name in the agent's configuration, on the wire and in `trusted.claims.type`.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::JoinToken => "join_token",
            Self::AwsIid => "aws_iid",
            Self::GcpIit => "gcp_iit",
            Self::AzureImds => "azure_imds",
            Self::GithubActions => "github_actions",
            Self::K8sSat => "k8s_sat",
            Self::Jwt => "jwt",
            Self::X509CertPop => "x509_cert_pop",
            Self::SshCertPop => "ssh_cert_pop",
        }
    }
}

impl fmt::Display for ProofKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.as_str())
    }
}

/// The answer to a challenge.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Answer {
    /// As the service gave it.
    pub nonce: Base64,
    /// Over [`Statement::to_bytes`].
    pub signature: Base64,
}

/// What a host signs to answer a challenge. The signature is of no use to another service,
/// verifier or node key, or in another protocol.
#[derive(Clone, Copy, Debug)]
pub struct Statement<'a> {
    /// The [`ProofKind`]'s name, or [`Statement::RENEWAL`].
    pub purpose: &'a str,
    /// The service's audience.
    pub audience: &'a str,
    /// The verifier's name.
    pub verifier: &'a str,
    /// The challenge.
    pub nonce: &'a [u8],
    /// The node key, as a DER `SubjectPublicKeyInfo`.
    pub node_key: &'a [u8],
}

impl Statement<'_> {
    /// The purpose of a [`RenewRequest`]'s answer.
    pub const RENEWAL: &'static str = "renewal";

    /// A fixed context string and then each field, each after its length in eight bytes.
    pub fn to_bytes(&self) -> Vec<u8> {
        let texts = [CONTEXT, self.purpose, self.audience, self.verifier].map(str::as_bytes);
        let mut bytes = Vec::new();
        for part in texts.into_iter().chain([self.nonce, self.node_key]) {
            bytes.extend((part.len() as u64).to_be_bytes());
            bytes.extend(part);
        }
        bytes
    }
}

/// Bytes that travel as standard base64.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Base64(pub Vec<u8>);

impl Serialize for Base64 {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(&BASE64_STANDARD.encode(&self.0))
    }
}

impl<'de> Deserialize<'de> for Base64 {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let text = String::deserialize(deserializer)?;
        BASE64_STANDARD.decode(text).map(Self).map_err(|_| D::Error::custom("invalid base64"))
    }
}
