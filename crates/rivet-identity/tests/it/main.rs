//! Each check of a credential, tried with a valid one in which one thing is spoilt.

mod attest;
mod config;
mod full;
mod gcp;
mod handshake;
mod key_cache;
mod limits;
mod matcher;
mod mtls;
mod oidc;
mod revocation;
mod support;
