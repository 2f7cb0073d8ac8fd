//! Builds an authenticator from configuration text, and presents credentials to it.

use std::time::{SystemTime, UNIX_EPOCH};

use futures_util::FutureExt;
use rivet_identity::{
    AuthenticationConfig, Authenticator, Credentials, PeerCertificates, Rejection, UnixTime,
    VerifiedIdentity,
};
use rivet_protocol::Token;
use rivet_testkit::{TestCertificate, TestFolder};
use serde::Deserialize;

pub(crate) const ROLE: &str = "1.3.6.1.4.1.55555.1";

pub(crate) type Outcome = Result<VerifiedIdentity, Rejection>;

pub(crate) fn load(folder: &TestFolder, text: &str) -> Result<Authenticator, rivet_config::Error> {
    #[derive(Deserialize)]
    struct File {
        authentication: Vec<AuthenticationConfig>,
    }

    let file: File = rivet_config::parse(&folder.join("server.hcl"), text)?;
    Authenticator::new(&file.authentication)
}

pub(crate) fn mtls_block(folder: &TestFolder, cas: &str, crls: Option<&str>) -> String {
    folder.write("ca.pem", cas);
    let crl_file = crls.map(|crls| format!("crl_file = {:?}", folder.write("crls.pem", crls)));
    format!(
        r#"authentication {{
          type    = "mtls"
          ca_file = "ca.pem"
          {}
          trusted_extensions {{
            role = "{ROLE}"
          }}
        }}
        "#,
        crl_file.unwrap_or_default()
    )
}

pub(crate) fn mtls(cas: &str, crls: Option<&str>) -> Authenticator {
    let folder = TestFolder::new();
    load(&folder, &mtls_block(&folder, cas, crls)).unwrap()
}

pub(crate) async fn bearer(authenticator: &Authenticator, token: &str, now: UnixTime) -> Outcome {
    let token = Token::new(token);
    authenticator.authenticate(Credentials { certificates: None, token: Some(&token) }, now).await
}

pub(crate) fn present(authenticator: &Authenticator, certificate: &TestCertificate) -> Outcome {
    present_at(authenticator, &PeerCertificates::new(&certificate.chain()), UnixTime::now())
}

pub(crate) fn present_at(
    authenticator: &Authenticator,
    peer: &PeerCertificates,
    now: UnixTime,
) -> Outcome {
    let credentials = Credentials { certificates: Some(peer), token: None };
    authenticator.authenticate(credentials, now).now_or_never().expect("mTLS never waits")
}

pub(crate) fn unix(time: SystemTime) -> UnixTime {
    UnixTime::since_unix_epoch(time.duration_since(UNIX_EPOCH).unwrap())
}

pub(crate) fn missing(claim: &str) -> Rejection {
    Rejection::MissingClaim(claim.into())
}

pub(crate) fn invalid(claim: &str, expected: &'static str) -> Rejection {
    Rejection::InvalidClaim { claim: claim.into(), expected }
}
