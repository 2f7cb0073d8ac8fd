//! A service that is busy, silent, restarted or wrong. The host is never touched on its word.

use std::net::TcpListener;
use std::sync::{Arc, Mutex, mpsc};
use std::time::{Duration, Instant};

use rivet_catalog::Digest;
use rivet_testkit::{Response, respond};
use rustix::process::Signal;
use serde_json::json;

use crate::harness::{FakeService, Host, Run, catalog_answer, refusal, wait_until};

const COMPILE: &str = "/v1/compile";
const REPORTS: &str = "/v1/reports";
const PAYLOAD: &str = "the payload";

/// A host whose first resource needs no asset, and the sound answer to it.
fn host() -> (Host, String) {
    let host = Host::with_site(
        r#"
file "first" {
  path    = "@ROOT@/first"
  content = "original"
}
file "payload" {
  path   = "@ROOT@/payload"
  source = asset("payload.bin")
}"#,
    );
    host.write("site/payload.bin", PAYLOAD);
    let answer =
        catalog_answer(&host, json!({Digest::of(PAYLOAD).to_string(): {"type": "service"}}));
    (host, answer)
}

fn busy(seconds: u32) -> Response {
    let mut response = refusal(503, "overloaded");
    response.headers_mut().insert("retry-after", seconds.into());
    response
}

#[test]
fn an_answer_that_is_not_whole_and_sound_is_refused() {
    let (host, sound) = host();
    let unchanged = json!({"unchanged": true, "release": Digest::of("")}).to_string();
    for (answer, want) in [
        (sound[..sound.len() / 2].to_owned(), "is cut short"),
        (sound.replace("original", "tampered"), "claims the digest"),
        (sound.replace("\"format\":1", "\"format\":2"), "upgrade"),
        (
            sound.replace("\"service\"", &format!("{:?}", FakeService::TICKET)),
            "not in Rivet's protocol",
        ),
        ("<html>".to_owned(), "not in Rivet's protocol"),
        (unchanged, "does not hold"),
        (catalog_answer(&host, json!({})), "did not say where"),
    ] {
        let _service = FakeService::start(&host, move |_, _| respond(200, answer.clone()));
        host.run().ran().fails_with(want).never_shows(FakeService::TICKET);
        host.assert_untouched();
    }
}

#[test]
fn an_asset_with_the_wrong_digest_fails_the_run_before_its_first_change() {
    for wrong in ["the paylaod", "the", "the payload, and more"] {
        let (host, sound) = host();
        let _service = FakeService::start(&host, move |request, _| match request.uri().path() {
            COMPILE => respond(200, sound.clone()),
            _ => respond(200, wrong),
        });
        host.run().ran().fails_with("file.payload").says(&Digest::of(PAYLOAD).to_string());
        host.assert_untouched();
        assert!(host.files("state/assets").is_empty());
        host.run().arg("--offline").ran().fails_with("no saved catalog");
    }
}

#[test]
fn refusals_and_redirects_are_never_retried() {
    for (status, code) in
        [(401, "unauthenticated"), (403, "forbidden"), (422, "compile_error"), (307, "")]
    {
        let host = Host::with_site("");
        let service = FakeService::start(&host, move |_, _| refusal(status, code));
        host.run().ran().fails_with(&format!("answered {status}")).says("(request r-1)");
        assert_eq!(service.requests("/"), 1);
    }
}

