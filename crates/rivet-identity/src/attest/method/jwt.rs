//! `JWT`: a token of any issuer, with labels of the operator's choosing.

use async_trait::async_trait;
use rivet_protocol::{Proof, ProofKind};
use url::Url;

use super::{Attempt, Evidence, Method, tokens};
use crate::Rejection;
use crate::attest::manifest::JwtSpec;
use crate::jwt::{Algorithm, JwtVerifier, KeyCache};

const AUDIENCE: &str = "jwt:audience";
const CLAIMS: [(&str, &str); 3] =
    [("jwt:issuer", "iss"), ("jwt:id", "jti"), ("jwt:subject", "sub")];

/// Issuers that give a token, for any audience, to anyone who signs up, each with the claims that
/// name an account. A stranger can match any other, such as a branch or an environment.
const PUBLIC_HOSTS: [(&str, &[&str]); 5] = [
    ("accounts.google.com", GOOGLE),
    ("sts.windows.net", MICROSOFT),
    ("login.microsoftonline.com", MICROSOFT),
    ("token.actions.githubusercontent.com", GITHUB),
    ("gitlab.com", GITLAB),
];
const GOOGLE: &[&str] = &[
    "sub",
    "email",
    "hd",
    "google.compute_engine.project_id",
    "google.compute_engine.project_number",
];
const MICROSOFT: &[&str] = &["sub", "tid", "oid", "xms_mirid"];
const GITHUB: &[&str] = &[
    "sub",
    "repository",
    "repository_id",
    "repository_owner",
    "repository_owner_id",
    "enterprise_id",
];
const GITLAB: &[&str] = &["sub", "namespace_id", "namespace_path", "project_id", "project_path"];

#[derive(Debug)]
pub(super) struct Jwt {
    jwt: JwtVerifier,
    /// Each label, and its claim's path.
    claims: Vec<(String, String)>,
    /// The claims that name an account, if the issuer is public.
    tenant_claims: &'static [&'static str],
}

impl Jwt {
    pub(super) fn new(spec: &JwtSpec, audience: &str) -> Result<Self, String> {
        let audience = spec.audience.as_deref().unwrap_or(audience);
        let mut policy = tokens::policy(&spec.issuer, audience, spec.iat_leeway.as_deref())?;
        (policy.max_lifetime, policy.algorithms) = (2 * tokens::DAY, Algorithm::ALL);

        let mut claims = CLAIMS.map(|(label, path)| (label.to_owned(), path.to_owned())).to_vec();
        for (name, path) in &spec.metadata_map {
            let label = format!("jwt:{name}");
            let allowed = |c: char| c.is_ascii_alphanumeric() || "-._:/".contains(c);
            if name.is_empty() || name.starts_with("jwt:") || !name.chars().all(allowed) {
                return Err(format!(
                    "`metadataMap`: {name:?} is not a label's name; leave out `jwt:`, and use \
                     letters, digits and `-._:/`"
                ));
            }
            if label == AUDIENCE || CLAIMS.iter().any(|(fixed, _)| *fixed == label) {
                return Err(format!("`metadataMap` cannot change the label `{label}`"));
            }
            if path.is_empty() {
                return Err(format!("`metadataMap`: `{name}` names no claim"));
            }
            claims.push((label, path.clone()));
        }
        let url = Url::parse(&spec.issuer).ok();
        let host = url.as_ref().and_then(Url::host_str).unwrap_or(&spec.issuer);
        let jwt = JwtVerifier::new(policy, tokens::source_keys(&spec.jwks_source)?);
        let public = PUBLIC_HOSTS.into_iter().find(|(public, _)| *public == host);
        Ok(Self {
            jwt,
            claims,
            tenant_claims: public.map(|(_, claims)| claims).unwrap_or_default(),
        })
    }
}

#[async_trait]
impl Method for Jwt {
    fn kind(&self) -> ProofKind {
        ProofKind::Jwt
    }

    fn labels(&self) -> Vec<&str> {
        self.claims.iter().map(|(label, _)| label.as_str()).chain([AUDIENCE]).collect()
    }

    fn tenant_labels(&self) -> Vec<&str> {
        let pinning = self.claims.iter().filter(|(_, path)| self.tenant_claims.contains(&&**path));
        pinning.map(|(label, _)| label.as_str()).collect()
    }

    fn keys(&self) -> Option<&KeyCache> {
        Some(self.jwt.keys())
    }

    async fn verify(&self, proof: &Proof, attempt: &Attempt<'_>) -> Result<Evidence, Rejection> {
        let Proof::Jwt { token } = proof else { return Err(self.wrong_type(proof)) };
        let token = tokens::verify(&self.jwt, token, attempt.now).await?;
        let claims = self.claims.iter().map(|(label, path)| (label.as_str(), path.as_str()));
        let mut labels = tokens::labels(&token, claims);
        labels.set(AUDIENCE, Some(self.jwt.audience()));
        Ok(Evidence::new(labels, format!("{}/{}", self.jwt.issuer(), token.name("sub")?)))
    }
}
