//! When an issuer's keys are fetched, and what happens when they cannot be.

use std::time::Duration;

use futures_util::future::join_all;
use rivet_identity::{Authenticator, Rejection, RejectionKind};
use rivet_testkit::{HOUR, MINUTE, TestCa, TestClock, TestFolder, TestIssuer, TokenBuilder};
use serde_json::json;

use crate::support::{bearer, load};

const SECOND: Duration = Duration::from_secs(1);

struct Scene {
    folder: TestFolder,
    issuer: TestIssuer,
    authenticator: Authenticator,
    clock: TestClock,
}

impl Scene {
    fn new() -> Self {
        let (folder, issuer) = (TestFolder::new(), TestIssuer::new());
        let authenticator = load(&folder, &issuer.oidc_block(&folder)).unwrap();
        Self { folder, issuer, authenticator, clock: TestClock::new() }
    }

    /// The code of the outcome, and the number of fetches so far.
    async fn send(&self, token: TokenBuilder) -> (&'static str, usize) {
        let token = token.issued_at(self.clock.now()).sign();
        let outcome = bearer(&self.authenticator, &token, self.clock.now()).await;
        (outcome.map_or_else(|why| why.code(), |_| "ok"), self.issuer.fetches())
    }

    async fn send_valid(&self) -> (&'static str, usize) {
        self.send(self.issuer.token()).await
    }
}

#[tokio::test]
async fn keys_are_refreshed_every_five_minutes_and_a_withdrawn_one_stops_working() {
    let scene = Scene::new();
    assert_eq!(scene.issuer.fetches(), 0, "nothing is contacted at start");
    let old = scene.issuer.token();
    assert_eq!(scene.send(old.clone()).await, ("ok", 1));
    scene.issuer.rotate();
    scene.issuer.retire_old_keys();
    scene.clock.advance(299 * SECOND);
    assert_eq!(scene.send(old.clone()).await, ("ok", 1));
    scene.clock.advance(SECOND);
    assert_eq!(scene.send(old).await, ("unknown_key", 2));
    assert_eq!(scene.send_valid().await, ("ok", 2));
}

#[tokio::test]
async fn unknown_keys_cause_one_refresh_in_thirty_seconds() {
    let scene = Scene::new();
    let unknown = |number: u32| scene.issuer.token().header("kid", format!("made-up-{number}"));
    assert_eq!(scene.send_valid().await, ("ok", 1));
    scene.issuer.rotate();
    assert_eq!(scene.send_valid().await, ("ok", 2), "a new key works at once");
    for number in 0..29 {
        scene.clock.advance(SECOND);
        assert_eq!(scene.send(unknown(number)).await, ("unknown_key", 2));
    }
    scene.clock.advance(SECOND);
    assert_eq!(scene.send(unknown(29)).await, ("unknown_key", 3));
    assert_eq!(scene.send(unknown(30)).await, ("unknown_key", 3));
}

#[tokio::test]
async fn one_fetch_serves_every_waiting_request() {
    let scene = Scene::new();
    let crowd = || join_all((0..50).map(|_| scene.send_valid()));
    assert_eq!(crowd().await, [("ok", 1); 50], "at first");
    scene.issuer.rotate();
    assert_eq!(crowd().await, [("ok", 2); 50], "after a rotation");
    scene.clock.advance(5 * MINUTE);
    assert_eq!(crowd().await, [("ok", 3); 50], "when the keys are old");
    scene.issuer.answer_with(500, "down");
    scene.clock.advance(5 * MINUTE);
    assert_eq!(crowd().await, [("ok", 4); 50], "when the fetch fails");
}

#[tokio::test]
async fn a_short_outage_does_not_stop_the_fleet_and_a_long_one_does() {
    let scene = Scene::new();
    assert_eq!(scene.send_valid().await, ("ok", 1));
    scene.issuer.answer_with(503, "down");
    scene.clock.advance(5 * MINUTE);
    assert_eq!(scene.send_valid().await, ("ok", 2));
    scene.clock.advance(29 * SECOND);
    assert_eq!(scene.send_valid().await, ("ok", 2), "a failing issuer is not hammered");
    let new_key = scene.issuer.token().header("kid", "new");
    assert_eq!(scene.send(new_key).await, ("keys_unavailable", 2), "such a host should retry");
    scene.clock.advance(HOUR - 30 * SECOND);
    assert_eq!(scene.send_valid().await.0, "ok");
    scene.clock.advance(SECOND);
    assert_eq!(scene.send_valid().await.0, "keys_unavailable");
    scene.issuer.recover();
    scene.clock.advance(5 * SECOND);
    assert_eq!(scene.send_valid().await.0, "ok");
}

