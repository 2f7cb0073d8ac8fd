//! A `Verifier` in force: a method, the hosts that it is scoped to, and how they are named.

use std::collections::BTreeMap;
use std::time::Duration;

use rivet_diagnostic::harmless;
use rivet_protocol::{Proof, ProofKind};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::labels::{SELF_REPORTED, why_untrusted};
use super::manifest::{Defaults, VerifierSpec};
use super::method::{Attempt, Method};
use super::node_ca::MAX_CLAIMS_BYTES;
use super::template::Template;
use super::{Refusal, after};
use crate::rejection::quote;
use crate::store::{Enrolment, NodeRecord};
use crate::{Claims, ClaimsMatcher, Mechanism, Rejection, VerifiedIdentity};

/// With the verifier's name and the prefix, a node's name stays within 1024 bytes.
const MAX_WORKLOAD_ID_BYTES: usize = 750;
/// Leaves room in the certificate for the node's ID and labels.
const MAX_TOKEN_CLAIMS_BYTES: usize = MAX_CLAIMS_BYTES - (4 << 10);
/// How long a machine that is switched off keeps others from taking its name.
const MACHINE_MEMORY: Duration = Duration::from_secs(90 * 24 * 3600);

#[derive(Debug)]
pub(super) struct Verifier {
    name: String,
    method: Box<dyn Method>,
    required: Option<ClaimsMatcher>,
    template: Option<Template>,
}

/// What is known of an attested node: its certificate's content, and its `trusted.claims`.
#[derive(Debug, Serialize, Deserialize)]
pub(super) struct NodeClaims {
    pub(super) verifier: String,
    #[serde(rename = "type")]
    pub(super) kind: ProofKind,
    pub(super) workload_id: String,
    labels: Claims,
    extensions: Claims,
}

impl Verifier {
    pub(super) fn admit(
        name: &str,
        spec: VerifierSpec,
        defaults: &Defaults,
    ) -> Result<Self, String> {
        let template = spec.workload_id_template.as_deref().map(Template::parse).transpose();
        let template = template.map_err(|problem| format!("`workloadIDTemplate`: {problem}"))?;
        let method = super::method::of(&spec, template.as_ref(), defaults)?;
        if let Some(template) = &template {
            check_template(template, &*method)
                .map_err(|problem| format!("`workloadIDTemplate`: {problem}"))?;
        }
        let required = scope(spec.required_metadata, &*method)?;
        Ok(Self { name: name.into(), method, required, template })
    }

    pub(super) fn method(&self) -> &dyn Method {
        &*self.method
    }

    pub(super) fn is_scoped(&self) -> bool {
        self.required.is_some()
    }

    /// Whether its nodes' proofs say nothing new the second time, so that the key is all there is.
    pub(super) fn renews_by_key(&self) -> bool {
        matches!(self.method.kind(), ProofKind::JoinToken | ProofKind::AwsIid)
    }

    /// Checks a proof, and says what the store must admit for its node to get a certificate.
    pub(super) async fn verify(
        &self,
        proof: &Proof,
        attempt: &Attempt<'_>,
        ttl: Duration,
    ) -> Result<Enrolment, Rejection> {
        let kind = self.method.kind();
        let evidence = self.method.verify(proof, attempt).await?;
        let rendered = self.template.as_ref().map(|template| template.render(&evidence.labels));
        let mut claims = NodeClaims {
            verifier: self.name.clone(),
            kind,
            workload_id: evidence.default_id,
            labels: evidence.labels.into_trusted(),
            extensions: evidence.extensions,
        };
        self.admits(&claims)?;
        if let Some(id) = rendered.transpose()? {
            claims.workload_id = id;
        }
        check_workload_id(&claims.workload_id).map_err(|problem| Refusal::BadWorkloadId {
            id: quote(&claims.workload_id),
            problem,
        })?;

        let memory = match kind {
            ProofKind::GithubActions | ProofKind::K8sSat => ttl,
            _ => MACHINE_MEMORY,
        };
        let node = NodeRecord {
            name: claims.node(),
            verifier: self.name.clone(),
            origin: evidence.origin.escape_debug().to_string(),
            key: attempt.key.fingerprint(),
            bound: evidence.bound,
            claims: claims.into_map(),
            enrolled_at: attempt.now,
            attested_at: attempt.now,
            expires_at: (!evidence.bound).then(|| after(attempt.now, memory)),
            rebind_until: None,
        };
        Ok(Enrolment { node, basis: evidence.basis, single_use: evidence.single_use })
    }

    /// Whether a node is within this verifier's scope as it is now.
    pub(super) fn admits(&self, claims: &NodeClaims) -> Result<(), Refusal> {
        if claims.kind != self.method.kind() {
            return Err(Refusal::WrongType { found: claims.kind, expected: self.method.kind() });
        }
        let Some(required) = &self.required else { return Ok(()) };
        let is_met = match self.method.ignores_case() {
            true => required.matches(&lower_case(claims.labels.clone())),
            false => required.matches(&claims.labels),
        };
        if is_met {
            return Ok(());
        }
        let mut shown = Claims::new();
        for wanted in required.groups().flatten() {
            let label = &wanted.path.names()[0];
            shown.insert(label.clone(), claims.labels.get(label).cloned().unwrap_or_default());
        }
        // JSON leaves DEL and the C1 controls as they are.
        Err(Refusal::OutOfScope(harmless(&Value::from(shown).to_string()).into_owned()))
    }
}

