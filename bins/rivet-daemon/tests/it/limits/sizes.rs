//! The size of each part of a request.

use std::io::Write;

use http::Method;
use rivet_protocol::{COMPILE_PATH, REPORTS_PATH};
use rivet_testkit::{TestCa, TestCertificate, TestIssuer};
use serde_json::json;

use super::credentials::trusting;
use super::{Capped, assert_over, padded, request_of, with_registry};
use crate::harness::{Deployment, ROLE_OID, Reply};

#[tokio::test]
async fn a_request_may_be_as_large_as_the_limit_and_no_larger() {
    for (limits, most) in [("", 4 << 20), ("request_bytes = 1000", 1000)] {
        let service = Capped::start(limits).await;
        for host in [service.node("web"), service.node_over_http2("web")] {
            assert_eq!(host.post(COMPILE_PATH, request_of(most)).await.output("n"), 1);
        }
        let over = service.node_over_http2("web").post(COMPILE_PATH, request_of(most + 1)).await;
        assert_over(&over, 413, "too_large", "request_bytes");

        let head = "POST /v1/compile HTTP/1.1\r\nHost: localhost\r\n";
        let announced = format!("{head}Content-Length: 1000000000000\r\n\r\n");
        let chunked = format!("{head}Transfer-Encoding: chunked\r\n\r\nffffffffff\r\n");
        for request in [announced, chunked + &request_of(most + 1)] {
            let mut wire = service.wire("web");
            wire.send(&request);
            let answer = wire.rest();
            assert!(answer.starts_with("HTTP/1.1 413"), "{answer}");
            assert!(answer.contains("`limits.request_bytes`"), "{answer}");
        }
    }
}

