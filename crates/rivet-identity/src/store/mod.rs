//! What the service remembers of nodes, and the seam behind which a database keeps it.
//!
//! The rules of enrolment are written once, in [`Enrolment::decide`]. A store supplies the
//! atomicity: it reads the rows that the rules need, and writes what they return.

mod enrolment;
mod records;

use async_trait::async_trait;
use rivet_protocol::JoinKey;

pub use enrolment::{Basis, Conflict, Enrolment, Found, SingleUse, TokenUse, Writes};
pub use records::{KeyFingerprint, NodeRecord, REBIND_WINDOW, TokenRecord};

use crate::UnixTime;

/// The registry of nodes, join tokens and revocations, shared by every replica.
///
/// Every write is durable before its call returns. Challenges are not stored when they are issued,
/// so nothing is written for a caller that has proved nothing.
#[async_trait]
pub trait NodeStore: std::fmt::Debug + Send + Sync {
    /// Reads a [`Found`], calls [`Enrolment::decide`], and stores the [`Writes`], as one atomic
    /// step. A [`Conflict`] writes nothing.
    ///
    /// On all replicas together, the outcome must be that of some serial order of the calls that
    /// share a node name, a token or a single-use id, including those whose rows do not exist yet,
    /// and of the `revoke`, `forget` and `revoke_token` calls for them. Several enrolments may
    /// share a transaction if each sees the writes of those before it. A call that is dropped
    /// happens wholly or not at all.
    async fn enrol(&self, enrolment: Enrolment) -> Result<Result<(), Conflict>, StoreError>;

    /// The record of an attested node.
    async fn node(&self, name: &str) -> Result<Option<NodeRecord>, StoreError>;

    /// Of this verifier's nodes that have this key, the one that attested last.
    async fn node_with_key(
        &self,
        verifier: &str,
        key: KeyFingerprint,
    ) -> Result<Option<NodeRecord>, StoreError>;

    /// A token that `create_token` stored, even if it is expired, used up or revoked.
    async fn token(&self, key: JoinKey) -> Result<Option<TokenRecord>, StoreError>;

    /// Whether a node of any kind may be served. `key` is that of an attested node's certificate.
    ///
    /// It is asked on every request, so it answers from memory, in a time that does not depend on
    /// the number of nodes. It reflects what any replica or command wrote at most 5 seconds ago.
    fn standing(&self, node: &str, key: Option<KeyFingerprint>) -> Standing;

    /// Stores a join token's public half.
    async fn create_token(&self, token: TokenRecord) -> Result<(), StoreError>;

    /// Stops a stored token from enrolling. Nodes that it has enrolled stay. False if there is no
    /// such token.
    async fn revoke_token(&self, name: &str) -> Result<bool, StoreError>;

    /// Shuts out a node of any kind, known or not, until `restore`. False if it already was.
    async fn revoke(&self, node: &str, now: UnixTime) -> Result<bool, StoreError>;

    /// Undoes `revoke`. False if the node was not revoked.
    async fn restore(&self, node: &str) -> Result<bool, StoreError>;

    /// Sets an attested node's [`NodeRecord::rebind_until`] to [`REBIND_WINDOW`] from now. It
    /// undoes no revocation and no use of a token. False if there is no such record.
    async fn forget(&self, node: &str, now: UnixTime) -> Result<bool, StoreError>;

    /// Deletes the node records and single-use ids whose `expires_at` is at or before `now`.
    /// Revocations, retired keys, tokens and use counts are never deleted.
    async fn expire(&self, now: UnixTime) -> Result<(), StoreError>;
}

/// Whether a node may be served.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Standing {
    /// Nothing is held against it.
    Good,
    /// It has been revoked.
    Revoked,
    /// Another key has taken this one's place, after `forget`.
    KeyRetired,
    /// Revocations have not been read for a minute, or not yet.
    Unknown,
}

/// The store could not be read or written. The text is for the log, and holds no password.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("the registry is unavailable: {0}")]
pub struct StoreError(pub String);
