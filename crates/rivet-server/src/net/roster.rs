//! The open connections and what each is doing, so that idle ones never keep a host out.

use std::collections::HashMap;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use tokio::sync::Notify;
use tokio::time::Instant;

use crate::lock;

#[derive(Default)]
pub(crate) struct Roster {
    open: Mutex<HashMap<u64, Arc<Activity>>>,
    next_id: AtomicU64,
}

impl Roster {
    /// Finds room for a connection, closing the idlest if there are `limit` already.
    pub(crate) fn admit(self: &Arc<Self>, limit: usize) -> Option<Seat> {
        let full = lock(&self.open).len() >= limit;
        if full && !self.evict_idlest() {
            return None;
        }
        let id = self.next_id.fetch_add(1, Ordering::Relaxed);
        let activity = Arc::new(Activity::new());
        lock(&self.open).insert(id, Arc::clone(&activity));
        Some(Seat { roster: Arc::clone(self), id, activity })
    }

    /// Closes the connection that has gone longest without progress, if any has no request in hand.
    pub(super) fn evict_idlest(&self) -> bool {
        let mut open = lock(&self.open);
        let idle = open.iter().filter_map(|(id, activity)| Some((activity.idle_since()?, *id)));
        let evicted = idle.min().and_then(|(_, id)| open.remove(&id));
        evicted.inspect(|activity| activity.evicted.notify_one()).is_some()
    }
}

/// A connection's place in the roster, given up on drop.
pub(crate) struct Seat {
    roster: Arc<Roster>,
    id: u64,
    pub(crate) activity: Arc<Activity>,
}

impl Drop for Seat {
    fn drop(&mut self) {
        lock(&self.roster.open).remove(&self.id);
    }
}

/// The progress of one connection. Bytes alone are not progress: a peer could drip them for ever.
pub(crate) struct Activity {
    progress: Mutex<Progress>,
    evicted: Notify,
}

struct Progress {
    at: Instant,
    requests: usize,
}

impl Activity {
    fn new() -> Self {
        let progress = Progress { at: Instant::now(), requests: 0 };
        Self { progress: Mutex::new(progress), evicted: Notify::new() }
    }

    /// Notes that part of an answer went out.
    pub(crate) fn advance(&self) {
        lock(&self.progress).at = Instant::now();
    }

    /// Keeps the connection from counting as idle while the guard lives.
    pub(crate) fn busy(&self) -> Busy<'_> {
        lock(&self.progress).requests += 1;
        Busy(self)
    }

    /// Completes once the connection has been idle for `limit`, or its place is needed.
    pub(crate) async fn expired(&self, limit: Duration) {
        loop {
            let now = Instant::now();
            let deadline = self.idle_since().unwrap_or(now) + limit;
            if deadline <= now
                || tokio::time::timeout_at(deadline, self.evicted.notified()).await.is_ok()
            {
                return;
            }
        }
    }

    fn idle_since(&self) -> Option<Instant> {
        let progress = lock(&self.progress);
        (progress.requests == 0).then_some(progress.at)
    }
}

/// See [`Activity::busy`].
pub(crate) struct Busy<'a>(&'a Activity);

impl Drop for Busy<'_> {
    fn drop(&mut self) {
        let mut progress = lock(&self.0.progress);
        *progress = Progress { at: Instant::now(), requests: progress.requests - 1 };
    }
}
