//! `GCPIIT`: a Compute Engine VM's identity token.

use async_trait::async_trait;
use rivet_protocol::{Proof, ProofKind};

use super::{Attempt, Evidence, Method, tokens};
use crate::Rejection;
use crate::attest::manifest::ProviderSpec;
use crate::gcp::{ISSUER, Instance, JWKS_URL};
use crate::jwt::{JwtVerifier, KeyCache};

const PROJECT_ID: &str = "gcpiit:project:id";
const PROJECT_NUMBER: &str = "gcpiit:project:number";
const REGION: &str = "gcpiit:region";
const AUDIENCE: &str = "gcpiit:token:audience";
const CLAIMS: [(&str, &str); 9] = [
    ("gcpiit:email", "email"),
    ("gcpiit:instance:created_at", "google.compute_engine.instance_creation_timestamp"),
    ("gcpiit:instance:name", "google.compute_engine.instance_name"),
    ("gcpiit:instance:id", "google.compute_engine.instance_id"),
    (PROJECT_ID, "google.compute_engine.project_id"),
    (PROJECT_NUMBER, "google.compute_engine.project_number"),
    ("gcpiit:zone", "google.compute_engine.zone"),
    ("gcpiit:token:issuer", "iss"),
    ("gcpiit:token:subject", "sub"),
];

#[derive(Debug)]
pub(super) struct GcpIit(JwtVerifier);

impl GcpIit {
    pub(super) fn new(spec: &ProviderSpec, audience: &str) -> Result<Self, String> {
        let issuer = spec.issuer.as_deref().unwrap_or(ISSUER);
        let audience = spec.audience.as_deref().unwrap_or(audience);
        let policy = tokens::policy(issuer, audience, spec.iat_leeway.as_deref())?;
        Ok(Self(JwtVerifier::new(policy, tokens::provider_keys(spec, JWKS_URL)?)))
    }
}

#[async_trait]
impl Method for GcpIit {
    fn kind(&self) -> ProofKind {
        ProofKind::GcpIit
    }

    fn labels(&self) -> Vec<&str> {
        CLAIMS.iter().map(|(label, _)| *label).chain([REGION, AUDIENCE]).collect()
    }

    fn tenant_labels(&self) -> Vec<&str> {
        vec![PROJECT_ID, PROJECT_NUMBER]
    }

    fn keys(&self) -> Option<&KeyCache> {
        Some(self.0.keys())
    }

    async fn verify(&self, proof: &Proof, attempt: &Attempt<'_>) -> Result<Evidence, Rejection> {
        let Proof::GcpIit { token } = proof else { return Err(self.wrong_type(proof)) };
        let token = tokens::verify(&self.0, token, attempt.now).await?;
        let Instance { project, zone, id, .. } = Instance::read(&token)?;
        let mut labels = tokens::labels(&token, CLAIMS);
        labels.set(REGION, zone.rsplit_once('-').map(|(region, _)| region));
        labels.set(AUDIENCE, Some(self.0.audience()));
        Ok(Evidence::new(labels, format!("{project}/{zone}/{id}")))
    }
}
