//! A fixed set of threads for compiles, behind a bounded queue.

use std::collections::{HashMap, VecDeque};
use std::io;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::{Arc, Condvar, Mutex};

use rivet_catalog::Digest;
use tokio::sync::oneshot;

use crate::lock;

/// The evaluator maps a new stack whenever it runs short, which it should not on every compile.
const STACK_BYTES: usize = 32 << 20;

/// Dropping the pool lets its threads finish what is queued, and then end.
pub(crate) struct Pool {
    shared: Arc<Shared>,
    capacity: usize,
    share: usize,
}

/// Why a job gave no result.
#[derive(Debug, PartialEq, Eq)]
pub(crate) enum Unfinished {
    /// There was no room, or its place was given to a node that had fewer jobs waiting.
    Overloaded,
    Panicked,
}

#[derive(Default)]
struct Shared {
    queue: Mutex<Queue>,
    wake: Condvar,
}

#[derive(Default)]
struct Queue {
    jobs: VecDeque<Job>,
    closed: bool,
}

struct Job {
    node: Digest,
    work: Box<dyn FnOnce() + Send>,
}

impl Pool {
    /// `share` is how many places a node may keep when others want them.
    pub(crate) fn new(threads: usize, capacity: usize, share: usize) -> io::Result<Self> {
        let pool = Self { shared: Arc::default(), capacity, share };
        for _ in 0..threads {
            let shared = Arc::clone(&pool.shared);
            let thread = std::thread::Builder::new().name("compile".into());
            thread.stack_size(STACK_BYTES).spawn(move || shared.serve())?;
        }
        Ok(pool)
    }

    /// How many jobs no thread has taken yet.
    pub(crate) fn waiting(&self) -> usize {
        lock(&self.shared.queue).jobs.len()
    }

    /// Queues `work` at once. It is skipped if the future is dropped before its turn.
    pub(crate) fn run<T, F>(
        &self,
        node: Digest,
        work: F,
    ) -> impl Future<Output = Result<T, Unfinished>> + use<T, F>
    where
        T: Send + 'static,
        F: FnOnce() -> T + Send + 'static,
    {
        let (sender, receiver) = oneshot::channel();
        let work = Box::new(move || {
            if !sender.is_closed() {
                let result = catch_unwind(AssertUnwindSafe(work));
                let _ = sender.send(result.map_err(|_| Unfinished::Panicked));
            }
        });
        let mut queue = lock(&self.shared.queue);
        if queue.jobs.len() < self.capacity || queue.displace_for(node, self.share) {
            queue.jobs.push_back(Job { node, work });
            self.shared.wake.notify_one();
        }
        // A job that is dropped unrun, here or later, closes its channel.
        async { receiver.await.unwrap_or(Err(Unfinished::Overloaded)) }
    }
}

impl Drop for Pool {
    fn drop(&mut self) {
        lock(&self.shared.queue).closed = true;
        self.shared.wake.notify_all();
    }
}

impl Shared {
    fn serve(&self) {
        loop {
            let idle = |queue: &mut Queue| queue.jobs.is_empty() && !queue.closed;
            let Ok(mut queue) = self.wake.wait_while(lock(&self.queue), idle) else { return };
            let Some(job) = queue.jobs.pop_front() else { return };
            drop(queue);
            (job.work)();
        }
    }
}

impl Queue {
    /// Drops the newest job of the node that is furthest over its share, for one that is under.
    fn displace_for(&mut self, newcomer: Digest, share: usize) -> bool {
        let mut held: HashMap<Digest, (usize, usize)> = HashMap::new();
        for (position, job) in self.jobs.iter().enumerate() {
            let (count, newest) = held.entry(job.node).or_default();
            (*count, *newest) = (*count + 1, position);
        }
        let has_its_share = held.get(&newcomer).is_some_and(|&(count, _)| count >= share);
        match held.into_values().max() {
            Some((count, newest)) if count > share && !has_its_share => {
                self.jobs.remove(newest).is_some()
            }
            _ => false,
        }
    }
}

#[cfg(test)]
mod tests {
    use std::sync::mpsc;

    use super::*;

    fn node(name: &str) -> Digest {
        Digest::of(name.as_bytes())
    }

    /// Occupies one thread until the sender is dropped.
    fn occupy(pool: &Pool) -> (mpsc::Sender<()>, impl Future + use<>) {
        let (started, has_started) = mpsc::channel();
        let (release, released) = mpsc::channel();
        let job = pool.run(node("slow"), move || {
            started.send(()).unwrap();
            released.recv().ok()
        });
        has_started.recv().unwrap();
        (release, job)
    }

    #[tokio::test]
    async fn a_full_queue_refuses_at_once_and_a_greedy_node_gives_way() {
        let pool = Pool::new(1, 3, 1).unwrap();
        let (release, _slow) = occupy(&pool);
        let [first, second, third, fourth] =
            [1, 2, 3, 4].map(|n| pool.run(node("greedy"), move || n));
        assert_eq!(fourth.await, Err(Unfinished::Overloaded));

        let modest = pool.run(node("modest"), || 5);
        assert_eq!(third.await, Err(Unfinished::Overloaded));
        assert_eq!(pool.run(node("modest"), || 6).await, Err(Unfinished::Overloaded));

        drop(release);
        assert_eq!([first.await, second.await, modest.await], [Ok(1), Ok(2), Ok(5)]);
    }

    #[tokio::test]
    async fn a_slow_job_blocks_no_other() {
        let pool = Pool::new(2, 1, 1).unwrap();
        let _slow = occupy(&pool);
        assert_eq!(pool.run(node("quick"), || 1).await, Ok(1));
    }

    #[tokio::test]
    async fn a_panic_costs_no_thread() {
        let pool = Pool::new(1, 1, 1).unwrap();
        assert_eq!(pool.run(node("a"), || -> u8 { panic!() }).await, Err(Unfinished::Panicked));
        assert_eq!(pool.run(node("a"), || 1).await, Ok(1));
    }
}
