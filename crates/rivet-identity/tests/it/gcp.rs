//! `type = "gcp"`.

use rivet_identity::{Authenticator, Mechanism, Rejection, UnixTime};
use rivet_testkit::{GcpInstance, HOUR, TestFolder, TestIssuer};
use serde_json::json;

use crate::support::{bearer, invalid, load, missing};

const AUDIENCE: &str = "https://rivet.example.com";

fn setup(project: &str) -> (TestIssuer, Authenticator) {
    let (folder, google) = (TestFolder::new(), TestIssuer::google());
    let block = google.gcp_block(&folder, AUDIENCE).replace("example-project", project);
    (google, load(&folder, &block).unwrap())
}

#[tokio::test]
async fn a_vm_is_named_by_project_zone_and_id() {
    let (google, authenticator) = setup("example.com:legacy");
    let vm = GcpInstance { project_id: "example.com:legacy".into(), ..GcpInstance::default() };
    let token = (vm.token(&google, AUDIENCE))
        .without("google/compute_engine/license_id")
        .without("google/compute_engine/instance_confidentiality")
        .without("google/compute_engine/instance_creation_timestamp");
    let identity = bearer(&authenticator, &token.sign(), UnixTime::now()).await.unwrap();
    assert_eq!(identity.principal().as_str(), format!("gcp:service-account:{}", vm.email));
    assert_eq!(
        identity.node().as_str(),
        "gcp:instance:example.com:legacy:us-central1-a:1234567890123456789"
    );
    assert_eq!(identity.claims()["google"]["compute_engine"].as_object().unwrap().len(), 5);
}

#[tokio::test]
async fn each_spoilt_token_has_its_own_rejection() {
    use Rejection::*;

    let (google, authenticator) = setup("example-project");
    let token = || GcpInstance::default().token(&google, AUDIENCE);
    let mut cases = vec![
        (token().without("google"), NotAnInstance),
        (token().claim("google/compute_engine", "yes"), NotAnInstance),
        (token().without("email"), missing("email")),
        (token().without("sub"), missing("sub")),
        (token().claim("email_verified", false), EmailNotVerified),
        (token().claim("email_verified", "true"), EmailNotVerified),
        (token().without("email_verified"), EmailNotVerified),
        (
            token().claim("google/compute_engine/project_id", "other-project"),
            WrongProject { found: "other-project".into() },
        ),
        (
            token().claim("iss", "accounts.google.com"),
            WrongIssuer { found: "\"accounts.google.com\"".into() },
        ),
        (
            token().audience("billing"),
            WrongAudience { found: "\"billing\"".into(), expected: AUDIENCE.into() },
        ),
        (token().lifetime(2 * HOUR), LifetimeTooLong { seconds: 7200, limit: 3600 }),
        (token().signed_by(&TestIssuer::google()), BadSignature),
    ];
    for field in ["project_id", "project_number", "zone", "instance_id", "instance_name"] {
        let spoilt = token().without(&format!("google/compute_engine/{field}"));
        cases.push((spoilt, missing(&format!("google.compute_engine.{field}"))));
    }
    for (field, value, expected) in [
        ("zone", json!("a:b"), "a zone's name"),
        ("instance_id", json!(123), "a string of digits"),
        ("instance_id", json!(""), "a string of digits"),
        ("project_number", json!("123"), "an unsigned whole number"),
        ("instance_creation_timestamp", json!(-1), "an unsigned whole number"),
        ("instance_confidentiality", json!(1.5), "an unsigned whole number"),
        ("license_id", json!("1000001"), "a list of strings"),
        ("license_id", json!([1_000_001]), "a list of strings"),
    ] {
        let spoilt = token().claim(&format!("google/compute_engine/{field}"), value);
        cases.push((spoilt, invalid(&format!("google.compute_engine.{field}"), expected)));
    }
    for (token, want) in cases {
        assert_eq!(bearer(&authenticator, &token.sign(), UnixTime::now()).await, Err(want));
    }
}

#[tokio::test]
async fn a_refused_vm_does_not_fall_through_to_an_oidc_block_for_google() {
    let (folder, google) = (TestFolder::new(), TestIssuer::google());
    let blocks = google.oidc_block(&folder) + &google.gcp_block(&folder, AUDIENCE);
    let authenticator = load(&folder, &blocks).unwrap();
    let foreign = GcpInstance { project_id: "other-project".into(), ..GcpInstance::default() };
    for (token, want) in [
        (GcpInstance::default().token(&google, AUDIENCE), Ok(Mechanism::Gcp)),
        (google.token(), Ok(Mechanism::Oidc)),
        (foreign.token(&google, AUDIENCE), Err("wrong_project")),
    ] {
        let got = bearer(&authenticator, &token.sign(), UnixTime::now()).await;
        assert_eq!(got.map(|identity| identity.mechanism()).map_err(|why| why.code()), want);
    }
}
