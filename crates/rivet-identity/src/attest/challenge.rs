//! Challenges that any replica can check, and that cost nothing to remember until one is answered.
//!
//! A nonce is its time of issue, random bytes, and a MAC over those, the verifier and the node key.

use std::time::Duration;

use aws_lc_rs::hkdf::{HKDF_SHA256, Salt};
use aws_lc_rs::{hmac, rand};

use super::node_key::NodeKey;
use super::{Refusal, after};
use crate::UnixTime;
use crate::store::SingleUse;
use crate::x509::fingerprint;

/// It counts both ways, since the replica that issued a challenge may be ahead of this one.
const LIFETIME: Duration = Duration::from_secs(60);
/// A spent challenge is remembered until even a replica whose clock is behind finds it too old.
const REMEMBERED: Duration = Duration::from_secs(600);
const BODY_BYTES: usize = 8 + 32;

#[derive(Debug)]
pub(super) struct Challenges(hmac::Key);

impl Challenges {
    /// `secret` is something that every replica has, and nobody else.
    pub(super) fn new(secret: &[u8]) -> Self {
        let extracted = Salt::new(HKDF_SHA256, b"Rivet challenges, version 1").extract(secret);
        let key = extracted.expand(&[], hmac::HMAC_SHA256).expect("HKDF yields one HMAC key");
        Self(key.into())
    }

    pub(super) fn issue(&self, verifier: &str, key: &NodeKey, now: UnixTime) -> Vec<u8> {
        let mut body = [0; BODY_BYTES];
        body[..8].copy_from_slice(&now.as_secs().to_be_bytes());
        rand::fill(&mut body[8..]).expect("the system has a random number generator");
        [&body, hmac::sign(&self.0, &subject(&body, verifier, key)).as_ref()].concat()
    }

    /// What the store must record, so that the nonce is good only this once.
    pub(super) fn check(
        &self,
        nonce: &[u8],
        verifier: &str,
        key: &NodeKey,
        now: UnixTime,
    ) -> Result<SingleUse, Refusal> {
        let (body, tag) = nonce.split_first_chunk().ok_or(Refusal::ForeignChallenge)?;
        let id = subject(body, verifier, key);
        hmac::verify(&self.0, &id, tag).map_err(|_| Refusal::ForeignChallenge)?;
        let issued = u64::from_be_bytes(*body.first_chunk().expect("a body starts with its time"));
        if now.as_secs().abs_diff(issued) > LIFETIME.as_secs() {
            return Err(Refusal::ChallengeExpired);
        }
        Ok(SingleUse { id, expires_at: after(now, REMEMBERED), repeatable: false })
    }
}

fn subject(body: &[u8; BODY_BYTES], verifier: &str, key: &NodeKey) -> [u8; 32] {
    fingerprint([body, verifier.as_bytes(), key.der()])
}
