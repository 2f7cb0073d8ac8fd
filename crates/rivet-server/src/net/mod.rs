//! From a listening socket to HTTP requests: TLS, timeouts and the limit on connections.

mod connection;
mod linger;
mod roster;
pub(crate) mod tls;

use std::sync::Arc;
use std::time::Duration;

use tokio::net::TcpListener;
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

pub(crate) use connection::Peer;
pub(crate) use roster::{Activity, Roster};

use crate::state::Service;

/// Accepting fails when descriptors or memory run out, and would fail again at once.
pub(crate) const PAUSE_AFTER_FAILED_ACCEPT: Duration = Duration::from_millis(100);

/// Serves until `stop` is cancelled, and then until the requests in progress are answered.
pub(crate) async fn serve(listener: TcpListener, service: Arc<Service>, stop: CancellationToken) {
    let roster = Arc::new(Roster::default());
    let connections = TaskTracker::new();
    while let Some(accepted) = stop.run_until_cancelled(listener.accept()).await {
        let (socket, address) = match accepted {
            Ok(accepted) => accepted,
            Err(error) => {
                tracing::warn!(%error, "cannot accept a connection");
                roster.evict_idlest();
                tokio::time::sleep(PAUSE_AFTER_FAILED_ACCEPT).await;
                continue;
            }
        };
        match roster.admit(service.state().limits.connections.get()) {
            Some(seat) => {
                let service = Arc::clone(&service);
                connections.spawn(connection::serve(socket, address, seat, service, stop.clone()));
            }
            None => tracing::warn!(peer = %address, "every one of `limits.connections` is busy"),
        }
    }

    drop(listener);
    connections.close();
    let grace = service.state().limits.shutdown();
    if tokio::time::timeout(grace, connections.wait()).await.is_err() {
        tracing::warn!(connections = connections.len(), "stopping with requests unanswered");
    }
}
