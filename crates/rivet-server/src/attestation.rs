//! Attestation's place in the service: its configuration, and the reloading of its manifests.

use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use rivet_config::Error;
use rivet_identity::attest::Attestor;

use crate::config::Config;
use crate::state::Service;

const POLL_INTERVAL: Duration = Duration::from_secs(1);

/// The join-token verifier that a new token is for: the `wanted` one, or else the only one.
pub fn join_token_verifier(config: &Path, wanted: Option<&str>) -> Result<String, Error> {
    let help = "add a Verifier with `joinToken: {}` to the `attestation` block's `manifests`";
    let attestation = rivet_config::load::<Config>(config)?.attestation.ok_or_else(|| {
        Error::new(format!("{} has no `attestation` block", config.display()))
            .help("without one, the service takes no join tokens")
    })?;
    let names = Attestor::join_token_verifiers(&attestation)?;
    let choice = format!("give `--verifier` one of `{}`", names.join("`, `"));
    match (wanted, &names[..]) {
        (_, []) => Err(Error::new("no verifier takes join tokens").help(help)),
        (None, [only]) => Ok(only.clone()),
        (None, _) => Err(Error::new("several verifiers take join tokens").help(choice)),
        (Some(wanted), _) if names.iter().any(|name| name == wanted) => Ok(wanted.into()),
        (Some(wanted), _) => {
            Err(Error::new(format!("no join-token verifier is named {wanted:?}")).help(choice))
        }
    }
}

pub(crate) fn configure(
    config: &Config,
    previous: Option<&Attestor>,
) -> Result<Option<Arc<Attestor>>, Error> {
    match (&config.attestation, &config.state) {
        (Some(attestation), Some(_)) => Ok(Some(Arc::new(Attestor::new(attestation, previous)?))),
        (Some(attestation), None) => Err(attestation
            .error("`attestation` needs a `state` block, to remember nodes and tokens in")
            .help(r#"add `state { uri = "sqlite:registry.db" }`"#)),
        (None, _) if config.authentication.is_empty() => {
            Err(Error::new("there is no `authentication` block, so no host can prove who it is")
                .help("add one, or an `attestation` block"))
        }
        (None, _) => Ok(None),
    }
}

/// Polls, since a ConfigMap's links and network file systems defeat change notification.
pub(crate) async fn follow_manifests(service: Arc<Service>) {
    loop {
        tokio::time::sleep(POLL_INTERVAL).await;
        let attestor = service.state().authenticator.attestor().cloned();
        if let Some(attestor) = attestor {
            // A panic has been reported where it happened, and the next turn tries again.
            let _ = tokio::task::spawn_blocking(move || attestor.refresh()).await;
        }
    }
}
