//! From a publisher to a converged host, through a bucket.

use std::collections::HashSet;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::sync::{Arc, OnceLock};
use std::thread;
use std::time::{Duration, Instant};

use rivet_catalog::Digest;
use rustix::process::Signal;
use serde_json::{Value, json};

use super::bucket::{Bucket, block_on};
use crate::harness::{Fleet, Host, MTLS, Run, wait_until};

const ASSETS: usize = 20;
const PUBLISH: &[&str] = &["publish", "site", "--environment", "production", "--json"];
const SITE: &str = r#"
directory "www" {
  path   = "@ROOT@/www"
  source = asset("www")
}
"#;

fn host_with_assets() -> Host {
    let host = Host::with_site(SITE);
    for n in 0..ASSETS {
        host.write(format!("site/www/{n}.html"), format!("page {n}"));
    }
    host
}

fn publish(bucket: &Bucket, host: &Host) -> String {
    let published = bucket.release(host, PUBLISH).ran().succeeds().json();
    published["release"].as_str().unwrap().to_owned()
}

fn serve(bucket: &Bucket, host: &Host, settings: &str) -> Fleet {
    let blocks = format!("{settings}\n{}{MTLS}", bucket.source());
    let fleet = Fleet::start_in(&bucket.signers, &blocks);
    fleet.enroll(host, "web-01");
    fleet
}

fn production(bucket: &Bucket, host: &Host) -> Value {
    let listing = bucket.release(host, &["list", "--json"]).ran().succeeds().json();
    listing["environments"]["production"].clone()
}

/// The value of a query parameter whose name ends so, on either cloud.
fn parameter<'a>(request: &'a str, name: &str) -> Option<&'a str> {
    request.split_once(&format!("-{name}="))?.1.split('&').next()
}

/// What every ticket of this service begins with.
fn ticket_prefix(fleet: &Fleet, host: &Host) -> String {
    let client = rivet_http::Client::builder().ca_bundle(host.read("server-ca.pem"));
    let client = client.identity(host.read("node.pem"), host.read("node-key.pem")).build().unwrap();
    let prefix = async || {
        let request = client.post(&format!("{}/v1/compile", fleet.url()));
        let request = request.json(json!({"environment": "production", "facts": {}}).to_string());
        let answer = request.send().await.unwrap().bytes(1 << 20).await.unwrap();
        serde_json::from_slice::<Value>(&answer).unwrap()["ticket"].as_str().unwrap()[..24]
            .to_owned()
    };
    let (one, other) = block_on(async { (prefix().await, prefix().await) });
    assert_eq!(one, other, "tickets no longer share a prefix, so a search for it proves nothing");
    one
}

pub(super) fn a_host_without_credentials_outlives_its_urls_and_keeps_no_secret(bucket: &Bucket) {
    const LIFETIME: Duration = Duration::from_secs(8);
    let host = host_with_assets();
    publish(bucket, &host);
    let settings = format!("signed_assets = true\nsigned_asset_ttl_secs = {}", LIFETIME.as_secs());
    let fleet = serve(bucket, &host, &settings);

    // Three downloads go through. The others are held until their URLs have really expired, and
    // until a newer release is live.
    let (first, downloads) = (Arc::new(OnceLock::new()), AtomicUsize::new(0));
    let (began, newer_is_live) = (first.clone(), Arc::new(AtomicBool::new(false)));
    let released = newer_is_live.clone();
    bucket.gate(move |request| {
        if parameter(request, "Signature").is_some() {
            let expiry = *began.get_or_init(Instant::now) + LIFETIME + Duration::from_secs(1);
            if downloads.fetch_add(1, Ordering::Relaxed) >= 3 {
                thread::sleep(expiry.saturating_duration_since(Instant::now()));
                wait_until("a newer release is live", || released.load(Ordering::Relaxed));
            }
        }
        true
    });
    let run = host.run().arg("--json").start();
    wait_until("the host downloads", || first.get().is_some());
    let expected = host.files("site/www");
    host.write("site/www/19.html", "a newer page");
    let newer = publish(bucket, &host);
    wait_until("the service has the newer release", || fleet.log().contains(&newer));
    newer_is_live.store(true, Ordering::Relaxed);

    let first_run = run.wait().succeeds();
    assert_eq!(host.files("root/www"), expected);
    let refreshes = fleet.log().lines().filter(|line| line.contains("refresh")).count();
    assert_eq!(refreshes, 1, "{}", fleet.log());

    let second_run = host.run().ran().changes(1);
    assert_eq!(host.read("root/www/19.html"), "a newer page");
    let mut requests = bucket.take_requests();
    host.run().ran().changes(0);
    let polls = bucket.take_requests();
    assert!(polls.iter().all(|request| request.contains("environments")), "{polls:?}");

    // A refusal other than expiry fails the run, and is as discreet.
    host.write("site/www/0.html", "never delivered");
    let last = publish(bucket, &host);
    wait_until("the service has the last release", || fleet.log().contains(&last));
    bucket.replace_asset(Digest::of("never delivered"), "something else!");
    let failed_run = host.run().ran().fails_with(&Digest::of("never delivered").hex());
    assert_eq!(host.read("root/www/0.html"), "page 0");
    requests.extend(bucket.take_requests());

    let signatures = requests.iter().filter_map(|request| parameter(request, "Signature"));
    let mut secrets: HashSet<String> = signatures.map(str::to_owned).collect();
    assert!(secrets.len() > ASSETS, "{requests:?}");
    secrets.extend([ticket_prefix(&fleet, &host), "-Signature".into(), "-Credential".into()]);
    let runs = [first_run, second_run, failed_run];
    let logs: String = runs.map(|run| run.stdout + &run.stderr).concat() + &fleet.log();
    for secret in &secrets {
        host.assert_state_lacks(secret);
        assert!(!logs.contains(secret), "{secret} is in:\n{logs}");
    }
}

