//! A server's authentication, to which each test adds rules.

use rivet_authz::{AllowRule, Authorizer};
use rivet_config::Labelled;
use rivet_identity::{
    AuthenticationConfig, Authenticator, Credentials, PeerCertificates, UnixTime, VerifiedIdentity,
};
use rivet_protocol::Token;
use rivet_testkit::{TestCa, TestFolder, TestIssuer, TokenBuilder};
use serde::Deserialize;

pub(crate) const NODES: &str = "mtls:uri:urn:rivet:node:";
pub(crate) const ISSUER: &str = "oidc:https://identity.example.com:";

#[derive(Deserialize)]
struct File {
    #[serde(default)]
    authentication: Vec<AuthenticationConfig>,
    #[serde(default)]
    allow: Vec<Labelled<AllowRule>>,
}

pub(crate) struct Scene {
    pub(crate) issuer: TestIssuer,
    ca: TestCa,
    authenticator: Authenticator,
}

impl Scene {
    pub(crate) fn new() -> Self {
        let (folder, ca, issuer) = (TestFolder::new(), TestCa::new("Node CA"), TestIssuer::new());
        folder.write("ca.pem", ca.pem());
        let text = issuer.oidc_block(&folder)
            + "authentication {\n  type = \"mtls\"\n  ca_file = \"ca.pem\"\n}\n";
        let file: File = rivet_config::parse(&folder.join("server.hcl"), &text).unwrap();
        Self { issuer, ca, authenticator: Authenticator::new(&file.authentication).unwrap() }
    }

    pub(crate) fn rules(&self, text: &str) -> Result<Authorizer, rivet_config::Error> {
        let file: File = rivet_config::parse("server.hcl".as_ref(), text)?;
        Authorizer::new(&file.allow, &self.authenticator)
    }

    pub(crate) async fn node(&self, name: &str) -> VerifiedIdentity {
        let peer = PeerCertificates::new(&self.ca.node(name).issue().chain());
        self.verify(Credentials { certificates: Some(&peer), token: None }).await
    }

    pub(crate) async fn bearer(&self, token: TokenBuilder) -> VerifiedIdentity {
        self.verify(Credentials { certificates: None, token: Some(&Token::new(token.sign())) })
            .await
    }

    async fn verify(&self, credentials: Credentials<'_>) -> VerifiedIdentity {
        self.authenticator.authenticate(credentials, UnixTime::now()).await.unwrap()
    }
}

/// A rule for `production`, with these settings on lines 2 and on.
pub(crate) fn rule(name: &str, settings: &[&str]) -> String {
    format!("allow {name:?} {{\n{}\nenvironments = [\"production\"]\n}}\n", settings.join("\n"))
}

pub(crate) fn exact(principal: &str) -> String {
    format!("principal = {principal:?}")
}

pub(crate) fn prefix(prefix: &str) -> String {
    format!("principal_prefix = {prefix:?}")
}

pub(crate) fn machine(number: u8) -> String {
    format!("sha256:{number:064x}")
}
