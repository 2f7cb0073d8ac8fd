//! Join tokens, challenges, and nodes that are bound to their keys.

use rivet_identity::attest::Attestor;
use rivet_identity::store::NodeStore;
use rivet_protocol::JoinToken;
use rivet_testkit::{Applicant, DAY, HOUR, MINUTE, manifest};
use serde_json::json;

use super::{Service, V, config, outcome};

#[tokio::test]
async fn a_token_gives_its_node_its_id_and_claims() {
    let (service, token) =
        Service::with_token(json!({"workloadID": "web/01", "claims": {"role": "web"}}));
    let issued = service.join(&Applicant::new(V), &token).await.unwrap();
    let identity = service.check_in(&issued.response.certificate).await.unwrap();
    assert_eq!(identity, issued.identity);
    assert_eq!(identity.principal().as_str(), "attested:v");
    assert_eq!(identity.node().as_str(), "attested:v:web/01");
    let claims = json!({
        "verifier": "v", "type": "join_token", "workload_id": "web/01",
        "labels": {"jointoken:workload:id": "web/01"}, "extensions": {"role": "web"},
    });
    assert_eq!(json!(identity.claims()), claims);
}

#[tokio::test]
async fn the_largest_claims_that_are_admitted_fit_in_a_certificate() {
    let claims = json!({"a": "a".repeat((12 << 10) - r#"{"a":""}"#.len())});
    let (service, token) =
        Service::with_token(json!({"workloadID": "\"".repeat(750), "claims": claims}));
    let issued = service.join(&Applicant::new(V), &token).await.unwrap();
    let identity = service.check_in(&issued.response.certificate).await.unwrap();
    assert_eq!(identity.claims()["extensions"], claims);
}

#[tokio::test]
async fn an_expired_used_up_or_unknown_token_is_refused() {
    let (service, token) = Service::with_token(json!({"maxUses": 2}));
    let first = service.join(&Applicant::new(V), &token).await.unwrap();
    let second = service.join(&Applicant::new(V), &token).await.unwrap();
    assert_ne!(first.response.node, second.response.node);
    assert_eq!(outcome(service.join(&Applicant::new(V), &token).await), "join_token_used_up");
    let unknown = JoinToken::generate();
    assert_eq!(outcome(service.join(&Applicant::new(V), &unknown).await), "unknown_join_token");

    let (service, token) = Service::with_token(json!({"expireAt": "2020-01-01T00:00:00Z"}));
    assert_eq!(outcome(service.join(&Applicant::new(V), &token).await), "join_token_expired");
    assert_eq!(service.store.rows(), 0, "challenges and refusals store nothing");
}

#[tokio::test]
async fn a_token_is_good_only_at_its_own_verifier() {
    let token = JoinToken::generate();
    let verifier = |name| manifest("Verifier", name, &json!({"joinToken": {}}));
    let terms = manifest("JoinToken", "t", &json!({"token": token.expose(), "verifier": V}));
    let service = Service::load(&(verifier(V) + &verifier("admins") + &terms), None).unwrap();
    assert_eq!(
        outcome(service.join(&Applicant::new("admins"), &token).await),
        "unknown_join_token"
    );
}

#[tokio::test]
async fn a_challenge_is_good_once_briefly_and_for_one_key() {
    let (service, token) = Service::with_token(json!({"maxUses": 9}));
    let (host, thief) = (Applicant::new(V), Applicant::new(V));
    let challenge = service.challenge(&host);
    assert_ne!(challenge.nonce, service.challenge(&host).nonce);
    let request = host.join(&token, &challenge);

    assert_eq!(
        outcome(service.attest(&thief.attest(request.proof.clone())).await),
        "foreign_challenge"
    );
    let mut elsewhere = challenge.clone();
    elsewhere.audience = "another service".into();
    assert_eq!(outcome(service.attest(&host.join(&token, &elsewhere)).await), "bad_answer");
    assert_eq!(outcome(service.attest(&request).await), "admitted");
    assert_eq!(outcome(service.attest(&request).await), "replayed");

    let late = host.join(&token, &service.challenge(&host));
    service.clock.advance(2 * MINUTE);
    assert_eq!(outcome(service.attest(&late).await), "challenge_expired");
}

#[tokio::test]
async fn another_replica_takes_the_answer() {
    let (service, token) = Service::with_token(json!({}));
    let (replica, host) =
        (Attestor::new(&config(&service.folder), None).unwrap(), Applicant::new(V));
    let challenge = replica.challenge(&host.challenge(), service.clock.now()).unwrap();
    assert_eq!(outcome(service.attest(&host.join(&token, &challenge)).await), "admitted");
}

#[tokio::test]
async fn a_lost_reply_and_a_month_switched_off_strand_nobody() {
    let soon = jiff::Timestamp::now() + jiff::SignedDuration::from_hours(1);
    let (service, token) = Service::with_token(json!({"expireAt": soon.to_string()}));
    let host = Applicant::new(V);
    let lost = service.join(&host, &token).await.unwrap();
    let node = lost.response.node;

    service.clock.advance(31 * DAY);
    service.store.expire(service.clock.now()).await.unwrap();
    assert_eq!(outcome(service.check_in(&lost.response.certificate).await), "certificate_expired");
    assert_eq!(service.join(&host, &token).await.unwrap().response.node, node);

    service.rewrite(&manifest("Verifier", V, &json!({"joinToken": {}})));
    assert_eq!(service.renew(&host, None).await.unwrap().response.node, node);
    let renewed = service.renew(&host, Some(&node)).await.unwrap();
    assert_eq!(service.check_in(&renewed.response.certificate).await.unwrap(), lost.identity);
    assert_eq!(outcome(service.renew(&Applicant::new(V), Some(&node)).await), "not_bound");
}

#[tokio::test]
async fn forget_lets_one_new_key_bind_within_an_hour() {
    let (service, token) = Service::with_token(json!({"workloadID": "db"}));
    let [old, new, third] = [V; 3].map(Applicant::new);
    let first = service.join(&old, &token).await.unwrap();
    assert_eq!(outcome(service.join(&new, &token).await), "bound_to_another_key");

    service.store.forget("attested:v:db", service.clock.now()).await.unwrap();
    service.clock.advance(HOUR);
    assert_eq!(outcome(service.join(&new, &token).await), "bound_to_another_key");

    service.store.forget("attested:v:db", service.clock.now()).await.unwrap();
    let renewed = service.renew(&old, None).await.unwrap();
    assert_eq!(service.join(&new, &token).await.unwrap().identity, first.identity);
    assert_eq!(outcome(service.join(&third, &token).await), "bound_to_another_key");
    assert_eq!(outcome(service.check_in(&renewed.response.certificate).await), "key_retired");
    assert_eq!(outcome(service.join(&old, &token).await), "key_retired");
}

#[tokio::test]
async fn a_revoked_node_is_shut_out_until_it_is_restored() {
    let (service, token) = Service::with_token(json!({"workloadID": "db"}));
    let host = Applicant::new(V);
    let certificate = service.join(&host, &token).await.unwrap().response.certificate;
    service.store.revoke("attested:v:db", service.clock.now()).await.unwrap();
    service.store.forget("attested:v:db", service.clock.now()).await.unwrap();
    assert_eq!(outcome(service.check_in(&certificate).await), "node_revoked");
    assert_eq!(outcome(service.renew(&host, None).await), "node_revoked");
    assert_eq!(outcome(service.join(&Applicant::new(V), &token).await), "node_revoked");
    service.store.restore("attested:v:db").await.unwrap();
    assert_eq!(outcome(service.check_in(&certificate).await), "admitted");
}
