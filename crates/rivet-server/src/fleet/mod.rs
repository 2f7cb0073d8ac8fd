//! Compiling again for nodes that have checked in, from what the registry recorded of them.
//!
//! This serves the operator's commands. It reads the registry and the release store, needs no
//! running service, and gives nothing to a host.

mod diff;
mod explain;
mod preview;

use std::path::Path;
use std::sync::Arc;

use rivet_catalog::{Digest, Environment, Secrets};
use rivet_compile::{Compiled, Input, JsonFacts, Program, Value};
use rivet_config::Error;
use rivet_diagnostic::{Diagnostic, Diagnostics};
use rivet_protocol::CompileRequest;
use rivet_registry::{Inputs, Registry};

pub use diff::{Action, Change, Edit};
pub use explain::NodeExplanation;
pub use preview::{Group, Outcome, Preview};

use crate::delivery::AssetList;
use crate::library::Site;
use crate::registry;
use crate::state::State;

/// The nodes of a service, and the means to compile for them as it would.
pub struct Fleet {
    state: State,
    registry: Arc<Registry>,
}

impl Fleet {
    /// Loads the service's configuration and approved plugins, and opens its registry.
    pub fn open(config: &Path, plugin_lock: Option<&Path>) -> Result<Self, Error> {
        let state = State::load(config, plugin_lock, None)?;
        let registry = state.registry.clone().ok_or_else(|| registry::missing(config))?;
        registry::connect(&registry)?;
        Ok(Self { state, registry })
    }

    /// Its registry.
    pub fn registry(&self) -> &Registry {
        &self.registry
    }

    async fn site(&self, release: Digest) -> Result<Arc<Site>, Error> {
        self.state.library.load(release).await.map_err(|cause| {
            Error::new(format!("cannot load the release {}: {cause}", release.short()))
        })
    }

    /// `None` if its facts were over its quota.
    fn rehearsal<'a>(
        &'a self,
        environment: &'a Environment,
        inputs: &Inputs,
    ) -> Option<Rehearsal<'a>> {
        let request: CompileRequest<JsonFacts> =
            serde_json::from_slice(inputs.request.as_ref()?).ok()?;
        let State { secrets_dir, authorizer, .. } = &self.state;
        Some(Rehearsal {
            state: &self.state,
            environment,
            facts: request.facts.0,
            trusted: serde_json::from_str(&inputs.trusted).ok()?,
            secrets: Secrets::new(secrets_dir.as_deref(), environment)
                .only(authorizer.secrets_granted_by(&inputs.rules)),
        })
    }
}

/// One node's recorded request, ready for any release.
struct Rehearsal<'a> {
    state: &'a State,
    environment: &'a Environment,
    facts: Value,
    trusted: Value,
    secrets: Secrets,
}

impl Rehearsal<'_> {
    fn input(&self) -> Input<'_> {
        Input {
            trusted: Some(&self.trusted),
            extensions: &self.secrets,
            limits: self.state.limits.compile(),
            ..Input::new(self.environment, &self.facts)
        }
    }

    /// Refuses what the service would.
    fn compile(&self, site: &Site) -> Result<Compiled, Diagnostics> {
        let compiled = program(site)?.compile(&self.input())?;
        if let Some(fault) = self.secrets.fault(compiled.reads.secrets()) {
            return Err(Diagnostic::error("secret-unavailable", fault).into());
        }
        let refusal = self
            .state
            .delivery
            .refusal(&AssetList::new(site.release.digest(), compiled.catalog.assets()));
        refusal.map_or(Ok(compiled), |why| Err(Diagnostic::error("external-asset", why).into()))
    }
}

fn program(site: &Site) -> Result<&Program, Diagnostics> {
    site.program.as_ref().map_err(Clone::clone)
}

fn failed(cause: impl ToString) -> Error {
    Error::new(cause.to_string())
}
