//! Admission: which of the manifests in a folder are in force. Each is judged by itself.

mod folder;
mod spec;

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;
use rivet_config::Error;
use rivet_protocol::{JoinKey, JoinToken, ProofKind};

pub(super) use folder::Snapshot;
pub use spec::schema;
pub(super) use spec::{
    JwksSource, JwtSpec, K8sSatSpec, ProviderSpec, SshCertPopSpec, VerifierSpec, X509CertPopSpec,
};

use self::folder::Document;
use self::spec::{Header, JoinTokenManifest, Kind, VerifierManifest};
use super::method::AwsCertificates;
use super::verifier::Verifier;
use super::{AttestationConfig, Refusal, check_token_claims, check_workload_id};
use crate::jwt::TokenPolicy;
use crate::rejection::quote;
use crate::store::TokenRecord;
use crate::{Expiry, UnixTime};

const CREATED_BY: &str = "riptides.io/created-by";
/// Kubernetes' limit on an object's name.
const MAX_NAME_BYTES: usize = 253;
/// 128 bits in base64. Anyone may try thousands of tokens a second, so only length protects one.
const SHORTEST_TOKEN: usize = 22;

/// What verifiers take from the `attestation` block.
#[derive(Debug)]
pub(super) struct Defaults {
    pub(super) audience: String,
    pub(super) aws: Option<Arc<AwsCertificates>>,
}

impl Defaults {
    pub(super) fn new(config: &AttestationConfig) -> Result<Self, Error> {
        TokenPolicy::check_audience(&config.audience)?;
        let aws = config.aws_certificates_file.as_ref().map(AwsCertificates::load).transpose()?;
        Ok(Self { audience: config.audience.to_string(), aws: aws.map(Arc::new) })
    }
}

/// The verifiers and join tokens in force.
#[derive(Debug, Default)]
pub(super) struct Manifests {
    verifiers: BTreeMap<String, Verifier>,
    tokens: HashMap<JoinKey, TokenRecord>,
    warnings: Vec<String>,
    snapshot: Snapshot,
}

impl Manifests {
    /// The good manifests, and what is wrong with each of the others. Keys that a verifier of
    /// `previous` has fetched are kept.
    pub(super) fn admit(
        snapshot: Snapshot,
        defaults: &Defaults,
        previous: Option<&Self>,
    ) -> (Self, Vec<Error>) {
        let (mut admitted, mut problems) = (Self::default(), Vec::new());
        let named = named(&snapshot, &mut problems);
        let of_kind = |wanted| named.iter().filter(move |(kind, ..)| *kind == wanted);

        for (_, name, document) in of_kind(Kind::Verifier) {
            let verifier = document.parse().and_then(|VerifierManifest { spec, .. }| {
                Verifier::admit(name, spec, defaults)
                    .map_err(|problem| document.error(format_args!("Verifier `{name}`: {problem}")))
            });
            match verifier {
                Ok(verifier) => admitted.add_verifier(name, verifier, previous),
                Err(problem) => problems.push(problem),
            }
        }

        let mut by_key: HashMap<_, Vec<_>> = HashMap::new();
        for (_, name, document) in of_kind(Kind::JoinToken) {
            let blame = |problem| document.error(format_args!("JoinToken `{name}`: {problem}"));
            match document.parse().and_then(|manifest| admitted.token(manifest).map_err(blame)) {
                Ok(token) => by_key.entry(token.key).or_default().push((token, document)),
                Err(problem) => problems.push(problem),
            }
        }
        for (key, mut namesakes) in by_key {
            if namesakes.len() == 1 {
                admitted.tokens.insert(key, namesakes.remove(0).0);
            }
            problems.extend(namesakes.iter().map(|(TokenRecord { name, .. }, document)| {
                document.error(format_args!("JoinToken `{name}`: another has the same `token`"))
            }));
        }
        (Self { snapshot, ..admitted }, problems)
    }

    pub(super) fn verifier(&self, name: &str) -> Result<&Verifier, Refusal> {
        self.verifiers.get(name).ok_or_else(|| Refusal::UnknownVerifier(quote(name)))
    }

    pub(super) fn join_token(&self, key: JoinKey) -> Option<&TokenRecord> {
        self.tokens.get(&key)
    }

    pub(super) fn join_token_verifiers(&self) -> Vec<String> {
        let all = self.verifiers.iter();
        let wanted = all.filter(|(_, verifier)| verifier.method().kind() == ProofKind::JoinToken);
        wanted.map(|(name, _)| name.clone()).collect()
    }

    pub(super) fn snapshot(&self) -> &Snapshot {
        &self.snapshot
    }

    pub(super) fn counts(&self) -> (usize, usize) {
        (self.verifiers.len(), self.tokens.len())
    }

