//! Assets that hosts fetch by themselves.

use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;
use std::sync::atomic::{AtomicUsize, Ordering};

use rivet_assets::{Downloader, ErrorKind};
use rivet_catalog::Digest;
use rivet_protocol::AssetLocation;
use rivet_testkit::{LoopbackServer, Response, TestCa, respond};
use serde_json::json;

use crate::fixture::{Backend, access_key, asset_key, downloader, fetch};

pub(crate) async fn a_host_fetches_with_its_own_credentials(backend: &Backend) {
    backend.deploy(&[("motd", "hello")]).await;
    let host = downloader(&backend.credentials);
    let location = backend.releases().asset_location(Digest::of("hello"));
    fetch(&host, &location, "hello").await.unwrap();

    for (stored, cause) in [("jello", "its digest is"), ("hello!", "it is larger than 5 bytes")] {
        backend.put(&asset_key("hello"), stored).await;
        let error = fetch(&host, &location, "hello").await.unwrap_err();
        assert_eq!(error.kind(), ErrorKind::Corrupt);
        assert!(error.to_string().contains(&format!("{}: {cause}", asset_key("hello"))), "{error}");
    }
    backend.store().delete(&asset_key("hello")).await.unwrap();
    assert_eq!(fetch(&host, &location, "hello").await.unwrap_err().kind(), ErrorKind::Missing);
}

fn redirect(to: &str) -> Response {
    let mut response = respond(302, "");
    response.headers_mut().insert("location", to.parse().unwrap());
    response
}

#[tokio::test]
async fn an_external_asset_follows_https_redirects_and_outlasts_a_hiccup() {
    let (ca, requests) = (TestCa::new("downloads"), AtomicUsize::new(0));
    let plain = LoopbackServer::http(|_| respond(200, "hello"));
    let downgrade = plain.url();
    let server =
        LoopbackServer::https(&ca.server().issue(), move |request| match request.uri().path() {
            "/latest" => redirect("v1/tool?token=hush"),
            "/v1/tool" if requests.fetch_add(1, Ordering::Relaxed) == 0 => respond(503, ""),
            "/v1/tool" => respond(200, "hello"),
            "/loop" => redirect("/loop"),
            "/downgrade" => redirect(&downgrade),
            _ => respond(404, ""),
        });
    let http = rivet_http::Client::builder().allow_http().ca_bundle(ca.pem()).build().unwrap();
    let host = Downloader::with(http, access_key("unused"));
    let at = |path| AssetLocation::Store {
        uri: format!("{}{path}?token=hush", server.url()),
        endpoint: None,
        region: None,
    };
    fetch(&host, &at("/latest"), "hello").await.unwrap();
    for (path, cause) in [
        ("/loop", "it redirects more than 5 times"),
        ("/downgrade", "it redirects away from HTTPS"),
        ("/gone", "the server answered 404"),
    ] {
        let error = fetch(&host, &at(path), "hello").await.unwrap_err();
        assert_eq!(error.to_string(), format!("{}{path}: {cause}", server.url()));
    }
}

#[tokio::test]
async fn an_asset_of_unknown_size_has_a_limit() {
    let http = rivet_http::Client::builder().allow_http().build().unwrap();
    let host = Downloader::with(http, access_key("unused"));
    for (bytes, want) in [(32_u64 << 30, "began"), ((32 << 30) + 1, ""), (1 << 60, "")] {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let url = format!("http://{}/tool", listener.local_addr().unwrap());
        // It announces the size and breaks off; asked again, it has no such file.
        std::thread::spawn(move || {
            for head in [format!("200 OK\r\nContent-Length: {bytes}"), "404 Not Found".into()] {
                let (mut socket, _) = listener.accept().unwrap();
                BufReader::new(&socket).lines().find(|line| line.as_ref().unwrap().is_empty());
                let body = "began".repeat(200_000);
                let _ = socket.write_all(format!("HTTP/1.1 {head}\r\n\r\n{body}").as_bytes());
            }
        });
        let location = serde_json::from_value(json!({"type": "signed", "url": url})).unwrap();
        let file = tempfile::NamedTempFile::new().unwrap();
        let error = host.fetch(&location, Digest::of(""), None, file.as_file()).await.unwrap_err();
        let is_refused = error.to_string().ends_with("it is larger than 34359738368 bytes");
        assert_eq!(is_refused, want.is_empty(), "{error}");
        let saved = std::fs::read_to_string(&file).unwrap();
        assert_eq!(saved.get(..5).unwrap_or_default(), want);
    }
}
