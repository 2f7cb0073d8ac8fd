//! Why a credential was refused: everything for the operator, and little for the caller.

use jiff::Timestamp;

use crate::UnixTime;
use crate::attest::Refusal;

/// Why a credential was refused.
///
/// `Display` is for the server's log, and says how to mend the fault. It never holds a token, and
/// what it quotes from one is shortened and escaped. The caller gets [`Rejection::public_message`].
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[expect(missing_docs, reason = "each variant's message is its documentation")]
pub enum Rejection {
    #[error("the request has neither a client certificate nor a bearer token that is asked for")]
    NoCredential,
    #[error("the request has both a client certificate and a bearer token; send only one")]
    TwoCredentials,
    #[error("the request has a {0}, but no `authentication` block accepts one")]
    NotConfigured(&'static str),

    #[error("the token is {bytes} bytes long; the limit is {limit}")]
    TokenTooLarge { bytes: usize, limit: usize },
    #[error("the token is not a signed JWT: {0}")]
    MalformedToken(&'static str),
    #[error("the token is signed with {found}, but the issuer must use {expected}")]
    WrongAlgorithm { found: String, expected: String },
    #[error("the token's header has `crit`, and no critical extension is supported")]
    CriticalHeader,
    #[error(
        "the token's issuer {found} is not configured; `issuer` must match it byte for byte, a \
         trailing slash included"
    )]
    WrongIssuer { found: String },
    #[error("the token's key {key_id} is not among the usable keys of {keys}")]
    UnknownKey { key_id: String, keys: String },
    #[error("the issuer's keys cannot be fetched from {url}: {cause}")]
    KeysUnavailable { url: String, cause: String },
    #[error("the token's signature is not that of the issuer's key")]
    BadSignature,
    #[error(
        "the token's audience is {found}, not {expected:?}; have the host ask for a token with \
         the server's `audience`"
    )]
    WrongAudience { found: String, expected: String },
    #[error("the token has no `{0}` claim")]
    MissingClaim(String),
    #[error("the token's `{claim}` claim must be {expected}")]
    InvalidClaim { claim: String, expected: &'static str },
    #[error(
        "the token expired at {}, and the time here is {}; keep the host's token fresh, and \
         check both clocks for skew", date(*.expired_at), date(*.now)
    )]
    TokenExpired { expired_at: UnixTime, now: UnixTime },
    #[error(
        "the token is not valid until {}, and the time here is {}; check this server's and the \
         issuer's clocks for skew", date(*.valid_from), date(*.now)
    )]
    TokenNotYetValid { valid_from: UnixTime, now: UnixTime },
    #[error(
        "the token is valid for {seconds} seconds, and the limit is {limit}; have the issuer \
         shorten it"
    )]
    LifetimeTooLong { seconds: u64, limit: u64 },

    #[error(
        "the token has no `google.compute_engine` claim; only a Compute Engine VM's own metadata \
         server, asked with `format=full`, gives one"
    )]
    NotAnInstance,
    #[error("the token's service account email is not verified")]
    EmailNotVerified,
    #[error("the VM's project {found:?} is not in `projects`")]
    WrongProject { found: String },

    #[error("the client sent {count} certificates; the limit is {limit}")]
    ChainTooLong { count: usize, limit: usize },
    #[error("the certificate cannot be parsed: {0}")]
    MalformedCertificate(String),
    #[error(
        "the certificate is X.509 version 1, which cannot name a node; issue it with extensions \
         (`openssl x509 -req` needs `-extfile` or `-copy_extensions`)"
    )]
    CertificateVersion,
    #[error(
        "the certificate has a critical extension that is not understood; a trusted extension \
         must not be critical"
    )]
    CriticalExtension,
    #[error(
        "the certificate's issuer {issuer} does not lead to a trusted CA; add that CA to the \
         bundle, or the intermediates to the host's `cert_file`"
    )]
    UnknownCa { issuer: String },
    #[error(
        "the certificate was not signed by the key of the CA that it names; if that CA has a new \
         key, add its new certificate to the bundle"
    )]
    BadCertificateSignature,
    #[error(
        "the certificate or one of its CAs expired at {}, and the time here is {}; renew it",
        date(*.expired_at), date(*.now)
    )]
    CertificateExpired { expired_at: UnixTime, now: UnixTime },
    #[error(
        "the certificate or one of its CAs is not valid until {}, and the time here is {}; check \
         this server's and the CA's clocks for skew", date(*.valid_from), date(*.now)
    )]
    CertificateNotYetValid { valid_from: UnixTime, now: UnixTime },
    #[error("the certificate is a CA's; issue the host one with `basicConstraints = CA:FALSE`")]
    CaCertificate,
    #[error("the certificate's {0}; issue it again with that usage")]
    WrongUsage(&'static str),
    #[error("the certificate {subject}, or one of its CAs, is revoked")]
    Revoked { subject: String },
    #[error("a CA in the certificate's chain has no CRL; add each CA's to `crl_file`")]
    NoCrl,
    #[error(
        "the CRL of a CA in the certificate's chain expired at {}; put a new one in `crl_file` \
         and reload", date(*.expired_at)
    )]
    CrlExpired { expired_at: UnixTime },
    #[error("a CRL in `crl_file` was not validly signed by the CA that it names")]
    BadCrlSignature,
    #[error("the certificate's chain is not valid: {0}")]
    InvalidChain(String),
    #[error(
        "the certificate has {count} URI alternative names that start with `urn:rivet:node:`, \
         and must have exactly one"
    )]
    NodeUriCount { count: usize },
    #[error("the certificate's node URI {found} must end in a short name of visible characters")]
    InvalidNodeUri { found: String },
    #[error("the certificate's trusted extension `{name}` {problem}")]
    InvalidExtension { name: String, problem: &'static str },

    #[error(transparent)]
    Attestation(#[from] Refusal),
}

/// All that a refused caller may learn.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum RejectionKind {
    /// There was no credential: 401.
    Missing,
    /// There was more than one: 400.
    Ambiguous,
    /// A certificate request is unusable: 400.
    Malformed,
    /// The credential is good, but the registry holds something against its node: 403.
    Barred,
    /// The credential failed a check: 401.
    Invalid,
    /// The credential cannot be checked just now: 503.
    Unavailable,
}

