//! One greedy node, and what is left for the others.

use futures_util::StreamExt;
use futures_util::future::join_all;
use futures_util::stream::FuturesUnordered;
use rivet_catalog::Digest;
use rivet_protocol::{COMPILE_PATH, REPORTS_PATH};
use serde_json::json;

use super::http2::Unreading;
use super::{Capped, assert_over, lock_registry, request_of};
use crate::harness::Deployment;
use crate::reports::{recording, report};

#[tokio::test]
async fn large_requests_share_a_bounded_memory_of_which_one_node_gets_a_part() {
    const LARGE: usize = 1_000_000;
    let limits = "request_bytes = 1000000\nrequest_secs = 3600\n\
                  body_memory_bytes = 8000000\nbody_memory_bytes_per_node = 2000000";
    let service = Capped::start(limits).await;
    let hold_two = |node| {
        let mut wires = [service.wire(node), service.wire(node)];
        wires.iter_mut().for_each(|wire| wire.begin_compile(LARGE));
        wires
    };
    let ask = async |node, bytes| {
        service.node_over_http2(node).post(COMPILE_PATH, request_of(bytes)).await
    };
    let [mut held, _also] = hold_two("greedy");
    for _ in 0..20 {
        assert_over(&ask("greedy", LARGE).await, 503, "overloaded", "body_memory_bytes_per_node");
    }
    ask("modest", LARGE).await.json();

    let _rest = ["a", "b", "c"].map(hold_two);
    for node in ["modest", "d", "e", "f"].repeat(20) {
        assert_over(&ask(node, LARGE).await, 503, "overloaded", "body_memory_bytes");
    }
    ask("modest", 64 << 10).await.json();
    held.send(&request_of(LARGE));
    assert!(held.rest().starts_with("HTTP/1.1 200"));
    ask("modest", LARGE).await.json();
}

#[tokio::test]
async fn a_body_of_an_allowed_size_has_room_whatever_one_other_node_holds() {
    for (size, share) in [(10_000_000, 0), (4 << 20, 100 << 20)] {
        let service = Capped::start(&format!(
            "request_bytes = {size}\nbody_memory_bytes = 0\n\
             body_memory_bytes_per_node = {share}\nrequest_secs = 3600"
        ))
        .await;
        let mut held = service.wire("a");
        held.begin_compile(size);
        let second = service.node_over_http2("a").post(COMPILE_PATH, request_of(size)).await;
        assert_over(&second, 503, "overloaded", "body_memory_bytes_per_node");
        service.node("b").post(COMPILE_PATH, request_of(size)).await.json();
    }
}

#[tokio::test]
async fn one_node_cannot_keep_every_connection_busy() {
    let limits = "connections = 8\nrequests_per_node = 4\nrequest_secs = 3600";
    let service = Capped::start(limits).await;
    let mut held: Vec<_> = (0..4).map(|_| service.wire("greedy")).collect();
    held.iter_mut().for_each(|wire| wire.begin_compile(100));
    let _refused: Vec<_> = (0..20)
        .map(|_| {
            let mut wire = service.wire("greedy");
            wire.send("POST /v1/compile HTTP/1.1\r\nHost: localhost\r\nContent-Length: 9\r\n\r\n");
            assert!(wire.rest().starts_with("HTTP/1.1 503"));
            wire
        })
        .collect();
    assert_over(&service.node("greedy").compile().await, 503, "overloaded", "requests_per_node");
    service.serves_another_node().await;
    for mut wire in held {
        wire.send(&request_of(100));
        assert!(wire.rest().starts_with("HTTP/1.1 200"));
    }
    service.node("greedy").compile_with(json!({"n": 1})).await.json();
}

#[tokio::test]
async fn an_answer_that_is_not_read_still_counts_against_its_node() {
    let service = Capped::start("requests_per_node = 2\nidle_secs = 3600").await;
    let deaf = Unreading::open(&service, "greedy").await;
    let unread = [deaf.compile().await, deaf.compile().await];
    assert_eq!(unread.each_ref().map(|answer| answer.status().as_u16()), [200; 2]);
    assert_eq!(deaf.compile().await.status(), 503);
    service.serves_another_node().await;
}

