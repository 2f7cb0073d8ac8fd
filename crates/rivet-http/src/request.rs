//! Building and sending one request.

use std::time::Duration;

use bytes::Bytes;
use http::header::{AUTHORIZATION, CONTENT_LENGTH, CONTENT_TYPE, USER_AGENT};
use http::{HeaderMap, HeaderName, HeaderValue, Method, Uri};
use http_body_util::Full;

use crate::client::Client;
use crate::error::{Error, ErrorKind, redact_url};
use crate::response::{Patience, Response};

const AGENT: HeaderValue = HeaderValue::from_static(concat!("rivet/", env!("CARGO_PKG_VERSION")));

/// A request that has not been sent. A bad URL or header is reported by [`Request::send`].
#[must_use]
pub struct Request {
    client: Client,
    method: Method,
    url: String,
    headers: HeaderMap,
    body: Bytes,
    timeout: Option<Duration>,
    mistake: Option<String>,
}

impl Request {
    pub(crate) fn new(client: Client, method: Method, url: &str) -> Self {
        let headers = HeaderMap::from_iter([(USER_AGENT, AGENT)]);
        let url = url.to_owned();
        Self { client, method, url, headers, body: Bytes::new(), timeout: None, mistake: None }
    }

    /// Sets a header. Values are taken for secrets: no error quotes one.
    pub fn header(mut self, name: impl AsRef<str>, value: impl AsRef<[u8]>) -> Self {
        let name = name.as_ref();
        match (HeaderName::try_from(name), HeaderValue::from_bytes(value.as_ref())) {
            (Ok(name), Ok(mut value)) => {
                value.set_sensitive(true);
                self.headers.insert(name, value);
            }
            _ => self.mistake = Some(format!("the header {name:?} holds a forbidden character")),
        }
        self
    }

    /// Sends a token as `Authorization: Bearer`.
    pub fn bearer(self, token: &str) -> Self {
        self.header(AUTHORIZATION, format!("Bearer {token}"))
    }

    /// Sets the body.
    pub fn body(mut self, body: impl Into<Bytes>) -> Self {
        self.body = body.into();
        self
    }

    /// Sets a body that is already JSON, and its content type.
    pub fn json(self, body: impl Into<Bytes>) -> Self {
        self.header(CONTENT_TYPE, "application/json").body(body)
    }

    /// Bounds the whole exchange, to the body's last byte, however steadily the server trickles.
    pub fn timeout(mut self, timeout: Duration) -> Self {
        self.timeout = Some(timeout);
        self
    }

    /// Sends the request and waits for the answer's head. Any status is an answer, 3xx included.
    pub async fn send(mut self) -> Result<Response, Error> {
        let place = redact_url(&self.url);
        let uri = self.check().map_err(|why| Error::new(ErrorKind::InvalidRequest, &place, why))?;
        // hyper omits the length of an empty body, which some servers answer with a 411.
        if self.body.is_empty() && matches!(self.method, Method::POST | Method::PUT) {
            self.headers.insert(CONTENT_LENGTH, HeaderValue::from(0));
        }
        let mut request = http::Request::new(Full::new(self.body));
        *request.method_mut() = self.method;
        *request.uri_mut() = uri;
        *request.headers_mut() = self.headers;

        let client = self.client;
        let patience = Patience::new(client.idle_timeout, self.timeout);
        match patience.wait(&place, client.connect_timeout, client.pool.request(request)).await? {
            Ok(response) => Ok(Response::new(response, place, patience)),
            Err(error) if error.is_connect() => Err(Error::of(ErrorKind::Connect, &place, &error)),
            Err(error) => Err(Error::of(ErrorKind::Interrupted, &place, &error)),
        }
    }

    fn check(&mut self) -> Result<Uri, String> {
        if let Some(mistake) = self.mistake.take() {
            return Err(mistake);
        }
        let uri: Uri = self.url.parse().map_err(|error| format!("not a URL: {error}"))?;
        match uri.scheme_str() {
            Some("https") => {}
            Some("http") if self.client.allow_http => {}
            Some("http") => return Err("plain HTTP is not allowed here; use https://".into()),
            _ => return Err("the URL must start with https://".into()),
        }
        if uri.authority().is_some_and(|authority| authority.as_str().contains('@')) {
            return Err("a URL cannot hold a user name or password".into());
        }
        Ok(uri)
    }
}
