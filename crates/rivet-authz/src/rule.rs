//! One `allow` block: as it is written, and once it has been checked.

use rivet_catalog::{Digest, Environment};
use rivet_config::{Error, Labelled, Located};
use rivet_identity::{Authenticator, Claims, ClaimsMatcher};
use serde::Deserialize;

use crate::principals::Principals;
use crate::secrets::SecretPattern;

/// The body of an `allow` block. [`Authorizer::new`](crate::Authorizer::new) checks it.
#[derive(Clone, Debug, Deserialize)]
pub struct AllowRule {
    /// The one principal that the rule admits.
    pub principal: Option<Located<String>>,
    /// In place of `principal`: how the principals of an `mtls` or `oidc` fleet start.
    pub principal_prefix: Option<Located<String>>,
    /// The environments that they may use.
    pub environments: Located<Vec<Located<String>>>,
    /// The `target.identity` fact that the host must also report.
    pub target_identity: Option<Located<String>>,
    /// Groups of claims, one of which the credential must also hold in full.
    pub claims: Option<Located<Vec<Claims>>>,
    /// The secrets that their catalogs may read.
    #[serde(default)]
    pub secrets: Vec<Located<String>>,
}

#[derive(Debug)]
pub(crate) struct Rule {
    pub(crate) name: String,
    pub(crate) principals: Principals,
    pub(crate) environments: Vec<Environment>,
    pub(crate) target_identity: Option<String>,
    pub(crate) claims: Option<ClaimsMatcher>,
    pub(crate) secrets: Vec<SecretPattern>,
}

impl Rule {
    pub(crate) fn allows_secret(&self, name: &str) -> bool {
        self.secrets.iter().any(|pattern| pattern.matches(name))
    }

    pub(crate) fn new(
        block: &Labelled<AllowRule>,
        authenticator: &Authenticator,
    ) -> Result<Self, Error> {
        let Labelled { label, body } = block;
        if label.trim().is_empty() || label.contains(char::is_control) {
            return Err(label.error("a rule needs a name, by which the log can cite it"));
        }
        let claims = body.claims.as_ref().map(matcher).transpose()?;
        let principals = match (&body.principal, &body.principal_prefix) {
            (Some(principal), None) => Principals::exact(principal)?,
            (None, Some(prefix)) => Principals::prefix(prefix, claims.as_ref(), authenticator)?,
            (Some(_), Some(prefix)) => {
                return Err(prefix.error("a rule has `principal` or `principal_prefix`, not both"));
            }
            (None, None) => {
                return Err(label
                    .error(format!("the rule {label:?} does not say whom it admits"))
                    .help("add `principal`, or `principal_prefix` for a fleet"));
            }
        };
        if body.environments.is_empty() {
            return Err((body.environments.error("`environments` is empty"))
                .help("list the environments that these hosts may use, or remove the rule"));
        }
        Ok(Self {
            name: label.to_string(),
            principals,
            environments: body.environments.iter().map(environment).collect::<Result<_, _>>()?,
            target_identity: body.target_identity.as_ref().map(target_identity).transpose()?,
            claims,
            secrets: body.secrets.iter().map(SecretPattern::new).collect::<Result<_, _>>()?,
        })
    }
}

fn matcher(groups: &Located<Vec<Claims>>) -> Result<ClaimsMatcher, Error> {
    ClaimsMatcher::new(groups.to_vec()).map_err(|error| groups.error(format!("`claims`: {error}")))
}

fn environment(name: &Located<String>) -> Result<Environment, Error> {
    name.parse::<Environment>().map_err(|error| name.error(error.to_string()))
}

fn target_identity(written: &Located<String>) -> Result<String, Error> {
    written.parse::<Digest>().map(|digest| digest.to_string()).map_err(|_| {
        written
            .error("`target_identity` must be `sha256:` and 64 hex digits")
            .help("copy what `rivet facts target.identity` prints on that host")
    })
}
