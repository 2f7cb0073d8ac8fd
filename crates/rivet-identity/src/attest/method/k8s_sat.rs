//! `K8sSAT`: a projected Kubernetes service account token.

use async_trait::async_trait;
use rivet_protocol::{Proof, ProofKind};

use super::{Attempt, Evidence, Method, tokens};
use crate::Rejection;
use crate::attest::manifest::K8sSatSpec;
use crate::attest::template::Template;
use crate::attest::{Refusal, check_workload_id};
use crate::jwt::{Algorithm, JwtVerifier, KeyCache};

const CLUSTER: &str = "k8ssat:cluster:id";
const AUDIENCE: &str = "k8ssat:token:audience";
const NODE_UID: &str = "k8ssat:node:uid";
const POD_UID: &str = "k8ssat:pod:uid";
const POD_NAME: &str = "k8ssat:pod:name";
const CLAIMS: [(&str, &str); 10] = [
    ("k8ssat:namespace", "kubernetes.io.namespace"),
    ("k8ssat:node:name", "kubernetes.io.node.name"),
    (NODE_UID, "kubernetes.io.node.uid"),
    (POD_NAME, "kubernetes.io.pod.name"),
    (POD_UID, "kubernetes.io.pod.uid"),
    ("k8ssat:sa:name", "kubernetes.io.serviceaccount.name"),
    ("k8ssat:sa:uid", "kubernetes.io.serviceaccount.uid"),
    ("k8ssat:token:issuer", "iss"),
    ("k8ssat:token:id", "jti"),
    ("k8ssat:token:subject", "sub"),
];

#[derive(Debug)]
pub(super) struct K8sSat {
    jwt: JwtVerifier,
    cluster: String,
    /// Whether an ID stands for a machine, which a DaemonSet's next pod then takes over.
    names_machines: bool,
}

impl K8sSat {
    pub(super) fn new(
        spec: &K8sSatSpec,
        template: Option<&Template>,
        audience: &str,
    ) -> Result<Self, String> {
        check_workload_id(&spec.cluster_id).map_err(|problem| format!("`clusterID` {problem}"))?;
        let audience = spec.audience.as_deref().unwrap_or(audience);
        let issuer = spec.issuer.as_deref().unwrap_or("any");
        let mut policy = tokens::policy(issuer, audience, spec.iat_leeway.as_deref())?;
        // The kubelet replaces a token daily. The API server's own, of a year, is refused.
        (policy.max_lifetime, policy.algorithms) = (2 * tokens::DAY, Algorithm::ALL);
        policy.any_issuer = spec.issuer.is_none();
        let uses = |prefix| template.is_some_and(|it| it.labels().any(|it| it.starts_with(prefix)));
        Ok(Self {
            jwt: JwtVerifier::new(policy, tokens::source_keys(&spec.jwks_source)?),
            cluster: spec.cluster_id.clone(),
            names_machines: template.is_none() || (uses("k8ssat:node:") && !uses("k8ssat:pod:")),
        })
    }
}

#[async_trait]
impl Method for K8sSat {
    fn kind(&self) -> ProofKind {
        ProofKind::K8sSat
    }

    fn labels(&self) -> Vec<&str> {
        CLAIMS.iter().map(|(label, _)| *label).chain([AUDIENCE, CLUSTER]).collect()
    }

    fn keys(&self) -> Option<&KeyCache> {
        Some(self.jwt.keys())
    }

    async fn verify(&self, proof: &Proof, attempt: &Attempt<'_>) -> Result<Evidence, Rejection> {
        let Proof::K8sSat { token } = proof else { return Err(self.wrong_type(proof)) };
        let token = tokens::verify(&self.jwt, token, attempt.now).await?;
        let account = token.name("sub")?;
        let mut labels = tokens::labels(&token, CLAIMS);
        labels.set(AUDIENCE, Some(self.jwt.audience()));
        labels.set(CLUSTER, Some(&self.cluster));

        let (node, pod) = (labels.get(NODE_UID), labels.get(POD_UID));
        let uid = node.or(pod).ok_or(Refusal::Unidentified(
            "is bound to no pod or node; mount a projected `serviceAccountToken` volume",
        ))?;
        // No two pods have one name at once, and a StatefulSet's next pod keeps it.
        let origin = match labels.get(POD_NAME) {
            Some(pod) if !(self.names_machines && node.is_some()) => format!("{account} in {pod}"),
            _ => format!("{account} on {uid}"),
        };
        let id = format!("{}/{uid}", self.cluster);
        Ok(Evidence { origin, ..Evidence::new(labels, id) })
    }
}
