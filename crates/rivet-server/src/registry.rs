//! The registry's place in the service: opening it, and deleting what has expired.

use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use jiff::{SignedDuration, Timestamp};
use rivet_config::Error;
use rivet_identity::UnixTime;
use rivet_identity::store::{NodeStore, StoreError};
use rivet_registry::Registry;

use crate::config::Config;
use crate::state::Service;

const UPKEEP_INTERVAL: Duration = Duration::from_secs(60);

/// Opens the registry that a configuration names, for a command. No other file of the
/// configuration is read, so a node can be revoked while, say, a certificate is missing.
pub fn open_registry(config: &Path) -> Result<Registry, Error> {
    let state = rivet_config::load::<Config>(config)?.state.ok_or_else(|| missing(config))?;
    let registry = Registry::new(&state)?;
    connect(&registry)?;
    Ok(registry)
}

pub(crate) fn missing(config: &Path) -> Error {
    Error::new(format!("{} has no `state` block, so nothing is recorded", config.display()))
        .help(r#"add `state { uri = "sqlite:registry.db" }`, and reload the service"#)
}

/// Contacts nothing. A reload that leaves the settings alone keeps the connections, and so
/// succeeds while the database is away.
pub(crate) fn configure(
    config: &Config,
    previous: Option<&Arc<Registry>>,
) -> Result<Option<Arc<Registry>>, Error> {
    let Some(state) = &config.state else { return Ok(None) };
    let registry = Registry::new(state)?;
    let same = previous.filter(|previous| previous.is_same_as(&registry));
    Ok(Some(same.map_or_else(|| Arc::new(registry), Arc::clone)))
}

pub(crate) fn connect(registry: &Registry) -> Result<(), Error> {
    let failed = |StoreError(cause)| Error::new(format!("cannot open the registry at {cause}"));
    registry.connect().map_err(failed)
}

/// Every replica does it, so none is special.
pub(crate) async fn keep_up(service: Arc<Service>) {
    loop {
        let (registry, retention) = {
            let state = service.state();
            (state.registry.clone(), state.limits.retention())
        };
        if let Some(registry) = registry
            && let Err(StoreError(cause)) = expire(&registry, retention).await
        {
            tracing::warn!(cause, "cannot delete expired records");
        }
        tokio::time::sleep(UPKEEP_INTERVAL).await;
    }
}

async fn expire(registry: &Registry, retention: SignedDuration) -> Result<(), StoreError> {
    registry.expire(UnixTime::now()).await?;
    registry.expire_history(Timestamp::now() - retention).await
}
