//! The reasons for refusing a host that are particular to attestation.

use rivet_protocol::ProofKind;

use crate::store::{Conflict, StoreError};
use crate::{Rejection, RejectionKind};

/// Why a proof, or a node that was attested, is refused. It is part of a [`Rejection`].
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[expect(missing_docs, reason = "each variant's message is its documentation")]
pub enum Refusal {
    #[error("the certificate request {0}")]
    BadCsr(&'static str),
    #[error("no verifier named {0} is in force")]
    UnknownVerifier(String),
    #[error("the verifier takes `{expected}`, and this is `{found}`")]
    WrongType { found: ProofKind, expected: ProofKind },
    #[error("the challenge was not issued by this service, for this verifier and node key")]
    ForeignChallenge,
    #[error("the challenge is too old; if that persists, check the replicas' clocks")]
    ChallengeExpired,
    #[error(
        "the challenge was not signed by the proof's key; check that the host's key belongs to \
         its certificate"
    )]
    BadAnswer,
    #[error("this verifier has no such join token")]
    UnknownToken,
    #[error("the instance identity document {0}")]
    BadDocument(&'static str),
    #[error("the SSH certificate {0}")]
    BadSshCertificate(String),
    #[error("the proof {0}")]
    Unidentified(&'static str),
    #[error("no group of the verifier's `requiredMetadata` is met by {0}")]
    OutOfScope(String),
    #[error("`workloadIDTemplate` needs one value of `{label}`, and the proof has {count}")]
    TemplateLabel { label: String, count: usize },
    #[error("the workload ID {id} {problem}")]
    BadWorkloadId { id: String, problem: &'static str },
    #[error("the node's labels and claims take {bytes} bytes, and the limit is {limit}")]
    TooManyClaims { bytes: usize, limit: usize },
    #[error("the certificate is from the node CA, but names no attested node")]
    NotANode,
    #[error("a `{0}` node renews with a fresh proof, not with its key alone")]
    NeedsProof(ProofKind),
    #[error("{0}")]
    Conflict(Conflict),
    #[error("{node}: {conflict}")]
    Denied { node: String, conflict: Conflict },
    #[error("{0}")]
    Store(StoreError),
    #[error("the node CA cannot sign: {0}")]
    CannotSign(String),
}

impl Refusal {
    pub(crate) fn kind(&self) -> RejectionKind {
        match (self, self.conflict()) {
            (Self::Store(_) | Self::CannotSign(_), _) => RejectionKind::Unavailable,
            (Self::BadCsr(_), _) => RejectionKind::Malformed,
            (_, None | Some(Conflict::Replayed | Conflict::NotBound)) => RejectionKind::Invalid,
            (_, Some(_)) => RejectionKind::Barred,
        }
    }

    /// A caller whose proof was good may know what stands in its way, but not who.
    pub(crate) fn public_message(&self) -> Option<&'static str> {
        Some(match self.conflict()? {
            Conflict::Replayed | Conflict::NotBound => return None,
            Conflict::Revoked => "this node is revoked",
            Conflict::KeyRetired => "another key has replaced this node's",
            Conflict::OtherKey => "this node is bound to another key",
            Conflict::OtherOrigin { .. } => "another machine holds this node's name",
            Conflict::TokenRevoked => "the join token is revoked",
            Conflict::TokenExpired => "the join token has expired",
            Conflict::TokenUsedUp => "the join token is used up",
        })
    }

    pub(crate) fn code(&self) -> &'static str {
        match self {
            Self::BadCsr(_) => "bad_csr",
            Self::UnknownVerifier(_) => "unknown_verifier",
            Self::WrongType { .. } => "wrong_proof_type",
            Self::ForeignChallenge => "foreign_challenge",
            Self::ChallengeExpired => "challenge_expired",
            Self::BadAnswer => "bad_answer",
            Self::UnknownToken => "unknown_join_token",
            Self::BadDocument(_) => "bad_instance_document",
            Self::BadSshCertificate(_) => "bad_ssh_certificate",
            Self::Unidentified(_) => "unidentified",
            Self::OutOfScope(_) => "required_metadata_not_met",
            Self::TemplateLabel { .. } => "template_label",
            Self::BadWorkloadId { .. } => "bad_workload_id",
            Self::TooManyClaims { .. } => "too_many_claims",
            Self::NotANode => "not_a_node",
            Self::NeedsProof(_) => "needs_proof",
            Self::Store(_) => "registry_unavailable",
            Self::CannotSign(_) => "cannot_sign",
            Self::Conflict(conflict) | Self::Denied { conflict, .. } => match conflict {
                Conflict::Replayed => "replayed",
                Conflict::Revoked => "node_revoked",
                Conflict::KeyRetired => "key_retired",
                Conflict::OtherKey => "bound_to_another_key",
                Conflict::OtherOrigin { .. } => "name_taken",
                Conflict::NotBound => "not_bound",
                Conflict::TokenRevoked => "join_token_revoked",
                Conflict::TokenExpired => "join_token_expired",
                Conflict::TokenUsedUp => "join_token_used_up",
            },
        }
    }

    fn conflict(&self) -> Option<&Conflict> {
        match self {
            Self::Conflict(conflict) | Self::Denied { conflict, .. } => Some(conflict),
            _ => None,
        }
    }
}

impl From<StoreError> for Rejection {
    fn from(error: StoreError) -> Self {
        Refusal::Store(error).into()
    }
}