#[tokio::test]
async fn facts_may_nest_only_so_deep() {
    let nested = |levels: usize| {
        let deep = "[".repeat(levels - 1) + &"]".repeat(levels - 1);
        format!(r#"{{"environment": "production", "facts": {{"n": 3, "deep": {deep}}}}}"#)
    };
    for (limits, most) in [("", 126), ("fact_depth = 5", 5)] {
        let service = Capped::start(limits).await;
        let host = service.node("web");
        assert_eq!(host.post(COMPILE_PATH, nested(most)).await.output("n"), 3);
        for levels in [most + 1, 128, 129, 130, 1_000_000] {
            let reply = host.post(COMPILE_PATH, nested(levels)).await;
            assert_over(&reply, 400, "bad_request", "fact_depth");
        }
    }
}

#[tokio::test]
async fn a_report_has_its_own_limit() {
    for (limits, most) in [("", 1 << 20), ("report_bytes = 1000", 1000)] {
        let service = Capped::of(with_registry(limits).await);
        let host = service.node_over_http2("web");
        let summary = json!({"changed": 0, "unchanged": 1, "failed": 0, "skipped": 0});
        let report = json!({"report": {"id": 1, "environment": "production", "summary": summary}});
        let send = async |bytes| host.post(REPORTS_PATH, padded(report.clone(), bytes)).await;
        assert_eq!(send(most).await.json(), json!({"stored": true}));
        for bytes in [most + 1, 10 * most] {
            assert_over(&send(bytes).await, 413, "too_large", "report_bytes");
        }
    }
}

#[tokio::test]
async fn headers_are_bounded_in_both_protocols() {
    let service = Capped::start("header_bytes = 16384").await;
    for host in [service.node("web"), service.node_over_http2("web")] {
        let send = |bytes| {
            let request = host.request(Method::POST, COMPILE_PATH).json(request_of(0));
            Reply::to(request.header("x-padding", "x".repeat(bytes)))
        };
        assert_eq!(send(15_500).await.output("n"), 1);
        assert_eq!(send(40_000).await.status, 431);
    }

    let mut endless = service.wire("web");
    endless.send("POST /v1/compile HTTP/1.1\r\nX-Padding: ");
    // More than the cap on memory, unless the service hangs up first.
    let _ = (0..256).try_for_each(|_| endless.0.write_all(&vec![b'x'; 1 << 20]));
    service.serves_another_node().await;
}

#[tokio::test]
async fn http1_takes_a_hundred_headers() {
    let (service, body) = (Capped::start("").await, request_of(0));
    for (headers, status) in [(100, 200), (101, 431), (10_000, 431)] {
        let (mut wire, more) = (service.wire("web"), "X: y\r\n".repeat(headers - 3));
        wire.send(&format!(
            "POST /v1/compile HTTP/1.1\r\nHost: localhost\r\nConnection: close\r\n\
             Content-Length: {}\r\n{more}\r\n{body}",
            body.len()
        ));
        let answer = wire.rest();
        assert!(answer.starts_with(&format!("HTTP/1.1 {status}")), "{headers}: {answer}");
    }
}

#[tokio::test]
async fn a_token_may_be_as_large_as_the_limit_and_no_larger() {
    let issuer = TestIssuer::new();
    let token = issuer.token().claim("padding", "x".repeat(60_000)).sign();
    let lowered = format!("token_bytes = {}", token.len());
    for (limits, most) in [("", 96 << 10), (&*lowered, token.len())] {
        let service = trusting(&issuer, limits).await;
        let ask =
            async |token| service.host(None).with_token(token).compile_with(json!({"n": 1})).await;
        assert_eq!(ask(token.clone()).await.output("n"), 1);
        for bytes in [most + 1, 120 << 10] {
            let reply = ask("x".repeat(bytes)).await;
            assert_over(&reply, 401, "unauthenticated", "token_bytes");
            assert_eq!(service.line_of(&reply)["reason"], "token_too_large");
        }
    }
}

/// A node's certificate, with so many intermediates between it and `root`.
fn beneath(root: &TestCa, intermediates: usize) -> TestCertificate {
    let first = root.intermediate("CA 0");
    let last = (1..intermediates).fold(first, |ca, n| ca.intermediate(&format!("CA {n}")));
    last.node("web").issue()
}

#[tokio::test]
async fn a_chain_is_bounded_in_length() {
    for (limits, intermediates) in [("", 6), ("chain_certificates = 3", 2)] {
        let service = Capped::start(limits).await;
        let ask = async |count| {
            let node = beneath(&service.deployment.node_ca, count);
            service.host(Some(&node)).compile_with(json!({"n": 1})).await
        };
        assert_eq!(ask(intermediates).await.output("n"), 1);
        for count in [intermediates + 2, 60] {
            assert_over(&ask(count).await, 401, "unauthenticated", "chain_certificates");
        }
    }
}

#[tokio::test]
async fn a_chain_is_bounded_in_size() {
    let service = Capped::start("chain_bytes = 4096").await;
    let host = |bytes| {
        let node = service.deployment.node_ca.node("web").extension(ROLE_OID, &"x".repeat(bytes));
        service.host(Some(&node.issue()))
    };
    assert_eq!(host(3500).compile_with(json!({"n": 1})).await.output("n"), 1);
    for bytes in [4096, 60_000] {
        assert_over(&host(bytes).compile().await, 401, "unauthenticated", "chain_bytes");
    }
    let long = beneath(&service.deployment.node_ca, 250);
    let past_tls =
        service.host(Some(&long)).request(Method::POST, COMPILE_PATH).json(request_of(0));
    assert!(past_tls.send().await.is_err());
    let line = service.wait_for("a TLS handshake failed");
    assert!(line["cause"].to_string().contains("over the limit of 64 KiB"), "{line}");
}

#[test]
fn a_limit_that_could_not_be_kept_is_a_mistake() {
    let deployment = Deployment::new();
    for (setting, range) in [
        ("header_bytes = 100", "from 8192 to"),
        ("token_bytes = 98305", "from 1 to 98304"),
        ("chain_certificates = 9", "from 1 to 8"),
        ("chain_bytes = 0", "from 1 to 65536"),
        ("trusted_bytes = 65537", "from 1 to 65536"),
    ] {
        deployment.limit(setting);
        let output = deployment.check();
        let shown = String::from_utf8(output.stderr).unwrap();
        assert_eq!(output.status.code(), Some(1), "{setting}");
        assert!(shown.contains(range) && shown.contains(setting), "{shown}");
    }
}
