//! Tokens and their claims, at each of the seven verifiers that take one, and issuers' key sets.
//!
//! An input is a header, a line feed and the claims, and is signed as it is. Five verifiers can
//! only fetch their keys, and do so once, from this process.

use std::rc::Rc;

use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use rivet_identity::VerifiedIdentity;
use rivet_identity::jwt::KeySet;
use rivet_protocol::{Proof, Token};
use rivet_testkit::{
    Applicant, AzureVm, GcpInstance, GithubJob, TestIssuer, TokenBuilder, manifest,
};
use serde_json::{Value, json};

use crate::Entry;
use crate::service::{NOW, Service, TokenKey};

const GOOGLE: &str = "https://accounts.google.com";
const PROJECT: &str = "/google/compute_engine/project_id";
const INSTANCE: &str = "/google/compute_engine/instance_id";

type Verify = Rc<dyn Fn(&str) -> Option<VerifiedIdentity>>;

/// A verifier, and what must be so of the tokens that it accepts.
struct Route {
    name: &'static str,
    verify: Verify,
    key: Rc<TokenKey>,
    seed: TokenBuilder,
    /// The claims that must still hold what they do in the seed.
    pinned: &'static [&'static str],
    /// The claims that the node's name must hold.
    naming: &'static [&'static str],
}

pub(super) fn entries() -> Vec<Entry> {
    let routes = routes();
    let (verify, key) = (Rc::clone(&routes[0].verify), &routes[0].key);
    let genuine =
        key.sign(key.header().as_bytes(), claims_of(&routes[0].seed).to_string().as_bytes());
    let altered = Entry::tampered("altered token", genuine.clone().into(), move |token| {
        let accepted = str::from_utf8(token).is_ok_and(|token| verify(token).is_some());
        assert!(!accepted || token == genuine.as_bytes(), "an altered token is accepted");
        accepted
    });
    let sets = [&routes[0], &routes[6]].map(|route| route.key.jwks.to_string());
    let sets = Entry::new("key set", sets, |it| KeySet::parse(it).is_ok_and(|it| !it.is_empty()));
    routes.into_iter().map(Route::into_entry).chain([altered, sets]).collect()
}

fn routes() -> Vec<Route> {
    let (rsa, p256) = (Rc::new(TokenKey::rsa()), Rc::new(TokenKey::p256()));
    let (service, issuer) = (Rc::new(Service::new()), TestIssuer::new());
    issuer.answer_with(200, rsa.jwks.to_string());

    let bearer = |block: String| -> Verify {
        let (by, service, issuer) =
            (service.authenticator(&block), service.clone(), issuer.clone());
        Rc::new(move |token| {
            let _serving = &issuer;
            service.bearer(&by, token)
        })
    };
    let attested = |spec: Value, proof: fn(Token) -> Proof| -> Verify {
        let by = service.attestor(&manifest("Verifier", "v", &spec)).expect("a sound manifest");
        let (host, service, issuer) = (Applicant::new("v"), service.clone(), issuer.clone());
        Rc::new(move |token| {
            let _serving = &issuer;
            service.attest(&by, &host.attest(proof(Token::new(token))))
        })
    };
    let scoped = |kind: &str, audience: &str, label: &str, value: &str| json!({kind: issuer.provider_spec(audience), "requiredMetadata": [{label: value}]});
    let route = |name, key: &Rc<TokenKey>, verify, seed, pinned, naming| Route {
        name,
        verify,
        key: key.clone(),
        seed,
        pinned,
        naming,
    };
    let instance = GcpInstance::default().token(&issuer, "rivet").claim("iss", GOOGLE);
    let keys = json!({"inline": p256.jwks});
    let any =
        json!({"issuer": issuer.issuer(), "jwksSource": keys, "metadataMap": {"rack": "at.rack"}});
    vec![
        route(
            "oidc",
            &rsa,
            bearer(issuer.oidc_block(&service.folder)),
            issuer.token(),
            &["/iss"][..],
            &["/iss", "/sub"][..],
        ),
        route(
            "gcp",
            &rsa,
            bearer(issuer.gcp_block(&service.folder, "rivet")),
            instance.clone(),
            &["/iss", PROJECT],
            &[PROJECT, INSTANCE],
        ),
        route(
            "GCPIIT",
            &rsa,
            attested(scoped("GCPIIT", "rivet", "gcpiit:project:id", "example-project"), |token| {
                Proof::GcpIit { token }
            }),
            instance,
            &["/iss", PROJECT],
            &[PROJECT, INSTANCE],
        ),
        route(
            "AzureIMDS",
            &rsa,
            attested(
                scoped("AzureIMDS", AzureVm::AUDIENCE, "azureimds:tenant:id", AzureVm::TENANT),
                |token| Proof::AzureImds { token, vm_id: Some("4".into()) },
            ),
            AzureVm::default().token(&issuer),
            &["/tid"],
            &["/tid", "/oid"],
        ),
        route(
            "GitHubActions",
            &rsa,
            attested(
                scoped("GitHubActions", "rivet", "githubactions:repository:owner_id", "65"),
                |token| Proof::GithubActions { token },
            ),
            GithubJob::token(&issuer),
            &["/iss", "/repository_owner_id"],
            &["/repository_id", "/run_id"],
        ),
        route(
            "K8sSAT",
            &p256,
            attested(json!({"K8sSAT": {"clusterID": "c", "jwksSource": keys}}), |token| {
                Proof::K8sSat { token }
            }),
            issuer.pod_token("agent-1", "node-1"),
            &[],
            &[],
        ),
        route(
            "JWT",
            &p256,
            attested(json!({"JWT": any}), |token| Proof::Jwt { token }),
            issuer.token().claim("at/rack", json!([1, "b"])).claim("nbf", NOW.as_secs()),
            &["/iss"],
            &["/iss", "/sub"],
        ),
    ]
}

