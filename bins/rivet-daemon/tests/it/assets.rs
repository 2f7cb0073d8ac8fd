//! Tickets, and assets that the service delivers from a folder.

use http::Method;
use rivet_catalog::Digest;
use rivet_protocol::asset_path;
use serde_json::json;

use crate::harness::{Deployment, MTLS, Reply};

const SITE: &str = r#"
file "own" {
  path   = "/srv/own"
  source = asset(trusted.node == "urn:rivet:node:db" ? "db.txt" : "web.txt")
}
"#;

async fn publish(deployment: &Deployment, web: &str) -> Digest {
    let files = [("main.hcl", SITE), ("web.txt", web), ("db.txt", "for db")];
    deployment.publish("production", &files).await
}

#[tokio::test]
async fn a_node_downloads_its_own_assets_and_no_others() {
    let deployment = Deployment::new();
    let large = "0123456789abcdef".repeat(400_000);
    publish(&deployment, &large).await;
    let (own, other) = (Digest::of(&large), Digest::of("for db"));
    let service = deployment.start();
    let (web, db) = (deployment.node(&service, "web"), deployment.node(&service, "db"));
    let answer = web.compile().await;
    assert_eq!(answer.json()["assets"], json!({own.to_string(): {"type": "service"}}));
    let ticket = answer.ticket();

    let download = web.download(own, &ticket).await;
    assert!(download.text == large);
    assert_eq!(download.header("cache-control"), "no-store");
    web.download(other, &ticket).await.refused(403, "forbidden");
    web.download(Digest::of(SITE), &ticket).await.refused(403, "forbidden");
    db.download(own, &ticket).await.refused(403, "forbidden");
    service.host(None).download(own, &ticket).await.refused(401, "unauthenticated");
    Reply::to(web.request(Method::GET, &asset_path(&own))).await.refused(403, "forbidden");
    web.download(own, &ticket.replacen('e', "f", 1)).await.refused(404, "unknown_ticket");
    assert!(!service.log().contains(&ticket[ticket.len() - 20..]));
}

#[tokio::test]
async fn a_ticket_outlives_a_publish_and_a_reload_but_not_the_process_or_its_rule() {
    let deployment = Deployment::new();
    publish(&deployment, "old").await;
    let service = deployment.start();
    let web = deployment.node(&service, "web");
    let (old, ticket) = (Digest::of("old"), web.compile().await.ticket());

    service.wait_for_release(publish(&deployment, "new").await);
    service.reload();
    assert_eq!(web.download(old, &ticket).await.text, "old");
    web.download(Digest::of("new"), &ticket).await.refused(403, "forbidden");

    let replica = deployment.start();
    deployment.node(&replica, "web").download(old, &ticket).await.refused(404, "unknown_ticket");
    deployment.node(&replica, "web").refresh(&ticket).await.refused(404, "unknown_ticket");

    deployment.configure(&MTLS.replace(r#""production", "#, ""));
    service.reload();
    web.download(old, &ticket).await.refused(403, "forbidden");
}

#[tokio::test]
async fn a_refresh_works_once_for_the_same_node_and_catalog() {
    let deployment = Deployment::new();
    publish(&deployment, "old").await;
    let service = deployment.start();
    let web = deployment.node(&service, "web");
    let answer = web.compile().await;
    service.wait_for_release(publish(&deployment, "new").await);

    let ticket = answer.ticket();
    deployment.node(&service, "db").refresh(&ticket).await.refused(403, "forbidden");
    assert_eq!(web.refresh(&ticket).await.json(), json!({"assets": answer.json()["assets"]}));
    web.refresh(&ticket).await.refused(403, "ticket_spent");
}

#[tokio::test]
async fn a_corrupt_asset_is_never_delivered_whole() {
    let deployment = Deployment::new();
    publish(&deployment, "right").await;
    let service = deployment.start();
    let web = deployment.node(&service, "web");
    let (digest, ticket) = (Digest::of("right"), web.compile().await.ticket());
    deployment.folder.write(format!("store/assets/{}", digest.hex()), "wrong");

    let download = async { web.asset(digest, &ticket).send().await?.success()?.bytes(100).await };
    assert!(download.await.is_err());
    let cause = service.wait_for("a download failed part way")["cause"].to_string();
    assert!(cause.contains(&digest.hex()), "{cause}");
}

#[tokio::test]
async fn an_external_asset_is_fetched_from_where_it_is() {
    let digest = Digest::of("elsewhere");
    let site = format!(
        "file \"x\" {{\n path = \"/x\"\n source = external_asset(\"s3://other/x\", \"{}\")\n}}",
        digest.hex()
    );
    let deployment = Deployment::serving(&site).await;
    let service = deployment.start();
    let assets = deployment.node(&service, "web").compile().await.json()["assets"].take();
    assert_eq!(assets, json!({digest.to_string(): {"type": "store", "uri": "s3://other/x"}}));
}
