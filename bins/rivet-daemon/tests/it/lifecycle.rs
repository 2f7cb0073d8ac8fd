//! Signals: reloading and stopping.

use std::io::{Read, Write};

use rivet_testkit::TestCa;
use rustix::process::Signal;
use serde_json::json;

use crate::harness::{Deployment, Host, MTLS, SHOW_TRUSTED, Wire};

const REFUSED: &str = "the new configuration is refused, and the old stays in force";

#[tokio::test]
async fn a_request_in_progress_survives_a_reload_and_a_stop() {
    let deployment = Deployment::serving(SHOW_TRUSTED).await;
    let mut service = deployment.start();
    let node = deployment.node_ca.node("web").issue();
    let open = || Wire::open(&service, deployment.server_ca.client_config(Some(&node)));
    let (_idle, mut busy) = (open(), open());
    let body = json!({"environment": "production", "facts": {}}).to_string();
    busy.begin_compile(body.len());

    service.reload();
    service.signal(Signal::TERM);
    service.wait_for("stopping");
    busy.send(&body);
    assert!(busy.rest().starts_with("HTTP/1.1 200"));
    assert!(service.wait_for_exit().success());
    assert!(!service.log().contains("unanswered"), "{}", service.log());
}

#[tokio::test]
async fn reloads_under_load_drop_no_request() {
    const RELOADS: usize = 10;
    let deployment = Deployment::serving(r#"output "n" { value = facts.n }"#).await;
    let service = deployment.start();
    let reloads = || service.lines("message", "reloaded the configuration").len();
    let node = deployment.node_ca.node("web").issue();
    // Half of the hosts keep their connection. Each answer sets off a reload while others wait.
    let load = async |number: usize| {
        let mut host = service.host(Some(&node));
        for n in (number..).step_by(8) {
            assert_eq!(host.compile_with(json!({"n": n})).await.output("n"), n);
            if n > 200 && reloads() >= RELOADS {
                break;
            }
            service.signal(Signal::HUP);
            if number.is_multiple_of(2) {
                host = service.host(Some(&node));
            }
        }
    };
    futures_util::future::join_all((0..8).map(load)).await;
    assert_eq!(service.lines("level", "ERROR"), [] as [serde_json::Value; 0]);
}

#[tokio::test]
async fn a_reload_takes_up_new_rules_and_certificates() {
    let deployment = Deployment::serving(SHOW_TRUSTED).await;
    let service = deployment.start();
    let kept = deployment.node(&service, "web");
    kept.compile().await.json();

    let new_ca = TestCa::new("New CA");
    new_ca.server().issue().write(&deployment.folder, "server");
    deployment.configure(&MTLS.replace("urn:rivet:node:", "urn:rivet:node:db:"));
    service.reload();
    kept.compile().await.refused(403, "forbidden");
    let node = deployment.node_ca.node("db:1").issue();
    let client = rivet_http::Client::builder().ca_bundle(new_ca.pem());
    Host::new(&service, client.identity(node.chain_pem(), node.key_pem())).compile().await.json();
}

#[tokio::test]
async fn a_bad_reload_leaves_the_old_configuration_in_force() {
    let deployment = Deployment::serving(SHOW_TRUSTED).await;
    let service = deployment.start();
    let good = deployment.folder.read("server.hcl");
    let cases = [
        (good.replace("environments", "enviroments"), "did you mean `environments`?"),
        (good.replace("127.0.0.1:0", "127.0.0.2:0"), "`listen` cannot change"),
    ];
    for (text, want) in cases {
        deployment.folder.write("server.hcl", text);
        let cause = service.reload_expecting(REFUSED)["cause"].to_string();
        assert!(cause.contains("server.hcl:") && cause.contains(want), "{cause}");
        deployment.node(&service, "web").compile().await.json();
    }
}

#[test]
fn plain_http_is_explained_in_the_log() {
    let deployment = Deployment::new();
    let service = deployment.start();
    let mut socket = Wire::socket(&service);
    socket.write_all(b"GET / HTTP/1.1\r\n\r\n").unwrap();
    let _ = socket.read(&mut [0; 64]);
    assert!(service.wait_for("a TLS handshake failed")["cause"].to_string().contains("https://"));
}
