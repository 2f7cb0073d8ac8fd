//! `GitHubActions`: the OpenID Connect token of a workflow's job.

use std::time::Duration;

use async_trait::async_trait;
use rivet_protocol::{Proof, ProofKind};

use super::{Attempt, Evidence, Method, tokens};
use crate::Rejection;
use crate::attest::after;
use crate::attest::labels::text;
use crate::attest::manifest::ProviderSpec;
use crate::jwt::{JwtVerifier, KeyCache};
use crate::store::SingleUse;
use crate::x509::fingerprint;

const ISSUER: &str = "https://token.actions.githubusercontent.com";
/// Longer than any token that is accepted lasts.
const REMEMBERED: Duration = Duration::from_secs(2 * 3600);

/// The first four pin the tenant.
const CLAIMS: [(&str, &str); 16] = [
    ("githubactions:repository:owner_id", "repository_owner_id"),
    ("githubactions:repository:id", "repository_id"),
    ("githubactions:repository:owner", "repository_owner"),
    ("githubactions:repository:full_name", "repository"),
    ("githubactions:workflow", "workflow"),
    ("githubactions:run:id", "run_id"),
    ("githubactions:actor", "actor"),
    ("githubactions:ref", "ref"),
    ("githubactions:environment", "environment"),
    ("githubactions:event:name", "event_name"),
    ("githubactions:runner:environment", "runner_environment"),
    ("githubactions:sha", "sha"),
    ("githubactions:job:workflow_ref", "job_workflow_ref"),
    ("githubactions:token:issuer", "iss"),
    ("githubactions:token:subject", "sub"),
    ("githubactions:token:id", "jti"),
];

#[derive(Debug)]
pub(super) struct GithubActions(JwtVerifier);

impl GithubActions {
    pub(super) fn new(spec: &ProviderSpec, audience: &str) -> Result<Self, String> {
        let issuer = spec.issuer.as_deref().unwrap_or(ISSUER);
        let audience = spec.audience.as_deref().unwrap_or(audience);
        let policy = tokens::policy(issuer, audience, spec.iat_leeway.as_deref())?;
        let url = format!("{}/.well-known/jwks", issuer.trim_end_matches('/'));
        Ok(Self(JwtVerifier::new(policy, tokens::provider_keys(spec, &url)?)))
    }
}

#[async_trait]
impl Method for GithubActions {
    fn kind(&self) -> ProofKind {
        ProofKind::GithubActions
    }

    fn labels(&self) -> Vec<&str> {
        CLAIMS.iter().map(|(label, _)| *label).collect()
    }

    fn tenant_labels(&self) -> Vec<&str> {
        self.labels()[..4].to_vec()
    }

    fn keys(&self) -> Option<&KeyCache> {
        Some(self.0.keys())
    }

    async fn verify(&self, proof: &Proof, attempt: &Attempt<'_>) -> Result<Evidence, Rejection> {
        let Proof::GithubActions { token } = proof else { return Err(self.wrong_type(proof)) };
        let token = tokens::verify(&self.0, token, attempt.now).await?;
        // `sub` is the same for every run on a branch, and `run_id` for every job of a run.
        let mut id = vec![token.name("repository_id")?.to_owned(), token.name("run_id")?.into()];
        id.extend(["run_attempt", "check_run_id"].iter().filter_map(|it| text(token.get(it)?)));

        // A job gets a new token whenever it asks, so none needs to serve two keys.
        let once = SingleUse {
            id: fingerprint([self.0.issuer(), token.name("jti")?].map(str::as_bytes)),
            expires_at: after(attempt.now, REMEMBERED),
            repeatable: true,
        };
        let evidence = Evidence::new(tokens::labels(&token, CLAIMS), id.join("/"));
        Ok(Evidence { single_use: Some(once), ..evidence })
    }
}
