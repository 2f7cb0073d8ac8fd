//! Secrets from a folder, in each of the three ways that a host gets a catalog.

use crate::harness::{Fleet, Host, Run};

const SITE: &str = r#"
file "password" {
  path    = "@ROOT@/password"
  content = "password=${try(secret("db/password"), "default")};"
}
"#;

#[test]
fn apply_reads_the_environments_secret_and_never_shows_it() {
    let host = Host::with_site(SITE);
    host.write("secrets/staging/db/password", "hunter2\r\n");
    let options = ["--secrets-dir", "secrets", "--environment", "staging"];
    host.plan().args(options).ran().succeeds().never_shows("hunter2");
    host.apply().args(options).ran().succeeds().never_shows("hunter2");
    assert_eq!(host.read("root/password"), "password=hunter2;");

    host.apply().args(["--secrets-dir", "mistyped"]).ran().fails_with("cannot read the secret");
    assert_eq!(host.read("root/password"), "password=hunter2;");
}

#[test]
fn source_mode_reads_secrets_dir() {
    let host = Host::with_site(SITE);
    let store = format!("file://{}", host.folder("store").display());
    Fleet::publish_to(&store, &host.join("site"), "production");
    host.write("secrets/production/db/password", "hunter2\n");
    host.configure(&format!("secrets_dir = \"secrets\"\nsource {{\n uri = \"{store}\"\n}}"));
    host.run().ran().succeeds().never_shows("hunter2");
    assert_eq!(host.read("root/password"), "password=hunter2;");
}

#[test]
fn a_secret_rotated_on_the_service_arrives_with_the_next_run() {
    let host = Host::with_site(SITE);
    let secrets = host.folder("vault");
    let fleet = Fleet::start_with(&format!(
        "authentication {{\n type = \"mtls\"\n ca_file = \"node-ca.pem\"\n}}\n\
         secrets {{\n dir = {secrets:?}\n}}\n\
         allow \"db\" {{\n principal = \"mtls:uri:urn:rivet:node:db\"\n\
         environments = [\"production\"]\n secrets = [\"db/*\"]\n}}"
    ));
    fleet.enroll(&host, "db");
    fleet.publish(&host, "production");
    for password in ["hunter2", "hunter3"] {
        host.write("vault/production/db/password", password);
        host.run().ran().succeeds().never_shows("hunter");
        assert_eq!(host.read("root/password"), format!("password={password};"));
    }
    assert!(!host.read("state/last-report.json").contains("hunter"));
    assert!(!fleet.log().contains("hunter"));

    host.write("agent.hcl", host.read("agent.hcl") + "secrets_dir = \"vault\"\n");
    host.run().ran().fails_with("`secrets_dir` has no effect in server mode");
}
