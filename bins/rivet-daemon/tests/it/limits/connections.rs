//! Peers that stall, at each stage of a connection.

use std::io::{Read, Write};
use std::time::Duration;

use rivet_catalog::Digest;
use rivet_protocol::{TICKET_HEADER, asset_path};
use serde_json::json;

use super::http2::Unreading;
use super::{Capped, request_of};
use crate::harness::{Deployment, Service, Wire};

const CLOSED: &str = "closed an idle connection";

#[tokio::test]
async fn a_peer_that_never_starts_its_handshake_is_closed() {
    let service = Capped::start("handshake_secs = 1\nidle_secs = 3600").await;
    let (mut silent, mut halfway) = (Wire::socket(&service), Wire::socket(&service));
    halfway.write_all(b"\x16\x03\x01\x02\x00\x01").unwrap();
    assert_eq!(silent.read(&mut [0]).unwrap(), 0);
    assert_eq!(halfway.read(&mut [0]).unwrap(), 0);
}

#[tokio::test]
async fn a_peer_that_never_finishes_its_headers_is_closed_however_it_drips() {
    let service = Capped::start("idle_secs = 4").await;
    let mut wire = service.wire("web");
    wire.send("POST /v1/compile HTTP/1.1\r\nX-Slow: ");
    let drip = |_| {
        std::thread::sleep(Duration::from_millis(100));
        wire.0.write_all(b"x").and_then(|()| wire.0.flush())
    };
    assert!((0..1200).try_for_each(drip).is_err(), "the connection stayed open");
    service.wait_for(CLOSED);
}

#[tokio::test]
async fn a_peer_that_never_finishes_its_body_is_told_so() {
    let service = Capped::start("request_secs = 1").await;
    let mut wire = service.wire("web");
    wire.begin_compile(100);
    let answer = wire.rest();
    assert!(answer.starts_with("HTTP/1.1 408") && answer.contains("limit of 1s"), "{answer}");

    let peer = Unreading::open(&service, "web").await;
    let (answer, _unsent) = peer.begin_compile().await;
    assert_eq!(answer.await.unwrap().status(), 408);
}

#[tokio::test]
async fn an_http2_peer_that_asks_nothing_or_reads_nothing_is_closed() {
    let service = Capped::start("idle_secs = 4").await;
    let (silent, deaf) =
        (Unreading::open(&service, "a").await, Unreading::open(&service, "b").await);
    let unread = deaf.compile().await;
    assert_eq!(unread.status(), 200);
    silent.closed().await;
    deaf.closed().await;
    service.wait_until(|| service.lines("message", CLOSED).into_iter().nth(1));
}

#[tokio::test]
async fn a_peer_that_does_not_read_its_download_is_closed() {
    // More than the kernel's buffers hold.
    let (deployment, large) = (Deployment::new(), "0123456789abcdef".repeat(2 << 20));
    let site = "file \"f\" {\n path = \"/f\"\n source = asset(\"large\")\n}\n";
    deployment.publish("production", &[("main.hcl", site), ("large", &large)]).await;
    deployment.limit("idle_secs = 4");
    let service = Capped::of(deployment);
    let ticket = service.node("web").compile().await.ticket();

    let (mut wire, path) = (service.wire("web"), asset_path(&Digest::of(&large)));
    wire.send(&format!(
        "GET {path} HTTP/1.1\r\nHost: localhost\r\n{TICKET_HEADER}: {ticket}\r\n\r\n"
    ));
    let own = wire.0.sock.local_addr().unwrap().to_string();
    service
        .wait_until(|| service.lines("peer", &own).into_iter().find(|it| it["message"] == CLOSED));
    let answer = wire.rest();
    assert!(answer.starts_with("HTTP/1.1 200") && answer.len() < large.len());
}

