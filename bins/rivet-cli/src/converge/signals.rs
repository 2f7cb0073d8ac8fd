//! Signals during a run, and the wait between two runs.
//!
//! SIGTERM and Ctrl-C end a run at its next safe point; a second Ctrl-C ends the process at once,
//! which the journal makes safe too. SIGHUP never ends a run, so a dropped SSH session leaves no
//! host half converged; between runs it starts the next.

use std::io::{self, Read};
use std::os::unix::net::UnixStream;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use anyhow::Context;
use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM};
use signal_hook::flag;
use signal_hook::low_level::pipe;

/// The process's signal handlers.
pub(crate) struct Signals {
    stop: Arc<AtomicBool>,
    /// Receives a byte for each signal.
    wake: UnixStream,
}

impl Signals {
    pub(crate) fn install() -> anyhow::Result<Self> {
        let install = || -> io::Result<Self> {
            let stop = Arc::new(AtomicBool::new(false));
            // Handlers run in this order, so the first Ctrl-C finds the flag still clear.
            flag::register_conditional_default(SIGINT, stop.clone())?;
            flag::register(SIGINT, stop.clone())?;
            flag::register(SIGTERM, stop.clone())?;
            let (wake, alarm) = UnixStream::pair()?;
            for signal in [SIGINT, SIGTERM, SIGHUP] {
                pipe::register(signal, alarm.try_clone()?)?;
            }
            Ok(Self { stop, wake })
        };
        install().context("cannot handle signals")
    }

    /// Set once the process has been told to stop.
    pub(crate) fn stop(&self) -> &AtomicBool {
        &self.stop
    }

    pub(crate) fn stopped(&self) -> bool {
        self.stop.load(Ordering::Relaxed)
    }

    /// Waits for this long, or until a signal comes.
    pub(crate) fn sleep(&self, duration: Duration) -> anyhow::Result<()> {
        if duration.is_zero() || self.stopped() {
            return Ok(());
        }
        self.wake.set_read_timeout(Some(duration)).context("cannot wait")?;
        loop {
            match (&self.wake).read(&mut [0; 64]) {
                // The handler's byte is there to be read, or it would end the next wait too.
                Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
                Err(error) if error.kind() != io::ErrorKind::WouldBlock => {
                    return Err(error).context("cannot wait");
                }
                _ => return Ok(()),
            }
        }
    }
}
