//! The plain HTTP listener for probes and Prometheus. Anyone who can reach it may ask, so it tells
//! nothing of any node.

mod metrics;

use std::convert::Infallible;
use std::sync::Arc;
use std::time::Duration;

use http::header::{ALLOW, CONTENT_TYPE};
use http::{HeaderValue, Method, Request, Response, StatusCode};
use hyper::body::Incoming;
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper_util::rt::TokioIo;
use prometheus_client::encoding::prometheus_text;
use tokio::net::{TcpListener, TcpStream};
use tokio_util::sync::CancellationToken;

pub(crate) use metrics::Metrics;

use crate::net::{PAUSE_AFTER_FAILED_ACCEPT, Roster};
use crate::state::{Service, State};

/// Past this many the oldest is closed, so silent connections never keep a probe out.
const CONNECTIONS: usize = 64;
/// For a connection's one request and answer. It is Prometheus's default `scrape_timeout`.
const PATIENCE: Duration = Duration::from_secs(10);

/// Serves until it is dropped. Once `stopping` is cancelled, it tells load balancers to stay away.
pub(crate) async fn serve(
    listener: TcpListener,
    service: Arc<Service>,
    stopping: CancellationToken,
) {
    let roster = Arc::new(Roster::default());
    loop {
        let Ok((socket, _)) = listener.accept().await else {
            tokio::time::sleep(PAUSE_AFTER_FAILED_ACCEPT).await;
            continue;
        };
        let Some(seat) = roster.admit(CONNECTIONS) else { continue };
        let (service, stopping) = (Arc::clone(&service), stopping.clone());
        tokio::spawn(async move {
            tokio::select! {
                () = converse(socket, &service, &stopping) => {}
                () = seat.activity.expired(PATIENCE) => {}
            }
            drop(seat);
        });
    }
}

async fn converse(socket: TcpStream, service: &Service, stopping: &CancellationToken) {
    let respond = service_fn(|request| {
        std::future::ready(Ok::<_, Infallible>(answer(&request, service, stopping.is_cancelled())))
    });
    let mut http = http1::Builder::new();
    // A probe that hangs up early is nothing to report.
    let _ = http.keep_alive(false).serve_connection(TokioIo::new(socket), respond).await;
}

fn answer(request: &Request<Incoming>, service: &Service, stopping: bool) -> Response<String> {
    // HAProxy's `option httpchk` asks with OPTIONS unless told otherwise.
    if ![Method::GET, Method::HEAD, Method::OPTIONS].contains(request.method()) {
        let mut response = text(StatusCode::METHOD_NOT_ALLOWED, "use GET");
        response.headers_mut().insert(ALLOW, HeaderValue::from_static("GET, HEAD, OPTIONS"));
        return response;
    }
    let state = service.state();
    match request.uri().path() {
        "/healthz" => text(StatusCode::OK, "ok"),
        "/readyz" => match obstacle(&state, stopping) {
            None => text(StatusCode::OK, "ready"),
            Some(why) => text(StatusCode::SERVICE_UNAVAILABLE, why),
        },
        "/metrics" => {
            let ready = obstacle(&state, stopping).is_none();
            let mut response = Response::new(service.metrics.encode(&state, ready));
            let kind = HeaderValue::from_static(prometheus_text::CONTENT_TYPE);
            response.headers_mut().insert(CONTENT_TYPE, kind);
            response
        }
        _ => text(StatusCode::NOT_FOUND, "there are /healthz, /readyz and /metrics"),
    }
}

/// Why hosts would do better at another replica. A bad release is no reason: every replica has it,
/// and the other environments still work.
fn obstacle(state: &State, stopping: bool) -> Option<&'static str> {
    let environments = state.library.health();
    let serves_nothing = environments.iter().all(|it| it.releases.is_empty());
    if stopping {
        Some("the service is stopping")
    } else if state.registry.as_ref().is_some_and(|registry| !registry.is_current()) {
        Some("revocations cannot be read from the registry")
    } else if serves_nothing && environments.iter().any(|it| !it.looked) {
        Some("releases are still being loaded")
    } else if serves_nothing && environments.iter().any(|it| it.store_away) {
        Some("the store cannot be read, and no release is loaded")
    } else {
        None
    }
}

fn text(status: StatusCode, line: &str) -> Response<String> {
    let mut response = Response::new(format!("{line}\n"));
    *response.status_mut() = status;
    response.headers_mut().insert(CONTENT_TYPE, HeaderValue::from_static("text/plain"));
    response
}
