//! Routes a request to its endpoint, and logs one line about what came of it.

mod assets;
mod body;
mod caller;
mod compile;
mod failure;
mod intake;
mod record;

use std::sync::Arc;
use std::time::Duration;

use http::header::{ALLOW, CACHE_CONTROL, CONNECTION};
use http::request::Parts;
use http::{HeaderValue, Request, Response, Version};
use http_body_util::{BodyExt, Limited};
use hyper::body::Incoming;
use rivet_protocol::{ASSETS_PATH, COMPILE_PATH, ErrorCode, REFRESH_PATH, REQUEST_ID_HEADER};

pub(crate) use failure::Failure;
pub(crate) use intake::{Intake, Room};

use self::body::Body;
use self::caller::Caller;
use self::record::Record;
use crate::net::Peer;
use crate::state::{Service, State};

/// What an endpoint works with.
struct Exchange<'a> {
    service: &'a Service,
    state: Arc<State>,
    record: Record,
}

#[derive(Clone, Copy)]
enum Endpoint {
    Compile,
    Refresh,
    Asset,
}

impl Endpoint {
    fn at(path: &str) -> Option<Self> {
        match path {
            COMPILE_PATH => Some(Self::Compile),
            REFRESH_PATH => Some(Self::Refresh),
            _ => path.starts_with(ASSETS_PATH).then_some(Self::Asset),
        }
    }

    fn name(self) -> &'static str {
        match self {
            Self::Compile => "compile",
            Self::Refresh => "refresh",
            Self::Asset => "asset",
        }
    }

    fn method(self) -> &'static str {
        match self {
            Self::Compile | Self::Refresh => "POST",
            Self::Asset => "GET",
        }
    }
}

pub(crate) async fn answer(
    service: &Service,
    peer: &Peer,
    request: Request<Incoming>,
) -> Response<Body> {
    let endpoint = Endpoint::at(request.uri().path());
    let version = request.version();
    let record = Record::begin(peer.address, endpoint.map(Endpoint::name));
    let mut exchange = Exchange { service, state: service.state(), record };

    let result = dispatch(&mut exchange, endpoint, peer, request).await;
    let record = exchange.record;
    record.log(result.as_ref().err());
    let code = result.as_ref().err().map(Failure::code);
    let mut response = result.unwrap_or_else(|failure| failure.into_response(&record.id));

    // A stranger's requests do not keep a connection from being idle.
    let stranger = record.identity.is_none();
    if !stranger {
        response.body_mut().report_to(&peer.activity);
    }
    let headers = response.headers_mut();
    // An HTTP/1.1 connection cannot be used again once a body on it has been left unread.
    let unread = stranger
        || matches!(code, Some(ErrorCode::TooLarge | ErrorCode::Timeout | ErrorCode::Overloaded));
    if unread && version < Version::HTTP_2 {
        headers.insert(CONNECTION, HeaderValue::from_static("close"));
    }
    if let (Some(ErrorCode::MethodNotAllowed), Some(endpoint)) = (code, endpoint) {
        headers.insert(ALLOW, HeaderValue::from_static(endpoint.method()));
    }
    // Catalogs and assets may hold secrets.
    headers.insert(CACHE_CONTROL, HeaderValue::from_static("no-store"));
    headers.insert(REQUEST_ID_HEADER, record.id.try_into().expect("an id is hexadecimal"));
    response
}

async fn dispatch(
    exchange: &mut Exchange<'_>,
    endpoint: Option<Endpoint>,
    peer: &Peer,
    request: Request<Incoming>,
) -> Result<Response<Body>, Failure> {
    // Before the body is read, so that a stranger can make the service hold nothing.
    let (head, body) = request.into_parts();
    let (endpoint, caller) = match admit(exchange, endpoint, peer, &head).await {
        Ok(admitted) => admitted,
        Err(failure) => {
            if head.version == Version::HTTP_2 {
                discard(body).await;
            }
            return Err(failure);
        }
    };
    let _busy = peer.activity.busy();
    match endpoint {
        Endpoint::Compile => compile::compile(exchange, &caller, body).await,
        Endpoint::Refresh => assets::refresh(exchange, &caller, body).await,
        Endpoint::Asset => assets::download(exchange, &caller, head).await,
    }
}

async fn admit(
    exchange: &mut Exchange<'_>,
    endpoint: Option<Endpoint>,
    peer: &Peer,
    head: &Parts,
) -> Result<(Endpoint, Caller), Failure> {
    let endpoint = endpoint.ok_or_else(|| Failure::new(ErrorCode::NotFound, "no such endpoint"))?;
    if head.method != endpoint.method() {
        let message = format!("this endpoint takes {}", endpoint.method());
        return Err(Failure::new(ErrorCode::MethodNotAllowed, message));
    }
    Ok((endpoint, Caller::authenticate(exchange, peer, &head.headers).await?))
}

/// Lets a refused HTTP/2 request finish, briefly and keeping none of it. An answer that comes
/// sooner is followed by a reset of the stream, which curl 7.88 reports in place of the answer.
async fn discard(body: Incoming) {
    const MAX_BYTES: usize = 1 << 20;
    const PATIENCE: Duration = Duration::from_secs(2);

    let mut body = Limited::new(body, MAX_BYTES);
    let drain = async { while let Some(Ok(_)) = body.frame().await {} };
    let _ = tokio::time::timeout(PATIENCE, drain).await;
}
