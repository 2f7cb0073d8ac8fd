//! Sites that must not be published, and documents that must not be believed.

use rivet_assets::ErrorKind;
use rivet_catalog::{Digest, MAX_SOURCE_BYTES};
use serde_json::{Value, json};

use crate::fixture::{Backend, Site, deploy, noise, production, ruthless};

const SERVER: &str = r#"listen = "0.0.0.0:8443"
source {
  uri = "gs://example-rivet-config/site"
}
tls {
  cert_file = "/etc/rivet/pki/server.pem"
  key_file  = "/etc/rivet/pki/server-key.pem"
}
"#;

#[test]
fn a_server_configuration_is_refused_wherever_and_however_it_is_saved() {
    let from_windows = format!("\u{feff}{}", SERVER.replace('\n', "\r\n"));
    for (path, text) in [("server.hcl", SERVER), ("ops/rivet.conf.bak", &from_windows)] {
        let error = Site::of(&[(path, text)]).read().unwrap_err();
        assert!(error.to_string().contains(&format!("{path}: it is a server configuration")));
    }
}

#[test]
fn an_empty_heredoc_neither_hides_a_server_configuration_nor_makes_one() {
    let around = format!("a = <<EOT\nEOT\n{SERVER}b = <<EOT\nx\nEOT\n");
    let error = Site::of(&[("server.hcl", &around)]).read().unwrap_err();
    assert!(error.to_string().contains("it is a server configuration"), "{error}");

    let inside = format!("a = <<A\nA\nb = <<B\nA\n{SERVER}c = <<B\nx\nB\n");
    Site::of(&[("notes.hcl", &inside)]).snapshot();
}

#[test]
fn a_site_may_manage_a_server_or_an_agent() {
    let template = SERVER.replace("8443", "${port}");
    let inline = format!("file \"server\" {{\n  content = <<EOT\n{SERVER}EOT\n}}\n");
    let agent = "source {\n  uri = \"s3://b\"\n}\n";
    Site::of(&[("server.tpl", &template), ("main.hcl", &inline), ("agent", agent)]).snapshot();
}

#[test]
fn data_too_large_to_read_is_refused() {
    let site = Site::of(&[]);
    site.0.write("data/huge.json", noise(MAX_SOURCE_BYTES as usize + 1));
    let error = site.read().unwrap_err();
    assert!(error.to_string().contains("`data/huge.json` is larger than the 4 MiB"), "{error}");
}

#[tokio::test]
async fn a_manifest_is_checked_even_if_its_digest_is_right() {
    let (backend, x) = (Backend::folder(), Digest::of("x"));
    backend.put(&format!("sources/{}", x.hex()), "x").await;
    let file = |path: &str| json!({ "path": path, "sha256": x, "size": 1, "pack": 0 });
    let with = |key: &str, value: Value| {
        let mut file = file("a");
        file[key] = value;
        vec![file]
    };
    let largest = |count| {
        let file = |n| json!({"path": format!("{n:05}"), "sha256": x, "size": 4 << 20, "pack": 0});
        Vec::from_iter((0..count).map(file))
    };
    for (format, files, cause) in [
        (1, largest(256), r#"does not hold "00000" as its manifest says"#),
        (1, [largest(256), vec![file("a")]].concat(), "its sources exceed 1024 MiB"),
        (1, largest(5000), "its sources exceed 1024 MiB"),
        (1, vec![file("../etc/passwd")], r#"the path "../etc/passwd" leaves the release"#),
        (1, vec![file("/etc/passwd")], "leaves the release"),
        (1, vec![file("a//b")], "leaves the release"),
        (1, vec![file("a"), file("a")], "is repeated or out of order"),
        (1, with("pack", json!(1)), "cannot be in pack 1"),
        (1, with("size", json!(u64::MAX)), "cannot be in pack 0"),
        (1, with("size", json!(2)), r#"does not hold "a" as its manifest says"#),
        (1, with("sha256", json!(Digest::of("y"))), r#"does not hold "a" as its manifest says"#),
        (2, vec![], "it has format 2, and this version of Rivet reads 1"),
    ] {
        let json = json!({ "format": format, "plugins": {}, "packs": [x], "files": files });
        let digest = Digest::of(json.to_string());
        backend.put(&format!("releases/{}.json", digest.hex()), json.to_string()).await;
        let error = backend.releases().load(digest).await.unwrap_err();
        assert!(error.to_string().ends_with(cause), "{error}");
        assert!(!error.is_outage());
    }
}

#[tokio::test]
async fn a_broken_pointer_is_neither_overwritten_nor_pruned_around() {
    let backend = Backend::folder();
    let digest = backend.deploy(&[("motd", "hello")]).await;
    backend.put("environments/production.json", "{\"format\": 1, \"live\"").await;
    let releases = backend.releases();
    for error in [
        releases.pointer(&production()).await.unwrap_err(),
        deploy(&releases, &Site::of(&[]).snapshot()).await.unwrap_err(),
        releases.prune(&ruthless(0)).await.unwrap_err(),
    ] {
        assert_eq!(error.kind(), ErrorKind::Corrupt);
        assert!(error.to_string().contains("production.json: it cannot be read"), "{error}");
    }
    backend.verify(digest).await.unwrap();
}

#[tokio::test]
async fn a_pointer_that_an_editor_saved_means_the_same_or_says_why_not() {
    const KEY: &str = "environments/production.json";
    let backend = Backend::folder();
    backend.deploy(&[("motd", "hello")]).await;
    let releases = backend.releases();
    let pointer = releases.existing_pointer(&production()).await.unwrap();
    let saved = format!("\u{feff}{:#}\n\n", json!(pointer)).replace('\n', "\r\n");
    backend.put(KEY, saved.clone()).await;
    assert_eq!(releases.existing_pointer(&production()).await.unwrap(), pointer);
    deploy(&releases, &Site::of(&[("motd", "next")]).snapshot()).await.unwrap();
    let next = releases.existing_pointer(&production()).await.unwrap();
    assert_eq!(next.history()[0].release, pointer.live());

    backend.put(KEY, saved.encode_utf16().flat_map(u16::to_le_bytes).collect::<Vec<_>>()).await;
    let error = releases.pointer(&production()).await.unwrap_err().to_string();
    assert!(error.ends_with("production.json: it is not UTF-8 text; save it as UTF-8"), "{error}");
}
