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
use crate::state::Service;

/// Far more than the largest token. It also bounds what HTTP/1.1 buffers of an answer.
const MAX_HEADER_BYTES: u32 = 128 << 10;
/// Enough for an agent's parallel downloads; each stream may hold a file and a buffer.
const MAX_STREAMS: u32 = 32;

/// The other end of a connection.
pub(crate) struct Peer {
    pub(crate) address: SocketAddr,
    /// TLS has proved that the peer holds the leaf's key, and no more.
    pub(crate) certificates: Option<PeerCertificates>,
    pub(crate) activity: Arc<Activity>,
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
        let certificates = stream.get_ref().1.peer_certificates().map(PeerCertificates::new);
        let peer = Peer { address, certificates, activity: Arc::clone(&seat.activity) };
        exchange(stream, Arc::new(peer), service, &stop).await;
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
    stop: &CancellationToken,
) {
    let address = peer.address;
    let mut http = auto::Builder::new(TokioExecutor::new());
    http.http1().max_buf_size(MAX_HEADER_BYTES as usize);
    http.http2().max_header_list_size(MAX_HEADER_BYTES).max_concurrent_streams(MAX_STREAMS);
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
