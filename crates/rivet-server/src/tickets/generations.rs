//! A map that forgets in bulk: no timers, and no bookkeeping for each entry.

use std::collections::HashMap;
use std::hash::Hash;
use std::time::{Duration, Instant};

/// Keeps each entry for at least `lifetime` after it was last put, unless told to make room.
pub(super) struct Generations<K, V> {
    current: HashMap<K, V>,
    previous: HashMap<K, V>,
    started: Instant,
    lifetime: Duration,
    /// Of what has entered `current`.
    weight: usize,
}

impl<K: Eq + Hash, V> Generations<K, V> {
    pub(super) fn new(lifetime: Duration, now: Instant) -> Self {
        Self {
            current: HashMap::new(),
            previous: HashMap::new(),
            started: now,
            lifetime,
            weight: 0,
        }
    }

    pub(super) fn get(&self, key: &K) -> Option<&V> {
        self.current.get(key).or_else(|| self.previous.get(key))
    }

    /// Renews the entry, making it if need be, while the weight of all stays within `budget`.
    pub(super) fn put(
        &mut self,
        key: K,
        (weight, budget): (usize, usize),
        now: Instant,
        make: impl FnOnce() -> V,
    ) -> &mut V {
        let full = !self.current.contains_key(&key) && self.weight + weight > budget / 2;
        let mut kept = self.previous.remove(&key);
        if full || now.duration_since(self.started) >= self.lifetime {
            kept = kept.or_else(|| self.current.remove(&key));
            self.previous = std::mem::take(&mut self.current);
            (self.started, self.weight) = (now, 0);
        }
        self.current.entry(key).or_insert_with(|| {
            self.weight += weight;
            kept.unwrap_or_else(make)
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const HOUR: Duration = Duration::from_secs(3600);

    #[test]
    fn an_entry_outlives_its_lifetime_and_then_goes() {
        let start = Instant::now();
        let mut map = Generations::new(HOUR, start);
        map.put("old", (1, 100), start, || 1);
        map.put("renewed", (1, 100), start, || 2);
        map.put("renewed", (1, 100), start + HOUR, || 0);
        assert_eq!((map.get(&"old"), map.get(&"renewed")), (Some(&1), Some(&2)));
        map.put("new", (1, 100), start + 2 * HOUR, || 3);
        assert_eq!((map.get(&"old"), map.get(&"renewed")), (None, Some(&2)));
    }

    #[test]
    fn the_oldest_go_when_the_budget_is_spent() {
        let now = Instant::now();
        let mut map = Generations::new(HOUR, now);
        for key in 0..100 {
            map.put(key, (1, 10), now, || ());
        }
        let kept: Vec<_> = (0..100).filter(|key| map.get(key).is_some()).collect();
        assert_eq!(kept, Vec::from_iter(90..100));
    }
}
