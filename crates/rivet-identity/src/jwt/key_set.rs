//! An issuer's public keys, and the check of a signature against them.

use josekit::jwk::Jwk;
use josekit::jws::{self, JwsVerifier};
use serde::Deserialize;
use serde_json::{Map, Value};

use super::UnverifiedToken;

/// Real sets have up to a dozen keys, and a token without `kid` is tried against each.
const MAX_KEYS: usize = 100;

/// The members that say what a key is and may do. The rest, such as `x5c`, vary among issuers and
/// are no reason to refuse one.
const KEY_MEMBERS: [&str; 10] = ["kty", "use", "key_ops", "alg", "kid", "n", "e", "crv", "x", "y"];

/// A signature algorithm. There is no way to name `none` or a shared secret.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Algorithm {
    /// RSA PKCS #1 v1.5 with SHA-256, and a key of at least 2048 bits.
    Rs256,
    /// ECDSA on P-256.
    Es256,
    /// ECDSA on P-384.
    Es384,
}

impl Algorithm {
    /// Every algorithm.
    pub const ALL: &[Self] = &[Self::Rs256, Self::Es256, Self::Es384];

    /// Its name in a token's `alg`.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Rs256 => "RS256",
            Self::Es256 => "ES256",
            Self::Es384 => "ES384",
        }
    }

    fn verifier(self, key: &Jwk) -> Option<Box<dyn JwsVerifier>> {
        Some(match self {
            Self::Rs256 => Box::new(jws::RS256.verifier_from_jwk(key).ok()?),
            Self::Es256 => Box::new(jws::ES256.verifier_from_jwk(key).ok()?),
            Self::Es384 => Box::new(jws::ES384.verifier_from_jwk(key).ok()?),
        })
    }
}

/// The usable keys of a JWKS.
#[derive(Debug)]
pub struct KeySet(Vec<Box<dyn JwsVerifier>>);

/// Why a document is not a key set.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum InvalidKeySet {
    /// It is not a JSON object with a `keys` list.
    #[error("the document is not a JWKS, which is a JSON object with a `keys` list")]
    NotJwks,
    /// It has this many keys.
    #[error("the JWKS has {0} keys, and the limit is {MAX_KEYS}")]
    TooManyKeys(usize),
}

/// What a key set makes of a signature.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Verdict {
    Signed,
    /// The key that the token names is here, and did not sign it.
    Forged,
    /// A newer set might have the key.
    UnknownKey,
}

impl KeySet {
    /// Reads a JWKS, skipping each key that cannot verify signatures (RFC 7517, 5).
    pub fn parse(document: &[u8]) -> Result<Self, InvalidKeySet> {
        #[derive(Deserialize)]
        struct Jwks {
            keys: Vec<Value>,
        }

        let document = document.strip_prefix("\u{feff}".as_bytes()).unwrap_or(document);
        let Jwks { keys } = serde_json::from_slice(document).map_err(|_| InvalidKeySet::NotJwks)?;
        if keys.len() > MAX_KEYS {
            return Err(InvalidKeySet::TooManyKeys(keys.len()));
        }
        Ok(Self(keys.iter().filter_map(usable).collect()))
    }

    /// How many keys are usable.
    pub fn len(&self) -> usize {
        self.0.len()
    }

    /// Whether no key is usable.
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub(super) fn judge(&self, token: &UnverifiedToken<'_>) -> Verdict {
        let wanted = token.key_id.as_deref();
        let mut verdict = Verdict::UnknownKey;
        for key in self.0.iter().filter(|key| key.algorithm().name() == token.algorithm) {
            let named = wanted.is_some() && key.key_id() == wanted;
            // `kid` is optional on both sides (RFC 7515, 4.1.4, and RFC 7517, 4.5).
            if named || wanted.is_none() || key.key_id().is_none() {
                if key.verify(token.message.as_bytes(), &token.signature).is_ok() {
                    return Verdict::Signed;
                } else if named {
                    verdict = Verdict::Forged;
                }
            }
        }
        verdict
    }
}

fn usable(key: &Value) -> Option<Box<dyn JwsVerifier>> {
    let member = |name: &&str| Some(((*name).to_owned(), key.get(name)?.clone()));
    let members: Map<_, _> = KEY_MEMBERS.iter().filter_map(member).collect();
    let key = Jwk::from_map(members).ok()?;
    Algorithm::ALL.iter().find_map(|algorithm| algorithm.verifier(&key))
}
