//! The client and its settings.

use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use http::Method;
use http_body_util::Full;
use hyper_util::client::legacy;
use hyper_util::client::proxy::matcher::Matcher;
use hyper_util::rt::{TokioExecutor, TokioTimer};

use crate::connector::Connector;
use crate::request::Request;
use crate::tls::{Tls, TlsConfigError};

/// Shorter than servers' usual keep-alive, so that a request rarely meets a closing connection.
const POOL_IDLE: Duration = Duration::from_secs(15);

/// An HTTP client with a pool of connections. Clones share the pool.
///
/// It can be built outside a runtime; requests need Tokio's, with I/O and time enabled.
#[derive(Clone)]
pub struct Client {
    pub(crate) pool: legacy::Client<Connector, Full<Bytes>>,
    pub(crate) allow_http: bool,
    pub(crate) connect_timeout: Duration,
    pub(crate) idle_timeout: Duration,
}

impl Client {
    /// Starts from the defaults: HTTPS only, HTTP/1.1, the system's roots, 10 seconds to connect
    /// and 30 of silence.
    pub fn builder() -> ClientBuilder {
        ClientBuilder {
            ca_bundle: None,
            identity: None,
            allow_http: false,
            http2: false,
            proxy: None,
            connect_timeout: Duration::from_secs(10),
            idle_timeout: Duration::from_secs(30),
        }
    }

    /// Starts a `GET`.
    pub fn get(&self, url: &str) -> Request {
        self.request(Method::GET, url)
    }

    /// Starts a `POST`.
    pub fn post(&self, url: &str) -> Request {
        self.request(Method::POST, url)
    }

    /// Starts a request. The URL's path and query are sent byte for byte.
    pub fn request(&self, method: Method, url: &str) -> Request {
        Request::new(self.clone(), method, url)
    }
}

impl fmt::Debug for Client {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Client").field("allow_http", &self.allow_http).finish_non_exhaustive()
    }
}

/// The settings of a [`Client`].
#[derive(Clone)]
#[must_use]
pub struct ClientBuilder {
    ca_bundle: Option<Vec<u8>>,
    identity: Option<(Vec<u8>, Vec<u8>)>,
    allow_http: bool,
    http2: bool,
    proxy: Option<Arc<Matcher>>,
    connect_timeout: Duration,
    idle_timeout: Duration,
}

impl ClientBuilder {
    /// Trusts the certificates of this PEM bundle and no others. Without it, the system's roots
    /// are read when the first HTTPS connection is made.
    pub fn ca_bundle(mut self, pem: impl AsRef<[u8]>) -> Self {
        self.ca_bundle = Some(pem.as_ref().to_vec());
        self
    }

    /// Presents this PEM certificate chain, leaf first, to servers that ask for one.
    pub fn identity(mut self, chain_pem: impl AsRef<[u8]>, key_pem: impl AsRef<[u8]>) -> Self {
        self.identity = Some((chain_pem.as_ref().to_vec(), key_pem.as_ref().to_vec()));
        self
    }

    /// Accepts `http://` URLs too, as metadata services and some S3 endpoints need.
    pub fn allow_http(mut self) -> Self {
        self.allow_http = true;
        self
    }

    /// Offers HTTP/2, so that parallel requests share one connection.
    pub fn http2(mut self) -> Self {
        self.http2 = true;
        self
    }

    /// Tunnels HTTPS through the `http://` proxy that `HTTPS_PROXY` or `ALL_PROXY` names, except
    /// to the hosts in `NO_PROXY`. Plain HTTP, which metadata services speak, always goes direct.
    pub fn proxy_from_environment(mut self) -> Self {
        self.proxy = Some(Arc::new(Matcher::from_env()));
        self
    }

    /// Tunnels HTTPS through the proxy at this `http://` URL.
    pub fn proxy(mut self, url: &str) -> Self {
        self.proxy = Some(Arc::new(Matcher::builder().https(url).build_lossy()));
        self
    }

    /// Bounds name resolution, the TCP connection and the TLS handshake together.
    pub fn connect_timeout(mut self, timeout: Duration) -> Self {
        self.connect_timeout = timeout;
        self
    }

    /// Bounds the wait for each piece of a body. The wait for an answer to begin, connecting
    /// included, is bounded by this plus the connect timeout.
    pub fn idle_timeout(mut self, timeout: Duration) -> Self {
        self.idle_timeout = timeout;
        self
    }

    /// Checks the certificates and key, and makes the client. Nothing is contacted.
    pub fn build(self) -> Result<Client, TlsConfigError> {
        let identity = self.identity.as_ref().map(|(chain, key)| (&chain[..], &key[..]));
        let tls = Tls::new(self.ca_bundle.as_deref(), identity, self.http2)?;
        let pool = legacy::Client::builder(TokioExecutor::new())
            .timer(TokioTimer::new())
            .pool_timer(TokioTimer::new())
            .pool_idle_timeout(POOL_IDLE)
            .build(Connector::new(tls, self.proxy, self.connect_timeout));
        Ok(Client {
            pool,
            allow_http: self.allow_http,
            connect_timeout: self.connect_timeout,
            idle_timeout: self.idle_timeout,
        })
    }
}
