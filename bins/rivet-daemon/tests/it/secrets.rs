//! Secrets: who gets them, when they change, and where they never appear.

use serde_json::json;

use crate::harness::{Deployment, MTLS, ROLE_OID, Reply};

/// Beside [`MTLS`]: nodes with the role `db` may read `db/*`.
pub(crate) const GRANTS: &str = r#"
secrets {
  dir = "secrets"
}
allow "databases" {
  principal_prefix = "mtls:uri:urn:rivet:node:"
  claims           = [{ extensions = { role = "db" } }]
  environments     = ["production", "staging"]
  secrets          = ["db/*"]
}
"#;

/// Puts the value of `expression` into a file.
async fn serving(expression: &str) -> Deployment {
    let site = format!("file \"f\" {{\n path = \"/etc/f\"\n content = {expression}\n}}");
    let deployment = Deployment::serving(&site).await;
    deployment.configure(&format!("{MTLS}{GRANTS}"));
    deployment.folder.write("secrets/production/db/password", "hunter2\n");
    deployment.folder.write("secrets/production/ca/key", "hunter-root\n");
    deployment
}

fn content(reply: &Reply) -> serde_json::Value {
    reply.json()["catalog"]["resources"][0]["attributes"]["content"].take()
}

#[tokio::test]
async fn no_fact_reaches_a_secret_that_was_not_granted() {
    let deployment = serving(r#"secret("${facts.folder}/${facts.name}")"#).await;
    let service = deployment.start();
    let database =
        service.host(Some(&deployment.node_ca.node("db").extension(ROLE_OID, "db").issue()));
    let facts = json!({"folder": "db", "name": "password", "role": "db"});
    let granted = database.compile_with(facts.clone()).await;
    assert_eq!(content(&granted), "hunter2");

    // The same facts, whose catalog is now cached, and even its digest.
    let web = deployment.node(&service, "web");
    let guess = web.check_in(facts.clone(), granted.catalog().digest()).await;
    for reply in [guess, web.compile_with(facts).await] {
        assert!(reply.refused(422, "compile_error").contains("secret-unavailable at main.hcl:3"));
        assert!(service.line_of(&reply)["cause"].to_string().contains("no `allow` rule"));
    }
    for (folder, name) in [("ca", "key"), ("db", "../ca/key"), ("db/../ca", "key")] {
        database
            .compile_with(json!({"folder": folder, "name": name}))
            .await
            .refused(422, "compile_error");
    }
    assert!(!service.log().contains("hunter"), "{}", service.log());
}

#[tokio::test]
async fn a_change_of_secret_or_grant_takes_effect_at_the_next_request() {
    let deployment = serving(r#"try(secret("db/password"), "default")"#).await;
    let service = deployment.start();
    let host = service.host(Some(&deployment.node_ca.node("db").extension(ROLE_OID, "db").issue()));
    let known = host.compile().await.catalog().digest();
    assert_eq!(host.check_in(json!({}), known).await.json()["unchanged"], true);

    let file = deployment.folder.write("secrets/production/db/password", "hunter3\n");
    assert_eq!(content(&host.check_in(json!({}), known).await), "hunter3");
    std::fs::remove_file(&file).unwrap();
    assert_eq!(content(&host.compile().await), "default");

    // Caught in the middle of a rewrite, it is not taken for absent, cached or not.
    std::fs::write(&file, "").unwrap();
    let reply = host.compile().await;
    reply.refused(422, "compile_error");
    assert!(service.line_of(&reply)["cause"].to_string().contains("it is empty"));

    std::fs::write(&file, "hunter2").unwrap();
    deployment.configure(&format!("{MTLS}{}", GRANTS.replace("db/*", "other/*")));
    service.reload();
    assert_eq!(content(&host.check_in(json!({}), known).await), "default");
}

#[test]
fn check_finds_a_missing_folder() {
    let deployment = Deployment::new();
    deployment.configure(&format!("{MTLS}{GRANTS}"));
    let output = deployment.check();
    assert!(!output.status.success());
    assert!(String::from_utf8_lossy(&output.stderr).contains("cannot open the folder"));

    let (_, rule) = GRANTS.split_once("}\n").unwrap();
    deployment.configure(&format!("{MTLS}{rule}"));
    assert!(String::from_utf8_lossy(&deployment.check().stderr).contains("no `secrets { dir }`"));
}
