//! Finds the few rules that could admit a request, however many there are.
//!
//! A large fleet has a rule for each host, and they differ by principal, by `target_identity` or
//! by a claim. Each of those is a level of hash tables here.

use std::collections::HashMap;
use std::sync::Arc;

use rivet_catalog::Environment;
use rivet_identity::{ClaimPath, Claims, ClaimsMatcher, Requirement, Scalar, VerifiedIdentity};

use crate::principals::Principals;
use crate::rule::Rule;

/// A rule's position in the file.
pub(crate) type RuleId = usize;

#[derive(Debug, Default)]
pub(crate) struct Index {
    exact: HashMap<String, Vec<(Environment, ByTarget)>>,
    prefixed: HashMap<String, Vec<(Environment, ByTarget)>>,
}

#[derive(Debug, Default)]
struct ByTarget {
    any: ByClaim,
    bound: HashMap<String, ByClaim>,
}

#[derive(Debug, Default)]
struct ByClaim {
    unconditional: Vec<RuleId>,
    /// Each group of a rule's claims is filed under one of the values that it demands.
    conditional: Vec<(ClaimPath, HashMap<Scalar, Vec<RuleId>>)>,
}

/// What an index knows of a request, from the first level that has nothing for it.
#[derive(Debug, PartialEq, Eq)]
pub(crate) enum Lookup {
    UnknownPrincipal,
    OtherEnvironments,
    /// The rules' claims are still to be matched in full.
    Candidates {
        rules: Vec<RuleId>,
        has_claims: bool,
    },
}

impl Index {
    pub(crate) fn new(rules: &[Arc<Rule>]) -> Self {
        let groups = |rule: &Rule| -> Vec<Vec<Requirement>> {
            rule.claims.iter().flat_map(ClaimsMatcher::groups).collect()
        };
        let mut demand = HashMap::<Requirement, usize>::new();
        for requirement in rules.iter().flat_map(|rule| groups(rule)).flatten() {
            *demand.entry(requirement).or_default() += 1;
        }

        let mut index = Self::default();
        for (id, rule) in rules.iter().enumerate() {
            // The value that fewest rules share tells this one from the most.
            let rarest = |group: Vec<_>| group.into_iter().min_by_key(|wanted| demand[wanted]);
            let keys: Vec<_> = groups(rule).into_iter().filter_map(rarest).collect();
            let table = match rule.principals {
                Principals::Exact(_) => &mut index.exact,
                Principals::Prefix(_) => &mut index.prefixed,
            };
            let environments = table.entry(rule.principals.as_str().to_owned()).or_default();
            for environment in &rule.environments {
                let targets = slot(environments, environment);
                let by_claim = match &rule.target_identity {
                    Some(target) => targets.bound.entry(target.clone()).or_default(),
                    None => &mut targets.any,
                };
                by_claim.insert(id, &keys);
            }
        }
        index
    }

    pub(crate) fn lookup(
        &self,
        identity: &VerifiedIdentity,
        environment: &Environment,
        target_identity: Option<&str>,
    ) -> Lookup {
        let principal = identity.principal().as_str();
        let prefixes = principal.match_indices([':', '/']).map(|(at, _)| &principal[..=at]);
        let mut named = (prefixes.filter_map(|prefix| self.prefixed.get(prefix)))
            .chain(self.exact.get(principal))
            .peekable();
        if named.peek().is_none() {
            return Lookup::UnknownPrincipal;
        }
        let mut listed = named.flatten().filter(|(listed, _)| listed == environment).peekable();
        if listed.peek().is_none() {
            return Lookup::OtherEnvironments;
        }

        let (mut rules, mut has_claims) = (Vec::new(), false);
        for (_, targets) in listed {
            let bound = target_identity.and_then(|target| targets.bound.get(target));
            for by_claim in bound.into_iter().chain([&targets.any]) {
                has_claims |= !by_claim.conditional.is_empty();
                by_claim.collect(identity.claims(), &mut rules);
            }
        }
        rules.sort_unstable();
        rules.dedup();
        Lookup::Candidates { rules, has_claims }
    }
}

impl ByClaim {
    fn insert(&mut self, id: RuleId, keys: &[Requirement]) {
        if keys.is_empty() {
            self.unconditional.push(id);
        }
        for Requirement { path, value } in keys {
            slot(&mut self.conditional, path).entry(value.clone()).or_default().push(id);
        }
    }

    fn collect(&self, claims: &Claims, rules: &mut Vec<RuleId>) {
        rules.extend(&self.unconditional);
        for (path, by_value) in &self.conditional {
            let values = path.values(claims);
            rules.extend(values.iter().filter_map(|value| by_value.get(value)).flatten());
        }
    }
}

/// The entry for `key` in a table too small to be worth hashing, made if it is missing.
fn slot<'a, K: Clone + Eq, V: Default>(table: &'a mut Vec<(K, V)>, key: &K) -> &'a mut V {
    let at = table.iter().position(|(other, _)| other == key).unwrap_or_else(|| {
        table.push((key.clone(), V::default()));
        table.len() - 1
    });
    &mut table[at].1
}
