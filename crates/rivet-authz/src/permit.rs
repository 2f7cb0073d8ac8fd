//! The proof that a request was authorized.

use std::sync::Arc;

use rivet_catalog::Environment;
use rivet_identity::VerifiedIdentity;

use crate::rule::Rule;

/// Proof that at least one rule lets this identity use this environment.
#[derive(Clone, Debug)]
pub struct Permit {
    pub(crate) identity: VerifiedIdentity,
    pub(crate) environment: Environment,
    pub(crate) rules: Vec<Arc<Rule>>,
}

impl Permit {
    /// Who was admitted.
    pub fn identity(&self) -> &VerifiedIdentity {
        &self.identity
    }

    /// The environment that they may use.
    pub fn environment(&self) -> &Environment {
        &self.environment
    }

    /// The names of the rules that admitted them, in the file's order.
    pub fn rules(&self) -> impl Iterator<Item = &str> {
        self.rules.iter().map(|rule| rule.name.as_str())
    }

    /// Whether one of those rules lists this secret.
    pub fn allows_secret(&self, name: &str) -> bool {
        self.rules.iter().any(|rule| rule.allows_secret(name))
    }
}
