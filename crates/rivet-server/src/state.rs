//! What the service holds between requests.

use std::net::SocketAddr;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::SystemTime;

use arc_swap::ArcSwap;
use rivet_authz::Authorizer;
use rivet_config::{Error, Located};
use rivet_identity::{Authenticator, Expiry};
use rivet_plugin::Approved;
use rivet_registry::Registry;

use crate::api::{Intake, Shares, Throttle};
use crate::check_ins::CheckIns;
use crate::compile::Compiler;
use crate::config::{Config, Limits};
use crate::delivery::Delivery;
use crate::library::Library;
use crate::monitoring::Metrics;
use crate::tickets::Tickets;
use crate::{attestation, expiry, net, registry};

/// What lasts as long as the process.
pub(crate) struct Service {
    state: ArcSwap<State>,
    pub(crate) tickets: Tickets,
    pub(crate) check_ins: CheckIns,
    /// Those in progress, by node.
    pub(crate) requests: Shares,
    /// Those that wait for the registry, by node.
    pub(crate) reports: Shares,
    pub(crate) metrics: Metrics,
}

impl Service {
    pub(crate) fn new(state: State) -> Self {
        Self {
            state: ArcSwap::from_pointee(state),
            tickets: Tickets::new(),
            check_ins: CheckIns::default(),
            requests: Shares::default(),
            reports: Shares::default(),
            metrics: Metrics::new(),
        }
    }

    /// The configuration in force. A request takes it once, and so never sees two.
    pub(crate) fn state(&self) -> Arc<State> {
        self.state.load_full()
    }

    pub(crate) fn replace(&self, state: State) {
        self.state.store(Arc::new(state));
    }
}

/// All that is built from one reading of the configuration.
pub(crate) struct State {
    pub(crate) address: Located<SocketAddr>,
    pub(crate) monitoring: Option<Located<SocketAddr>>,
    pub(crate) tls: Arc<rustls::ServerConfig>,
    certificate_expires: SystemTime,
    pub(crate) authenticator: Authenticator,
    pub(crate) authorizer: Authorizer,
    pub(crate) library: Arc<Library>,
    pub(crate) registry: Option<Arc<Registry>>,
    pub(crate) secrets_dir: Option<PathBuf>,
    pub(crate) delivery: Delivery,
    pub(crate) intake: Intake,
    pub(crate) throttle: Throttle,
    pub(crate) compiler: Compiler,
    pub(crate) limits: Limits,
}

impl State {
    /// Reads and checks everything, and contacts nothing. What `previous` has fetched, such as
    /// releases and issuers' keys, is kept where the settings for it are the same.
    pub(crate) fn load(
        path: &Path,
        plugin_lock: Option<&Path>,
        previous: Option<&Self>,
    ) -> Result<Self, Error> {
        let config: Config = rivet_config::load(path)?;
        let address = config.address()?;
        if let Some(previous) = previous.filter(|previous| previous.address != address) {
            return Err(address
                .error("`listen` cannot change in a reload")
                .help(format!("restart the service, or put back \"{}\"", *previous.address)));
        }
        let monitoring = config.monitoring_address()?;
        if previous.is_some_and(|previous| previous.monitoring != monitoring) {
            return Err(Error::new("`monitoring` cannot change in a reload")
                .help("restart the service, or put the block back as it was"));
        }
        let delivery = Delivery::new(&config)?;

        let registry = registry::configure(&config, previous.and_then(|it| it.registry.as_ref()))?;

        let attestor = previous.and_then(|previous| previous.authenticator.attestor());
        let attestor = attestation::configure(&config, attestor.map(Arc::as_ref))?;
        let authenticator = Authenticator::new(&config.authentication)?.with_attestor(attestor);
        if let Some(previous) = previous {
            authenticator.inherit_keys(&previous.authenticator);
        }
        let (tls, certificate_expires) =
            net::tls::configure(&config.tls, authenticator.client_cert_verifier())?;
        let authorizer = Authorizer::new(&config.allow, &authenticator)?;

        let plugins = Approved::load(plugin_lock)?;
        let library = match previous {
            Some(previous) if previous.library.reads(&config.source, &plugins) => {
                Arc::clone(&previous.library)
            }
            _ => Arc::new(Library::open(&config.source, plugins)?),
        };
        let compiler = Compiler::new(&config.limits, delivery)
            .map_err(|error| Error::new(format!("cannot start the compile threads: {error}")))?;
        Ok(Self {
            address,
            monitoring,
            tls,
            certificate_expires,
            authenticator,
            authorizer,
            library,
            registry,
            secrets_dir: config.secrets_dir()?,
            delivery,
            intake: Intake::new(&config.limits),
            throttle: Throttle::new(config.limits.attestations_per_sec),
            compiler,
            limits: config.limits,
        })
    }

    /// When each certificate and revocation list stops working.
    pub(crate) fn expiries(&self) -> Vec<Expiry> {
        let own = Expiry { what: "the service's certificate".into(), at: self.certificate_expires };
        std::iter::once(own).chain(self.authenticator.expiries()).collect()
    }

    /// What works today but that the operator should see to.
    pub(crate) fn warnings(&self) -> Vec<String> {
        let now = SystemTime::now();
        (self.expiries().into_iter())
            .filter_map(|Expiry { what, at }| expiry::warning(&what, at, now))
            .chain(self.authenticator.warnings())
            .chain(self.authorizer.warnings())
            .chain((self.authorizer.grants_secrets() && self.secrets_dir.is_none()).then(|| {
                "`allow` rules list secrets, but there is no `secrets { dir }` block".into()
            }))
            .chain(self.library.warnings())
            .collect()
    }

    /// Opens the registry, and begins loading the releases that hosts may ask for.
    pub(crate) fn start(&self) -> Result<(), Error> {
        self.registry.as_deref().map(registry::connect).transpose()?;
        for warning in self.warnings() {
            tracing::warn!(warning, "the configuration needs attention");
        }
        self.library.follow_only(self.authorizer.environments());
        Ok(())
    }
}