    pub(super) fn expiries(&self) -> Vec<Expiry> {
        let mut all = Vec::new();
        for (name, verifier) in &self.verifiers {
            all.extend(verifier.method().expiries().into_iter().map(|Expiry { what, at }| {
                Expiry { what: format!("{what} of the verifier `{name}`"), at }
            }));
        }
        all
    }

    pub(super) fn warnings(&self) -> Vec<String> {
        let none = "`manifests` has no Verifier in a `.yaml` file, so no host can attest";
        let none = self.verifiers.is_empty().then(|| none.to_owned());
        self.warnings.iter().cloned().chain(none).collect()
    }

    fn add_verifier(&mut self, name: &str, verifier: Verifier, previous: Option<&Self>) {
        let old = previous.and_then(|previous| previous.verifiers.get(name)?.method().keys());
        if let (Some(keys), Some(old)) = (verifier.method().keys(), old) {
            keys.inherit(old);
        }
        if verifier.method().kind() == ProofKind::K8sSat && !verifier.is_scoped() {
            self.warnings.push(format!(
                "the verifier `{name}` admits every pod of its cluster; scope it by \
                 `k8ssat:namespace` and `k8ssat:sa:name` in `requiredMetadata`"
            ));
        }
        self.verifiers.insert(name.into(), verifier);
    }

    fn token(&self, manifest: JoinTokenManifest) -> Result<TokenRecord, String> {
        let JoinTokenManifest { mut metadata, spec, .. } = manifest;
        let secret = JoinToken::new(&spec.token);
        if secret.expose().is_empty() || secret.expose().contains(char::is_whitespace) {
            return Err("`token` must be one word".into());
        }
        let verifier = match (spec.verifier, &self.join_token_verifiers()[..]) {
            (Some(name), all) if all.contains(&name) => name,
            (Some(name), _) => return Err(format!("no `joinToken` verifier is named {name:?}")),
            (None, [only]) => only.clone(),
            (None, []) => return Err("there is no `joinToken` verifier to take it".into()),
            (None, all) => return Err(format!("set `verifier` to one of `{}`", all.join("`, `"))),
        };
        let max_uses = match (spec.max_uses.unwrap_or(1), &spec.workload_id) {
            (0, _) => return Err("`maxUses` must be at least 1".into()),
            (2.., Some(_)) => {
                return Err("`workloadID` names one node, so `maxUses` cannot be over 1".into());
            }
            (uses, _) => uses,
        };
        if let Some(id) = &spec.workload_id {
            check_workload_id(id).map_err(|problem| format!("`workloadID` {problem}"))?;
        }
        check_token_claims(&spec.claims)?;
        let expires_at = spec.expire_at.as_deref().map(moment).transpose()?;
        if secret.expose().chars().count() < SHORTEST_TOKEN {
            return Err(format!(
                "`token` is short enough to guess; use {SHORTEST_TOKEN} random characters or more, \
                 such as the output of `openssl rand -hex 24`"
            ));
        }
        Ok(TokenRecord {
            key: secret.public_key(),
            created_by: metadata.annotations.remove(CREATED_BY),
            name: metadata.name,
            verifier,
            workload_id: spec.workload_id,
            claims: spec.claims,
            expires_at,
            max_uses,
            revoked: false,
        })
    }
}

/// The documents that have a kind and a name of their own. Of two namesakes neither is admitted,
/// since either might be the stale one.
fn named<'a>(
    snapshot: &'a Snapshot,
    problems: &mut Vec<Error>,
) -> Vec<(Kind, String, Document<'a>)> {
    let (mut all, mut counts) = (Vec::new(), HashMap::<_, usize>::new());
    for document in snapshot.documents() {
        match document.and_then(|document| Ok((document.parse()?, document))) {
            Ok((Header { kind, metadata }, document)) => {
                *counts.entry((kind, metadata.name.clone())).or_default() += 1;
                all.push((kind, metadata.name, document));
            }
            Err(problem) => problems.push(problem),
        }
    }
    let allowed = |c: char| c.is_ascii_alphanumeric() || "-._".contains(c);
    all.retain(|(kind, name, document)| {
        let problem = if !(1..=MAX_NAME_BYTES).contains(&name.len()) || !name.chars().all(allowed) {
            format!("{} is not a name; use letters, digits, `-`, `.` and `_`", quote(name))
        } else if counts[&(*kind, name.clone())] > 1 {
            format!("another {kind:?} is named `{name}`; names are unique across namespaces")
        } else {
            return true;
        };
        problems.push(document.error(problem));
        false
    });
    all
}

fn moment(text: &str) -> Result<UnixTime, String> {
    let time: Timestamp = text.parse().map_err(|_| {
        "`expireAt` must be a date, a time and a zone, such as `2030-01-01T00:00:00Z`".to_owned()
    })?;
    let seconds = time.as_second().try_into().unwrap_or_default();
    Ok(UnixTime::since_unix_epoch(Duration::from_secs(seconds)))
}
