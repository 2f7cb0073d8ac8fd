//! The checks that every token meets, through `type = "oidc"`.

use std::time::Duration;

use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use rivet_config::Located;
use rivet_identity::jwt::{Algorithm, JwtVerifier, KeyCache, KeySet, TokenPolicy, UnverifiedToken};
use rivet_identity::{Authenticator, Rejection, RejectionKind, UnixTime};
use rivet_testkit::{HOUR, TestClock, TestFolder, TestIssuer};
use serde_json::{Value, json};

use crate::support::{bearer, invalid, load, missing};

const NOW: u64 = 1_800_000_000;

fn setup() -> (TestIssuer, Authenticator) {
    let (folder, issuer) = (TestFolder::new(), TestIssuer::new());
    let authenticator = load(&folder, &issuer.oidc_block(&folder)).unwrap();
    (issuer, authenticator)
}

fn at(seconds: u64) -> UnixTime {
    TestClock::at(seconds).now()
}

#[tokio::test]
async fn tokens_at_the_edge_of_each_rule_are_accepted() {
    let (issuer, authenticator) = setup();
    let token = || issuer.token().issued_at(at(NOW));
    let cases = [
        ("exactly an hour", token()),
        ("its last second", token().issued_at(at(NOW - 3599))),
        ("an issuer a minute ahead", token().issued_at(at(NOW + 60)).claim("nbf", NOW + 60)),
        ("nbf long before iat", token().claim("nbf", NOW - 600)),
        ("one of several audiences", token().claim("aud", json!(["billing", "rivet"]))),
        ("fractional times", token().claim("iat", 1.8e9 + 0.25).claim("exp", 1.8e9 + 3600.25)),
        ("no key id", token().header("kid", Value::Null)),
    ];
    for (name, token) in cases {
        let identity = bearer(&authenticator, &token.sign(), at(NOW)).await.expect(name);
        assert_eq!(identity.principal().as_str(), "oidc:https://identity.example.com:rivet-agent");
        assert_eq!(identity.node().as_str(), identity.principal().as_str());
    }
}

#[tokio::test]
async fn each_spoilt_token_has_its_own_rejection() {
    use Rejection::*;

    let ((issuer, authenticator), stranger, now) = (setup(), TestIssuer::new(), at(NOW));
    let token = || issuer.token().issued_at(now);
    let algorithm =
        |name: &str| WrongAlgorithm { found: format!("{name:?}"), expected: "RS256".into() };
    let audience =
        |found: &str| WrongAudience { found: format!("{found:?}"), expected: "rivet".into() };
    let time = |claim| invalid(claim, "a number of seconds since 1970");
    let subject = || invalid("sub", "a string of 1 to 1024 bytes without control characters");
    let own_key = stranger.jwks()["keys"][0].clone();
    let cases = [
        (token().header("alg", "none"), algorithm("none")),
        (token().header("alg", "HS256"), algorithm("HS256")),
        (token().header("alg", "ES256"), algorithm("ES256")),
        (token().header("alg", Value::Null), MalformedToken("its header has no `alg`")),
        (token().header("kid", 7), MalformedToken("its `kid` is not a string")),
        (token().header("crit", json!(["b64"])), CriticalHeader),
        (token().signed_by(&stranger), BadSignature),
        (token().signed_by(&stranger).header("jwk", own_key), BadSignature),
        (token().signed_by(&stranger).header("jku", stranger.jwks_url()), BadSignature),
        (
            token().header("kid", "retired"),
            UnknownKey { key_id: "\"retired\"".into(), keys: issuer.jwks_url() },
        ),
        (
            token().claim("iss", "https://identity.example.com/"),
            WrongIssuer { found: "\"https://identity.example.com/\"".into() },
        ),
        (token().without("iss"), missing("iss")),
        (token().audience("billing"), audience("billing")),
        (token().claim("aud", json!([])), audience("[]")),
        (token().without("aud"), missing("aud")),
        (token().issued_at(at(NOW - 3600)), TokenExpired { expired_at: now, now }),
        (token().issued_at(at(NOW + 61)), TokenNotYetValid { valid_from: at(NOW + 61), now }),
        (token().claim("nbf", NOW + 61), TokenNotYetValid { valid_from: at(NOW + 61), now }),
        (token().claim("exp", NOW + 3601), LifetimeTooLong { seconds: 3601, limit: 3600 }),
        (token().lifetime(Duration::ZERO), invalid("exp", "after `iat`")),
        (token().without("exp"), missing("exp")),
        (token().without("iat"), missing("iat")),
        (token().claim("exp", "tomorrow"), time("exp")),
        (token().claim("exp", 1e300), time("exp")),
        (token().claim("iat", -1), time("iat")),
        (token().claim("nbf", Value::Null), time("nbf")),
        (token().without("sub"), missing("sub")),
        (token().subject(""), subject()),
        (token().subject("web\nforged log line"), subject()),
        (token().subject(&"a".repeat(1025)), subject()),
        (token().claim("sub", 7), subject()),
    ];
    for (token, want) in cases {
        let token = token.sign();
        let got = bearer(&authenticator, &token, now).await.expect_err(want.code());
        assert_eq!(got, want);
        assert_eq!(got.kind(), RejectionKind::Invalid);
        assert_eq!(got.public_message(), "the credential was not accepted");
        let told = format!("{got} {got:?}");
        assert!(token.split('.').all(|part| !told.contains(part)), "{told}");
    }
    assert_eq!(stranger.fetches(), 0, "a token cannot choose where keys come from");
}

