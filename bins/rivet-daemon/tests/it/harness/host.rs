//! Two clients: one that speaks the protocol, and one that sends whatever bytes a test likes.

use std::io::{Read, Write};
use std::net::TcpStream;
use std::sync::Arc;

use http::{HeaderMap, Method, Version};
use rivet_catalog::{Catalog, Digest};
use rivet_http::{Client, ClientBuilder, Request};
use rivet_protocol::{COMPILE_PATH, CompileResponse, REFRESH_PATH, TICKET_HEADER, asset_path};
use rustls::{ClientConfig, ClientConnection, StreamOwned};
use serde_json::{Value, json};

use super::Service;
use super::service::PATIENCE;

/// It keeps its connection between requests.
pub(crate) struct Host {
    client: Client,
    url: String,
    token: Option<String>,
}

impl Host {
    pub(crate) fn new(service: &Service, client: ClientBuilder) -> Self {
        let client = client.connect_timeout(PATIENCE).idle_timeout(PATIENCE).build().unwrap();
        Self { client, url: service.url(), token: None }
    }

    pub(crate) fn with_token(self, token: String) -> Self {
        Self { token: Some(token), ..self }
    }

    pub(crate) fn request(&self, method: Method, path: &str) -> Request {
        let request = self.client.request(method, &format!("{}{path}", self.url));
        match &self.token {
            Some(token) => request.bearer(token),
            None => request,
        }
    }

    pub(crate) async fn post(&self, path: &str, body: impl ToString) -> Reply {
        Reply::to(self.request(Method::POST, path).json(body.to_string())).await
    }

    /// Asks for `production`, with no facts.
    pub(crate) async fn compile(&self) -> Reply {
        self.compile_with(json!({})).await
    }

    pub(crate) async fn compile_with(&self, facts: Value) -> Reply {
        self.post(COMPILE_PATH, json!({"environment": "production", "facts": facts})).await
    }

    pub(crate) async fn check_in(&self, facts: Value, known: Digest) -> Reply {
        let body = json!({"environment": "production", "facts": facts, "known_digest": known});
        self.post(COMPILE_PATH, body).await
    }

    pub(crate) fn asset(&self, digest: Digest, ticket: &str) -> Request {
        self.request(Method::GET, &asset_path(&digest)).header(TICKET_HEADER, ticket)
    }

    pub(crate) async fn download(&self, digest: Digest, ticket: &str) -> Reply {
        Reply::to(self.asset(digest, ticket)).await
    }

    pub(crate) async fn refresh(&self, ticket: &str) -> Reply {
        self.post(REFRESH_PATH, json!({"ticket": ticket})).await
    }
}

pub(crate) struct Reply {
    pub(crate) status: u16,
    pub(crate) version: Version,
    headers: HeaderMap,
    pub(crate) text: String,
}

impl Reply {
    pub(crate) async fn to(request: Request) -> Self {
        let response = request.send().await.unwrap();
        let (status, version) = (response.status().as_u16(), response.version());
        let headers = response.headers().clone();
        let text = String::from_utf8(response.bytes(usize::MAX).await.unwrap().into()).unwrap();
        Self { status, version, headers, text }
    }

    pub(crate) fn header(&self, name: &str) -> &str {
        self.headers[name].to_str().unwrap()
    }

    /// The body of a success.
    #[track_caller]
    pub(crate) fn json(&self) -> Value {
        assert_eq!(self.status, 200, "{}", self.text);
        serde_json::from_str(&self.text).unwrap()
    }

    /// The catalog, read and verified as an agent does.
    #[track_caller]
    pub(crate) fn catalog(&self) -> Catalog {
        match serde_json::from_str(&self.text) {
            Ok(CompileResponse::Catalog(answer)) => {
                Catalog::from_json(answer.catalog.get().as_bytes()).unwrap()
            }
            _ => panic!("not a catalog: {}", self.text),
        }
    }

    #[track_caller]
    pub(crate) fn output(&self, name: &str) -> Value {
        self.json()["catalog"]["outputs"][name].take()
    }

    #[track_caller]
    pub(crate) fn ticket(&self) -> String {
        self.json()["ticket"].as_str().unwrap().to_owned()
    }

    /// Asserts that this is that error, and returns its message.
    #[track_caller]
    pub(crate) fn refused(&self, status: u16, code: &str) -> String {
        let body: Value = serde_json::from_str(&self.text).unwrap();
        assert_eq!((self.status, &body["error"]["code"]), (status, &json!(code)), "{body}");
        assert_eq!(body["error"]["request_id"], self.header("rivet-request-id"));
        body["error"]["message"].as_str().unwrap().to_owned()
    }
}

/// One TLS connection, with its handshake done.
pub(crate) struct Wire(pub(crate) StreamOwned<ClientConnection, TcpStream>);

impl Wire {
    pub(crate) fn socket(service: &Service) -> TcpStream {
        let socket = TcpStream::connect(service.address).unwrap();
        socket.set_read_timeout(Some(PATIENCE)).unwrap();
        socket
    }

    pub(crate) fn open(service: &Service, tls: impl Into<Arc<ClientConfig>>) -> Self {
        Self::over(Self::socket(service), tls)
    }

    pub(crate) fn over(mut socket: TcpStream, tls: impl Into<Arc<ClientConfig>>) -> Self {
        let mut connection =
            ClientConnection::new(tls.into(), "localhost".try_into().unwrap()).unwrap();
        connection.complete_io(&mut socket).unwrap();
        Self(StreamOwned::new(connection, socket))
    }

    pub(crate) fn send(&mut self, text: &str) {
        self.0.write_all(text.as_bytes()).unwrap();
    }

    /// Starts a compile request, and returns once the service is waiting for its body.
    pub(crate) fn begin_compile(&mut self, body_bytes: usize) {
        self.send(&format!(
            "POST /v1/compile HTTP/1.1\r\nHost: localhost\r\nExpect: 100-continue\r\n\
             Connection: close\r\nContent-Length: {body_bytes}\r\n\r\n"
        ));
        let mut answer = *b"HTTP/1.1 100 Continue\r\n\r\n";
        self.0.read_exact(&mut answer).unwrap();
        assert!(answer.starts_with(b"HTTP/1.1 100"), "{}", answer.escape_ascii());
    }

    /// All that the service sends until it closes the connection, politely or not.
    pub(crate) fn rest(&mut self) -> String {
        let mut bytes = Vec::new();
        if let Err(error) = self.0.read_to_end(&mut bytes) {
            assert_ne!(error.kind(), std::io::ErrorKind::WouldBlock, "the connection stayed open");
        }
        String::from_utf8(bytes).unwrap()
    }
}
