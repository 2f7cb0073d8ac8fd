//! S3 and GCS sources, and signed asset delivery.

use std::time::Duration;

use rivet_assets::{Credentials, SourceConfig};
use rivet_catalog::Digest;
use rivet_testkit::{GcsServer, respond};
use serde_json::json;

use crate::harness::{Deployment, MTLS, Reply, Service};

const SITE: &str = r#"
file "motd" {
  path   = "/etc/motd"
  source = asset("motd.txt")
}
"#;

fn on_bucket(uri: &str, endpoint: &str, credentials: Credentials) -> Deployment {
    let endpoint = Some(endpoint.parse().unwrap());
    let source = SourceConfig { endpoint, poll_secs: 1, ..SourceConfig::new(uri.parse().unwrap()) };
    let deployment = Deployment { source, credentials, ..Deployment::new() };
    deployment.configure(MTLS);
    deployment
}

fn on_gcs(gcs: &GcsServer) -> Deployment {
    let key = Credentials::ServiceAccountKey(gcs.key_json().to_owned());
    on_bucket(&format!("gs://{}/site", GcsServer::BUCKET), &gcs.endpoint(), key)
}

fn sign_for(deployment: &Deployment, ttl_secs: u64) {
    deployment
        .configure(&format!("{MTLS}signed_assets = true\nsigned_asset_ttl_secs = {ttl_secs}"));
}

async fn publish(deployment: &Deployment, motd: &str) -> Digest {
    deployment.publish("production", &[("main.hcl", SITE), ("motd.txt", motd)]).await
}

fn signed_url(reply: &Reply, content: &str) -> String {
    reply.json()["assets"][Digest::of(content).to_string()]["url"].as_str().unwrap().to_owned()
}

/// As a host with no storage credentials does.
async fn fetch(url: &str) -> Reply {
    Reply::to(rivet_http::Client::builder().allow_http().build().unwrap().get(url)).await
}

/// A host's URL expires after a publish, and its one refresh gives it the old release's asset.
async fn survives_expiry(deployment: &Deployment) {
    let ttl_secs = 10;
    sign_for(deployment, ttl_secs);
    publish(deployment, "old").await;
    let service = deployment.start();
    let host = deployment.node(&service, "web");
    let answer = host.compile().await;
    let (url, ticket) = (signed_url(&answer, "old"), answer.ticket());
    assert!(url.contains(&format!("-Expires={ttl_secs}&")), "{url}");
    assert_eq!(fetch(&url).await.text, "old");

    service.wait_for_release(publish(deployment, "new").await);
    tokio::time::sleep(Duration::from_secs(ttl_secs + 1)).await;
    assert!(matches!(fetch(&url).await.status, 400 | 403));
    let renewed = signed_url(&host.refresh(&ticket).await, "old");
    assert_eq!(fetch(&renewed).await.text, "old");
    host.refresh(&ticket).await.refused(403, "ticket_spent");
    host.download(Digest::of("old"), &ticket).await.refused(404, "not_found");

    let log = service.log();
    assert!(!log.contains("Signature") && !log.contains(&ticket), "{log}");
}

#[tokio::test]
async fn signed_urls_on_gcs_expire_and_are_refreshed_once() {
    let gcs = GcsServer::start();
    survives_expiry(&on_gcs(&gcs)).await;
}

#[tokio::test]
async fn without_signing_a_host_is_told_where_in_the_bucket_to_look() {
    let gcs = GcsServer::start();
    let deployment = on_gcs(&gcs);
    publish(&deployment, "hello").await;
    let service = deployment.start();
    let digest = Digest::of("hello");
    let uri = format!("gs://{}/site/assets/{}", GcsServer::BUCKET, digest.hex());
    let assets = deployment.node(&service, "web").compile().await.json()["assets"].take();
    let location = json!({"type": "store", "uri": uri, "endpoint": gcs.endpoint()});
    assert_eq!(assets, json!({digest.to_string(): location}));
}