#[tokio::test]
async fn what_is_not_a_jwt_is_refused_before_any_fetch() {
    use Rejection::{MalformedToken, TokenTooLarge};

    let (issuer, authenticator) = setup();
    let valid = issuer.token().sign();
    let [header, claims, signature] = valid.split('.').collect::<Vec<_>>()[..] else { panic!() };
    let deep = BASE64_URL_SAFE_NO_PAD.encode(format!("{{\"a\":{}", "[".repeat(50_000)));
    let cases = [
        (String::new(), MalformedToken("it does not have three parts")),
        (format!("{valid}.a.b"), MalformedToken("it does not have three parts")),
        (format!("W10.{claims}.{signature}"), MalformedToken("its header is not a JSON object")),
        (
            format!("{header}.{deep}.{signature}"),
            MalformedToken("its payload is not a JSON object"),
        ),
        (format!("{valid}=="), MalformedToken("its signature is not base64url")),
        ("a".repeat(98_305), TokenTooLarge { bytes: 98_305, limit: 98_304 }),
    ];
    for (token, want) in cases {
        assert_eq!(bearer(&authenticator, &token, UnixTime::now()).await, Err(want));
    }
    assert_eq!(issuer.fetches(), 0);
}

#[tokio::test]
async fn no_change_to_a_token_is_accepted() {
    let (issuer, authenticator) = setup();
    let valid = issuer.token().issued_at(at(NOW)).sign();
    let mut random = fastrand::Rng::with_seed(5);
    for _ in 0..1000 {
        let mut token = valid.clone();
        let place = random.usize(..token.len());
        match random.u8(..3) {
            0 => token.truncate(place),
            1 => token.insert(place, random.char(..)),
            _ => token.replace_range(place..=place, &random.alphanumeric().to_string()),
        }
        assert_eq!(
            bearer(&authenticator, &token, at(NOW)).await.is_ok(),
            token == valid,
            "{token}"
        );
    }
}

#[tokio::test]
async fn a_new_token_is_the_same_identity() {
    let (issuer, authenticator) = setup();
    let first = issuer.token().issued_at(at(NOW)).sign();
    let first = bearer(&authenticator, &first, at(NOW)).await.unwrap();
    issuer.rotate();
    let later = NOW + 2 * HOUR.as_secs();
    let second = issuer.token().issued_at(at(later)).claim("nbf", later).sign();
    assert_eq!(bearer(&authenticator, &second, at(later)).await, Ok(first));
}

#[tokio::test]
async fn the_log_is_told_how_to_mend_it_and_cannot_be_forged() {
    let (issuer, authenticator) = setup();
    let early = issuer.token().issued_at(at(NOW + 600)).sign();
    assert_eq!(
        bearer(&authenticator, &early, at(NOW)).await.unwrap_err().to_string(),
        "the token is not valid until 2027-01-15T08:10:00Z, and the time here is \
         2027-01-15T08:00:00Z; check this server's and the issuer's clocks for skew"
    );
    let noisy = issuer.token().claim("iss", "\n\u{1b}é".repeat(5000)).sign();
    let told = bearer(&authenticator, &noisy, at(NOW)).await.unwrap_err().to_string();
    assert!(told.len() < 1000 && !told.contains(char::is_control), "{told}");
}

#[tokio::test]
async fn a_policy_can_allow_ecdsa_with_fixed_keys() {
    let issuer = TestIssuer::new();
    issuer.rotate_to_es256();
    let policy = TokenPolicy::new(issuer.issuer(), &Located::from("rivet".to_owned())).unwrap();
    let keys = KeyCache::fixed(KeySet::parse(issuer.jwks().to_string().as_bytes()).unwrap());
    let verifier = JwtVerifier::new(TokenPolicy { algorithms: Algorithm::ALL, ..policy }, keys);

    let token = issuer.token().sign();
    let verified = verifier.verify(UnverifiedToken::parse(&token).unwrap(), UnixTime::now()).await;
    assert_eq!(verified.unwrap().name("sub"), Ok("rivet-agent"));

    let mislabelled = issuer.token().header("alg", "RS256").sign();
    let refused = verifier.verify(UnverifiedToken::parse(&mislabelled).unwrap(), UnixTime::now());
    assert_eq!(refused.await.unwrap_err().code(), "unknown_key");
}
