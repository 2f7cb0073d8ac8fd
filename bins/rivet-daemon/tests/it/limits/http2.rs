//! An HTTP/2 client that stalls where a test tells it to.

use std::sync::Arc;

use bytes::Bytes;
use h2::SendStream;
use h2::client::{Builder, ResponseFuture, SendRequest};
use http::{Method, Request};
use tokio::net::TcpStream;
use tokio::task::JoinHandle;
use tokio_rustls::TlsConnector;

use super::Capped;
use crate::harness::PATIENCE;

/// It gives no window to any answer, so it gets their headers and never a byte more.
pub(super) struct Unreading {
    pub(super) requests: SendRequest<Bytes>,
    connection: JoinHandle<Result<(), h2::Error>>,
}

impl Unreading {
    pub(super) async fn open(service: &Capped, node: &str) -> Self {
        let mut tls = service.deployment.server_ca.client_config(Some(&service.certificate(node)));
        tls.alpn_protocols = vec![b"h2".to_vec()];
        let socket = TcpStream::connect(service.address).await.unwrap();
        let name = "localhost".try_into().unwrap();
        let stream = TlsConnector::from(Arc::new(tls)).connect(name, socket).await.unwrap();
        let (requests, connection) =
            Builder::new().initial_window_size(0).handshake(stream).await.unwrap();
        Self { requests, connection: tokio::spawn(connection) }
    }

    /// Sends the headers of a compile request, and none of its body.
    pub(super) async fn begin_compile(&self) -> (ResponseFuture, SendStream<Bytes>) {
        let request = Request::builder().method(Method::POST).uri("https://localhost/v1/compile");
        let mut requests = self.requests.clone().ready().await.unwrap();
        requests.send_request(request.body(()).unwrap(), false).unwrap()
    }

    /// Sends a whole compile request, and waits for the headers of its answer.
    pub(super) async fn compile(&self) -> http::Response<h2::RecvStream> {
        let (answer, mut body) = self.begin_compile().await;
        body.send_data(super::request_of(0).into(), true).unwrap();
        answer.await.unwrap()
    }

    /// Waits for the service to end the connection, politely or not.
    pub(super) async fn closed(self) {
        let _ = tokio::time::timeout(PATIENCE, self.connection).await.expect("it stayed open");
    }
}
