//! Providers' real key sets and tokens, read from the folder in `RIVET_TEST_SAMPLES`.

use std::path::{Path, PathBuf};
use std::{env, fs};

use rivet_identity::Rejection;
use rivet_identity::jwt::KeySet;
use rivet_testkit::{TestClock, TestFolder, TestIssuer};

use crate::support::{bearer, load};

pub(crate) fn samples() -> PathBuf {
    let folder = env::var_os("RIVET_TEST_SAMPLES").expect("RIVET_TEST_SAMPLES names the samples");
    Path::new(&folder).join("attestation")
}

pub(crate) fn sample(name: &str) -> String {
    let path = samples().join(name);
    fs::read_to_string(&path).unwrap_or_else(|error| panic!("{}: {error}", path.display()))
}

#[test]
#[ignore = "needs the samples"]
fn every_key_of_each_providers_set_is_usable() {
    for provider in
        ["google", "google-iap-es256", "azure-v1", "azure-v2", "github-actions", "kubernetes"]
    {
        let document = sample(&format!("jwks/{provider}.json"));
        let listed: serde_json::Value = serde_json::from_str(&document).unwrap();
        let usable = KeySet::parse(document.as_bytes()).unwrap().len();
        assert_eq!(usable, listed["keys"].as_array().unwrap().len(), "{provider}");
    }
}

#[tokio::test]
#[ignore = "needs the samples"]
async fn a_token_that_google_signed_off_a_vm_passes_as_oidc_and_not_as_gcp() {
    const AUDIENCE: &str = "https://example.com/path";

    let (folder, mirror) = (TestFolder::new(), TestIssuer::google());
    mirror.answer_with(200, sample("jwks/google.json"));
    let (token, then) = (sample("google/id-token.jwt"), TestClock::at(1_587_626_300).now());

    let block = mirror.oidc_block(&folder).replace("\"rivet\"", &format!("{AUDIENCE:?}"));
    let oidc = load(&folder, &block).unwrap();
    assert_eq!(
        bearer(&oidc, &token, then).await.unwrap().principal().as_str(),
        "oidc:https://accounts.google.com:104029292853099978293"
    );
    let today = bearer(&oidc, &token, TestClock::new().now()).await;
    assert_eq!(today.unwrap_err().code(), "token_expired");

    let gcp = load(&folder, &mirror.gcp_block(&folder, AUDIENCE)).unwrap();
    assert_eq!(bearer(&gcp, &token, then).await, Err(Rejection::NotAnInstance));
}

#[tokio::test]
#[ignore = "needs the samples"]
async fn the_rfc_7515_examples_have_good_signatures_and_no_audience() {
    use rivet_identity::jwt::{Algorithm, JwtVerifier, KeyCache, TokenPolicy, UnverifiedToken};

    for name in ["a2-rs256", "a3-es256"] {
        let keys = KeySet::parse(sample(&format!("rfc7515/{name}.jwks.json")).as_bytes()).unwrap();
        let policy = TokenPolicy::new("joe", &"rivet".to_owned().into()).unwrap();
        let policy = TokenPolicy { algorithms: Algorithm::ALL, ..policy };
        let verifier = JwtVerifier::new(policy, KeyCache::fixed(keys));
        let token = sample(&format!("rfc7515/{name}.jws"));
        let token = UnverifiedToken::parse(token.trim()).unwrap();
        // The audience is looked at only once the signature has passed.
        let outcome = verifier.verify(token, TestClock::at(1_300_819_000).now()).await;
        assert_eq!(outcome.err(), Some(Rejection::MissingClaim("aud".into())), "{name}");
    }
}
