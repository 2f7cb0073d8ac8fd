//! The decision: deny, unless a rule admits the request.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use rivet_catalog::Environment;
use rivet_config::{Error, Labelled};
use rivet_identity::{Authenticator, VerifiedIdentity};

use crate::index::{Index, Lookup};
use crate::rule::Rule;
use crate::{AllowRule, Permit};

/// Past this many, a generated file's one mistake is only being repeated.
const MAX_REPORTED: usize = 20;

/// A server's `allow` rules.
#[derive(Debug)]
pub struct Authorizer {
    rules: Vec<Arc<Rule>>,
    by_name: HashMap<String, Arc<Rule>>,
    index: Index,
    warnings: Vec<String>,
}

/// Why a request was denied. This is for the log: the caller learns only that it was.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[expect(missing_docs, reason = "each variant's message is its documentation")]
pub enum Denial {
    #[error("no `allow` rule names this principal; add one")]
    UnknownPrincipal,
    #[error("no `allow` rule for this principal lists this environment")]
    Environment,
    #[error(
        "the rules for this principal and environment are bound to a `target_identity` other \
         than the one that the host reports"
    )]
    TargetIdentity,
    #[error("the credential lacks the `claims` of the rules for this principal and environment")]
    Claims,
}

impl Authorizer {
    /// Checks the rules against each other and against the ways in which hosts can authenticate.
    pub fn new(
        blocks: &[Labelled<AllowRule>],
        authenticator: &Authenticator,
    ) -> Result<Self, Error> {
        let (mut rules, mut errors, mut names) = (Vec::new(), Vec::new(), HashSet::new());
        for block in blocks {
            let name = &block.label;
            match Rule::new(block, authenticator) {
                Ok(rule) if names.insert(name.as_str()) => rules.push(Arc::new(rule)),
                Ok(_) => errors.push(name.error(format!("two rules are named {name:?}"))),
                Err(error) => errors.push(error),
            }
            if errors.len() == MAX_REPORTED {
                break;
            }
        }
        Error::all(errors)?;

        let unreachable = rules.iter().filter(|rule| rule.principals.is_unreachable(authenticator));
        let warning = |rule: &Arc<Rule>| {
            let (name, principal) = (&rule.name, rule.principals.as_str());
            format!("the rule {name:?} admits nobody: no `authentication` block yields {principal}")
        };
        let mut warnings: Vec<_> = unreachable.take(MAX_REPORTED).map(warning).collect();
        if rules.is_empty() {
            warnings.push("there is no `allow` rule, so every host is denied".into());
        }
        let by_name = rules.iter().map(|rule| (rule.name.clone(), Arc::clone(rule))).collect();
        Ok(Self { index: Index::new(&rules), rules, by_name, warnings })
    }

    /// What is allowed in the rules but cannot be what was meant.
    pub fn warnings(&self) -> Vec<String> {
        self.warnings.clone()
    }

    /// Each environment that some rule lists, once.
    pub fn environments(&self) -> impl Iterator<Item = &Environment> {
        let mut seen = HashSet::new();
        let listed = self.rules.iter().flat_map(|rule| &rule.environments);
        listed.filter(move |environment| seen.insert(*environment))
    }

    /// Tells which secrets the rules of these names list, for a node whose request is past.
    pub fn secrets_granted_by<S: AsRef<str>>(
        &self,
        names: &[S],
    ) -> impl Fn(&str) -> bool + Send + Sync + use<S> {
        let rules: Vec<_> =
            names.iter().filter_map(|name| self.by_name.get(name.as_ref())).cloned().collect();
        move |secret| rules.iter().any(|rule| rule.allows_secret(secret))
    }

    /// Whether any rule lists a secret.
    pub fn grants_secrets(&self) -> bool {
        self.rules.iter().any(|rule| !rule.secrets.is_empty())
    }

    /// Decides a request.
    ///
    /// `target_identity` is the host's `target.identity` fact. A host can report any, so it only
    /// ever narrows a rule that the verified identity already meets.
    pub fn authorize(
        &self,
        identity: &VerifiedIdentity,
        environment: &Environment,
        target_identity: Option<&str>,
    ) -> Result<Permit, Denial> {
        let (candidates, denial) = match self.index.lookup(identity, environment, target_identity) {
            Lookup::UnknownPrincipal => return Err(Denial::UnknownPrincipal),
            Lookup::OtherEnvironments => return Err(Denial::Environment),
            Lookup::Candidates { rules, has_claims: true } => (rules, Denial::Claims),
            Lookup::Candidates { rules, has_claims: false } => (rules, Denial::TargetIdentity),
        };
        let rules: Vec<_> = (candidates.into_iter().map(|id| &self.rules[id]))
            .filter(|rule| rule.claims.as_ref().is_none_or(|it| it.matches(identity.claims())))
            .cloned()
            .collect();
        if rules.is_empty() {
            return Err(denial);
        }
        Ok(Permit { identity: identity.clone(), environment: environment.clone(), rules })
    }
}

impl Denial {
    /// A stable name for the reason, for log fields and metric labels.
    pub fn code(self) -> &'static str {
        match self {
            Self::UnknownPrincipal => "unknown_principal",
            Self::Environment => "environment_not_allowed",
            Self::TargetIdentity => "wrong_target_identity",
            Self::Claims => "claims_not_met",
        }
    }
}
