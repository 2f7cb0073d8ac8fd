//! Trust in both directions.

use std::sync::Arc;
use std::time::Duration;

use rcgen::{CertifiedKey, KeyPair};
use rivet_http::{Client, ErrorKind, TlsConfigError};
use rustls::server::WebPkiClientVerifier;
use rustls_pki_types::PrivateKeyDer;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpListener;

type Pair = CertifiedKey<KeyPair>;

fn pair(name: &str) -> Pair {
    let key = KeyPair::generate().unwrap();
    let mut params = rcgen::CertificateParams::new(["127.0.0.1".to_owned()]).unwrap();
    params.distinguished_name.push(rcgen::DnType::CommonName, name);
    Pair { cert: params.self_signed(&key).unwrap(), signing_key: key }
}

/// Serves one connection as `server`, to `client` only.
async fn serve(server: &Pair, client: &Pair) -> String {
    let provider = Arc::new(rustls::crypto::aws_lc_rs::default_provider());
    let mut roots = rustls::RootCertStore::empty();
    roots.add(client.cert.der().clone()).unwrap();
    let verifier = WebPkiClientVerifier::builder_with_provider(roots.into(), provider.clone());
    let key = PrivateKeyDer::Pkcs8(server.signing_key.serialize_der().into());
    let config = rustls::ServerConfig::builder_with_provider(provider)
        .with_safe_default_protocol_versions()
        .unwrap()
        .with_client_cert_verifier(verifier.build().unwrap())
        .with_single_cert(vec![server.cert.der().clone()], key)
        .unwrap();
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let url = format!("https://{}/", listener.local_addr().unwrap());
    tokio::spawn(async move {
        let (tcp, _) = listener.accept().await.unwrap();
        match tokio_rustls::TlsAcceptor::from(Arc::new(config)).accept(tcp).into_fallible().await {
            Ok(mut stream) => {
                crate::read_head(&mut stream).await;
                stream.write_all(b"HTTP/1.1 204 No Content\r\n\r\n").await.unwrap();
            }
            // Closing with the request unread would reset the connection and lose the alert.
            Err((_, mut tcp)) => drop(tcp.read_to_end(&mut Vec::new()).await),
        }
    });
    url
}

#[tokio::test]
async fn mutual_tls_works_with_files_as_editors_save_them() {
    let (server, node) = (pair("server"), pair("node"));
    let saved = |pem: String| format!("\u{feff}{}\r\n", pem.replace('\n', "\r\n"));
    let client = Client::builder()
        .ca_bundle(saved(server.cert.pem() + &pair("other").cert.pem()))
        .identity(saved(node.cert.pem()), saved(node.signing_key.serialize_pem()));
    let response = client.build().unwrap().get(&serve(&server, &node).await).send().await.unwrap();
    assert_eq!(response.status(), 204);
}

#[tokio::test]
async fn a_proxy_carries_https_in_a_tunnel() {
    let (server, node) = (pair("server"), pair("node"));
    let url = serve(&server, &node).await;
    let target = url["https://".len()..].trim_end_matches('/').to_owned();
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let client = Client::builder()
        .ca_bundle(server.cert.pem())
        .identity(node.cert.pem(), node.signing_key.serialize_pem())
        .proxy(&format!("http://me:pw@{}", listener.local_addr().unwrap()));
    let request = tokio::spawn(client.build().unwrap().get(&url).send());

    let (mut near, _) = listener.accept().await.unwrap();
    let head = crate::read_head(&mut near).await.unwrap();
    assert!(head.starts_with(&format!("CONNECT {target} ")), "{head}");
    assert!(head.contains("Basic bWU6cHc="), "{head}");
    let mut far = tokio::net::TcpStream::connect(target).await.unwrap();
    near.write_all(b"HTTP/1.1 200 OK\r\n\r\n").await.unwrap();
    tokio::spawn(async move { tokio::io::copy_bidirectional(&mut near, &mut far).await });
    assert_eq!(request.await.unwrap().unwrap().status(), 204);
}

#[tokio::test]
async fn an_untrusted_server_is_refused() {
    let (server, node) = (pair("server"), pair("node"));
    let client = Client::builder().ca_bundle(node.cert.pem()).build().unwrap();
    let error = client.get(&serve(&server, &node).await).send().await.unwrap_err();
    assert_eq!(error.cause(), "the server's certificate is not signed by a trusted CA");
    assert!(!error.is_transient());
}

#[tokio::test]
async fn a_refused_client_certificate_is_told_apart() {
    let (server, node, stranger) = (pair("server"), pair("node"), pair("stranger"));
    let anonymous = Client::builder().ca_bundle(server.cert.pem());
    let unknown =
        anonymous.clone().identity(stranger.cert.pem(), stranger.signing_key.serialize_pem());
    for (client, why) in [(anonymous, "none was presented"), (unknown, "not trust its issuer")] {
        let url = serve(&server, &node).await;
        let error = client.build().unwrap().get(&url).send().await.unwrap_err();
        assert_eq!(error.kind(), ErrorKind::CertificateRefused, "{error}");
        assert!(error.cause().ends_with(why), "{error}");
    }
}

#[tokio::test]
async fn the_connect_timeout_covers_the_handshake() {
    let mute = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let client = Client::builder().ca_bundle(pair("server").cert.pem());
    let client = client.connect_timeout(Duration::from_millis(50)).build().unwrap();
    let url = format!("https://{}/", mute.local_addr().unwrap());
    assert_eq!(client.get(&url).send().await.unwrap_err().kind(), ErrorKind::Connect);
}

#[test]
fn unusable_material_is_refused_when_the_client_is_built() {
    let error = Client::builder().ca_bundle("hello").build().unwrap_err();
    assert_eq!(error, TlsConfigError::CaBundle("it holds no PEM certificate".into()));
    let mismatched =
        Client::builder().identity(pair("a").cert.pem(), pair("b").signing_key.serialize_pem());
    let want = TlsConfigError::Key("it is not the key of the client certificate".into());
    assert_eq!(mismatched.build().unwrap_err(), want);
}