pub(super) fn a_host_with_credentials_reads_the_bucket_itself(bucket: &Bucket) {
    let host = host_with_assets();
    publish(bucket, &host);
    let _fleet = serve(bucket, &host, "");

    let refused = host.run().envs(bucket.strangers.clone()).ran();
    refused.fails_with(&format!("{}/assets/", bucket.uri)).says("the store answered 40");
    host.assert_untouched();

    bucket.take_requests();
    host.run().envs(bucket.credentials.clone()).ran().succeeds();
    assert_eq!(host.files("root/www"), host.files("site/www"));
    let requests = bucket.take_requests();
    let downloads: HashSet<_> = requests.iter().filter(|line| line.contains("assets")).collect();
    assert_eq!(downloads.len(), ASSETS);
    assert!(requests.iter().all(|request| parameter(request, "Signature").is_none()));
}

pub(super) fn an_external_asset_is_read_with_the_hosts_credentials(bucket: &Bucket) {
    let (host, tool) = (Host::with_site(""), Digest::of("a tool"));
    host.set_site(&format!(
        "file \"tool\" {{\n path = \"@ROOT@/tool\"\n source = external_asset(\"{}/assets/{1}\", \"{1}\")\n}}\n",
        bucket.uri,
        tool.hex()
    ));
    let apply = || {
        host.apply()
            .envs(bucket.credentials.clone())
            .env("AWS_ENDPOINT_URL", &bucket.endpoint)
            .env(
                "CLOUDSDK_API_ENDPOINT_OVERRIDES_STORAGE",
                format!("{}/storage/v1/", bucket.endpoint),
            )
            .ran()
    };
    apply().fails_with("the object does not exist");
    bucket.replace_asset(tool, "another tool");
    apply().fails_with("its digest is");
    host.assert_untouched();
    bucket.replace_asset(tool, "a tool");
    apply().changes(1);
    assert_eq!(host.read("root/tool"), "a tool");
}

pub(super) fn source_mode_compiles_on_the_host(bucket: &Bucket) {
    let host = host_with_assets();
    publish(bucket, &host);
    host.configure(&bucket.source());
    let run = || host.run().envs(bucket.credentials.clone()).ran();
    run().succeeds();
    assert_eq!(host.files("root/www"), host.files("site/www"));

    bucket.take_requests();
    run().changes(0);
    assert_eq!(bucket.take_requests().len(), 1, "only the pointer is read again");

    host.set_site("output \"node\" {\n  value = trusted.node\n}\n");
    publish(bucket, &host);
    run().fails_with("`trusted`");
    bucket.release(&host, &["rollback"]).ran().succeeds();
    run().changes(0);
}

pub(super) fn a_killed_publisher_changes_nothing_and_racing_ones_lose_nothing(bucket: &Bucket) {
    let host = host_with_assets();
    let old = publish(bucket, &host);
    host.write("site/www/0.html", "a newer page");
    for fatal in ["assets", "releases", "environments"] {
        let reached = Arc::new(AtomicBool::new(false));
        let flag = reached.clone();
        bucket.gate(move |request| {
            let held = !request.starts_with("GET") && request.contains(fatal);
            flag.fetch_or(held, Ordering::Relaxed);
            !held
        });
        let publisher = bucket.release(&host, PUBLISH).start();
        wait_until("the publisher writes", || reached.load(Ordering::Relaxed));
        publisher.signal(Signal::KILL);
        assert_eq!(publisher.wait().code, None);
        assert_eq!(production(bucket, &host)["live"]["release"], old);
    }
    bucket.gate(|_| true);

    let rivals = [host, host_with_assets(), host_with_assets(), host_with_assets()];
    let racing = rivals.each_ref().map(|rival| bucket.release(rival, PUBLISH).start());
    let published = racing.map(|rival| rival.wait().succeeds().json()["release"].clone());
    let state = production(bucket, &rivals[0]);
    let recorded = state["history"].as_array().unwrap().iter().chain([&state["live"]]);
    let recorded: HashSet<_> = recorded.map(|entry| entry["release"].clone()).collect();
    assert_eq!(recorded, published.into_iter().chain([old.into()]).collect());
    assert_eq!(recorded.len(), 5);
    bucket.release(&rivals[0], &["validate", "--environment", "production"]).ran().succeeds();
}

pub(super) fn a_missing_bucket_and_a_refusal_are_explained(bucket: &Bucket) {
    let host = host_with_assets();
    let elsewhere = format!("{}nowhere/site", &bucket.uri[..5]);
    let missing = bucket.release(&host, PUBLISH).args(["--store", &elsewhere]).ran();
    missing.fails_with(&elsewhere).says("bucket does not exist").says("does not create buckets");
    let refused = bucket.release(&host, PUBLISH).envs(bucket.strangers.clone()).ran();
    refused.fails_with(&bucket.uri).says("the store answered 40").says("credentials come from");
}
