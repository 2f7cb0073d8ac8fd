//! Mistakes in the agent's configuration.

use rivet_testkit::TestCa;

use crate::harness::{Host, Run};

/// Nothing listens on port 0, and no case here gets as far as connecting.
const SERVER: &str = "server {\n  url = \"https://127.0.0.1:0\"\n}\n";
const MTLS: &str = "authentication {\n type = \"mtls\"\n cert_file = \"node.pem\"\n key_file = \"node-key.pem\"\n}\n";

#[test]
fn each_mistake_is_shown_at_its_place() {
    let source = "source {\n uri = \"file:///store\"\n}\n";
    let url = |url: &str| format!("server {{\n  url = \"{url}\"\n}}\n{MTLS}");
    for (blocks, place, want) in [
        (format!("enviroment = \"a\"\n{source}"), "agent.hcl:3:1", "did you mean `environment`"),
        (format!("environment = \"../a\"\n{source}"), "agent.hcl:3:15", "environment"),
        (url("http://127.0.0.1:0"), "agent.hcl:4:9", "must start with https://"),
        (url("127.0.0.1"), "agent.hcl:4:9", "not a URL"),
        (url("https://127.0.0.1:0/?a"), "agent.hcl:4:9", "cannot hold a user, a query"),
        (SERVER.to_owned(), "agent.hcl:3:1", "needs an `authentication` block"),
        (format!("{SERVER}{source}"), "agent.hcl:6:1", "both set"),
        (format!("{MTLS}{source}"), "agent.hcl:3:1", "no effect in source mode"),
        (format!("{SERVER}{MTLS}"), "agent.hcl:8:14", "node.pem"),
        (format!("{SERVER}authentication {{\n type = \"oidc\"\n}}"), "agent.hcl:6:1", "token_file"),
        (String::new(), "agent.hcl", "does not say where catalogs come from"),
    ] {
        let host = Host::with_site("");
        host.configure(&blocks);
        host.run().ran().fails_with(place).says(want);
    }
}

#[test]
fn a_key_must_be_private_and_belong_to_the_certificate() {
    let (host, ca) = (Host::with_site(""), TestCa::new("Node CA"));
    host.configure(&format!("{SERVER}{MTLS}"));
    let certificate = ca.node("web-01").issue();
    certificate.write(&host, "node");
    host.write_with_mode("node-key.pem", certificate.key_pem(), 0o644);
    host.run().ran().fails_with("anyone can read it").never_shows("PRIVATE KEY");
    host.write("node-key.pem", ca.node("web-02").issue().key_pem());
    host.run().ran().fails_with("is the key of `cert_file`");
}

#[test]
fn intervals_that_cannot_be_meant_are_wrong_usage() {
    let host = Host::with_site("");
    for interval in ["0s", "30", "30M", "soon"] {
        host.run().args(["--interval", interval]).ran().exits(64);
    }
    host.run().args(["--interval", "30m"]).ran().fails_with("agent.hcl");
}
