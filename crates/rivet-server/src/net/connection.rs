//! One connection, from its handshake to its close.

use std::convert::Infallible;
use std::io;
use std::net::SocketAddr;
use std::pin::pin;
use std::sync::Arc;

use hyper::service::service_fn;
use hyper_util::rt::{TokioExecutor, TokioIo};
use hyper_util::server::conn::auto;
use rivet_identity::PeerCertificates;
use tokio::net::TcpStream;
use tokio_rustls::TlsAcceptor;
use tokio_rustls::server::TlsStream;
use tokio_util::sync::CancellationToken;

use super::linger::Lingering;
use super::roster::{Activity, Seat};
use super::tls;
use crate::api;
use crate::config::Limits;
use crate::state::Service;

/// The other end of a connection.
pub(crate) struct Peer {
    pub(crate) address: SocketAddr,
    /// TLS has proved that the peer holds the leaf's key, and no more.
    pub(crate) certificates: Option<PeerCertificates>,
    pub(crate) chain: ChainSize,
    pub(crate) activity: Arc<Activity>,
    pub(crate) turns: api::Turns,
}

/// How much a peer sent as its certificates.
#[derive(Clone, Copy)]
pub(crate) struct ChainSize {
    pub(crate) count: usize,
    pub(crate) bytes: usize,
}

impl Peer {
    fn new(address: SocketAddr, tls: &rustls::ServerConnection, seat: &Seat) -> Self {
        let sent = tls.peer_certificates().unwrap_or_default();
        Self {
            address,
            certificates: tls.peer_certificates().map(PeerCertificates::new),
            chain: ChainSize { count: sent.len(), bytes: sent.iter().map(|der| der.len()).sum() },
            activity: Arc::clone(&seat.activity),
            turns: api::Turns::default(),
        }
    }
}

pub(super) async fn serve(
    socket: TcpStream,
    address: SocketAddr,
    seat: Seat,
    service: Arc<Service>,
    stop: CancellationToken,
) {
    let (acceptor, limits) = {
        let state = service.state();
        (TlsAcceptor::from(Arc::clone(&state.tls)), state.limits.clone())
    };
    let conversation = async {
        // A handshake's flights and an answer's last bytes must not wait for an acknowledgement.
        socket.set_nodelay(true)?;
        let handshake = acceptor.accept(Lingering::new(socket));
        let stream = tokio::time::timeout(limits.handshake(), handshake).await??;
        let peer = Peer::new(address, stream.get_ref().1, &seat);
        exchange(stream, Arc::new(peer), service, &limits, &stop).await;
        Ok(())
    };
    tokio::select! {
        result = conversation => result.unwrap_or_else(|error| log_failed_handshake(address, &error)),
        () = seat.activity.expired(limits.idle()) => {
            tracing::debug!(peer = %address, "closed an idle connection");
        }
    }
}

async fn exchange(
    stream: TlsStream<Lingering>,
    peer: Arc<Peer>,
    service: Arc<Service>,
    limits: &Limits,
    stop: &CancellationToken,
) {
    let address = peer.address;
    let mut http = auto::Builder::new(TokioExecutor::new());
    // This also bounds what HTTP/1.1 buffers of an answer.
    http.http1().max_buf_size(limits.header_bytes.get());
    (http.http2().max_header_list_size(limits.header_bytes.into()))
        .max_concurrent_streams(limits.requests_per_connection.get());
    let http = match stream.get_ref().1.alpn_protocol() {
        Some(tls::HTTP2) => http.http2_only(),
        _ => http.http1_only(),
    };
    let answer = service_fn(move |request| {
        let (service, peer) = (Arc::clone(&service), Arc::clone(&peer));
        async move { Ok::<_, Infallible>(api::answer(&service, &peer, request).await) }
    });
    let mut connection = pin!(http.serve_connection(TokioIo::new(stream), answer));
    let result = match stop.run_until_cancelled(connection.as_mut()).await {
        Some(result) => result,
        None => {
            connection.as_mut().graceful_shutdown();
            connection.await
        }
    };
    if let Err(error) = result {
        tracing::debug!(peer = %address, %error, "a connection ended abruptly");
    }
}

fn log_failed_handshake(peer: SocketAddr, error: &io::Error) {
    match error.get_ref().and_then(|cause| cause.downcast_ref::<rustls::Error>()) {
        Some(cause) => tracing::warn!(%peer, cause = tls::explain(cause), "a TLS handshake failed"),
        // Load balancers connect and hang up all day.
        None => tracing::debug!(%peer, %error, "a TLS handshake was abandoned"),
    }
}