#[tokio::test]
async fn a_check_in_makes_no_request_to_the_store_and_an_unchanged_one_signs_nothing() {
    let gcs = GcsServer::start();
    let mut deployment = on_gcs(&gcs);
    deployment.source.poll_secs = 3600;
    deployment.configure(&format!("{MTLS}signed_assets = true"));
    let release = publish(&deployment, "hello").await;
    let service = deployment.start();
    service.wait_for_release(release);
    gcs.take_requests();

    let host = deployment.node(&service, "web");
    let first = host.compile().await;
    assert!(signed_url(&first, "hello").contains("X-Goog-Expires=900&"));
    let again = host.check_in(json!({}), first.catalog().digest()).await;
    assert_eq!(again.json(), json!({"unchanged": true, "release": release}));
    assert_eq!(gcs.take_requests(), [""; 0]);
}

#[tokio::test]
async fn a_service_that_may_not_sign_says_so_and_keeps_the_hosts_refresh() {
    let gcs = GcsServer::start();
    let deployment = on_gcs(&gcs);
    sign_for(&deployment, 900);
    publish(&deployment, "hello").await;
    let (folder, ca) = (&deployment.folder, deployment.server_ca.pem());
    let service = Service::start(folder, ca, &gcs.machine_variables());
    let host = deployment.node(&service, "web");
    let ticket = host.compile().await.ticket();

    gcs.intercept(|request| {
        request.uri().path().ends_with(":signBlob").then(|| respond(403, "denied"))
    });
    for reply in [host.compile().await, host.refresh(&ticket).await] {
        assert!(reply.refused(503, "unavailable").contains("cannot sign"), "{}", reply.text);
        assert!(service.line_of(&reply)["cause"].to_string().contains("403"), "{}", service.log());
    }
    gcs.intercept(|_| None);
    assert_eq!(fetch(&signed_url(&host.refresh(&ticket).await, "hello")).await.text, "hello");
}

#[tokio::test]
async fn nothing_outside_the_release_is_signed() {
    let gcs = GcsServer::start();
    let deployment = on_gcs(&gcs);
    let uri = format!("gs://{}/private", GcsServer::BUCKET);
    let external = format!("external_asset({uri:?}, {:?})", Digest::of("private").hex());
    let site = SITE.replace(r#"asset("motd.txt")"#, &external);
    deployment.publish("production", &[("main.hcl", &site)]).await;
    let service = deployment.start();
    let host = deployment.node(&service, "web");
    let known = host.compile().await.catalog().digest();

    sign_for(&deployment, 900);
    service.reload();
    let reply = host.check_in(json!({}), known).await;
    reply.refused(422, "compile_error");
    assert!(service.line_of(&reply).to_string().contains("external_asset"));
}

#[tokio::test]
async fn a_bucket_that_starts_refusing_leaves_its_release_serving() {
    let gcs = GcsServer::start();
    let deployment = on_gcs(&gcs);
    let release = publish(&deployment, "hello").await;
    let service = deployment.start();
    service.wait_for_release(release);

    gcs.intercept(|_| Some(respond(403, "denied")));
    let cause = service.wait_for("the store cannot be read")["cause"].to_string();
    assert!(cause.contains("/site/environments/") && cause.contains("403"), "{cause}");
    assert_eq!(deployment.node(&service, "web").compile().await.json()["release"], json!(release));
}

mod full {
    use rivet_testkit::Minio;

    use super::*;

    #[tokio::test]
    #[ignore = "needs MinIO"]
    async fn signed_urls_on_s3_expire_and_are_refreshed_once() {
        let minio = Minio::start();
        let key = Credentials::AccessKey { id: Minio::KEY_ID.into(), secret: Minio::SECRET.into() };
        let deployment = on_bucket(&format!("s3://{}/site", Minio::BUCKET), &minio.endpoint(), key);
        survives_expiry(&deployment).await;
    }
}
