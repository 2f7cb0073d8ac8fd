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
    /// Whether that process has been sent a sensitive value, which it may log at any time.
    knows_secret: bool,
}

impl Session {
    /// Starts nothing yet.
    pub fn new(plugin: Arc<Installed>) -> Self {
        Self { plugin, process: None, knows_secret: false }
    }

    /// Its answer to `observe` or `apply`. It is killed after `timeout`, or when `stop` is set.
    pub fn ask(
        &mut self,
        request: &Request<'_>,
        sensitive: bool,
        timeout: Duration,
        stop: &AtomicBool,
    ) -> Result<Answer, Fault> {
        let kept = self.process.take().filter(Process::is_quiet);
        self.knows_secret = sensitive || (self.knows_secret && kept.is_some());
        let mut process = kept.map_or_else(|| self.plugin.start(false), Ok)?;
        let patience = Patience { timeout, stop: Some(stop) };
        let hide = |mut fault: Fault| {
            if self.knows_secret && fault.output.is_some() {
                fault.output = Some("(hidden, since it has been sent a sensitive value)".into());
            }
            fault
        };
        let (answer, _) = process.exchange(&protocol::encode(request), patience).map_err(hide)?;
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
