//! Remembers signatures that have been verified.
//!
//! Every chain of a fleet repeats the same intermediates and revocation lists, and webpki would
//! verify them again for each. With this, a new certificate costs one verification: its own.

use std::sync::Arc;

use quick_cache::sync::Cache;
use rustls::pki_types::{AlgorithmIdentifier, InvalidSignature, SignatureVerificationAlgorithm};

use super::fingerprint;

/// Only what a trusted CA signed gets in, since webpki verifies downwards from the root. The cache
/// keeps what is asked for often, so a fleet's leaves do not push out its intermediates.
const REMEMBERED: usize = 4096;

/// An algorithm that skips a key, message and signature which it has already found good.
#[derive(Debug)]
pub(super) struct Remembering {
    algorithm: &'static dyn SignatureVerificationAlgorithm,
    good: Arc<Cache<[u8; 32], ()>>,
}

impl Remembering {
    /// Every algorithm that webpki supports, with one memory among them.
    pub(super) fn all() -> Vec<Self> {
        let good = Arc::new(Cache::new(REMEMBERED));
        let wrap = |&algorithm| Self { algorithm, good: Arc::clone(&good) };
        webpki::ALL_VERIFICATION_ALGS.iter().map(wrap).collect()
    }
}

impl SignatureVerificationAlgorithm for Remembering {
    fn verify_signature(
        &self,
        public_key: &[u8],
        message: &[u8],
        signature: &[u8],
    ) -> Result<(), InvalidSignature> {
        let (key_kind, kind) = (self.public_key_alg_id(), self.signature_alg_id());
        let fact = fingerprint([&*key_kind, &*kind, public_key, message, signature]);
        if self.good.get(&fact).is_none() {
            self.algorithm.verify_signature(public_key, message, signature)?;
            self.good.insert(fact, ());
        }
        Ok(())
    }

    fn public_key_alg_id(&self) -> AlgorithmIdentifier {
        self.algorithm.public_key_alg_id()
    }

    fn signature_alg_id(&self) -> AlgorithmIdentifier {
        self.algorithm.signature_alg_id()
    }
}
