//! When a host that runs again and again runs next.

use std::time::Duration;

use crate::Error;
use crate::error::Recovery;

/// Each wait is longer or shorter by up to this share, so that a fleet drifts apart.
const JITTER: f64 = 0.1;
/// The first wait after an outage, unless the interval is shorter still.
const FIRST_RETRY: Duration = Duration::from_secs(60);
/// Short intervals back off to this; longer ones to themselves.
const LONGEST_RETRY: Duration = Duration::from_secs(300);
const LONGEST_DEFAULT_SPLAY: Duration = Duration::from_secs(60);
/// A mistaken `Retry-After` must not silence a fleet for days.
const LONGEST_RETRY_AFTER: Duration = Duration::from_secs(3600);

/// The waits between runs.
#[derive(Debug)]
pub struct Schedule {
    interval: Duration,
    outages: u32,
    random: fastrand::Rng,
}

impl Schedule {
    /// A run about every `interval`.
    pub fn new(interval: Duration, random: fastrand::Rng) -> Self {
        Self { interval, outages: 0, random }
    }

    /// The longest wait before the first run, unless the operator says otherwise: hosts that boot
    /// together should not all call at once.
    pub fn default_splay(interval: Duration) -> Duration {
        interval.mul_f64(JITTER).min(LONGEST_DEFAULT_SPLAY)
    }

    /// The wait after a run, given the error if it got no catalog.
    ///
    /// While the service is away the wait doubles each time. Any other failure would only recur,
    /// so it waits for the usual interval.
    pub fn next(&mut self, error: Option<&Error>) -> Duration {
        let recovery = error.map_or(Recovery::None, Error::recovery);
        let wait = if recovery == Recovery::None {
            self.outages = 0;
            self.interval
        } else {
            let wait = self.interval.min(FIRST_RETRY).saturating_mul(1 << self.outages.min(20));
            self.outages = self.outages.saturating_add(1);
            wait.min(self.interval.max(LONGEST_RETRY))
        };
        let spread = self.random.f64() * 2.0 * JITTER;
        let wait = wait.mul_f64(1.0 - JITTER + spread);
        match recovery {
            Recovery::Busy(Some(asked)) => {
                wait.max(asked.min(LONGEST_RETRY_AFTER).mul_f64(1.0 + spread))
            }
            _ => wait,
        }
    }
}
