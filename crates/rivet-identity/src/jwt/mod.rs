//! The one JWT verifier, and the one cache of issuers' keys.
//!
//! A token is parsed into an [`UnverifiedToken`], whose claims cannot be read. A [`JwtVerifier`]
//! turns that into a [`VerifiedToken`], whose claims can.

mod key_cache;
mod key_set;
mod token;
mod verifier;

pub use key_cache::{KeyCache, RemoteKeys};
pub use key_set::{Algorithm, InvalidKeySet, KeySet};
pub use token::{UnverifiedToken, VerifiedToken};
pub use verifier::{JwtVerifier, TokenPolicy};
