//! Configuration files. No file or address that an input names is ever opened.

use std::path::Path;

use rivet_assets::SourceConfig;
use rivet_authz::{AllowRule, Authorizer};
use rivet_config::{Error, Labelled};
use rivet_identity::AuthenticationConfig;
use rivet_identity::attest::AttestationConfig;
use rivet_testkit::TestFolder;
use serde::Deserialize;
use serde_json::Value;

use crate::properties::{saved_on_windows, shown};
use crate::service::Service;
use crate::{Entry, seeds};

/// The blocks of `server.hcl` that have rules of their own.
#[derive(Deserialize)]
struct Blocks {
    #[serde(default)]
    allow: Vec<Labelled<AllowRule>>,
    #[serde(default, rename = "authentication")]
    _authentication: Vec<AuthenticationConfig>,
    #[serde(rename = "attestation")]
    _attestation: Option<AttestationConfig>,
    #[serde(rename = "source")]
    _source: Option<SourceConfig>,
}

pub(super) fn entries() -> Vec<Entry> {
    let servers = seeds::texts("bins/rivet-daemon/tests/configurations", ".hcl");
    let all = [seeds::manual("hcl"), seeds::tests("rivet-config"), seeds::tests("rivet-authz")];
    let all = [all.concat(), servers.clone()].concat();
    let having = |words: &'static [&str]| {
        all.iter().filter(|text| words.iter().any(|word| text.contains(word))).cloned()
    };
    let head = "listen = \"[::]:1\"\nsource { uri = \"s3://bucket/a\" }\n\
                tls {\ncert_file = \"a\"\nkey_file = \"b\"\n}\n";
    let whole = having(&["allow ", "limits {", "state {", "listen "])
        .flat_map(|it| [format!("{head}{it}"), it]);
    let host = "server { url = \"https://rivet.example.com\" }\n";
    let agents = having(&["server {", "source {", "attestation {", "authentication {"])
        .flat_map(|it| [format!("{host}{it}"), it]);

    let service = Service::new();
    let authenticator = service.authenticator(
        "authentication {\ntype = \"mtls\"\nca_file = \"ca.pem\"\n}\n\
         authentication {\ntype = \"oidc\"\nissuer = \"https://identity.example.com\"\n\
         audience = \"rivet\"\njwks_url = \"https://localhost/never-fetched\"\n}\n",
    );
    let folder = TestFolder::new();
    vec![
        Entry::text("literals", all.clone(), literals),
        Entry::new("agent.hcl", agents, move |bytes| {
            is_sound(rivet_agent::Config::load(&folder.write("agent.hcl", bytes)))
        }),
        Entry::text("server.hcl", whole, move |text| {
            // This reads the whole file and, without that block, nothing else.
            if text.contains("attestation") {
                return false;
            }
            let file = service.folder.write("server.hcl", text);
            let error =
                rivet_server::join_token_verifier(&file, None).expect_err("it has no block");
            shown(&error.diagnostics()).contains("no `attestation` block")
        }),
        Entry::text("blocks", having(&["allow ", "attestation {", "source {"]), move |text| {
            let blocks = rivet_config::parse(Path::new("server.hcl"), text);
            is_sound(blocks.and_then(|it: Blocks| Authorizer::new(&it.allow, &authenticator)))
        }),
    ]
}

/// A file means the same however an editor saved it, and once it is formatted.
fn literals(text: &str) -> bool {
    let read = |text: &str| rivet_config::parse::<Value>(Path::new("any.hcl"), text);
    let plain = read(text);
    if let Some(saved) = saved_on_windows(text) {
        assert_eq!(read(&saved).ok(), plain.clone().ok(), "CRLF changes the meaning");
    }
    if let (Ok(plain), Ok(formatted)) = (&plain, rivet_compile::format_source("", text.as_bytes()))
    {
        assert_eq!(read(&formatted).ok().as_ref(), Some(plain), "`fmt` changes the meaning");
    }
    is_sound(plain)
}

fn is_sound<T>(result: Result<T, Error>) -> bool {
    result.map_err(|error| shown(&error.diagnostics())).is_ok()
}
