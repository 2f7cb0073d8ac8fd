//! An HTTP or HTTPS server on loopback, which the fake services are built on.

use std::convert::Infallible;
use std::net::{Ipv4Addr, SocketAddr};
use std::sync::Arc;
use std::thread::{self, JoinHandle};

use bytes::Bytes;
use http_body_util::{BodyExt, Full};
use hyper::body::Incoming;
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper_util::rt::TokioIo;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::TcpListener;
use tokio::sync::oneshot;
use tokio_rustls::TlsAcceptor;

use crate::TestCertificate;

/// A request with its whole body.
pub type Request = http::Request<Bytes>;
/// A response with its whole body.
pub type Response = http::Response<Bytes>;

type Handler = Arc<dyn Fn(Request) -> Response + Send + Sync>;

/// A response with this status and body.
pub fn respond(status: u16, body: impl Into<Bytes>) -> Response {
    http::Response::builder().status(status).body(body.into()).expect("the status is valid")
}

/// A parameter of a request's query.
pub(crate) fn parameter(request: &Request, name: &str) -> Option<String> {
    let mut query = url::form_urlencoded::parse(request.uri().query()?.as_bytes());
    query.find(|(found, _)| found == name).map(|(_, value)| value.into_owned())
}

/// A server on a free port of 127.0.0.1, stopped on drop.
///
/// It runs on a thread of its own, so it serves blocking and asynchronous tests alike.
#[derive(Debug)]
pub struct LoopbackServer {
    address: SocketAddr,
    scheme: &'static str,
    running: Option<(oneshot::Sender<()>, JoinHandle<()>)>,
}

impl LoopbackServer {
    /// Serves plain HTTP.
    pub fn http(handler: impl Fn(Request) -> Response + Send + Sync + 'static) -> Self {
        Self::start(None, Arc::new(handler))
    }

    /// Serves HTTPS with this certificate.
    pub fn https(
        certificate: &TestCertificate,
        handler: impl Fn(Request) -> Response + Send + Sync + 'static,
    ) -> Self {
        Self::start(Some(Arc::new(certificate.server_config()).into()), Arc::new(handler))
    }

    /// Where the server listens.
    pub fn address(&self) -> SocketAddr {
        self.address
    }

    /// The scheme, address and port, with no trailing slash.
    pub fn url(&self) -> String {
        format!("{}://{}", self.scheme, self.address)
    }

    fn start(tls: Option<TlsAcceptor>, handler: Handler) -> Self {
        let listener = std::net::TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).expect("a free port");
        listener.set_nonblocking(true).expect("a socket can be made non-blocking");
        let address = listener.local_addr().expect("a bound socket has an address");
        let scheme = if tls.is_some() { "https" } else { "http" };
        let (stop, stopped) = oneshot::channel();
        let thread = thread::spawn(move || {
            let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build();
            runtime.expect("a runtime can start").block_on(async {
                let listener = TcpListener::from_std(listener).expect("the socket is usable");
                tokio::spawn(accept(listener, tls, handler));
                let _ = stopped.await;
            });
        });
        Self { address, scheme, running: Some((stop, thread)) }
    }
}

impl Drop for LoopbackServer {
    fn drop(&mut self) {
        if let Some((stop, thread)) = self.running.take() {
            drop(stop);
            let _ = thread.join();
        }
    }
}

async fn accept(listener: TcpListener, tls: Option<TlsAcceptor>, handler: Handler) {
    while let Ok((stream, _)) = listener.accept().await {
        let (tls, handler) = (tls.clone(), handler.clone());
        tokio::spawn(async move {
            match tls {
                None => serve(stream, handler).await,
                // Tests spoil handshakes on purpose, and judge the client's side of them.
                Some(tls) => {
                    if let Ok(stream) = tls.accept(stream).await {
                        serve(stream, handler).await;
                    }
                }
            }
        });
    }
}

async fn serve(stream: impl AsyncRead + AsyncWrite + Unpin, handler: Handler) {
    let service = service_fn(|request: http::Request<Incoming>| async {
        let (head, body) = request.into_parts();
        let response = match body.collect().await {
            Ok(body) => handler(Request::from_parts(head, body.to_bytes())),
            Err(error) => respond(400, error.to_string()),
        };
        Ok::<_, Infallible>(response.map(Full::new))
    });
    let _ = http1::Builder::new().serve_connection(TokioIo::new(stream), service).await;
}
