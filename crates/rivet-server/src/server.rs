//! The service as its binary sees it: check, bind, serve, reload and stop.

use std::net::SocketAddr;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use rivet_config::{Error, Located};
use tokio::net::{TcpListener, TcpSocket};
use tokio_util::sync::CancellationToken;
use tokio_util::task::AbortOnDropHandle;

use crate::state::{Service, State};
use crate::{attestation, check_ins, monitoring, net, registry};

/// Connections that may wait to be accepted. The kernel lowers it to `net.core.somaxconn`.
const BACKLOG: u32 = 4096;
/// How long a stop waits for the last check-ins to be recorded.
const LAST_WRITE: Duration = Duration::from_secs(3);

/// Loads a configuration as the service would and returns its warnings. It binds no port and
/// contacts nothing.
pub fn check(config: &Path, plugin_lock: Option<&Path>) -> Result<Vec<String>, Error> {
    State::load(config, plugin_lock, None).map(|state| state.warnings())
}

/// A compile service that is bound to its address.
pub struct Server {
    listener: TcpListener,
    address: SocketAddr,
    monitoring: Option<(TcpListener, SocketAddr)>,
    control: Control,
}

impl Server {
    /// Loads the configuration file and binds its address. Releases load in the background, and
    /// a request that comes sooner waits for its own.
    ///
    /// # Panics
    /// Outside a Tokio runtime.
    pub fn bind(config: &Path, plugin_lock: Option<&Path>) -> Result<Self, Error> {
        let state = State::load(config, plugin_lock, None)?;
        let (listener, address) = listen(&state.address)?;
        let monitoring = state.monitoring.as_ref().map(listen).transpose()?;
        state.start()?;
        let service = Arc::new(Service::new(state));
        let control = Control {
            config: config.to_owned(),
            plugin_lock: plugin_lock.map(Path::to_owned),
            service,
            stop: CancellationToken::new(),
        };
        Ok(Self { listener, address, monitoring, control })
    }

    /// Where it listens, which tells the port when the configuration's is 0.
    pub fn address(&self) -> SocketAddr {
        self.address
    }

    /// The means to reload and stop it while it serves.
    pub fn control(&self) -> Control {
        self.control.clone()
    }

    /// Serves until [`Control::stop`], and then until the requests in progress are answered.
    pub async fn serve(self) {
        let _monitoring = self.monitoring.map(|(listener, address)| {
            tracing::info!(%address, "monitoring");
            let Control { service, stop, .. } = self.control.clone();
            AbortOnDropHandle::new(tokio::spawn(monitoring::serve(listener, service, stop)))
        });
        let manifests =
            tokio::spawn(attestation::follow_manifests(Arc::clone(&self.control.service)));
        let upkeep = tokio::spawn(registry::keep_up(Arc::clone(&self.control.service)));
        let served = CancellationToken::new();
        let recorder =
            tokio::spawn(check_ins::record(Arc::clone(&self.control.service), served.clone()));
        net::serve(self.listener, self.control.service, self.control.stop).await;
        manifests.abort();
        upkeep.abort();
        served.cancel();
        let _ = tokio::time::timeout(LAST_WRITE, recorder).await;
    }
}

/// Reloads or stops a [`Server`].
#[derive(Clone)]
pub struct Control {
    config: PathBuf,
    plugin_lock: Option<PathBuf>,
    service: Arc<Service>,
    stop: CancellationToken,
}

impl Control {
    /// Reads the configuration, its files and the plugin lock again. Requests in progress finish
    /// under the old one, which stays in force if the new one has a mistake.
    ///
    /// # Panics
    /// Outside a Tokio runtime.
    pub fn reload(&self) -> Result<(), Error> {
        let result = self.replace_state();
        self.service.metrics.reload(result.is_ok());
        result
    }

    fn replace_state(&self) -> Result<(), Error> {
        let state =
            State::load(&self.config, self.plugin_lock.as_deref(), Some(&self.service.state()))?;
        state.start()?;
        self.service.replace(state);
        Ok(())
    }

    /// Stops accepting connections and requests.
    pub fn stop(&self) {
        self.stop.cancel();
    }
}

fn listen(address: &Located<SocketAddr>) -> Result<(TcpListener, SocketAddr), Error> {
    let cannot = |error| address.error(format!("cannot listen on {}: {error}", **address));
    open_socket(**address).map_err(cannot)
}

fn open_socket(address: SocketAddr) -> std::io::Result<(TcpListener, SocketAddr)> {
    let socket = if address.is_ipv4() { TcpSocket::new_v4() } else { TcpSocket::new_v6() }?;
    socket.set_reuseaddr(true)?;
    socket.bind(address)?;
    let bound = socket.local_addr()?;
    Ok((socket.listen(BACKLOG)?, bound))
}
