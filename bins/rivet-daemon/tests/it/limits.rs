//! Each key of `limits`, and that idle or greedy peers keep no one else out.

use std::io::Read;

use futures_util::future::join_all;
use rivet_protocol::COMPILE_PATH;
use serde_json::json;

use crate::harness::{Deployment, Host, Service, Wire};

const SITE: &str = r#"output "n" { value = length([for a in range(facts.n) : [for b in range(facts.n) : a + b]]) }"#;

async fn start(limits: &str) -> (Deployment, Service) {
    let deployment = Deployment::serving(SITE).await;
    deployment.limit(limits);
    let service = deployment.start();
    (deployment, service)
}

fn wire(deployment: &Deployment, service: &Service) -> Wire {
    let node = deployment.node_ca.node("web").issue();
    Wire::open(service, deployment.server_ca.client_config(Some(&node)))
}

#[tokio::test]
async fn a_request_may_be_as_large_as_the_limit_and_no_larger() {
    let (deployment, service) = start("request_bytes = 1000").await;
    let host = deployment.node(&service, "web");
    let body = json!({"environment": "production", "facts": {"n": 1}}).to_string();
    assert_eq!(host.post(COMPILE_PATH, format!("{body:1000}")).await.output("n"), 1);
    host.post(COMPILE_PATH, format!("{body:1001}")).await.refused(413, "too_large");

    let head = "POST /v1/compile HTTP/1.1\r\nHost: localhost\r\n";
    let announced = format!("{head}Content-Length: 1000000000000\r\n\r\n");
    let chunked = format!("{head}Transfer-Encoding: chunked\r\n\r\nffffff\r\n{body:50000}");
    for request in [announced, chunked] {
        let mut wire = wire(&deployment, &service);
        wire.send(&request);
        assert!(wire.rest().starts_with("HTTP/1.1 413"));
    }
}

#[tokio::test]
async fn large_requests_share_a_bounded_memory_and_leave_small_ones_alone() {
    let (deployment, service) = start("request_bytes = 1000000\nrequest_secs = 3600").await;
    let mut large: Vec<_> = (0..8).map(|_| wire(&deployment, &service)).collect();
    large.iter_mut().for_each(|wire| wire.begin_compile(1_000_000));
    let host = deployment.node(&service, "db");
    let body = json!({"environment": "production", "facts": {"n": 1}}).to_string();
    let padded = body.clone() + &" ".repeat(1_000_000 - body.len());
    host.post(COMPILE_PATH, &padded).await.refused(503, "overloaded");
    host.post(COMPILE_PATH, &body).await.json();

    large[0].send(&padded);
    assert!(large[0].rest().starts_with("HTTP/1.1 200"));
    host.post(COMPILE_PATH, &padded).await.json();
}

#[tokio::test]
async fn a_peer_that_never_starts_its_handshake_is_closed() {
    let (_deployment, service) = start("handshake_secs = 1\nidle_secs = 3600").await;
    assert_eq!(Wire::socket(&service).read(&mut [0]).unwrap(), 0);
}

#[tokio::test]
async fn a_peer_that_never_finishes_its_headers_is_closed() {
    let (deployment, service) = start("idle_secs = 5").await;
    let mut wire = wire(&deployment, &service);
    wire.send("POST /v1/compile HTTP/1.1\r\n");
    assert_eq!(wire.rest(), "");
    service.wait_for("closed an idle connection");
}

#[tokio::test]
async fn a_peer_that_never_finishes_its_body_is_told_so() {
    let (deployment, service) = start("request_secs = 1").await;
    let mut wire = wire(&deployment, &service);
    wire.begin_compile(100);
    assert!(wire.rest().starts_with("HTTP/1.1 408"));
}

#[tokio::test]
async fn idle_connections_make_way_and_busy_ones_do_not() {
    let (deployment, service) =
        start("connections = 4\nidle_secs = 3600\nhandshake_secs = 3600").await;
    let body = json!({"environment": "production", "facts": {"n": 1}}).to_string();
    let mut busy = wire(&deployment, &service);
    busy.begin_compile(body.len());
    let mut idle: Vec<_> = (0..20).map(|_| Wire::socket(&service)).collect();

    assert_eq!(deployment.node(&service, "db").compile_with(json!({"n": 2})).await.output("n"), 2);
    assert_eq!(idle[0].read(&mut [0]).unwrap(), 0);
    busy.send(&body);
    assert!(busy.rest().starts_with("HTTP/1.1 200"));
}

#[tokio::test]
async fn a_full_queue_answers_503() {
    let (deployment, service) = start("compile_threads = 1\nqueue = 1").await;
    let node = deployment.node_ca.node("web").issue();
    let client = rivet_http::Client::builder().ca_bundle(deployment.server_ca.pem()).http2();
    let host = Host::new(&service, client.identity(node.chain_pem(), node.key_pem()));
    host.compile_with(json!({"n": 1})).await.json();

    let replies = join_all((600..630).map(|n| host.compile_with(json!({"n": n})))).await;
    let (served, refused): (Vec<_>, Vec<_>) = replies.iter().partition(|reply| reply.status == 200);
    assert!(!served.is_empty() && !refused.is_empty());
    for reply in refused {
        reply.refused(503, "overloaded");
        assert_eq!(reply.header("retry-after"), "1");
    }
}

#[tokio::test]
async fn a_compile_has_a_budget() {
    let (deployment, service) = start("compile_steps = 10000").await;
    let host = deployment.node(&service, "web");
    assert_eq!(host.compile_with(json!({"n": 10})).await.output("n"), 10);
    let reply = host.compile_with(json!({"n": 1000})).await;
    reply.refused(422, "compile_error");
    assert!(service.line_of(&reply)["cause"].to_string().contains("steps"));
}
