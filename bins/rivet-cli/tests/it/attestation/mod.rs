//! A real agent with an empty state folder attests to a real server, converges and renews.

mod full;
mod join_token;
mod platforms;
mod strangers;

use std::process::Command;

use rivet_testkit::{TestCa, TestFolder, manifest};
use serde_json::Value;

use crate::harness::{Fleet, Host, Run, wait_until};

/// Writes the node's name and claims.
const SITE: &str = r#"
file "identity" {
  path    = "@ROOT@/identity.json"
  content = jsonencode(trusted)
}
"#;

/// A fleet with one verifier, `v`, whose nodes may use `production`.
struct Attesting {
    fleet: Fleet,
    /// Holds `manifests/` and the node CA.
    folder: TestFolder,
}

impl Attesting {
    fn start(spec: &Value) -> Self {
        Self::start_with(TestFolder::new(), &manifest("Verifier", "v", spec), "", "")
    }

    /// `settings` go in the `attestation` block, and `blocks` beside it.
    fn start_with(folder: TestFolder, manifests: &str, settings: &str, blocks: &str) -> Self {
        let (cert, key) = TestCa::new("Attestation CA").certificate().write(&folder, "ca");
        folder.write("manifests/all.yaml", manifests);
        let manifests = folder.join("manifests");
        let fleet = Fleet::start_with(&format!(
            "state {{\n uri = \"sqlite:registry.db\"\n}}\n\
             attestation {{\n manifests = {manifests:?}\n ca_cert_file = {cert:?}\n\
             ca_key_file = {key:?}\n audience = \"rivet\"\n{settings}\n}}\n\
             allow \"all\" {{\n principal = \"attested:v\"\n environments = [\"production\"]\n}}\n{blocks}"
        ));
        Self { fleet, folder }
    }

    /// A new host whose `attestation` block has this type and these settings.
    fn host(&self, kind: &str, settings: &str) -> Host {
        let host = Host::with_site(SITE);
        self.fleet.connect(&host, &format!("verifier = \"v\"\ntype = \"{kind}\"\n{settings}"));
        host.write(
            "agent.hcl",
            host.read("agent.hcl").replace("authentication {", "attestation {"),
        );
        host
    }

    /// Replaces the manifests, and waits until the server has seen that.
    fn rewrite(&self, manifests: &str) {
        let reloads = || self.fleet.log().matches("reloaded the manifests").count();
        let before = reloads();
        let staged = self.folder.write("staged", manifests);
        std::fs::rename(staged, self.folder.join("manifests/all.yaml")).unwrap();
        wait_until("the server reloads its manifests", || reloads() > before);
    }

    /// The story that every type must tell. It returns the host's `trusted`.
    fn enrols_converges_and_renews(&self, host: &Host, run: impl Fn() -> Command) -> Value {
        self.fleet.publish(host, "production");
        run().ran().succeeds().changes(1);
        let (first, key) = (certificate(host), host.read(KEY));
        run().ran().succeeds().changes(0);
        assert_eq!(certificate(host), first, "a young certificate is kept");

        age_certificate(host, 1800);
        run().ran().succeeds().changes(0);
        assert_ne!(certificate(host), first, "one that is half gone is renewed");
        assert_eq!(host.read(KEY), key);
        let key = rcgen::KeyPair::from_pem(&key).unwrap();
        assert_eq!(key.algorithm(), &rcgen::PKCS_ECDSA_P256_SHA256);

        let trusted = host.read_json("root/identity.json");
        assert_eq!(trusted["authentication"], "attested");
        assert_eq!(trusted["principal"], "attested:v");
        trusted
    }
}

const KEY: &str = "state/identity/key.pem";
const CERTIFICATE: &str = "state/identity/certificate.json";

fn certificate(host: &Host) -> Value {
    host.read_json(CERTIFICATE)["certificate"].clone()
}

/// Makes the agent believe that it got its certificate so much earlier.
fn age_certificate(host: &Host, seconds: u64) {
    let mut saved = host.read_json(CERTIFICATE);
    saved["obtained_at"] = (saved["obtained_at"].as_u64().unwrap() - seconds).into();
    host.write(CERTIFICATE, saved.to_string());
}