impl Rejection {
    /// The coarse reason.
    pub fn kind(&self) -> RejectionKind {
        match self {
            Self::NoCredential => RejectionKind::Missing,
            Self::TwoCredentials => RejectionKind::Ambiguous,
            Self::KeysUnavailable { .. } => RejectionKind::Unavailable,
            Self::Attestation(refusal) => refusal.kind(),
            _ => RejectionKind::Invalid,
        }
    }

    /// The coarse reason, in words for the caller.
    pub fn public_message(&self) -> &'static str {
        if let Self::Attestation(refusal) = self
            && let Some(message) = refusal.public_message()
        {
            return message;
        }
        match self.kind() {
            RejectionKind::Malformed => "the certificate request is not valid",
            RejectionKind::Missing => "a client certificate or a bearer token is required",
            RejectionKind::Ambiguous => "send a client certificate or a bearer token, not both",
            RejectionKind::Invalid | RejectionKind::Barred => "the credential was not accepted",
            RejectionKind::Unavailable => "the credential cannot be verified just now",
        }
    }

    /// A stable name for the exact reason, for log fields and metric labels.
    pub fn code(&self) -> &'static str {
        match self {
            Self::NoCredential => "no_credential",
            Self::TwoCredentials => "two_credentials",
            Self::NotConfigured(_) => "not_configured",
            Self::TokenTooLarge { .. } => "token_too_large",
            Self::MalformedToken(_) => "malformed_token",
            Self::WrongAlgorithm { .. } => "wrong_algorithm",
            Self::CriticalHeader => "critical_header",
            Self::WrongIssuer { .. } => "wrong_issuer",
            Self::UnknownKey { .. } => "unknown_key",
            Self::KeysUnavailable { .. } => "keys_unavailable",
            Self::BadSignature => "bad_signature",
            Self::WrongAudience { .. } => "wrong_audience",
            Self::MissingClaim(_) => "missing_claim",
            Self::InvalidClaim { .. } => "invalid_claim",
            Self::TokenExpired { .. } => "token_expired",
            Self::TokenNotYetValid { .. } => "token_not_yet_valid",
            Self::LifetimeTooLong { .. } => "lifetime_too_long",
            Self::NotAnInstance => "not_an_instance",
            Self::EmailNotVerified => "email_not_verified",
            Self::WrongProject { .. } => "wrong_project",
            Self::ChainTooLong { .. } => "chain_too_long",
            Self::MalformedCertificate(_) => "malformed_certificate",
            Self::CertificateVersion => "certificate_version",
            Self::CriticalExtension => "critical_extension",
            Self::UnknownCa { .. } => "unknown_ca",
            Self::BadCertificateSignature => "bad_certificate_signature",
            Self::CertificateExpired { .. } => "certificate_expired",
            Self::CertificateNotYetValid { .. } => "certificate_not_yet_valid",
            Self::CaCertificate => "ca_certificate",
            Self::WrongUsage(_) => "wrong_usage",
            Self::Revoked { .. } => "revoked",
            Self::NoCrl => "no_crl",
            Self::CrlExpired { .. } => "crl_expired",
            Self::BadCrlSignature => "bad_crl_signature",
            Self::InvalidChain(_) => "invalid_chain",
            Self::NodeUriCount { .. } => "node_uri_count",
            Self::InvalidNodeUri { .. } => "invalid_node_uri",
            Self::InvalidExtension { .. } => "invalid_extension",
            Self::Attestation(refusal) => refusal.code(),
        }
    }
}

/// Quotes text that a stranger chose, so that it can neither forge a log line nor flood the log.
pub(crate) fn quote(text: &str) -> String {
    const MAX_BYTES: usize = 200;
    let shown = &text[..text.floor_char_boundary(MAX_BYTES)];
    format!("{shown:?}{}", if shown.len() < text.len() { "…" } else { "" })
}

fn date(time: UnixTime) -> String {
    let seconds = i64::try_from(time.as_secs()).unwrap_or(i64::MAX);
    format!("{:.0}", Timestamp::from_second(seconds).unwrap_or(Timestamp::MAX))
}
