//! The fixed limits on identities in `docs/limits.md`: each is met, then passed by one and by far.

use rivet_identity::UnixTime;
use rivet_testkit::{TestCa, TestFolder, TestIssuer};
use serde_json::json;

use crate::support::{ROLE, bearer, load, mtls, mtls_block, present};

const MIB: usize = 1 << 20;

/// `attempt` succeeds at `most`; at one more, and at `far`, it fails with these `words`.
async fn assert_limit(
    [most, far]: [usize; 2],
    words: &str,
    attempt: impl AsyncFn(usize) -> Result<(), String>,
) {
    attempt(most).await.unwrap();
    for size in [most + 1, far] {
        let error = attempt(size).await.expect_err(words);
        assert!(error.contains(words), "{size}: {error}");
    }
}

fn verdict<T>(result: Result<T, impl ToString>) -> Result<(), String> {
    result.map(drop).map_err(|error| error.to_string())
}

/// Shows a token to a new authenticator, which has yet to fetch the keys.
async fn show(issuer: &TestIssuer, subject: &str) -> Result<(), String> {
    let folder = TestFolder::new();
    let authenticator = load(&folder, &issuer.oidc_block(&folder)).unwrap();
    verdict(bearer(&authenticator, &issuer.token().subject(subject).sign(), UnixTime::now()).await)
}

#[tokio::test]
async fn a_key_set() {
    let issuer = TestIssuer::new();
    assert_limit([100, 50_000], "the limit is 100", async |count| {
        let mut keys = vec![json!({}); count - 1];
        keys.push(issuer.jwks()["keys"][0].clone());
        issuer.answer_with(200, json!({ "keys": keys }).to_string());
        show(&issuer, "web").await
    })
    .await;
    assert_limit([MIB, 64 * MIB], "1048576", async |bytes| {
        let set = issuer.jwks().to_string();
        issuer.answer_with(200, " ".repeat(bytes - set.len()) + &set);
        show(&issuer, "web").await
    })
    .await;
}

#[tokio::test]
async fn a_subject_and_a_nodes_name() {
    let (issuer, ca) = (TestIssuer::new(), TestCa::new("Node CA"));
    let with_subject = async |bytes| show(&issuer, &"a".repeat(bytes)).await;
    assert_limit([1024, 60_000], "sub", with_subject).await;
    assert_limit([1024, 60_000], "urn:rivet:node:a", async |bytes| {
        let uri = format!("urn:rivet:node:{}", "a".repeat(bytes));
        verdict(present(&mtls(ca.pem(), None), &ca.client("web").uri(&uri).issue()))
    })
    .await;
}

#[tokio::test]
async fn trusted_extensions() {
    let (folder, ca) = (TestFolder::new(), TestCa::new("Node CA"));
    assert_limit([64, 5000], "the limit is 64", async |count| {
        let more = String::from_iter((1..count).map(|n| format!("e{n} = \"{ROLE}.{n}\"\n")));
        let block = mtls_block(&folder, ca.pem(), None);
        verdict(load(&folder, &block.replace("role =", &(more + "role ="))))
    })
    .await;
    assert_limit([4096, 60_000], "longer than 4 KiB", async |bytes| {
        let certificate = ca.node("web").extension(ROLE, &"a".repeat(bytes)).issue();
        verdict(present(&mtls(ca.pem(), None), &certificate))
    })
    .await;
}

#[tokio::test]
async fn a_pem_file() {
    let (folder, ca) = (TestFolder::new(), TestCa::new("Node CA"));
    assert_limit([64 * MIB, 16_000 * MIB], "over 64 MiB", async |bytes| {
        let block = mtls_block(&folder, ca.pem(), None);
        let file = std::fs::File::options().write(true).open(folder.join("ca.pem")).unwrap();
        file.set_len(bytes as u64).unwrap();
        verdict(load(&folder, &block))
    })
    .await;
}
