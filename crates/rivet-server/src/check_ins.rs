//! Check-ins on their way to the registry. No request waits for one, so a crash may lose the last
//! moment's, which the nodes' next runs replace.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use bytes::Bytes;
use rivet_authz::Permit;
use rivet_catalog::Environment;
use rivet_identity::NodeId;
use rivet_registry::{CheckIn, Inputs, Registry, StoreError};
use rivet_trusted::TrustedContext;
use tokio::sync::Notify;
use tokio_util::sync::CancellationToken;

use crate::config::Limits;
use crate::lock;
use crate::state::Service;

/// How long check-ins gather before they are written together.
const GATHERING: Duration = Duration::from_millis(200);
/// Stands for an entry's identity and bookkeeping.
const ENTRY_BYTES: usize = 1024;
/// Check-ins in one write, so that enrolments and reports get their turns between.
const BATCH: usize = 200;
/// The least time between two warnings that check-ins are dropped.
const WARNING_INTERVAL: Duration = Duration::from_secs(60);

#[derive(Default)]
pub(crate) struct CheckIns {
    waiting: Mutex<Waiting>,
    arrived: Notify,
    warned: Mutex<Option<Instant>>,
}

#[derive(Default)]
struct Waiting {
    entries: HashMap<(NodeId, Environment), Entry>,
    bytes: usize,
}

pub(crate) struct Entry {
    pub(crate) check_in: CheckIn,
    pub(crate) permit: Permit,
    pub(crate) request: Option<Bytes>,
}

impl CheckIns {
    /// Takes the place of an earlier one of the same node that is still waiting. One that there is
    /// no room for is not recorded.
    pub(crate) fn note(&self, entry: Entry, limits: &Limits) {
        let key = (entry.permit.identity().node().clone(), entry.check_in.environment.clone());
        let mut waiting = lock(&self.waiting);
        let known = waiting.entries.get(&key);
        let bytes = waiting.bytes - known.map_or(0, Entry::bytes) + entry.bytes();
        if known.is_some_and(|it| it.check_in.at > entry.check_in.at) {
            return;
        }
        if bytes > limits.waiting_check_in_bytes.get() {
            drop(waiting);
            return self.warn_of_dropped(&key.0);
        }
        waiting.bytes = bytes;
        waiting.entries.insert(key, entry);
        self.arrived.notify_one();
    }

    fn warn_of_dropped(&self, node: &NodeId) {
        let mut warned = lock(&self.warned);
        if warned.is_none_or(|at| at.elapsed() >= WARNING_INTERVAL) {
            *warned = Some(Instant::now());
            tracing::warn!(%node, "check-ins past `limits.waiting_check_in_bytes` are not recorded");
        }
    }

    /// Writes all that are waiting. Those that cannot be written wait again.
    async fn flush(&self, registry: &Registry, limits: &Limits) -> Result<(), StoreError> {
        let mut entries: Vec<_> =
            std::mem::take(&mut *lock(&self.waiting)).entries.into_values().collect();
        while !entries.is_empty() {
            let rest = entries.len().saturating_sub(BATCH);
            let rows = entries[rest..].iter().filter_map(Entry::row).collect();
            if let Err(error) = registry.record_check_ins(rows).await {
                entries.into_iter().for_each(|entry| self.note(entry, limits));
                return Err(error);
            }
            entries.truncate(rest);
        }
        Ok(())
    }
}

impl Entry {
    fn bytes(&self) -> usize {
        ENTRY_BYTES + self.request.as_ref().map_or(0, Bytes::len)
    }

    fn row(&self) -> Option<(CheckIn, Inputs)> {
        let identity = self.permit.identity();
        let inputs = Inputs {
            node: identity.node().to_string(),
            rules: self.permit.rules().map(str::to_owned).collect(),
            // An identity that is too large was refused before it could check in.
            trusted: TrustedContext::new(identity).ok()?.as_json().to_string(),
            request: self.request.clone(),
        };
        Some((self.check_in.clone(), inputs))
    }
}

/// Writes check-ins as they come, and once more when `stop` is cancelled.
pub(crate) async fn record(service: Arc<Service>, stop: CancellationToken) {
    let (mut failing, mut stopped) = (false, false);
    while !stopped {
        let gathered = async {
            service.check_ins.arrived.notified().await;
            tokio::time::sleep(if failing { GATHERING * 10 } else { GATHERING }).await;
        };
        stopped = stop.run_until_cancelled(gathered).await.is_none();
        let (registry, limits) = {
            let state = service.state();
            (state.registry.clone(), state.limits.clone())
        };
        let Some(registry) = registry else { continue };
        let result = service.check_ins.flush(&registry, &limits).await;
        if let (Err(StoreError(cause)), false) = (&result, failing) {
            tracing::warn!(cause, "cannot record check-ins; they wait in memory");
        }
        failing = result.is_err();
    }
}
