//! What a credential may say, and the keys that check it.

use rivet_testkit::{TestIssuer, TokenBuilder};
use serde_json::json;

use super::{Capped, SITE, assert_over, padded};
use crate::harness::{Deployment, MTLS, ROLE_OID, Reply, SHOW_TRUSTED};

/// A service that admits `issuer`'s usual subject and those that start with `long:`, with these
/// lines as the `limits` block.
pub(super) async fn trusting(issuer: &TestIssuer, limits: &str) -> Capped {
    let deployment = Deployment::serving(&format!("{SITE}\n{SHOW_TRUSTED}")).await;
    let mut config = issuer.oidc_block(&deployment.folder);
    for (key, subject) in [("principal", TestIssuer::SUBJECT), ("principal_prefix", "long:")] {
        config += &format!(
            "allow \"{key}\" {{\n {key} = \"oidc:{}:{subject}\"\n\
             environments = [\"production\"]\n}}\n",
            issuer.issuer(),
        );
    }
    deployment.configure(&format!("{config}limits {{\n{limits}\n}}"));
    Capped::of(deployment)
}

async fn show(service: &Capped, token: TokenBuilder) -> Reply {
    service.host(None).with_token(token.sign()).compile_with(json!({"n": 1})).await
}

#[track_caller]
fn assert_rejected(service: &Capped, reply: &Reply, reason: &str) {
    reply.refused(401, "unauthenticated");
    assert_eq!(service.line_of(reply)["reason"], reason);
}

#[tokio::test]
async fn trusted_may_be_as_large_as_the_limit_and_no_larger() {
    let issuer = TestIssuer::new();
    for (limits, most) in [("", 64 << 10), ("trusted_bytes = 1000", 1000)] {
        let service = trusting(&issuer, limits).await;
        let ask = |bytes| show(&service, issuer.token().claim("pad", "x".repeat(bytes)));
        let size = |reply: Reply| reply.output("trusted").to_string().len();
        let room = most - size(ask(0).await);
        assert_eq!(size(ask(room).await), most);
        // The second is about the most that a token can carry.
        for bytes in [room + 1, 72_000] {
            assert_over(&ask(bytes).await, 401, "unauthenticated", "trusted_bytes");
        }
    }
}

#[tokio::test]
async fn a_tokens_subject_and_a_nodes_name_are_bounded() {
    let issuer = TestIssuer::new();
    let (oidc, mtls) = (trusting(&issuer, "").await, Capped::start("").await);
    let subject = |bytes| show(&oidc, issuer.token().subject(&format!("{:x<bytes$}", "long:")));
    let name = async |bytes| mtls.node(&"x".repeat(bytes)).compile_with(json!({"n": 1})).await;
    assert_eq!(subject(1024).await.output("n"), 1);
    assert_eq!(name(1024).await.output("n"), 1);
    for bytes in [1025, 30_000] {
        assert_rejected(&oidc, &subject(bytes).await, "invalid_claim");
        assert_rejected(&mtls, &name(bytes).await, "invalid_node_uri");
    }
}

#[tokio::test]
async fn trusted_extensions_are_bounded_in_number_and_size() {
    let deployment = Deployment::serving(SHOW_TRUSTED).await;
    let mapping = |count: usize| {
        let more: String = (1..count).map(|n| format!("e{n} = \"{ROLE_OID}.{n}\"\n")).collect();
        MTLS.replace("role =", &format!("{more}role ="))
    };
    deployment.configure(&mapping(64));
    let service = Capped::of(deployment);
    let ask = async |bytes| {
        let node = service.deployment.node_ca.node("web").extension(ROLE_OID, &"x".repeat(bytes));
        service.host(Some(&node.issue())).compile().await
    };
    assert_eq!(ask(4096).await.output("trusted")["claims"]["extensions"]["role"], "x".repeat(4096));
    for bytes in [4097, 60_000] {
        assert_rejected(&service, &ask(bytes).await, "invalid_extension");
    }
    for count in [65, 5000] {
        service.deployment.configure(&mapping(count));
        service.signal(rustix::process::Signal::HUP);
        let words = format!("{count} extensions are mapped, and the limit is 64");
        service.wait_until(|| service.log().contains(&words).then_some(()));
    }
}

#[tokio::test]
async fn an_issuers_key_set_is_bounded_in_keys_and_size() {
    let issuer = TestIssuer::new();
    for (keys, bytes, refusal) in [
        (100, 1 << 20, None),
        (101, 0, Some("the limit is 100")),
        (2000, 0, Some("the limit is 100")),
        (1, (1 << 20) + 1, Some("1048576")),
        (1, 256 << 20, Some("1048576")),
    ] {
        let set = json!({"keys": vec![issuer.jwks()["keys"][0].take(); keys]});
        issuer.answer_with(200, padded(set, bytes));
        let service = trusting(&issuer, "").await;
        let reply = show(&service, issuer.token()).await;
        match refusal {
            None => assert_eq!(reply.output("n"), 1),
            Some(words) => {
                reply.refused(503, "unavailable");
                let cause = service.wait_for("cannot fetch the issuer's keys")["cause"].to_string();
                assert!(cause.contains(words), "{cause}");
            }
        }
    }
}
