//! What is refused at start, and how several blocks work together.

use rivet_identity::{
    Credentials, Mechanism, PeerCertificates, Rejection, RejectionKind, UnixTime,
};
use rivet_protocol::Token;
use rivet_testkit::{GcpInstance, TestCa, TestFolder, TestIssuer};

use crate::support::{ROLE, bearer, load, mtls, mtls_block, present};

const OIDC: &str = r#"authentication {
  type     = "oidc"
  issuer   = "https://id.example.com"
  audience = "rivet"
  jwks_url = "https://127.0.0.1:1/jwks.json"
}
"#;
const GCP: &str = r#"authentication {
  type     = "gcp"
  audience = "rivet"
  projects = ["example-project"]
}
"#;

#[test]
fn each_bad_block_is_refused_at_its_place() {
    let (folder, ca) = (TestFolder::new(), TestCa::new("Node CA"));
    let mtls = mtls_block(&folder, ca.pem(), Some(&ca.crl(&[])));
    folder.write("leaf.pem", ca.node("web-01").issue().pem());
    folder.write("empty.pem", "");
    let role = format!("role = \"{ROLE}\"");
    let many = |count| (0..count).map(|n| format!("e{n} = \"{ROLE}.{n}\"\n")).collect::<String>();
    for valid in [OIDC, GCP, &mtls, &mtls.replace(&role, &many(64))] {
        load(&folder, valid).unwrap();
    }

    let google = OIDC.replace("id.example.com", "accounts.google.com");
    let cases = [
        (OIDC.replace("audience", "audiense"), 4, "did you mean `audience`"),
        (OIDC.replace("\"oidc\"", "\"odic\""), 2, "oidc"),
        (OIDC.replace("\"rivet\"", "\"\""), 4, "the audience is empty"),
        (OIDC.replace("example.com", "example.com "), 3, "holds white space"),
        (OIDC.replace("https://127", "http://127"), 5, "must start with `https://`"),
        (OIDC.replace("https://127", "https://a:b@127"), 5, "no user or password"),
        (OIDC.repeat(2), 9, "could spell the same principal"),
        (OIDC.to_owned() + &OIDC.replace(".com", ".com:8443"), 9, "could spell the same principal"),
        (OIDC.replace(".com", ".com:8443") + OIDC, 9, "could spell the same principal"),
        (GCP.replace("\"example-project\"", ""), 4, "`projects` is empty"),
        (GCP.replace("example-project", "*"), 4, "is not a project id"),
        (GCP.replace("example-project", "123456789012"), 4, "is not a project id"),
        (GCP.replace("projects", "issuer"), 4, "`issuer`"),
        (GCP.repeat(2), 8, "a second `gcp` block"),
        (GCP.to_owned() + &google, 9, "would accept the same tokens"),
        (mtls.repeat(2), 11, "a second `mtls` block"),
        (mtls.replace("crl_file", "crl_fle"), 4, "did you mean `crl_file`"),
        (mtls.replace("ca.pem", "leaf.pem"), 3, "is not a CA's"),
        (mtls.replace("ca.pem", "empty.pem"), 3, "BEGIN CERTIFICATE"),
        (mtls.replace("crls.pem", "empty.pem"), 4, "BEGIN X509 CRL"),
        (mtls.replace(ROLE, "pp_role"), 6, "is not an OID"),
        (mtls.replace(&role, &format!("{role}\nsame = \"{ROLE}\"")), 7, "name the same OID"),
        (mtls.replace(&role, &many(65)), 5, "the limit is 64"),
    ];
    for (text, line, want) in cases {
        let error = load(&folder, &text).expect_err(want).to_string();
        assert!(error.contains(want) && error.contains(&format!("server.hcl:{line}:")), "{error}");
    }
}

#[tokio::test]
async fn blocks_coexist_and_no_issuer_speaks_for_another() {
    let (folder, ca, google) = (TestFolder::new(), TestCa::new("Node CA"), TestIssuer::google());
    let (first, second) = (TestIssuer::new(), TestIssuer::named("https://second.example.com"));
    let blocks = [
        mtls_block(&folder, ca.pem(), None),
        google.gcp_block(&folder, "rivet"),
        first.oidc_block(&folder),
        second.oidc_block(&folder),
    ];
    let authenticator = load(&folder, &blocks.concat()).unwrap();
    let node = ca.node("web-01").issue();
    assert_eq!(present(&authenticator, &node).unwrap().mechanism(), Mechanism::Mtls);
    for (token, want) in [
        (GcpInstance::default().token(&google, "rivet"), Ok(Mechanism::Gcp)),
        (first.token(), Ok(Mechanism::Oidc)),
        (second.token(), Ok(Mechanism::Oidc)),
        (second.token().claim("iss", first.issuer()), Err("unknown_key")),
    ] {
        let got = bearer(&authenticator, &token.sign(), UnixTime::now()).await;
        assert_eq!(got.map(|identity| identity.mechanism()).map_err(|why| why.code()), want);
    }

    let (peer, token) = (PeerCertificates::new(&node.chain()), Token::new(first.token().sign()));
    for (credentials, want) in [
        (Credentials { certificates: Some(&peer), token: Some(&token) }, RejectionKind::Ambiguous),
        (Credentials::default(), RejectionKind::Missing),
    ] {
        let got = authenticator.authenticate(credentials, UnixTime::now()).await;
        assert_eq!(got.unwrap_err().kind(), want);
    }
}

#[tokio::test]
async fn a_kind_of_credential_without_a_block_is_refused() {
    let ca = TestCa::new("Node CA");
    assert_eq!(
        bearer(&mtls(ca.pem(), None), "a.b.c", UnixTime::now()).await,
        Err(Rejection::NotConfigured("bearer token"))
    );
    assert_eq!(
        present(&load(&TestFolder::new(), OIDC).unwrap(), &ca.node("web-01").issue()),
        Err(Rejection::NotConfigured("client certificate"))
    );
}
