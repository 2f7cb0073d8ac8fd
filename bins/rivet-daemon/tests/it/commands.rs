//! `init`, `check` and the command line.

use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;
use std::process::Output;
use std::time::SystemTime;

use rivet_assets::{Releases, SourceConfig, StoreUri};
use rivet_testkit::{DAY, TestFolder};
use serde_json::Value;

use crate::harness::{self, Deployment, Host, MTLS, SHOW_TRUSTED, Service, rivet_server};

fn init(folder: &TestFolder, hostname: &str) -> Output {
    let options = ["--hostname", hostname, "--listen", "127.0.0.1:0", "--node", "web-01", "--json"];
    rivet_server().current_dir(folder).args(["init", "."]).args(options).output().unwrap()
}

#[track_caller]
fn assert_ends(output: &Output, code: i32, on_stderr: &str) {
    let stderr = String::from_utf8_lossy(&output.stderr);
    assert_eq!(output.status.code(), Some(code), "{stderr}");
    assert!(stderr.contains(on_stderr), "no {on_stderr:?} in:\n{stderr}");
}

#[tokio::test]
async fn init_makes_a_deployment_that_serves_its_first_node() {
    let folder = TestFolder::new();
    let made: Value = serde_json::from_slice(&init(&folder, "127.0.0.1").stdout).unwrap();
    let check = rivet_server()
        .args(["check", "--config", made["server_config"].as_str().unwrap()])
        .output();
    let check = check.unwrap();
    assert!(check.status.success() && check.stderr.is_empty(), "{check:?}");
    let mode = fs::metadata(folder.join("pki/node-ca-key.pem")).unwrap().permissions().mode();
    assert_eq!(mode & 0o777, 0o600);

    let source = SourceConfig::new(made["store"].as_str().unwrap().parse().unwrap());
    harness::publish(
        &Releases::open(&source).unwrap(),
        "production",
        &[("main.hcl", SHOW_TRUSTED)],
    )
    .await;
    let agent: Value = rivet_config::load(&folder.join("agent.hcl")).unwrap();
    assert_eq!(agent["server"]["url"], "https://127.0.0.1:0");
    let file = |block: &str, key: &str| folder.read(agent[block][key].as_str().unwrap());
    let service = Service::start(&folder, &file("server", "ca_file"), &[]);
    let client = rivet_http::Client::builder()
        .ca_bundle(file("server", "ca_file"))
        .identity(file("authentication", "cert_file"), file("authentication", "key_file"));
    let trusted = Host::new(&service, client).compile().await.output("trusted");
    assert_eq!(trusted["node"], "urn:rivet:node:web-01");
}

#[test]
fn init_replaces_nothing() {
    let folder = TestFolder::new();
    assert_ends(&init(&folder, "https://rivet.example.com"), 1, "with no scheme or port");
    folder.write("pki/node-ca-key.pem", "precious");
    assert_ends(&init(&folder, "localhost"), 1, "node-ca-key.pem already exists");
    assert_eq!(folder.read("pki/node-ca-key.pem"), "precious");
    assert!(!folder.join("server.hcl").exists());
}

#[test]
fn init_quotes_an_awkward_folder() {
    let parent = TestFolder::new();
    let folder = parent.join("a \"b\" ${c} %d #e");
    let init = rivet_server().arg("init").arg(&folder).args(["--hostname", "::1"]).output();
    assert_ends(&init.unwrap(), 0, "");
    let server: Value = rivet_config::parse(
        &folder,
        fs::read_to_string(folder.join("server.hcl")).unwrap().split("allow \"").next().unwrap(),
    )
    .unwrap();
    let store: StoreUri = server["source"]["uri"].as_str().unwrap().parse().unwrap();
    assert_eq!(store, StoreUri::folder(folder.canonicalize().unwrap().join("store")));
}

#[test]
fn check_names_each_mistake_and_its_place() {
    let deployment = Deployment::new();
    deployment.server_ca.server().issue().write(&deployment.folder, "other");
    let good = deployment.folder.read("server.hcl");
    let cases = [
        (good.replace("listen", "lisen"), "server.hcl:1:1", "did you mean `listen`?"),
        (good.replace("127.0.0.1:0", ":8443"), "server.hcl:1:10", "an IP address and a port"),
        (good.replace("server.pem", "gone.pem"), "server.hcl:8:15", "No such file"),
        (good.replace("server-key", "other-key"), "server.hcl:9:15", "does not belong to"),
        (format!("signed_assets = true\n{good}"), "server.hcl:1:17", "needs an s3:// or gs://"),
        (format!("signed_asset_ttl_secs = 0\n{good}"), "server.hcl:1:25", "from 1 to 3600"),
        (format!("signed_asset_ttl_secs = 3601\n{good}"), "server.hcl:1:25", "from 1 to 3600"),
        (format!("limits {{ queue = 0 }}\n{good}"), "server.hcl:1:18", "1 or more"),
        (good.replace(MTLS, ""), "or an `attestation`", "no `authentication` block"),
    ];
    for (text, place, want) in cases {
        deployment.folder.write("server.hcl", text);
        let output = deployment.check();
        assert_ends(&output, 1, want);
        assert_ends(&output, 1, place);
    }
}

#[test]
fn check_holds_files_to_the_permission_rules() {
    let cases = [
        ("server.hcl", 0o666, "others can write"),
        ("node-ca.pem", 0o664, "others can write"),
        ("server.pem", 0o666, "others can write"),
        ("crl.pem", 0o666, "others can write"),
        ("server-key.pem", 0o644, "anyone can read it"),
    ];
    for (file, mode, want) in cases {
        let deployment = Deployment::new();
        deployment.folder.write("crl.pem", deployment.node_ca.crl(&[]));
        deployment.configure(&MTLS.replace("  ca_file", "  crl_file = \"crl.pem\"\n  ca_file"));
        fs::set_permissions(deployment.folder.join(file), Permissions::from_mode(mode)).unwrap();
        assert_ends(&deployment.check(), 1, want);
    }
}

#[test]
fn check_warns_of_an_expiry_and_succeeds() {
    let (deployment, now) = (Deployment::new(), SystemTime::now());
    let certificate = deployment.server_ca.server().valid_between(now - DAY, now + DAY).issue();
    certificate.write(&deployment.folder, "server");
    assert_ends(&deployment.check(), 0, "warning: the service's certificate expires at");
}

#[test]
fn a_taken_port_is_an_error_for_the_service_but_not_for_check() {
    let deployment = Deployment::new();
    let first = deployment.start();
    let text =
        deployment.folder.read("server.hcl").replace("127.0.0.1:0", &first.address.to_string());
    let config = deployment.folder.write("server.hcl", text);
    assert_ends(&deployment.check(), 0, "");
    assert_ends(
        &rivet_server().arg("--config").arg(config).output().unwrap(),
        1,
        "cannot listen on",
    );
}

#[test]
fn wrong_usage_exits_64() {
    assert_ends(&rivet_server().arg("init").output().unwrap(), 64, "--hostname");
}
