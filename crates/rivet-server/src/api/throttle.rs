//! A limit on the rate of requests from each address, in memory that does not grow.

use std::hash::{BuildHasher, RandomState};
use std::net::{IpAddr, Ipv6Addr};
use std::num::NonZeroU32;
use std::sync::Mutex;
use std::time::{Duration, Instant};

use crate::lock;

/// Addresses that share a slot share a rate. The hash is keyed, so nobody can choose to.
const SLOTS: usize = 4096;
/// So many seconds' worth of requests may come at once.
const BURST: Duration = Duration::from_secs(4);

pub(super) struct Throttle {
    per_request: Duration,
    hasher: RandomState,
    /// When each slot will have paid for all that it has been allowed.
    paid_until: Mutex<Vec<Instant>>,
}

impl Throttle {
    pub(super) fn new(per_second: NonZeroU32, now: Instant) -> Self {
        Self {
            per_request: Duration::from_secs(1) / per_second.get(),
            hasher: RandomState::new(),
            paid_until: Mutex::new(vec![now; SLOTS]),
        }
    }

    /// Whether a request may go on. If so, it is counted.
    pub(super) fn admit(&self, address: IpAddr, now: Instant) -> bool {
        let paid_until = &mut lock(&self.paid_until)[self.slot(address)];
        let has_room = *paid_until < now + BURST;
        if has_room {
            *paid_until = now.max(*paid_until) + self.per_request;
        }
        has_room
    }

    /// Counts further requests. The debt is capped, so an address is soon heard again.
    pub(super) fn charge(&self, address: IpAddr, requests: u32, now: Instant) {
        let paid_until = &mut lock(&self.paid_until)[self.slot(address)];
        *paid_until = (now.max(*paid_until) + self.per_request * requests).min(now + 2 * BURST);
    }

    /// One IPv6 host has a whole /64 to choose from.
    fn slot(&self, address: IpAddr) -> usize {
        let network = match address.to_canonical() {
            IpAddr::V6(address) => Ipv6Addr::from_bits(address.to_bits() >> 64 << 64).into(),
            address @ IpAddr::V4(_) => address,
        };
        self.hasher.hash_one::<IpAddr>(network) as usize % SLOTS
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_address_gets_a_burst_and_then_its_rate() {
        let start = Instant::now();
        let throttle = Throttle::new(NonZeroU32::new(10).unwrap(), start);
        let admitted = |address: &str, at| {
            (0..100).filter(|_| throttle.admit(address.parse().unwrap(), at)).count()
        };
        assert_eq!(admitted("2001:db8::1", start), 40);
        assert_eq!(admitted("2001:db8::2", start), 0, "the same /64");
        assert_eq!(admitted("2001:db8::1", start + Duration::from_secs(1)), 10);
        throttle.charge("2001:db8::1".parse().unwrap(), 1000, start + Duration::from_secs(1));
        assert_eq!(admitted("2001:db8::1", start + Duration::from_secs(5)), 0);
        assert_eq!(admitted("2001:db8::1", start + Duration::from_secs(6)), 10);
    }
}
