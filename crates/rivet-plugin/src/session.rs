//! A plugin's part in one run on a host. It is there to change the host, so it is not confined.

use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::time::Duration;

use rivet_catalog::plugin::{Answer, Fault, Request};

use crate::process::{Patience, Process};
use crate::{Installed, protocol};

/// One process, started at the first request, replaced after a fault and ended on drop.
pub struct Session {
    plugin: Arc<Installed>,
    process: Option<Process>,
}

impl Session {
    /// Starts nothing yet.
    pub fn new(plugin: Arc<Installed>) -> Self {
        Self { plugin, process: None }
    }

    /// Its answer to `observe` or `apply`. It is killed after `timeout`, or when `stop` is set.
    pub fn ask(
        &mut self,
        request: &Request<'_>,
        timeout: Duration,
        stop: &AtomicBool,
    ) -> Result<Answer, Fault> {
        let kept = self.process.take().filter(Process::is_quiet);
        let mut process = kept.map_or_else(|| self.plugin.start(false), Ok)?;
        let patience = Patience { timeout, stop: Some(stop) };
        let (answer, _) = process.exchange(&protocol::encode(request), patience)?;
        self.process = Some(process);
        Ok(answer)
    }
}

impl Drop for Session {
    fn drop(&mut self) {
        if let Some(process) = self.process.take() {
            process.dismiss();
        }
    }
}
