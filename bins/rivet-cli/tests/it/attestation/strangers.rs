//! What callers without a proof can cost the service, and the hosts that share their address.

use std::time::Duration;

use rivet_http::{Client, Request};
use rivet_testkit::Applicant;
use serde_json::{Value, json};
use tokio::runtime::{Builder, Runtime};
use tokio::task::JoinSet;

use super::join_token::{enrolled, start};
use super::{Attesting, age_certificate, certificate};
use crate::harness::{Run, wait_until};

/// It asks for challenges over connections of its own.
#[derive(Clone)]
struct Stranger {
    client: Client,
    url: String,
}

impl Stranger {
    /// Over HTTP/1.1, a refusal costs it its connection, and it opens another.
    fn new(service: &Attesting, http2: bool) -> Self {
        let ca = service.host("join_token", "").read("server-ca.pem");
        let client = Client::builder().ca_bundle(ca);
        let client = if http2 { client.http2() } else { client }.build().unwrap();
        Self { client, url: format!("{}/v1/attest/challenge", service.fleet.url()) }
    }

    fn post(&self, body: &str) -> Request {
        self.client.post(&self.url).json(body.to_owned())
    }
}

fn runtime() -> Runtime {
    Builder::new_multi_thread().worker_threads(1).enable_all().build().unwrap()
}

fn sound_request() -> String {
    serde_json::to_string(&Applicant::new("v").challenge()).unwrap()
}

/// The status, `Retry-After` and body of the answer.
async fn answer(request: Request) -> (u16, Option<String>, String) {
    let response = request.send().await.unwrap();
    let (status, wait) = (response.status().as_u16(), response.header("retry-after"));
    let wait = wait.map(str::to_owned);
    let body: Value = serde_json::from_slice(&response.bytes(1 << 20).await.unwrap()).unwrap();
    (status, wait, body.to_string())
}

#[test]
fn strangers_are_bounded_in_size_and_rate_while_known_hosts_are_served() {
    let service = start("", "limits {\n attestations_per_sec = 2\n}");
    let _caps = service.fleet.cap();
    let (host, runtime, sound) = (enrolled(&service), runtime(), sound_request());
    let stranger = Stranger::new(&service, true);
    let send = |bytes: usize| {
        runtime.block_on(answer(stranger.post(&(" ".repeat(bytes - sound.len()) + &sound))))
    };
    assert_eq!(send(64 << 10).0, 200);
    for bytes in [(64 << 10) + 1, 8 << 20] {
        let (status, _, body) = send(bytes);
        assert!(status == 413 && body.contains("`limits.attestation_bytes`"), "{body}");
    }

    let (stranger, mut crowd) = (Stranger::new(&service, false), JoinSet::new());
    for _ in 0..60 {
        crowd.spawn_on(answer(stranger.post(&sound)), runtime.handle());
    }
    let mut answers = std::iter::from_fn(|| runtime.block_on(crowd.join_next()));
    let (status, wait, body) = answers.find_map(|it| it.ok().filter(|it| it.0 != 200)).unwrap();
    assert_eq!((status, wait.as_deref()), (503, Some("1")));
    assert!(body.contains("`limits.attestations_per_sec`"), "{body}");
    host.run().ran().succeeds().changes(0);
}

#[test]
fn a_burst_and_two_seconds_worth_more_are_all_answered() {
    let service = start("", "limits {\n attestations_per_sec = 10\n}");
    let _caps = service.fleet.cap();
    let (stranger, runtime, sound) = (Stranger::new(&service, false), runtime(), sound_request());
    for count in [10, 20] {
        let mut crowd = JoinSet::new();
        for _ in 0..count {
            crowd.spawn_on(answer(stranger.post(&sound)), runtime.handle());
        }
        for (status, _, body) in runtime.block_on(crowd.join_all()) {
            assert_eq!(status, 200, "{body}");
        }
    }
}

#[test]
fn refused_clients_hold_up_no_host_that_shares_their_address() {
    let service = start("", "limits {\n attestations_per_sec = 20\n}");
    let (runtime, bad) = (runtime(), json!({"verifier": "v", "csr": "none"}).to_string());
    // Between them they ask faster than the rate, until the runtime is dropped.
    for http2 in [true, true, false, false, false, false, false, false] {
        let (stranger, bad) = (Stranger::new(&service, http2), bad.clone());
        runtime.spawn(async move {
            loop {
                answer(stranger.post(&bad)).await;
                tokio::time::sleep(Duration::from_millis(10)).await;
            }
        });
    }
    let refusals = || service.fleet.log().matches("certificate request is not valid").count();
    wait_until("the burst is spent", || refusals() > 40);

    let host = enrolled(&service);
    let (first, before) = (certificate(&host), refusals());
    age_certificate(&host, 7200);
    host.run().ran().succeeds().changes(0).never_shows("trying again");
    assert_ne!(certificate(&host), first);
    wait_until("the flood is seen to go on", || refusals() > before);
}
