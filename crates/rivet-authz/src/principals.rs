//! Whom a rule names, and the checks that it names neither nobody nor everybody.

use rivet_config::{Error, Located};
use rivet_identity::{Authenticator, ClaimsMatcher, Mechanism, Requirement};

const MTLS: &str = "mtls:uri:urn:rivet:node:";
const GCP: &str = "gcp:service-account:";
const OIDC: &str = "oidc:";
const ATTESTED: &str = "attested:";

/// How every subject of GitHub Actions and of GitLab CI starts, whoever owns the project.
const EVERY_SUBJECT: [&str; 2] = ["repo:", "project_path:"];

/// Claims that every holder of an accepted token has, or that any stranger can have.
const COMMON_CLAIMS: [&str; 3] = ["iss", "aud", "email_verified"];

#[derive(Debug)]
pub(crate) enum Principals {
    Exact(String),
    /// Ends in `:` or `/`, so that `web` cannot admit `webmail`.
    Prefix(String),
}

impl Principals {
    pub(crate) fn exact(principal: &Located<String>) -> Result<Self, Error> {
        let rest = [MTLS, GCP, OIDC, ATTESTED].iter().find_map(|kind| principal.strip_prefix(kind));
        if rest.is_none_or(str::is_empty) || principal.trim() != **principal {
            return Err(principal.error(format!("{principal:?} is not a principal")).help(format!(
                "write `{MTLS}NAME`, `{GCP}EMAIL`, `{OIDC}ISSUER:SUBJECT` or `{ATTESTED}VERIFIER`"
            )));
        }
        if principal.strip_prefix(ATTESTED).is_some_and(|verifier| verifier.contains(':')) {
            return Err(principal.error("this names an attested node, not its principal").help(
                format!("write `{ATTESTED}VERIFIER`, and `claims = [{{ workload_id = \"ID\" }}]`"),
            ));
        }
        if principal.contains('*') {
            return Err(principal
                .error("a principal is matched exactly, and `*` is no wildcard")
                .help("use `principal_prefix` for a fleet"));
        }
        Ok(Self::Exact(principal.to_string()))
    }

    pub(crate) fn prefix(
        prefix: &Located<String>,
        claims: Option<&ClaimsMatcher>,
        authenticator: &Authenticator,
    ) -> Result<Self, Error> {
        if !prefix.ends_with([':', '/']) || prefix.contains('*') {
            return Err(prefix
                .error("`principal_prefix` must end in `:` or `/`, and has no wildcards")
                .help("otherwise a prefix for `web` would admit `webmail` too"));
        }
        if prefix.starts_with(MTLS) {
            return Ok(Self::Prefix(prefix.to_string()));
        }
        let Some(subject) = oidc_subject(prefix, authenticator) else {
            return Err(prefix.error(format!("{prefix:?} is not the prefix of a fleet")).help(
                format!("start with `{MTLS}`, or `{OIDC}ISSUER:` with an `oidc` block's issuer"),
            ));
        };
        let narrows = |group: Vec<Requirement>| {
            group.iter().any(|wanted| !COMMON_CLAIMS.contains(&wanted.path.names()[0].as_str()))
        };
        let is_narrowed = claims.is_some_and(|claims| claims.groups().all(narrows));
        if (subject.is_empty() || EVERY_SUBJECT.contains(&subject)) && !is_narrowed {
            return Err(prefix
                .error("this rule admits everyone who can get a token from the issuer")
                .help(
                    "lengthen the prefix, or add `claims` in which each group demands more than \
                     `iss`, `aud` and `email_verified`",
                ));
        }
        Ok(Self::Prefix(prefix.to_string()))
    }

    pub(crate) fn as_str(&self) -> &str {
        let (Self::Exact(text) | Self::Prefix(text)) = self;
        text
    }

    /// Whether no `authentication` block can yield such a principal.
    pub(crate) fn is_unreachable(&self, authenticator: &Authenticator) -> bool {
        let text = self.as_str();
        (text.starts_with(MTLS) && !authenticator.accepts(Mechanism::Mtls))
            || (text.starts_with(GCP) && !authenticator.accepts(Mechanism::Gcp))
            || text.strip_prefix(ATTESTED).is_some_and(|name| !authenticator.has_verifier(name))
            || (text.starts_with(OIDC) && oidc_subject(text, authenticator).is_none())
    }
}

/// What follows `oidc:ISSUER:`. An issuer has colons of its own, so only a known one can be cut.
fn oidc_subject<'a>(text: &'a str, authenticator: &Authenticator) -> Option<&'a str> {
    let rest = text.strip_prefix(OIDC)?;
    authenticator.oidc_issuers().find_map(|issuer| rest.strip_prefix(issuer)?.strip_prefix(':'))
}
