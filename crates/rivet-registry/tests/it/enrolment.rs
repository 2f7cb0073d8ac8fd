//! The contract of `NodeStore`.

use futures_util::future::join_all;
use rivet_identity::store::{
    Basis, Conflict, Enrolment, KeyFingerprint, NodeRecord, NodeStore, SingleUse, Standing,
    TokenRecord, TokenUse,
};
use rivet_protocol::JoinKey;
use rivet_registry::TokenUses;
use rivet_testkit::MemoryNodeStore;
use serde_json::json;

use crate::database::{Database, at, eventually};

crate::contract!(
    random_calls_get_the_answers_of_the_model,
    one_of_a_hundred_on_two_replicas_gets_a_one_use_token,
    one_of_a_hundred_on_two_replicas_gets_a_new_name,
    revocations_and_retired_keys_reach_another_replica,
);

fn key(number: u8) -> KeyFingerprint {
    KeyFingerprint([number; 32])
}

fn claims() -> rivet_identity::Claims {
    serde_json::from_value(json!({"text": "'\0$1\"é", "large": u64::MAX})).unwrap()
}

pub(crate) fn enrolment(name: &str, node_key: u8, now: u64) -> Enrolment {
    let node = NodeRecord {
        name: name.into(),
        verifier: "v".into(),
        origin: "origin".into(),
        key: key(node_key),
        bound: true,
        claims: claims(),
        enrolled_at: at(now),
        attested_at: at(now),
        expires_at: None,
        rebind_until: None,
    };
    Enrolment { node, basis: Basis::Proof, single_use: None }
}

fn token(number: u8, max_uses: u32) -> TokenRecord {
    TokenRecord {
        key: JoinKey([number; 32]),
        name: format!("token-{number}"),
        verifier: "v".into(),
        workload_id: number.is_multiple_of(2).then(|| "web".into()),
        claims: claims(),
        created_by: Some("ops@example.com".into()),
        expires_at: Some(at(9000)),
        max_uses,
        revoked: false,
    }
}

fn using(token: &TokenRecord) -> Basis {
    Basis::Token(TokenUse { key: token.key, max_uses: token.max_uses, expires_at: None })
}

async fn random_calls_get_the_answers_of_the_model(database: Database) {
    let (registry, model) = (database.replica(), MemoryNodeStore::default());
    macro_rules! agree {
        ($($call:tt)*) => {{
            let answer = registry.$($call)*.await.unwrap();
            assert_eq!(answer, model.$($call)*.await.unwrap());
            answer
        }};
    }
    // The last is a manifest's, which has no record.
    let tokens = [token(0, 1), token(1, 3), token(2, 40), token(3, 2)];
    for token in &tokens[..3] {
        agree!(create_token(token.clone()));
    }
    let (mut random, mut outcomes) =
        (fastrand::Rng::with_seed(7), std::collections::HashSet::new());
    for now in (1..=600).map(|step| step * 100) {
        let name = format!("attested:v:it's/{}", random.u8(..8));
        let token = &tokens[random.usize(..4)];
        match random.u8(..20) {
            0 => _ = agree!(revoke(&name, at(now))),
            1..=3 => _ = agree!(restore(&name)),
            4 => _ = agree!(forget(&name, at(now))),
            5 => agree!(expire(at(now))),
            6 if now > 40_000 => _ = agree!(revoke_token(&token.name)),
            _ => {
                let mut request = enrolment(&name, random.u8(..6), now);
                request.node.origin = format!("origin-{}", random.u8(..2));
                request.node.bound = random.u8(..8) == 0;
                request.node.expires_at = (!request.node.bound).then(|| at(now + 1000));
                request.basis =
                    [Basis::Proof, Basis::Renewal, using(token)][random.usize(..3)].clone();
                request.single_use = random.bool().then(|| SingleUse {
                    id: [random.u8(..20); 32],
                    expires_at: at(now + 2000),
                    repeatable: random.bool(),
                });
                let outcome = agree!(enrol(request.clone()));
                outcomes.insert(outcome.as_ref().err().map(std::mem::discriminant));
            }
        }
        let some_key = key(random.u8(..6));
        agree!(node(&name));
        agree!(node_with_key("v", some_key));
        agree!(node_with_key("another", some_key));
        agree!(token(token.key));
    }
    assert!(outcomes.len() >= 8, "only {} kinds of outcome were tried", outcomes.len());
}

/// Enrols them all at once, on two replicas by turns, and returns the refusals.
async fn race(database: &Database, requests: impl Iterator<Item = Enrolment>) -> Vec<Conflict> {
    let replicas = [database.replica(), database.replica()];
    let calls = requests.zip(replicas.iter().cycle()).map(|(it, replica)| replica.enrol(it));
    join_all(calls).await.into_iter().filter_map(|outcome| outcome.unwrap().err()).collect()
}

async fn one_of_a_hundred_on_two_replicas_gets_a_one_use_token(database: Database) {
    let (registry, token) = (database.replica(), token(1, 1));
    registry.create_token(token.clone()).await.unwrap();
    let requests =
        (0..100).map(|n| Enrolment { basis: using(&token), ..enrolment(&n.to_string(), n, 1) });
    assert_eq!(race(&database, requests).await, vec![Conflict::TokenUsedUp; 99]);
    assert_eq!(registry.tokens().await.unwrap(), [TokenUses { token, uses: 1 }]);
}

async fn one_of_a_hundred_on_two_replicas_gets_a_new_name(database: Database) {
    let requests = (0..100).map(|n| enrolment("web", n, 1));
    assert_eq!(race(&database, requests).await, vec![Conflict::OtherKey; 99]);
}

async fn revocations_and_retired_keys_reach_another_replica(database: Database) {
    let (here, there) = (database.replica(), database.replica());
    assert_eq!(there.standing("web", None), Standing::Good);
    here.revoke("web", at(1)).await.unwrap();
    eventually("revoked", || there.standing("web", None) == Standing::Revoked).await;
    assert_eq!(database.replica().standing("web", None), Standing::Revoked);
    here.restore("web").await.unwrap();
    eventually("restored", || there.standing("web", None) == Standing::Good).await;

    here.enrol(enrolment("web", 1, 1)).await.unwrap().unwrap();
    here.forget("web", at(2)).await.unwrap();
    here.enrol(enrolment("web", 2, 3)).await.unwrap().unwrap();
    eventually("retired", || there.standing("web", Some(key(1))) == Standing::KeyRetired).await;
    assert_eq!(there.standing("web", Some(key(2))), Standing::Good);
}