impl Route {
    fn into_entry(self) -> Entry {
        let sound = claims_of(&self.seed);
        Entry::text(self.name, [format!("{}\n{sound}", self.key.header())], move |input| {
            let Some((header, claims)) = input.split_once('\n') else { return false };
            // Signing takes most of the time, and what is not JSON never gets to its signature.
            let (Ok(_), Ok(parsed)) = (header.parse::<Value>(), claims.parse::<Value>()) else {
                let parts = [header, claims, ""].map(|part| BASE64_URL_SAFE_NO_PAD.encode(part));
                assert!((self.verify)(&parts.join(".")).is_none(), "it is not even signed");
                return false;
            };
            let identity = (self.verify)(&self.key.sign(header.as_bytes(), claims.as_bytes()));
            identity.inspect(|identity| self.check(&sound, &parsed, identity)).is_some()
        })
    }

    fn check(&self, sound: &Value, claims: &Value, identity: &VerifiedIdentity) {
        for pointer in self.pinned.iter().chain(&["/aud"]) {
            let (wanted, found) = (texts(sound.pointer(pointer)), texts(claims.pointer(pointer)));
            assert!(found.contains(&wanted[0]), "accepted with {found:?} at {pointer}");
        }
        let (now, time) = (NOW.as_secs() as f64, |name: &str| claims[name].as_f64());
        assert!(time("exp").is_some_and(|end| end > now), "accepted though expired");
        assert!(time("iat").is_some_and(|start| start < now + 61.0), "accepted before `iat`");
        assert!(time("nbf").is_none_or(|start| start < now + 61.0), "accepted before `nbf`");
        for pointer in self.naming {
            let part = claims.pointer(pointer).and_then(Value::as_str);
            let node = identity.node().as_str();
            assert!(part.is_some_and(|part| node.contains(part)), "{node} lacks {pointer}");
        }
    }
}

/// The claims of a token that is issued [`NOW`].
fn claims_of(token: &TokenBuilder) -> Value {
    let token = token.clone().issued_at(NOW).sign();
    let claims = BASE64_URL_SAFE_NO_PAD.decode(token.split('.').nth(1).expect("three parts"));
    serde_json::from_slice(&claims.expect("base64")).expect("JSON")
}

/// A claim's text, or that of each of its elements.
fn texts(claim: Option<&Value>) -> Vec<String> {
    match claim {
        Some(Value::Array(all)) => all.iter().flat_map(|it| texts(Some(it))).collect(),
        Some(Value::String(text)) => vec![text.clone()],
        other => other.iter().map(ToString::to_string).collect(),
    }
}
