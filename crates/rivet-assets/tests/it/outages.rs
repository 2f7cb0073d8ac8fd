//! Stores that throttle, fail, are dead, or are somewhere else.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use rivet_assets::store::{self, Content, Upload, no_progress};
use rivet_assets::{ErrorKind, Releases};
use rivet_catalog::Digest;
use rivet_testkit::{LoopbackServer, TestFolder, respond};
use tokio::net::TcpSocket;

use crate::fixture::{Backend, Site, access_key, cloud, deploy, noise, production};

fn s3_error(code: &str, message: &str) -> String {
    format!("<Error><Code>{code}</Code><Message>{message}</Message></Error>")
}

fn s3_at(endpoint: &str) -> Releases {
    Releases::open_with(&cloud("s3://bucket/site", endpoint), &access_key("secret")).unwrap()
}

#[tokio::test]
async fn a_publish_to_gcs_outlasts_throttling() {
    let backend = Backend::gcs();
    let mut seen = std::collections::HashSet::new();
    backend.gcs_server().intercept(move |request| {
        let first = seen.insert(format!("{} {}", request.method(), request.uri()));
        first.then(|| respond(429, "Slow down."))
    });
    backend.verify(backend.deploy(&[("motd", "hello")]).await).await.unwrap();
}

#[tokio::test]
async fn a_resumable_upload_goes_on_after_a_failed_chunk() {
    let (backend, folder, bytes) = (Backend::gcs(), TestFolder::new(), noise(17 << 20));
    let mut chunks = 0;
    backend.gcs_server().intercept(move |request| {
        chunks += usize::from(request.method() == "PUT");
        (chunks == 2).then(|| respond(503, "Backend error."))
    });
    let (path, digest) = (folder.write("big", &bytes), Digest::of(&bytes));
    let content = Content::File { path, size: bytes.len() as u64, digest };
    let store = backend.store();
    store.put(Upload { key: "assets/big".into(), content }, &no_progress()).await.unwrap();
    let stored = store.get("assets/big").await.unwrap().unwrap().bytes(u64::MAX).await.unwrap();
    assert!(stored == bytes);
}

#[tokio::test]
async fn a_failing_gcs_is_named_after_bounded_retries() {
    let backend = Backend::gcs();
    backend.gcs_server().intercept(|_| Some(respond(503, "Backend error.")));
    let error = deploy(&backend.releases(), &Site::of(&[]).snapshot()).await.unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Unavailable);
    let want = format!("{}/prune.json: the store answered 503: Backend error.", backend.config.uri);
    assert_eq!(error.to_string(), want);
    assert!((2..=5).contains(&backend.gcs_server().take_requests().len()));
}

#[tokio::test]
async fn a_throttling_s3_is_named_after_bounded_retries() {
    let requests = Arc::new(AtomicUsize::new(0));
    let counter = requests.clone();
    let server = LoopbackServer::http(move |_| {
        counter.fetch_add(1, Ordering::Relaxed);
        respond(503, s3_error("SlowDown", "Reduce your request rate."))
    });
    let error = s3_at(&server.url()).pointer(&production()).await.unwrap_err();
    assert_eq!(
        error.to_string(),
        "s3://bucket/site/environments/production.json: \
         the store answered 503 SlowDown: Reduce your request rate."
    );
    assert!(error.is_outage());
    assert_eq!(requests.load(Ordering::Relaxed), 5);
}

#[tokio::test]
async fn only_no_such_key_means_that_an_environment_is_absent() {
    for (status, body, kind) in [
        (404, s3_error("NoSuchKey", ""), None),
        (403, s3_error("AccessDenied", "Access Denied"), Some(ErrorKind::Denied)),
        (404, "<html>a proxy's page</html>".into(), Some(ErrorKind::Unavailable)),
    ] {
        let server = LoopbackServer::http(move |_| respond(status, body.clone()));
        let outcome = s3_at(&server.url()).pointer(&production()).await;
        assert_eq!(outcome.map_err(|error| error.kind()), kind.map_or(Ok(None), Err));
    }
}

#[tokio::test]
async fn a_dead_store_is_named_with_the_cause() {
    let unlistening = TcpSocket::new_v4().unwrap();
    unlistening.bind("127.0.0.1:0".parse().unwrap()).unwrap();
    let endpoint = format!("http://{}", unlistening.local_addr().unwrap());
    let gcs = store::open(&cloud("gs://bucket/site", &endpoint), &Backend::gcs().credentials);
    let (s3, gcs, name) = (s3_at(&endpoint), Releases::new(gcs.unwrap()), production());
    let (s3, gcs, listing) = tokio::join!(s3.pointer(&name), gcs.pointer(&name), gcs.list());
    for error in [s3.unwrap_err(), gcs.unwrap_err(), listing.unwrap_err()] {
        assert_eq!(error.kind(), ErrorKind::Unavailable, "{error}");
        let text = error.to_string();
        assert!(text.contains("://bucket/site/") && text.contains("Connection refused"), "{text}");
    }
}

#[tokio::test]
async fn a_bucket_is_found_in_its_own_region() {
    let server = LoopbackServer::http(|request| {
        if request.headers()["authorization"].to_str().unwrap().contains("/eu-north-7/s3/") {
            return respond(404, s3_error("NoSuchKey", ""));
        }
        let mut moved = respond(301, s3_error("PermanentRedirect", "Use the other endpoint."));
        moved.headers_mut().insert("x-amz-bucket-region", "eu-north-7".parse().unwrap());
        moved
    });
    assert_eq!(s3_at(&server.url()).pointer(&production()).await, Ok(None));
}
