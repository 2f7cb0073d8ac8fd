//! The pace at which strangers' proofs are checked.
//!
//! Until its proof is checked, only its connection tells one stranger from another: an address may
//! be a load balancer's, and a key or a name is free to claim. So nothing is held against an
//! address. Each connection has one place in one queue, and a refusal delays only that connection.

use std::num::NonZeroU32;
use std::time::Duration;

use rivet_protocol::ErrorCode;
use tokio::sync::{Mutex, MutexGuard, Semaphore};
use tokio::time::{Instant, sleep_until};

use super::Failure;

/// So long a time's worth of requests may pass at once.
const BURST: Duration = Duration::from_secs(1);
/// So many seconds' worth may wait. At the default rate, that is more than there are connections.
const QUEUE_SECS: usize = 2;
/// A sound host is refused once at most, when it tries to renew before it has enrolled.
const PAUSE_AFTER_REFUSAL: Duration = Duration::from_millis(250);

/// The rate that all strangers share, in the order of their coming.
pub(crate) struct Throttle {
    per_request: Duration,
    places: Semaphore,
    /// When all that has passed will be paid for. The lock is the queue, so a request that is
    /// withdrawn has cost the others nothing.
    paid_until: Mutex<Instant>,
}

impl Throttle {
    pub(crate) fn new(per_second: NonZeroU32) -> Self {
        let places = (per_second.get() as usize).saturating_mul(QUEUE_SECS);
        Self {
            per_request: Duration::from_secs(1) / per_second.get(),
            places: Semaphore::new(places.min(Semaphore::MAX_PERMITS)),
            paid_until: Mutex::new(Instant::now()),
        }
    }

    /// Waits until the request that holds `turn` may be checked.
    pub(super) async fn admit(&self, turn: &Turn<'_>) -> Result<(), Failure> {
        if let Some(end_of_pause) = *turn.0 {
            sleep_until(end_of_pause).await;
        }
        let _place = self.places.try_acquire().map_err(|_| {
            let message = "attestation requests are over `limits.attestations_per_sec`";
            Failure::new(ErrorCode::Overloaded, message)
        })?;
        let mut paid_until = self.paid_until.lock().await;
        let now = Instant::now();
        if *paid_until > now + BURST {
            sleep_until(*paid_until - BURST).await;
        }
        *paid_until = now.max(*paid_until) + self.per_request;
        Ok(())
    }
}

/// One connection's right to a place in the queue, and when its last refusal stops counting.
#[derive(Default)]
pub(crate) struct Turns(Mutex<Option<Instant>>);

/// Held from before a proof is read until it has been judged.
pub(super) struct Turn<'a>(MutexGuard<'a, Option<Instant>>);

impl Turns {
    /// A second request is refused, since HTTP/2 would buffer its body while it waited.
    pub(super) fn take(&self) -> Result<Turn<'_>, Failure> {
        self.0.try_lock().map(Turn).map_err(|_| {
            let message = "a connection may have one attestation request in progress";
            Failure::new(ErrorCode::Overloaded, message)
        })
    }
}

impl Turn<'_> {
    /// Makes the connection's next request wait.
    pub(super) fn refused(mut self) {
        *self.0 = Some(Instant::now() + PAUSE_AFTER_REFUSAL);
    }
}

#[cfg(test)]
mod tests {
    use std::pin::pin;

    use futures_util::FutureExt;

    use super::*;

    async fn pass(throttle: &Throttle, connection: &Turns) -> Result<(), ErrorCode> {
        let turn = connection.take().map_err(|it| it.code())?;
        throttle.admit(&turn).await.map_err(|it| it.code())
    }

    #[tokio::test]
    async fn after_the_burst_requests_pass_at_the_rate() {
        let began = Instant::now();
        let (throttle, connection) = (Throttle::new(100.try_into().unwrap()), Turns::default());
        for _ in 0..121 {
            pass(&throttle, &connection).await.unwrap();
        }
        assert!(began.elapsed() >= Duration::from_millis(200));
    }

    #[tokio::test]
    async fn a_connection_has_one_place_and_a_withdrawn_request_frees_it() {
        let throttle = Throttle::new(NonZeroU32::MIN);
        let debt = Instant::now() + Duration::from_secs(3600);
        *throttle.paid_until.lock().await = debt;
        let [a, b, c] = <[Turns; 3]>::default();
        let (mut first, mut second) = (pin!(pass(&throttle, &a)), Box::pin(pass(&throttle, &b)));
        assert_eq!(first.as_mut().now_or_never(), None);
        assert_eq!(pass(&throttle, &a).now_or_never(), Some(Err(ErrorCode::Overloaded)));
        assert_eq!(second.as_mut().now_or_never(), None);
        assert_eq!(pass(&throttle, &c).now_or_never(), Some(Err(ErrorCode::Overloaded)));
        drop(second);
        assert_eq!(pass(&throttle, &c).now_or_never(), None);
    }

    #[tokio::test]
    async fn a_refusal_delays_its_own_connection_and_no_other() {
        let throttle = Throttle::new(100.try_into().unwrap());
        let ([refused, other], began) = (<[Turns; 2]>::default(), Instant::now());
        refused.take().unwrap().refused();
        assert_eq!(pass(&throttle, &other).now_or_never(), Some(Ok(())));
        pass(&throttle, &refused).await.unwrap();
        assert!(began.elapsed() >= PAUSE_AFTER_REFUSAL);
    }
}