#[tokio::test]
async fn idle_connections_make_way_and_busy_ones_do_not() {
    let service = Capped::start("connections = 4\nidle_secs = 3600\nhandshake_secs = 3600").await;
    let mut busy = service.wire("web");
    busy.begin_compile(100);
    let deaf = Unreading::open(&service, "deaf").await;
    let _unread = deaf.compile().await;
    let mut slow = service.wire("slow");
    slow.send("POST /v1/compile HTTP/1.1\r\n");
    let mut idle: Vec<_> = (0..400).map(|_| Wire::socket(&service)).collect();

    service.serves_another_node().await;
    deaf.closed().await;
    assert_eq!(slow.rest(), "");
    assert_eq!(idle[0].read(&mut [0]).unwrap(), 0);
    busy.send(&request_of(100));
    assert!(busy.rest().starts_with("HTTP/1.1 200"));
}

#[tokio::test]
async fn with_every_connection_busy_the_new_one_is_closed() {
    let service = Capped::start("connections = 2\nrequest_secs = 3600").await;
    let mut busy = ["a", "b"].map(|node| service.wire(node));
    busy.iter_mut().for_each(|wire| wire.begin_compile(100));
    assert_eq!(Wire::socket(&service).read(&mut [0]).unwrap(), 0);
    service.wait_for("every one of `limits.connections` is busy");
    for mut wire in busy {
        wire.send(&request_of(100));
        assert!(wire.rest().starts_with("HTTP/1.1 200"));
    }
}

#[tokio::test]
async fn an_http2_peer_is_told_how_many_requests_it_may_have() {
    let service = Capped::start("requests_per_connection = 3").await;
    let peer = Unreading::open(&service, "web").await;
    peer.compile().await;
    assert_eq!(peer.requests.current_max_send_streams(), 3);

    let host = service.node_over_http2("web");
    host.compile_with(json!({"n": 0})).await.json();
    let replies = (0..30).map(|n| host.compile_with(json!({"n": n})));
    for (n, reply) in futures_util::future::join_all(replies).await.iter().enumerate() {
        assert_eq!(reply.output("n"), n);
    }
}

/// A service that is told to stop while it waits for 100 bytes of a body on the wire.
async fn stopped_mid_request(limits: &str) -> (Service, Deployment, Wire) {
    let service = Capped::start(limits).await;
    let mut wire = service.wire("web");
    wire.begin_compile(100);
    let (service, deployment) = service.stopping();
    (service, deployment, wire)
}

#[tokio::test]
async fn a_stalled_request_does_not_keep_the_service_from_stopping() {
    let (mut service, _deployment, _wire) =
        stopped_mid_request("shutdown_secs = 1\nrequest_secs = 3600").await;
    service.wait_for("stopping with requests unanswered");
    assert!(service.wait_for_exit().success());
}

/// Most of the ten seconds that the next two tests allow, with slack for a busy machine.
const NEARLY_TOO_LONG: Duration = Duration::from_secs(7);

#[tokio::test]
async fn peers_that_are_slow_but_in_time_are_served() {
    let service = Capped::start("handshake_secs = 10\nrequest_secs = 10\nidle_secs = 10").await;
    let (shy, mut idle, mut slow) = (Wire::socket(&service), service.wire("a"), service.wire("b"));
    slow.begin_compile(100);
    std::thread::sleep(NEARLY_TOO_LONG);
    let tls = service.deployment.server_ca.client_config(Some(&service.certificate("c")));
    let mut shy = Wire::over(shy, tls);
    shy.begin_compile(100);
    idle.begin_compile(100);
    for mut wire in [slow, shy, idle] {
        wire.send(&request_of(100));
        assert!(wire.rest().starts_with("HTTP/1.1 200"));
    }
}

#[tokio::test]
async fn a_slow_request_that_is_in_time_is_answered_before_the_service_stops() {
    let (mut service, _deployment, mut wire) = stopped_mid_request("shutdown_secs = 10").await;
    std::thread::sleep(NEARLY_TOO_LONG);
    wire.send(&request_of(100));
    assert!(wire.rest().starts_with("HTTP/1.1 200"));
    assert!(service.wait_for_exit().success());
}
