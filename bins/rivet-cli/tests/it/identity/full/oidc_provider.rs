//! Tokens from PyPI's `oidc-provider-mock`.

use rivet_testkit::{LoopbackServer, TestCa, TestFolder, respond};
use serde_json::json;

use super::{curl, installed};
use crate::harness::{Run, Running, wait_until};
use crate::identity::deploy;

/// The provider answers with a redirect to this, which is never followed.
const REDIRECT: &str = "redirect_uri=http://127.0.0.1/unused";

struct Provider {
    url: String,
    _process: Running,
}

impl Provider {
    fn start() -> Self {
        let process = installed("RIVET_TEST_OIDC_PROVIDER", "oidc-provider-mock")
            .args(["--host", "127.0.0.1", "--port", "0", "--user-claims"])
            .arg(json!({"sub": "web-01", "groups": ["web"]}).to_string())
            .start();
        let url = || {
            let log = process.stderr();
            assert!(!log.contains("Traceback"), "{log}");
            Some(log.split_once("running on ")?.1.split_once(' ')?.0.to_owned())
        };
        wait_until("the provider listens", || url().is_some());
        Self { url: url().unwrap(), _process: process }
    }

    /// Goes through the authorization code flow. The client's id is the token's audience.
    fn id_token(&self, client: &str) -> String {
        let query = format!("client_id={client}&{REDIRECT}&response_type=code&scope=openid");
        let redirect = curl()
            .args(["--fail", "--output", "/dev/null", "--write-out", "%{redirect_url}"])
            .args(["--data", "sub=web-01", &format!("{}/oauth2/authorize?{query}", self.url)])
            .ran()
            .succeeds();
        let (_, code) = redirect.stdout.split_once("code=").unwrap();
        let answer = curl()
            .args(["--fail", "--user", &format!("{client}:secret"), "--data"])
            .arg(format!("grant_type=authorization_code&code={code}&{REDIRECT}"))
            .arg(format!("{}/oauth2/token", self.url))
            .ran()
            .succeeds();
        answer.json()["id_token"].as_str().unwrap().to_owned()
    }
}

#[test]
#[ignore = "needs oidc-provider-mock and curl"]
fn an_independent_providers_token_converges_a_host() {
    let (provider, files, ca) = (Provider::start(), TestFolder::new(), TestCa::new("Provider CA"));
    // The provider speaks only plain HTTP, so its keys are relayed.
    let keys = format!("{}/jwks", provider.url);
    let relay = LoopbackServer::https(&ca.server().issue(), move |_| {
        respond(200, curl().arg(&keys).ran().succeeds().stdout)
    });
    let (issuer, jwks_url, ca_file) = (&provider.url, relay.url(), files.write("ca.pem", ca.pem()));
    let block = format!(
        r#"authentication {{
          type         = "oidc"
          issuer       = {issuer:?}
          audience     = "rivet"
          jwks_url     = "{jwks_url}/jwks"
          jwks_ca_file = {ca_file:?}
        }}"#
    );
    let principal = format!("oidc:{issuer}:web-01");
    let (fleet, host) = deploy(&block, &principal, "[trusted.node, trusted.claims.groups]");
    fleet.connect(&host, "type = \"oidc\"\ntoken_file = \"token\"");

    host.write("token", provider.id_token("billing"));
    host.run().ran().fails_with("401");
    assert!(fleet.logged("reason", "wrong_audience").is_some(), "{}", fleet.log());

    host.write("token", provider.id_token("rivet"));
    host.run().ran().changes(1);
    assert_eq!(host.read_json("root/identity.json"), json!([principal, ["web"]]));

    host.write("token", provider.id_token("rivet"));
    assert_eq!(host.run().arg("--json").ran().succeeds().json()["catalog"]["unchanged"], true);
}