#[tokio::test]
async fn a_full_queue_answers_503_and_its_greedy_node_waits_behind_another() {
    let service = Capped::start("compile_threads = 1\nqueue = 24").await;
    let (greedy, modest) = (service.node_over_http2("greedy"), service.node("modest"));
    for host in [&greedy, &modest] {
        host.compile_with(json!({"n": 1})).await.json();
    }
    let mut flood: FuturesUnordered<_> =
        (600..632).map(|n| greedy.compile_with(json!({"n": n}))).collect();
    let refused = loop {
        match flood.next().await.expect("the queue never filled") {
            reply if reply.status == 200 => {}
            reply => break reply,
        }
    };
    assert!(refused.refused(503, "overloaded").contains("queue is full"));
    assert_eq!(refused.header("retry-after"), "1");

    assert_eq!(modest.compile_with(json!({"n": 2})).await.output("n"), 2);
    let of_greedy = service.lines("node", "urn:rivet:node:greedy");
    let served = of_greedy.iter().filter(|line| line["status"] == 200).count();
    assert!(served < 20, "it waited for {served} compiles");
}

#[tokio::test]
async fn as_many_compiles_as_the_queue_holds_are_served_and_a_crowd_is_turned_away() {
    let service = Capped::start("compile_threads = 1\nqueue = 8").await;
    let hosts: Vec<_> = (0..8).map(|n| service.node_over_http2(&format!("n{n}"))).collect();
    // No two have the same facts, so none is answered from the cache.
    let ask = |n: usize| hosts[n % hosts.len()].compile_with(json!({"n": 200 + n}));
    for (n, reply) in join_all((0..8).map(ask)).await.iter().enumerate() {
        assert_eq!(reply.output("n"), 200 + n);
    }
    let crowd = join_all((8..208).map(ask)).await;
    let (served, refused): (Vec<_>, Vec<_>) = crowd.iter().partition(|reply| reply.status == 200);
    assert!(served.len() >= 8 && !refused.is_empty(), "{} were served", served.len());
    for reply in refused {
        assert!(reply.refused(503, "overloaded").contains("queue is full"));
        assert_eq!(reply.header("retry-after"), "1");
    }
}

#[tokio::test]
async fn tickets_past_their_memory_stop_working_oldest_first() {
    let deployment = Deployment::new();
    let site = "file \"f\" {\n path = \"/f\"\n source = asset(\"${facts.n}.txt\")\n}\n";
    let files: Vec<_> = (0..100).map(|n| (format!("{n}.txt"), n.to_string())).collect();
    let files = files.iter().map(|(path, text)| (path.as_str(), text.as_str()));
    deployment.publish("production", &Vec::from_iter(files.chain([("main.hcl", site)]))).await;
    deployment.limit("ticket_bytes = 2000");
    let service = Capped::of(deployment);
    let host = service.node("web");
    let ticket = async |n: u32| host.compile_with(json!({"n": n})).await.ticket();

    let (oldest, mut newest) = (ticket(0).await, ticket(1).await);
    assert_eq!(host.download(Digest::of("0"), &oldest).await.text, "0");
    for n in 2..100 {
        newest = ticket(n).await;
    }
    assert_eq!(host.download(Digest::of("99"), &newest).await.text, "99");
    let reply = host.download(Digest::of("0"), &oldest).await;
    reply.refused(404, "unknown_ticket");
    assert!(service.line_of(&reply).to_string().contains("`limits.ticket_bytes`"));
}

#[tokio::test]
async fn one_node_has_only_its_share_of_the_reports_that_wait_for_the_disk() {
    let service = Capped::of(recording().await);
    let other_writer = lock_registry(&service.deployment);
    let (host, report) = (service.node_over_http2("greedy"), report("production", "oops"));
    let mut replies: FuturesUnordered<_> =
        (0..20).map(|_| host.post(REPORTS_PATH, &report)).collect();
    for _ in 4..20 {
        assert_over(&replies.next().await.unwrap(), 503, "overloaded", "queue_per_node");
    }
    drop(other_writer);
    while let Some(reply) = replies.next().await {
        assert_eq!(reply.json(), json!({"stored": true}));
    }
}