#[test]
fn a_busy_service_is_left_alone_for_as_long_as_it_asks() {
    let (host, sound) = host();
    let times = Arc::new(Mutex::new(Vec::new()));
    let seen = Arc::clone(&times);
    let _service = FakeService::start(&host, move |request, earlier| {
        seen.lock().unwrap().push(Instant::now());
        let mut response = match (request.uri().path(), earlier) {
            (_, 0) => busy(1),
            (COMPILE, _) => respond(200, sound.clone()),
            (REPORTS, _) => respond(200, r#"{"stored": true}"#),
            _ => respond(200, PAYLOAD),
        };
        response.headers_mut().insert("rivet-reports", "accepted".parse().unwrap());
        response
    });
    host.run().ran().changes(2).says("trying again").never_shows("kept for later");
    let times = times.lock().unwrap();
    assert_eq!(times.len(), 6, "the catalog, the asset and the report, each twice");
    assert!(times.chunks(2).all(|pair| pair[1] - pair[0] >= Duration::from_secs(1)));

    let service = FakeService::start(&host, |_, _| busy(120));
    host.run().ran().fails_with("503");
    assert_eq!(service.requests(COMPILE), 1);
}

#[test]
fn an_applicant_waits_for_a_busy_service_too() {
    let host = Host::with_site("");
    let times = Arc::new(Mutex::new(Vec::new()));
    let seen = Arc::clone(&times);
    let service = FakeService::start(&host, move |_, earlier| {
        seen.lock().unwrap().push(Instant::now());
        if earlier == 0 { busy(1) } else { refusal(403, "node_refused") }
    });
    let config = host.read("agent.hcl").replace("authentication {", "attestation {");
    host.write("agent.hcl", config.replace("\"oidc\"", "\"join_token\"\nverifier = \"v\""));
    host.run().ran().fails_with("answered 403").says("trying again");
    assert_eq!(service.requests("/v1/attest/challenge"), 2);
    let times = times.lock().unwrap();
    assert!(times[1] - times[0] >= Duration::from_secs(1));
}

#[test]
fn an_unknown_ticket_starts_the_run_over_once() {
    for forgetful in [1, 2] {
        let (host, sound) = host();
        let service =
            FakeService::start(&host, move |request, earlier| match request.uri().path() {
                COMPILE => respond(200, sound.clone()),
                _ if earlier < forgetful => refusal(404, "unknown_ticket"),
                _ if request.headers()["rivet-ticket"] != FakeService::TICKET => {
                    refusal(403, "forbidden")
                }
                _ => respond(200, PAYLOAD),
            });
        let ran = host.run().ran().never_shows(FakeService::TICKET);
        assert_eq!(service.requests(COMPILE), 2);
        host.assert_state_lacks(FakeService::TICKET);
        host.assert_state_lacks(FakeService::TOKEN);
        if forgetful == 1 {
            ran.changes(2);
        } else {
            ran.fails_with("unknown_ticket");
            host.assert_untouched();
        }
    }
}

#[test]
fn r3_a_run_that_starts_over_takes_code_and_assets_from_the_new_release_alone() {
    let (host, old) = host();
    host.set_site(&host.read("site/main.hcl").replace("original", "newer"));
    host.write("site/payload.bin", "newer payload");
    let digest = Digest::of("newer payload").to_string();
    let new = catalog_answer(&host, json!({&digest: {"type": "service"}}));
    let _service =
        FakeService::start(&host, move |request, earlier| match (request.uri().path(), earlier) {
            (COMPILE, 0) => respond(200, old.clone()),
            (COMPILE, _) => respond(200, new.clone()),
            (path, _) if path.ends_with(&digest) => respond(200, "newer payload"),
            _ => refusal(404, "unknown_ticket"),
        });
    host.run().ran().changes(2);
    assert_eq!(
        host.files("root").into_values().collect::<Vec<_>>(),
        [&b"newer"[..], b"newer payload"]
    );
}

#[test]
fn r1_a_silent_server_times_out_and_frees_the_lock() {
    let host = Host::with_site("");
    let (done, wait) = mpsc::channel::<()>();
    let wait = Mutex::new(wait);
    let service = FakeService::start(&host, move |_, _| {
        let _ = wait.lock().unwrap().recv();
        respond(500, "")
    });
    let ran = host.run().ran();
    drop(done);
    ran.fails_with(&format!("{}: no answer in time", service.url()));
    host.apply().args(["--lock-timeout", "0s"]).ran().changes(0);
}

#[test]
fn a_run_that_waits_on_the_network_stops_when_told() {
    let host = Host::with_site("");
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    listener.set_nonblocking(true).unwrap();
    let url = FakeService::start(&host, |_, _| respond(500, "")).url();
    let silent = format!("https://{}", listener.local_addr().unwrap());
    host.write("agent.hcl", host.read("agent.hcl").replace(&url, &silent));
    let run = host.run().start();
    let connection = Mutex::new(None);
    wait_until("the host connects", || {
        listener
            .accept()
            .is_ok_and(|accepted| connection.lock().unwrap().replace(accepted).is_none())
    });
    run.signal(Signal::TERM);
    run.wait().fails_with("interrupted before any change");
}

#[test]
fn only_the_eight_latest_catalogs_are_kept() {
    let host = Host::with_site("");
    let answer = catalog_answer(&host, json!({}));
    let _service = FakeService::start(&host, move |_, _| respond(200, answer.clone()));
    for number in 0..9 {
        host.run().args(["--environment", &format!("branch-{number}")]).ran().succeeds();
    }
    assert_eq!(host.files("state/catalogs").len(), 8);
    host.run()
        .args(["--offline", "--environment", "branch-0"])
        .ran()
        .fails_with("no saved catalog");
    host.run().args(["--offline", "--environment", "branch-1"]).ran().succeeds();
}