#[tokio::test]
async fn a_reload_during_an_outage_keeps_the_keys() {
    let mut scene = Scene::new();
    assert_eq!(scene.send_valid().await, ("ok", 1));
    scene.issuer.answer_with(503, "down");
    let reloaded = load(&scene.folder, &scene.issuer.oidc_block(&scene.folder)).unwrap();
    reloaded.inherit_keys(&scene.authenticator);
    scene.authenticator = reloaded;
    assert_eq!(scene.send_valid().await, ("ok", 1));

    let elsewhere = TestIssuer::new();
    let moved = load(&scene.folder, &elsewhere.oidc_block(&scene.folder)).unwrap();
    moved.inherit_keys(&scene.authenticator);
    scene.authenticator = moved;
    assert_eq!(scene.send_valid().await.0, "unknown_key", "keys from another URL are not kept");
}

#[tokio::test]
async fn unusable_keys_do_not_spoil_the_set() {
    let scene = Scene::new();
    let mut good = scene.issuer.jwks()["keys"][0].clone();
    good["x5c"] = json!(["not base64!"]);
    good.as_object_mut().unwrap().remove("alg");
    let like_good = |kid: &str, member: &str, value: &str| {
        let mut key = good.clone();
        (key["kid"], key[member]) = (kid.into(), value.into());
        key
    };
    let keys = json!({"keys": [
        null,
        {"kty": "AKP", "alg": "ML-DSA-44", "pub": "AAAA"},
        {"kty": "OKP", "crv": "X25519", "x": "AAAA"},
        {"kty": "EC", "crv": "P-256", "x": "", "y": ""},
        {"kty": "oct", "k": "c2VjcmV0"},
        like_good("empty", "n", ""),
        like_good("short", "n", "AQAB"),
        like_good("encrypts", "use", "enc"),
        like_good("wraps", "alg", "RSA-OAEP"),
        good,
    ]});
    scene.issuer.answer_with(200, format!("\u{feff}{keys}\r\n"));
    assert_eq!(scene.send_valid().await.0, "ok");
    for kid in ["empty", "short", "encrypts", "wraps"] {
        assert_eq!(scene.send(scene.issuer.token().header("kid", kid)).await.0, "unknown_key");
    }
}

#[tokio::test]
async fn a_bad_answer_is_an_outage_with_its_cause() {
    let scene = Scene::new();
    let many = json!({"keys": vec![json!({}); 101]}).to_string();
    for (status, body, cause) in [
        (404, String::new(), "404"),
        (302, String::new(), "302"),
        (200, "<html>".into(), "not a JWKS"),
        (200, many, "101 keys"),
        (200, " ".repeat(2 << 20), "1048576"),
    ] {
        scene.issuer.answer_with(status, body);
        scene.clock.advance(MINUTE);
        let token = scene.issuer.token().sign();
        let got = bearer(&scene.authenticator, &token, scene.clock.now()).await.unwrap_err();
        assert_eq!(got.kind(), RejectionKind::Unavailable);
        assert!(got.to_string().contains(cause), "{got}");
    }
}

#[tokio::test]
async fn keys_are_not_taken_from_a_server_that_the_ca_did_not_certify() {
    let Scene { folder, issuer, clock, .. } = Scene::new();
    let block = issuer.oidc_block(&folder);
    let ca_file = block.lines().find(|line| line.contains("jwks_ca_file")).unwrap();
    folder.write("other.pem", TestCa::new("Another CA").pem());
    let authenticator = load(&folder, &block.replace(ca_file, "jwks_ca_file = \"other.pem\""));
    let got = bearer(&authenticator.unwrap(), &issuer.token().sign(), clock.now()).await;
    assert!(matches!(got, Err(Rejection::KeysUnavailable { .. })), "{got:?}");
    assert_eq!(issuer.fetches(), 0);
}
