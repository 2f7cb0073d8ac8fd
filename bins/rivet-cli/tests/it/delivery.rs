//! Assets that come from storage rather than from the service, and source mode.

use std::fs;

use rivet_catalog::Digest;
use rivet_testkit::{LoopbackServer, TestCa, respond};
use serde_json::{Map, Value, json};

use crate::harness::{FakeService, Fleet, Host, Run, catalog_answer, refusal};

const REFRESH: &str = "/v1/assets/refresh";
const FOLDER: &str = r#"
directory "files" {
  path   = "@ROOT@/files"
  source = asset("files")
}"#;
/// More than are downloaded at once.
const FILES: usize = 20;

/// A host whose assets are the files `0`, `1` and so on, each of which holds its name.
fn host_with_files() -> Host {
    let host = Host::with_site(FOLDER);
    (0..FILES)
        .for_each(|number| drop(host.write(format!("site/files/{number}"), number.to_string())));
    host
}

/// Storage that serves those files, and refuses an `expired` signature as S3 does.
fn storage() -> LoopbackServer {
    LoopbackServer::http(|request| {
        let name = request.uri().path()[1..].to_owned();
        if request.headers().contains_key("authorization")
            || request.headers().contains_key("rivet-ticket")
        {
            return respond(400, "a signed URL takes no other credential");
        }
        // The first few are in time.
        if request.uri().query().unwrap().ends_with("expired") && name.len() > 1 {
            let body =
                "<Error><Code>AccessDenied</Code><Message>Request has expired</Message></Error>";
            return respond(403, body);
        }
        respond(200, name)
    })
}

fn signed(storage: &LoopbackServer, signature: &str) -> Value {
    let location = |number: usize| {
        let url = format!("{}/{number}?X-Amz-Signature=secret-{signature}", storage.url());
        (Digest::of(number.to_string()).to_string(), json!({"type": "signed", "url": url}))
    };
    (0..FILES).map(location).collect::<Map<_, _>>().into()
}

#[test]
fn expired_urls_are_refreshed_once_and_kept_nowhere() {
    for refreshed in ["fresh", "expired"] {
        let (host, storage) = (host_with_files(), storage());
        let answer = catalog_answer(&host, signed(&storage, "expired"));
        let fresh = json!({"assets": signed(&storage, refreshed)}).to_string();
        let service = FakeService::start(&host, move |request, _| match request.uri().path() {
            REFRESH => respond(200, fresh.clone()),
            _ => respond(200, answer.clone()),
        });
        let ran = host.run().ran().never_shows("secret-").never_shows(FakeService::TICKET);
        assert_eq!((service.requests("/v1/compile"), service.requests(REFRESH)), (1, 1));
        host.assert_state_lacks("secret-");
        host.assert_state_lacks(FakeService::TICKET);
        if refreshed == "fresh" {
            ran.changes(1);
            assert_eq!(host.files("root/files"), host.files("site/files"));
        } else {
            ran.fails_with("expired");
            host.assert_untouched();
        }
    }
}

#[test]
fn a_refresh_that_meets_a_restarted_service_starts_the_run_over() {
    let (host, storage) = (host_with_files(), storage());
    let answers =
        ["expired", "fresh"].map(|signature| catalog_answer(&host, signed(&storage, signature)));
    let _service = FakeService::start(&host, move |request, earlier| match request.uri().path() {
        REFRESH => refusal(404, "unknown_ticket"),
        _ => respond(200, answers[earlier].clone()),
    });
    host.run().ran().changes(1);
}

#[test]
fn an_external_asset_is_verified_and_downloaded_once() {
    let ca = TestCa::new("Vendor CA");
    let vendor = LoopbackServer::https(&ca.server().issue(), |_| respond(200, "tool v1"));
    let site = |content: &str| {
        let (url, sha256) = (vendor.url(), Digest::of(content).hex());
        format!(
            "file \"tool\" {{\npath = \"@ROOT@/tool\"\nsource = external_asset(\"{url}/tool\", \"{sha256}\")\n}}"
        )
    };
    let host = Host::with_site(&site("tool v2"));
    let roots = host.write("roots.pem", ca.pem());
    let apply = || host.apply().env("SSL_CERT_FILE", &roots).ran();
    apply().fails_with("file.tool");
    host.assert_untouched();

    host.set_site(&site("tool v1"));
    apply().changes(1);
    drop(vendor);
    fs::remove_file(host.join("root/tool")).unwrap();
    apply().changes(1);
    assert_eq!(host.read("root/tool"), "tool v1");
}

#[test]
fn source_mode_compiles_on_the_host_and_has_no_trusted() {
    let host = host_with_files();
    let store = format!("file://{}", host.folder("store").display());
    host.configure(&format!("source {{\n uri = {store:?}\n}}"));
    host.run().ran().fails_with("has no release for the environment `production`");

    let release = Fleet::publish_to(&store, &host.join("site"), "production");
    let report = host.run().arg("--json").ran().succeeds().json();
    assert_eq!(
        (&report["catalog"]["origin"], &report["catalog"]["release"]),
        (&json!("source"), &json!(release))
    );
    assert_eq!(host.files("root/files"), host.files("site/files"));
    host.run().ran().changes(0);

    fs::remove_dir_all(host.join("root/files")).unwrap();
    host.set_site(&format!("{FOLDER}\noutput \"node\" {{ value = trusted.node }}"));
    Fleet::publish_to(&store, &host.join("site"), "production");
    host.run().ran().fails_with("`trusted`");
    fs::remove_dir_all(host.join("store")).unwrap();
    host.run().ran().fails_with("store");
    host.assert_untouched();
    host.run().arg("--offline").ran().changes(1);
}
