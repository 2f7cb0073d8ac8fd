//! The `trusted` value of a verified identity. Its shape for each kind of credential is tested
//! through the server, in `rivet-cli`.

use rivet_identity::{AuthenticationConfig, Authenticator, Credentials, UnixTime};
use rivet_protocol::Token;
use rivet_testkit::{TestFolder, TestIssuer, TokenBuilder};
use rivet_trusted::{MAX_BYTES, TooLarge, TrustedContext};
use serde::Deserialize;
use serde_json::json;

async fn trusted(issuer: &TestIssuer, token: TokenBuilder) -> Result<TrustedContext, TooLarge> {
    #[derive(Deserialize)]
    struct File {
        authentication: Vec<AuthenticationConfig>,
    }

    let folder = TestFolder::new();
    let file: File = rivet_config::parse(&folder.join("a"), &issuer.oidc_block(&folder)).unwrap();
    let authenticator = Authenticator::new(&file.authentication).unwrap();
    let token = Token::new(token.sign());
    let credentials = Credentials { certificates: None, token: Some(&token) };
    TrustedContext::new(&authenticator.authenticate(credentials, UnixTime::now()).await.unwrap())
}

#[tokio::test]
async fn claims_keep_their_types_and_cannot_stand_in_for_the_identity() {
    let issuer = TestIssuer::new();
    let token = (issuer.token().claim("nbf", 0))
        .claim("node", "urn:rivet:node:db-01")
        .claim("groups", json!(["web", "ops"]))
        .claim("lease", json!({"exp": u64::MAX, "share": 0.5, "owner": null}));
    assert_eq!(
        trusted(&issuer, token).await.unwrap().into_json(),
        json!({
            "authentication": "oidc",
            "principal": "oidc:https://identity.example.com:rivet-agent",
            "node": "oidc:https://identity.example.com:rivet-agent",
            "claims": {
                "iss": "https://identity.example.com",
                "aud": "rivet",
                "sub": "rivet-agent",
                "node": "urn:rivet:node:db-01",
                "groups": ["web", "ops"],
                "lease": {"exp": u64::MAX, "share": 0.5, "owner": null},
            },
        })
    );
}

#[tokio::test]
async fn the_limit_is_64_kib_to_the_byte() {
    let issuer = TestIssuer::new();
    let padded = |bytes| trusted(&issuer, issuer.token().claim("pad", "a".repeat(bytes)));
    let room = MAX_BYTES - padded(0).await.unwrap().as_json().to_string().len();
    assert_eq!(padded(room).await.unwrap().as_json().to_string().len(), 65_536);
    assert_eq!(padded(room + 1).await, Err(TooLarge { bytes: 65_537, limit: 65_536 }));
}
