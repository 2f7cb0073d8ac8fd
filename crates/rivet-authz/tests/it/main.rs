//! `allow` rules, tried with identities that real verifiers made.

mod decisions;
mod rules;
mod support;
