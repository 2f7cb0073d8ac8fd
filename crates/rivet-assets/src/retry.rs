//! Trying again, a bounded number of times.

use std::time::Duration;

use crate::{Error, Result};

/// Runs `attempt` up to `attempts` times, for as long as its failures are `worth_retrying`.
pub(crate) async fn retry<T, F: Future<Output = Result<T>>>(
    attempts: u32,
    worth_retrying: impl Fn(&Error) -> bool,
    mut attempt: impl FnMut() -> F,
) -> Result<T> {
    let mut failures = 0;
    loop {
        match attempt().await {
            Err(error) if failures + 1 < attempts && worth_retrying(&error) => {}
            outcome => return outcome,
        }
        back_off(failures).await;
        failures += 1;
    }
}

/// Sleeps for up to 0.2 seconds after a first failure, doubling to 3.2. The jitter parts rivals.
pub(crate) async fn back_off(failures: u32) {
    let most = 200 << failures.min(4);
    tokio::time::sleep(Duration::from_millis(fastrand::u64(most / 4..=most))).await;
}
