//! A verified identity as the value that configuration calls `trusted`.
//!
//! Facts are no input to anything here, so a host has no way to influence the result.

use std::io;

use rivet_identity::VerifiedIdentity;
use serde_json::{Map, Value};

/// The most that `trusted` may take as compact JSON, whatever the size of the facts.
pub const MAX_BYTES: usize = 64 * 1024;

/// The `trusted` value: `authentication`, `principal`, `node` and `claims`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct TrustedContext(Value);

/// An identity whose claims do not fit in `trusted`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error(
    "the verified identity takes {bytes} bytes as `trusted`, and the limit is {limit}; have \
     the credential's issuer put fewer claims in it"
)]
pub struct TooLarge {
    /// The size that `trusted` would have had.
    pub bytes: usize,
    /// The most that it may have.
    pub limit: usize,
}

impl TrustedContext {
    /// The value for this identity. One that is too large is refused, never trimmed.
    pub fn new(identity: &VerifiedIdentity) -> Result<Self, TooLarge> {
        Self::within(identity, MAX_BYTES)
    }

    /// The same, under a `limit` that is lower than [`MAX_BYTES`].
    pub fn within(identity: &VerifiedIdentity, limit: usize) -> Result<Self, TooLarge> {
        let value = Value::Object(Map::from_iter([
            ("authentication".into(), identity.mechanism().as_str().into()),
            ("principal".into(), identity.principal().as_str().into()),
            ("node".into(), identity.node().as_str().into()),
            ("claims".into(), identity.claims().clone().into()),
        ]));
        let mut size = ByteCount(0);
        serde_json::to_writer(&mut size, &value).expect("counting bytes cannot fail");
        match size {
            ByteCount(bytes) if bytes > limit => Err(TooLarge { bytes, limit }),
            _ => Ok(Self(value)),
        }
    }

    /// The value as JSON.
    pub fn as_json(&self) -> &Value {
        &self.0
    }

    /// The value as JSON, without a copy.
    pub fn into_json(self) -> Value {
        self.0
    }
}

struct ByteCount(usize);

impl io::Write for ByteCount {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.0 += bytes.len();
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