impl NodeClaims {
    pub(super) fn read(claims: Value) -> Result<Self, Refusal> {
        serde_json::from_value(claims).map_err(|_| Refusal::NotANode)
    }

    pub(super) fn into_identity(self) -> VerifiedIdentity {
        let (principal, node) = (format!("attested:{}", self.verifier), self.node());
        VerifiedIdentity::new(Mechanism::Attested, &principal, &node, self.into_map())
    }

    /// A verifier's name has no colon, so no verifier can spell another's node.
    fn node(&self) -> String {
        format!("attested:{}:{}", self.verifier, self.workload_id)
    }

    fn into_map(self) -> Claims {
        Claims::from_iter([
            ("verifier".into(), self.verifier.into()),
            ("type".into(), self.kind.as_str().into()),
            ("workload_id".into(), self.workload_id.into()),
            ("labels".into(), self.labels.into()),
            ("extensions".into(), self.extensions.into()),
        ])
    }
}

/// Checks that a workload ID can be part of a node's name. The error completes "the ID …".
pub fn check_workload_id(id: &str) -> Result<(), &'static str> {
    if id.is_empty() {
        Err("is empty")
    } else if id.len() > MAX_WORKLOAD_ID_BYTES {
        Err("is longer than 750 bytes")
    } else if id.contains(char::is_control) || id.trim() != id {
        Err("holds a control character, or has white space around it")
    } else {
        Ok(())
    }
}

/// Checks that a join token's claims will fit in its nodes' certificates.
pub fn check_token_claims(claims: &Claims) -> Result<(), String> {
    match serde_json::to_vec(claims).expect("claims have only string keys").len() {
        ..=MAX_TOKEN_CLAIMS_BYTES => Ok(()),
        bytes => {
            Err(format!("the claims take {bytes} bytes, and the limit is {MAX_TOKEN_CLAIMS_BYTES}"))
        }
    }
}

fn check_template(template: &Template, method: &dyn Method) -> Result<(), String> {
    check_workload_id(&template.sample()).map_err(|problem| format!("the ID {problem}"))?;
    template.labels().try_for_each(|label| check_known(label, method))?;
    let (unsigned, signed): (Vec<_>, Vec<_>) =
        template.labels().partition(|label| *label == SELF_REPORTED);
    if !unsigned.is_empty() && signed.is_empty() {
        return Err(format!(
            "`{SELF_REPORTED}` is self-reported, so it needs a verified label beside it, such as \
             `azureimds:identity:object_id`"
        ));
    }
    Ok(())
}

/// Checks `requiredMetadata`.
fn scope(
    groups: Option<Vec<BTreeMap<String, String>>>,
    method: &dyn Method,
) -> Result<Option<ClaimsMatcher>, String> {
    let tenants = method.tenant_labels();
    let pin = format!("one of `{}`", tenants.join("`, `"));
    let Some(groups) = groups else {
        if tenants.is_empty() {
            return Ok(None);
        }
        return Err(format!(
            "without `requiredMetadata`, anyone with an account at the provider could attest; add \
             a group with {pin}"
        ));
    };
    for (number, group) in (1..).zip(&groups) {
        let fault = |problem| format!("`requiredMetadata`, group {number}: {problem}");
        for (label, value) in group {
            check_known(label, method).map_err(fault)?;
            if let Some(reason) = why_untrusted(label) {
                return Err(fault(format!("`{label}` {reason}, and cannot scope a verifier")));
            }
            if value.is_empty() {
                return Err(fault(format!("`{label}` has no value")));
            }
        }
        if !tenants.is_empty() && !tenants.iter().any(|label| group.contains_key(*label)) {
            return Err(fault(format!("it would admit other tenants; add {pin}")));
        }
    }
    let claims = groups.into_iter().map(|group| {
        let group = group.into_iter().map(|(label, value)| (label, value.into())).collect();
        if method.ignores_case() { lower_case(group) } else { group }
    });
    let matcher = ClaimsMatcher::new(claims.collect());
    matcher.map(Some).map_err(|problem| format!("`requiredMetadata`: {problem}"))
}

fn check_known(label: &str, method: &dyn Method) -> Result<(), String> {
    let known = method.labels();
    if known.contains(&label) {
        return Ok(());
    }
    Err(match rivet_diagnostic::closest(label, &known) {
        Some(near) => format!("there is no label {label:?}; did you mean `{near}`?"),
        None => format!("there is no label {label:?}; this type has `{}`", known.join("`, `")),
    })
}

fn lower_case(mut labels: Claims) -> Claims {
    for value in labels.values_mut() {
        if let Value::String(text) = value {
            *text = text.to_lowercase();
        }
    }
    labels
}
