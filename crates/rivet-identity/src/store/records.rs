//! The rows of a [`NodeStore`](super::NodeStore).

use std::fmt;
use std::time::Duration;

use aws_lc_rs::digest::{SHA256, digest};
use rivet_protocol::JoinKey;

use crate::{Claims, UnixTime};

/// How long after `forget` a new key may take a node's name.
pub const REBIND_WINDOW: Duration = Duration::from_secs(3600);

/// The SHA-256 of a node key's DER `SubjectPublicKeyInfo`. It prints in hexadecimal.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct KeyFingerprint(pub [u8; 32]);

impl KeyFingerprint {
    /// The fingerprint of a DER `SubjectPublicKeyInfo`.
    pub fn of(public_key: &[u8]) -> Self {
        Self(digest(&SHA256, public_key).as_ref().try_into().expect("SHA-256 has 32 bytes"))
    }
}

impl fmt::Display for KeyFingerprint {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&hex::encode(self.0))
    }
}

/// An attested node.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct NodeRecord {
    /// `attested:VERIFIER:WORKLOAD_ID`. It is the primary key.
    pub name: String,
    /// The verifier's name.
    pub verifier: String,
    /// The machine, pod, subject or token that it came from.
    pub origin: String,
    /// The key of its latest certificate.
    pub key: KeyFingerprint,
    /// Whether only that key may have the name, because the node's proof could be replayed.
    pub bound: bool,
    /// Its `trusted.claims`: `verifier`, `type`, `workload_id`, `labels` and `extensions`.
    pub claims: Claims,
    /// When it first enrolled from this origin.
    pub enrolled_at: UnixTime,
    /// When it last got a certificate.
    pub attested_at: UnixTime,
    /// When the record lapses and the name is free again. A bound node's never does.
    pub expires_at: Option<UnixTime>,
    /// Until when one new key, from any origin, may take the name.
    pub rebind_until: Option<UnixTime>,
}

/// A join token, without its secret. Its uses are counted apart, by `key`, since a manifest's
/// token has a count but no stored record.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct TokenRecord {
    /// Its public half. It is the primary key.
    pub key: JoinKey,
    /// A manifest's name, or [`JoinKey::name`].
    pub name: String,
    /// The only verifier that takes it.
    pub verifier: String,
    /// The ID of the one node that it enrols.
    pub workload_id: Option<String>,
    /// Becomes `trusted.claims.extensions`.
    pub claims: Claims,
    /// Who made it, for the label `jointoken:created-by:email`.
    pub created_by: Option<String>,
    /// When it stops enrolling.
    pub expires_at: Option<UnixTime>,
    /// How many nodes it may enrol.
    pub max_uses: u32,
    /// Whether it has been revoked.
    pub revoked: bool,
}
