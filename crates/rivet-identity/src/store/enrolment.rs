//! The rules by which a verified proof gets a node's name.

use rivet_protocol::JoinKey;

use super::{KeyFingerprint, NodeRecord};
use crate::UnixTime;

/// A verified request for a certificate.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Enrolment {
    /// The record as it would be if the node were new. Its `attested_at` is the time now.
    pub node: NodeRecord,
    /// What the request rests on.
    pub basis: Basis,
    /// The challenge or token that it spends.
    pub single_use: Option<SingleUse>,
}

/// What an enrolment rests on.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Basis {
    /// A platform's document, token or certificate.
    Proof,
    /// A join token.
    Token(TokenUse),
    /// Only the key to which the node is already bound.
    Renewal,
}

/// The terms of the join token that an enrolment uses.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct TokenUse {
    /// What its uses are counted by.
    pub key: JoinKey,
    /// How many nodes it may enrol.
    pub max_uses: u32,
    /// When it stops enrolling.
    pub expires_at: Option<UnixTime>,
}

/// Something that may be presented only once.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct SingleUse {
    /// A hash of it. It is the primary key.
    pub id: [u8; 32],
    /// When every replica refuses it as too old anyway, and it need not be remembered.
    pub expires_at: UnixTime,
    /// Whether the key that spent it may present it again, as after a lost reply.
    pub repeatable: bool,
}

/// What a store holds that bears on an enrolment, read in the transaction that will write.
#[derive(Clone, Debug, Default)]
pub struct Found {
    /// The record of that name, expired or not.
    pub node: Option<NodeRecord>,
    /// Whether that name is revoked.
    pub revoked: bool,
    /// Whether that name and the enrolment's key are among the retired keys.
    pub key_retired: bool,
    /// The key that has spent the enrolment's single-use id.
    pub spent_by: Option<KeyFingerprint>,
    /// How many uses of [`Enrolment::token`] have been counted.
    pub token_uses: u32,
    /// Whether that token has a stored record which is revoked.
    pub token_revoked: bool,
}

/// What a store writes for an enrolment that is admitted. It also records the enrolment's
/// single-use id, if there is one, as spent by the node's key, unless it already is.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Writes {
    /// To insert, or to replace the record of its name.
    pub node: NodeRecord,
    /// The token whose count of uses grows by one.
    pub count_use: Option<JoinKey>,
    /// The key to add, with the node's name, to the retired keys.
    pub retire_key: Option<KeyFingerprint>,
}

/// Why a good proof gets no certificate.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[expect(missing_docs, reason = "each variant's message is its documentation")]
pub enum Conflict {
    #[error("the challenge or token has been presented before")]
    Replayed,
    #[error("the node is revoked; `rivet-server node restore` lets it in again")]
    Revoked,
    #[error("another key has replaced this one; empty the host's state folder to enrol it again")]
    KeyRetired,
    #[error(
        "the node is bound to another key; if the host was rebuilt or lost its state, run \
         `rivet-server node forget`"
    )]
    OtherKey,
    #[error(
        "the name belongs to {holder}; give each machine its own ID, or, if this one replaces \
         that, run `rivet-server node forget`"
    )]
    OtherOrigin { holder: String },
    #[error("no node is bound to this key")]
    NotBound,
    #[error("the join token is revoked")]
    TokenRevoked,
    #[error("the join token has expired; make another with `rivet-server token create`")]
    TokenExpired,
    #[error("the join token is used up; make another with `rivet-server token create`")]
    TokenUsedUp,
}

impl Enrolment {
    /// The join token whose count and revocation a store must read.
    pub fn token(&self) -> Option<JoinKey> {
        match &self.basis {
            Basis::Token(token) => Some(token.key),
            Basis::Proof | Basis::Renewal => None,
        }
    }

    /// Applies the rules to what the store holds.
    pub fn decide(&self, found: Found) -> Result<Writes, Conflict> {
        let (new, now) = (&self.node, self.node.attested_at);
        if let (Some(single_use), Some(spender)) = (&self.single_use, found.spent_by)
            && !(single_use.repeatable && spender == new.key)
        {
            return Err(Conflict::Replayed);
        }
        if found.revoked {
            return Err(Conflict::Revoked);
        }
        if found.key_retired {
            return Err(Conflict::KeyRetired);
        }

        let old = found.node.as_ref().filter(|old| old.expires_at.is_none_or(|end| now < end));
        let same_key = old.is_some_and(|old| old.key == new.key);
        let same_origin = old.is_some_and(|old| old.origin == new.origin);
        let mut writes = Writes { node: new.clone(), count_use: None, retire_key: None };
        if self.basis == Basis::Renewal {
            let old = old.filter(|old| old.bound && same_key).ok_or(Conflict::NotBound)?;
            writes.node = NodeRecord { attested_at: now, ..old.clone() };
            return Ok(writes);
        }
        if let Basis::Token(token) = &self.basis {
            writes.count_use = token.spend(&found, same_origin, same_key, now)?;
        }

        let Some(old) = old else { return Ok(writes) };
        // A bound node's key is the node, so it may come back with a newer join token.
        let is_holder = match old.bound {
            true => same_key && (same_origin || self.token().is_some()),
            false => same_origin,
        };
        if is_holder {
            // The holder's own renewal must not close the window that `forget` opened.
            (writes.node.enrolled_at, writes.node.rebind_until) =
                (old.enrolled_at, old.rebind_until);
        } else if old.rebind_until.is_some_and(|end| now < end) {
            writes.retire_key = (!same_key).then_some(old.key);
        } else if same_origin {
            return Err(Conflict::OtherKey);
        } else {
            return Err(Conflict::OtherOrigin { holder: old.origin.clone() });
        }
        Ok(writes)
    }
}

impl TokenUse {
    /// A use pays for a node, so a node that the token has already enrolled costs no other.
    fn spend(
        &self,
        found: &Found,
        same_origin: bool,
        same_key: bool,
        now: UnixTime,
    ) -> Result<Option<JoinKey>, Conflict> {
        if same_origin && same_key {
            Ok(None)
        } else if found.token_revoked {
            Err(Conflict::TokenRevoked)
        } else if self.expires_at.is_some_and(|end| end <= now) {
            Err(Conflict::TokenExpired)
        } else if same_origin {
            Ok(None)
        } else if found.token_uses >= self.max_uses {
            Err(Conflict::TokenUsedUp)
        } else {
            Ok(Some(self.key))
        }
    }
}
