//! Trying again, within a deadline, what may work the next time.

use std::time::{Duration, Instant};

use crate::error::Recovery;
use crate::{Error, Notice, Observer};

/// With start-up and facts, a run gives up on an unreachable service within 20 seconds.
pub(crate) const PATIENCE: Duration = Duration::from_secs(18);
/// An attempt with less time than this would only replace the real error with a timeout.
const SHORTEST_ATTEMPT: Duration = Duration::from_secs(2);
const FIRST_DELAY: Duration = Duration::from_millis(200);
/// Enough to ride out a restart. A service that answers "busy" is tried until the deadline.
const ATTEMPTS_WHEN_DOWN: u32 = 4;

/// A deadline that several requests can share.
#[derive(Clone, Copy)]
pub(crate) struct Retry<'a> {
    deadline: Instant,
    observer: &'a dyn Observer,
}

impl<'a> Retry<'a> {
    pub(crate) fn start(observer: &'a dyn Observer) -> Self {
        Self::within(PATIENCE, observer)
    }

    pub(crate) fn within(patience: Duration, observer: &'a dyn Observer) -> Self {
        Self { deadline: Instant::now() + patience, observer }
    }

    /// Calls `attempt`, with the time that is left, until it succeeds or cannot.
    pub(crate) async fn run<T>(
        self,
        attempt: impl AsyncFn(Duration) -> Result<T, Error>,
    ) -> Result<T, Error> {
        let (mut backoff, mut times_down) = (FIRST_DELAY, 0);
        loop {
            let error = match attempt(self.left()).await {
                Ok(value) => return Ok(value),
                Err(error) => error,
            };
            let least = match error.recovery() {
                Recovery::Busy(asked) => asked.unwrap_or_default().max(backoff),
                Recovery::Down if times_down + 1 < ATTEMPTS_WHEN_DOWN => {
                    times_down += 1;
                    backoff
                }
                Recovery::Down | Recovery::None => return Err(error),
            };
            let Some(delay) = delay(least, self.left()) else { return Err(error) };
            self.observer.notice(Notice::Retrying { error: &error, delay });
            tokio::time::sleep(delay).await;
            backoff *= 2;
        }
    }

    fn left(self) -> Duration {
        self.deadline.saturating_duration_since(Instant::now())
    }
}

/// A wait of `least` to twice that, if an attempt can follow it in the time that is `left`.
fn delay(least: Duration, left: Duration) -> Option<Duration> {
    let slack = left.checked_sub(least.saturating_add(SHORTEST_ATTEMPT))?;
    // Hosts that were turned away together must not come back together.
    Some(least + least.min(slack).mul_f64(fastrand::f64()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn hosts_that_are_told_the_same_wait_spread_over_as_long_again() {
        fastrand::seed(1);
        let (second, mut tenths) = (Duration::from_secs(1), [0; 10]);
        for _ in 0..1000 {
            tenths[(delay(second, PATIENCE).unwrap() - second).as_millis() as usize / 100] += 1;
        }
        assert!(tenths.iter().all(|hosts| (50..150).contains(hosts)), "{tenths:?}");
        assert_eq!(delay(second, second + SHORTEST_ATTEMPT), Some(second));
        assert_eq!(delay(Duration::MAX, PATIENCE), None);
    }
}
