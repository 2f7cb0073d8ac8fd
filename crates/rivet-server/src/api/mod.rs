//! Routes a request to its endpoint, and logs one line about what came of it.

mod assets;
mod attest;
mod body;
mod caller;
mod compile;
mod failure;
mod intake;
mod record;
mod reports;
mod shares;
mod throttle;

use std::sync::Arc;

use http::header::{ALLOW, CACHE_CONTROL, CONNECTION};
use http::request::Parts;
use http::{HeaderValue, Request, Response, Version};
use hyper::body::Incoming;
use rivet_protocol::{
    ASSETS_PATH, ATTEST_PATH, CHALLENGE_PATH, COMPILE_PATH, ErrorCode, REFRESH_PATH, RENEW_PATH,
    REPORTS_HEADER, REPORTS_PATH, REQUEST_ID_HEADER,
};

pub(crate) use failure::Failure;
pub(crate) use intake::{Intake, Room};
pub(crate) use shares::Shares;
pub(crate) use throttle::{Throttle, Turns};

use self::attest::Step;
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
    Reports,
    Asset,
    Attestation(Step),
}

impl Endpoint {
    fn at(path: &str) -> Option<Self> {
        match path {
            COMPILE_PATH => Some(Self::Compile),
            REFRESH_PATH => Some(Self::Refresh),
            REPORTS_PATH => Some(Self::Reports),
            CHALLENGE_PATH => Some(Self::Attestation(Step::Challenge)),
            ATTEST_PATH => Some(Self::Attestation(Step::Attest)),
            RENEW_PATH => Some(Self::Attestation(Step::Renew)),
            _ => path.starts_with(ASSETS_PATH).then_some(Self::Asset),
        }
    }

    fn name(self) -> &'static str {
        match self {
            Self::Compile => "compile",
            Self::Refresh => "refresh",
            Self::Reports => "reports",
            Self::Asset => "asset",
            Self::Attestation(Step::Challenge) => "challenge",
            Self::Attestation(Step::Attest) => "attest",
            Self::Attestation(Step::Renew) => "renew",
        }
    }

    fn method(self) -> &'static str {
        match self {
            Self::Compile | Self::Refresh | Self::Reports | Self::Attestation(_) => "POST",
            Self::Asset => "GET",
        }
    }
}

pub(crate) async fn answer(
    service: &Service,
    peer: &Peer,
    request: Request<Incoming>,
) -> Response<Body> {
    let (head, mut body) = request.into_parts();
    let endpoint = Endpoint::at(head.uri.path());
    let record = Record::begin(peer.address, endpoint.map(Endpoint::name));
    let mut exchange = Exchange { service, state: service.state(), record };

    let result = dispatch(&mut exchange, endpoint, peer, &head, &mut body).await;
    if head.version == Version::HTTP_2 && result.is_err() {
        exchange.state.intake.discard(body);
    }
    let record = exchange.record;
    record.log(result.as_ref().err());
    record.count(result.as_ref().err(), &service.metrics);
    let code = result.as_ref().err().map(Failure::code);
    let mut response = result.unwrap_or_else(|failure| failure.into_response(&record.id));

    // A stranger's requests do not keep a connection from being idle.
    let stranger = record.identity.is_none();
    if !stranger {
        response.body_mut().report_to(&peer.activity);
    }
    let headers = response.headers_mut();
    // An HTTP/1.1 connection cannot be used again once a body on it has been left unread.
    let unread = (stranger && code.is_some())
        || matches!(code, Some(ErrorCode::TooLarge | ErrorCode::Timeout | ErrorCode::Overloaded));
    if unread && head.version < Version::HTTP_2 {
        headers.insert(CONNECTION, HeaderValue::from_static("close"));
    }
    if let (Some(ErrorCode::MethodNotAllowed), Some(endpoint)) = (code, endpoint) {
        headers.insert(ALLOW, HeaderValue::from_static(endpoint.method()));
    }
    if record.release.is_some() && exchange.state.registry.is_some() {
        headers.insert(REPORTS_HEADER, HeaderValue::from_static("accepted"));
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
    head: &Parts,
    body: &mut Incoming,
) -> Result<Response<Body>, Failure> {
    let endpoint = endpoint.ok_or_else(|| Failure::new(ErrorCode::NotFound, "no such endpoint"))?;
    if head.method != endpoint.method() {
        let message = format!("this endpoint takes {}", endpoint.method());
        return Err(Failure::new(ErrorCode::MethodNotAllowed, message));
    }
    if let Endpoint::Attestation(step) = endpoint {
        return attest::answer(exchange, step, peer, body).await;
    }
    // Before the body is read, so that a stranger can make the service hold nothing.
    let caller = Caller::authenticate(exchange, peer, &head.headers).await?;
    let limit = ("requests_per_node", exchange.state.limits.requests_per_node.get());
    let place = exchange.service.requests.one(caller.key, "requests", limit)?;
    let _busy = peer.activity.busy();
    let mut response = match endpoint {
        Endpoint::Compile => compile::compile(exchange, &caller, body).await,
        Endpoint::Refresh => assets::refresh(exchange, &caller, body).await,
        Endpoint::Reports => reports::store(exchange, &caller, body).await,
        Endpoint::Asset => assets::download(exchange, &caller, head).await,
        Endpoint::Attestation(_) => unreachable!("it was answered above"),
    }?;
    response.body_mut().hold(place);
    Ok(response)
}
