//! `type = "gcp"`: the identity token of a Compute Engine VM.

use std::collections::HashSet;

use rivet_config::{Error, Located};
use serde_json::Value;

use crate::jwt::{JwtVerifier, KeyCache, TokenPolicy, UnverifiedToken, VerifiedToken};
use crate::{GcpConfig, Mechanism, Rejection, UnixTime, VerifiedIdentity};

pub(crate) const ISSUER: &str = "https://accounts.google.com";
pub(crate) const JWKS_URL: &str = "https://www.googleapis.com/oauth2/v3/certs";

#[derive(Debug)]
pub(crate) struct GcpVerifier {
    jwt: JwtVerifier,
    /// The real gate: any Google customer can get a valid token for any audience.
    projects: HashSet<String>,
}

impl GcpVerifier {
    pub(crate) fn new(config: &GcpConfig) -> Result<Self, Error> {
        if config.projects.is_empty() {
            return Err((config.projects.error("`projects` is empty"))
                .help("list the ids of the projects whose VMs may authenticate"));
        }
        Error::all(config.projects.iter().filter_map(|project| check_project(project).err()))?;
        let policy = TokenPolicy::new(ISSUER, &config.audience)?;
        let url = config.jwks_url.clone().unwrap_or_else(|| JWKS_URL.to_owned().into());
        let keys = KeyCache::configured(url, config.jwks_ca_file.as_ref())?;
        let projects = config.projects.iter().map(ToString::to_string).collect();
        Ok(Self { jwt: JwtVerifier::new(policy, keys), projects })
    }

    pub(crate) fn jwt(&self) -> &JwtVerifier {
        &self.jwt
    }

    pub(crate) async fn verify(
        &self,
        token: UnverifiedToken<'_>,
        now: UnixTime,
    ) -> Result<VerifiedIdentity, Rejection> {
        let token = self.jwt.verify(token, now).await?;
        let Instance { email, project, zone, id } = Instance::read(&token)?;
        if !self.projects.contains(project) {
            return Err(Rejection::WrongProject { found: project.to_owned() });
        }
        let principal = format!("gcp:service-account:{email}");
        let node = format!("gcp:instance:{project}:{zone}:{id}");
        Ok(VerifiedIdentity::new(Mechanism::Gcp, &principal, &node, token.into_lasting_claims()))
    }
}

/// A VM's whole identity, from a token in which every known claim has its documented type.
pub(crate) struct Instance<'a> {
    pub(crate) email: &'a str,
    pub(crate) project: &'a str,
    pub(crate) zone: &'a str,
    pub(crate) id: &'a str,
}

impl<'a> Instance<'a> {
    pub(crate) fn read(token: &'a VerifiedToken) -> Result<Self, Rejection> {
        const UNSIGNED: &str = "an unsigned whole number";

        // A token minted off the VM has no such claim, and must not skip the project check.
        if !token.get("google.compute_engine").is_some_and(Value::is_object) {
            return Err(Rejection::NotAnInstance);
        }
        token.name("sub")?;
        let email = token.name("email")?;
        if token.get("email_verified") != Some(&Value::Bool(true)) {
            return Err(Rejection::EmailNotVerified);
        }

        // A domain-scoped project id has a colon. Zone and id have none, so a node's name can be
        // spelt in only one way.
        let word = |allowed: fn(u8) -> bool| {
            move |value: &'a Value| {
                value.as_str().filter(|text| !text.is_empty() && text.bytes().all(allowed))
            }
        };
        let project = token.name("google.compute_engine.project_id")?;
        let zone = word(|byte| byte.is_ascii_alphanumeric() || byte == b'-');
        let zone = token.required("google.compute_engine.zone", "a zone's name", zone)?;
        let id = word(|byte| byte.is_ascii_digit());
        let id = token.required("google.compute_engine.instance_id", "a string of digits", id)?;
        token.name("google.compute_engine.instance_name")?;
        token.required("google.compute_engine.project_number", UNSIGNED, Value::as_u64)?;
        for claim in [
            "google.compute_engine.instance_creation_timestamp",
            "google.compute_engine.instance_confidentiality",
        ] {
            token.optional(claim, UNSIGNED, Value::as_u64)?;
        }
        token.optional("google.compute_engine.license_id", "a list of strings", |licenses| {
            licenses.as_array().filter(|licenses| licenses.iter().all(Value::is_string))
        })?;
        Ok(Self { email, project, zone, id })
    }
}

fn check_project(project: &Located<String>) -> Result<(), Error> {
    let allowed = |c: char| c.is_ascii_lowercase() || c.is_ascii_digit() || "-.:".contains(c);
    if project.chars().all(allowed) && project.contains(|c: char| c.is_ascii_lowercase()) {
        return Ok(());
    }
    Err(project
        .error(format!("{project:?} is not a project id"))
        .help("write the id, such as \"example-project\", not a number, a name or a pattern"))
}
