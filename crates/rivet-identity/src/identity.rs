//! Who a request is from, once its credential has been verified.

use std::fmt;
use std::sync::Arc;

use serde_json::{Map, Value};

/// How the one URI that names a node in its certificate starts.
pub const NODE_URI_PREFIX: &str = "urn:rivet:node:";

/// What a credential says of its holder, with its JSON types.
pub type Claims = Map<String, Value>;

/// Proof that a credential passed every check. Clones are cheap.
///
/// It holds no token or certificate, and nothing that changes when one is merely renewed.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct VerifiedIdentity(Arc<Parts>);

#[derive(Debug, PartialEq, Eq)]
struct Parts {
    mechanism: Mechanism,
    principal: Principal,
    node: NodeId,
    claims: Claims,
}

impl VerifiedIdentity {
    pub(crate) fn new(mechanism: Mechanism, principal: &str, node: &str, claims: Claims) -> Self {
        let (principal, node) = (Principal(principal.into()), NodeId(node.into()));
        Self(Arc::new(Parts { mechanism, principal, node, claims }))
    }

    /// The kind of credential.
    pub fn mechanism(&self) -> Mechanism {
        self.0.mechanism
    }

    /// What `allow` rules match. Several nodes may share one.
    pub fn principal(&self) -> &Principal {
        &self.0.principal
    }

    /// Which node this is.
    pub fn node(&self) -> &NodeId {
        &self.0.node
    }

    /// The verified claims.
    pub fn claims(&self) -> &Claims {
        &self.0.claims
    }
}

/// A kind of credential.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Mechanism {
    /// A client certificate.
    Mtls,
    /// A Compute Engine identity token.
    Gcp,
    /// An OpenID Connect token.
    Oidc,
    /// A certificate from the node CA.
    Attested,
}

impl Mechanism {
    /// Its name in configuration and in `trusted.authentication`.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Mtls => "mtls",
            Self::Gcp => "gcp",
            Self::Oidc => "oidc",
            Self::Attested => "attested",
        }
    }
}

impl fmt::Display for Mechanism {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.as_str())
    }
}

macro_rules! verified_name {
    ($(#[$doc:meta])* $name:ident) => {
        $(#[$doc])*
        ///
        /// It holds no control characters, so it is safe to log.
        #[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
        pub struct $name(Arc<str>);

        impl $name {
            /// The name as text.
            pub fn as_str(&self) -> &str {
                &self.0
            }
        }

        impl fmt::Display for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.pad(&self.0)
            }
        }
    };
}

verified_name!(
    /// The name by which an identity is authorized, such as `mtls:uri:urn:rivet:node:web-01`.
    Principal
);
verified_name!(
    /// The name of one node, such as `urn:rivet:node:web-01`.
    NodeId
);

/// OpenID Connect allows a subject 255 bytes; Kubernetes and CI systems go somewhat past that.
const MAX_NAME_BYTES: usize = 1024;

/// Whether `text` may become part of a principal or a node's name.
pub(crate) fn is_name(text: &str) -> bool {
    (1..=MAX_NAME_BYTES).contains(&text.len()) && !text.contains(char::is_control)
}
