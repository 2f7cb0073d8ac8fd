//! A join token, and the signing key that both sides derive from it.

use std::fmt;

use aws_lc_rs::hkdf::{HKDF_SHA256, Salt};
use aws_lc_rs::signature::{ED25519, Ed25519KeyPair, KeyPair, UnparsedPublicKey};
use aws_lc_rs::{digest, rand};

/// Lets secret scanners, and people, tell what a leaked token is.
const PREFIX: &str = "rivet_join_";
const SALT: &[u8] = b"Rivet join token, version 1";

/// A secret that lets a host join. It never crosses the wire, and `Debug` hides it.
#[derive(Clone)]
pub struct JoinToken(String);

impl JoinToken {
    /// A new token of 192 random bits.
    pub fn generate() -> Self {
        let mut secret = [0; 24];
        rand::fill(&mut secret).expect("the system has a random number generator");
        Self(format!("{PREFIX}{}", hex::encode(secret)))
    }

    /// Any text can be a token. White space around it is no part of it.
    pub fn new(text: &str) -> Self {
        Self(text.trim().to_owned())
    }

    /// The secret itself, which must reach no log or error.
    pub fn expose(&self) -> &str {
        &self.0
    }

    /// The half that the service keeps.
    pub fn public_key(&self) -> JoinKey {
        let pair = self.key_pair();
        JoinKey(pair.public_key().as_ref().try_into().expect("an Ed25519 key has 32 bytes"))
    }

    /// Signs a [`Statement`](crate::Statement)'s bytes.
    pub fn sign(&self, message: &[u8]) -> Vec<u8> {
        self.key_pair().sign(message).as_ref().to_vec()
    }

    fn key_pair(&self) -> Ed25519KeyPair {
        let mut seed = [0; 32];
        (Salt::new(HKDF_SHA256, SALT).extract(self.0.as_bytes()).expand(&[], HKDF_SHA256))
            .and_then(|key| key.fill(&mut seed))
            .expect("HKDF-SHA-256 yields 32 bytes");
        Ed25519KeyPair::from_seed_unchecked(&seed).expect("any 32 bytes are an Ed25519 seed")
    }
}

impl fmt::Debug for JoinToken {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("(redacted join token)")
    }
}

/// The public half of a [`JoinToken`]: an Ed25519 key, from which the token cannot be recovered.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct JoinKey(pub [u8; 32]);

impl JoinKey {
    /// A short public name for a token that has no other, such as `token-1f0c9a7be2d4`.
    pub fn name(&self) -> String {
        format!("token-{}", hex::encode(&digest::digest(&digest::SHA256, &self.0).as_ref()[..6]))
    }

    /// Whether the token's holder signed `message`.
    pub fn verifies(&self, message: &[u8], signature: &[u8]) -> bool {
        UnparsedPublicKey::new(&ED25519, self.0).verify(message, signature).is_ok()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_tokens_holder_can_sign_for_its_key() {
        let (token, other) = (JoinToken::generate(), JoinToken::generate());
        let copy = JoinToken::new(&format!("{}\r\n", token.expose()));
        assert!(token.public_key().verifies(b"statement", &copy.sign(b"statement")));
        assert!(!token.public_key().verifies(b"statement", &other.sign(b"statement")));
        assert!(!token.public_key().verifies(b"another", &token.sign(b"statement")));
    }
}
